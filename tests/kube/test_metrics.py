"""Each metric type, from a mock of the metrics APIs to its proposals."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import pytest
from kubernetes.client import Configuration
from urllib3 import HTTPHeaderDict

from capacity.domain.objects import selectors
from capacity.kube.client import Client
from capacity.kube.kubeconfig import Credentials
from capacity.kube.metrics import MetricReader
from tests.support.hpas import ago, app, job_pod, pod_metrics, report_of
from tests.support.manifests import hpa
from tests.support.snapshots import object_of

CUSTOM, EXTERNAL = "custom.metrics.k8s.io/v1beta2", "external.metrics.k8s.io/v1beta1"
QUEUE = f"/apis/{EXTERNAL}/namespaces/default/queue?labelSelector="


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(path := unquote(self.path))
        reply = self.server.replies.get(path, 404)
        self.send_response(reply if isinstance(reply, int) else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"message": "refused"} if isinstance(reply, int) else reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.asked, mock.replies = [], {"/api/v1": {"resources": [{"name": "services", "kind": "Service"}]}}
        for each in (CUSTOM, EXTERNAL):
            group = {"preferredVersion": {"groupVersion": each}, "versions": []}
            mock.replies[f"/apis/{each.partition('/')[0]}"] = group
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def reader(server, monkeypatch):
    credentials = Configuration(host=f"http://127.0.0.1:{server.server_port}")
    credentials.proxy = None
    monkeypatch.setattr(
        "capacity.kube.client.load_credentials", lambda _: Credentials(credentials, HTTPHeaderDict(), 60)
    )
    return MetricReader(Client("mock"))


def evaluate(reader, kind, target, selector=None, **source):
    """Two pods of its own, and a Job's."""
    source |= {"metric": {"name": "queue", "selector": selector}, "target": target}
    scaler = hpa(metrics=[{"type": kind, kind.lower(): source}])
    reading = reader.read("default", object_of(scaler).spec.metrics[0], selectors.from_text("app=app"))
    report = report_of(*app(), *job_pod(), scaler, others={("app", 0): reading})
    return tuple(report["proposals"].values()), report["metrics"][0]


def values(amounts):
    return {"items": [{"describedObject": {"name": name}, "value": value} for name, value in amounts.items()]}


def test_a_pods_metric_is_averaged_over_each_selection(server, reader):
    path = f"/apis/{CUSTOM}/namespaces/default/pods/*/queue?metricLabelSelector=&labelSelector=app=app"
    server.replies[path] = values({"app-0": "10", "app-1": "20", "report-0": "90"})

    assert evaluate(reader, "Pods", {"averageValue": "10"})[0] == (12, 3)


@pytest.mark.parametrize(("kind", "path"), [("Service", "services/web"), ("Namespace", "metrics")])
@pytest.mark.parametrize(
    ("target", "proposals"),
    [({"value": "20"}, (6, 4)), ({"value": "38"}, (2, 2)), ({"averageValue": "8"}, (5, 5))],
)
def test_an_object_metric_scales_the_ready_pods_or_is_shared_out(
    server, reader, kind, path, target, proposals
):
    server.replies[f"/apis/{CUSTOM}/namespaces/default/{path}/queue?metricLabelSelector="] = values(
        {"web": "40"}
    )
    described = {"apiVersion": "v1", "kind": kind, "name": "web"}

    assert evaluate(reader, "Object", target, describedObject=described)[0] == proposals


@pytest.mark.parametrize(
    ("target", "proposals"), [({"value": "10"}, (9, 6)), ({"averageValue": "14"}, (2, 2))]
)
def test_an_external_metric_sums_its_series(server, reader, target, proposals):
    server.replies[QUEUE + "topic=a"] = {"items": [{"value": "10"}, {"value": "20"}]}

    assert evaluate(reader, "External", target, {"matchLabels": {"topic": "a"}})[0] == proposals


@pytest.mark.parametrize(
    ("reply", "error", "not_evaluated"),
    [
        (500, "refused", ""),
        ({"items": []}, "returned no value", ""),
        ({"items": [{"value": "many"}]}, "malformed", ""),
        (403, "", "Headroom may not read external.metrics.k8s.io"),
    ],
)
def test_a_failed_metric_is_told_from_one_out_of_sight(server, reader, reply, error, not_evaluated):
    server.replies[QUEUE] = reply

    proposals, metric = evaluate(reader, "External", {"value": "1"})

    assert (proposals, metric["not_evaluated"]) == ((None, None), not_evaluated)
    assert error in metric["label_selector"]["error"] if error else not metric["label_selector"]["error"]


def test_an_absent_api_is_named(server, reader):
    server.replies.clear()

    assert reader.read_pods("a") == ({}, "the cluster does not serve metrics.k8s.io")
    assert "does not serve" in evaluate(reader, "Pods", {"averageValue": "1"})[1]["not_evaluated"]


def test_one_malformed_sample_spoils_no_other(server, reader):
    items = [pod_metrics(name, {"main": {"cpu": cpu}}, ago(0)) for name, cpu in [("a", "lots"), ("b", "1")]]
    server.replies["/apis/metrics.k8s.io/v1beta1/namespaces/a/pods?limit=500"] = {
        "metadata": {},
        "items": items,
    }

    assert list(reader.read_pods("a")[0]) == ["b"]
