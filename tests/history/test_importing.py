"""`import-history`, against a real Prometheus."""

import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import chain
from threading import Thread

import pytest
from django.utils import timezone

from capacity.cli import environment
from capacity.cli.main import main
from capacity.history.pruning import prune_history
from capacity.history.waits import moment
from capacity.local.processes import free_port
from capacity.models import ImportedReplicas, ImportedSpan, NodeArrival, WaitTotal
from capacity.waits.recording import progress_of
from tests.support import rows
from tests.support.engine import own
from tests.support.prometheus import prometheus_with

HOUR, DAY = 3600, 86400
SALE = int(time.time()) // DAY * DAY - 360 * DAY + HOUR  # Two days of a burst every four hours.
BORN = SALE + 5 * HOUR


def series():
    minutes = range(SALE, SALE + 2 * DAY, 60)
    for cluster, peak in (("prod", 7), ("test", 70)):
        sizes = ((at, peak if (at - SALE) // HOUR % 4 == 1 else 2) for at in minutes)
        yield f'kube_deployment_spec_replicas{{cluster="{cluster}",namespace="shop",deployment="web"}}', sizes
    for instance, seen in (("a", minutes[:60]), ("late", minutes[:90]), ("restarted", minutes[70:90])):
        labels = f'cluster="prod",namespace="shop",statefulset="db",instance="{instance}"'
        grown = minutes[30 + (instance == "late")]
        yield f"kube_statefulset_replicas{{{labels}}}", ((at, 3 + (at >= grown)) for at in seen)

    def constant(name, labels, value):
        return f'{name}{{cluster="prod",{labels}}}', ((at, value) for at in range(BORN + 180, BORN + 900, 60))

    pods = {"quick": ("old", 1), "slow": ("new", 95)}
    for name, labels, value in (
        ("kube_pod_created", "", lambda _: BORN),
        ("kube_pod_status_scheduled_time", "", lambda wait: BORN + wait),
        ("kube_pod_status_ready_time", "", lambda wait: BORN + wait + 20),
        ("kube_pod_owner", ',owner_kind="ReplicaSet",owner_name="web-5d8f"', lambda _: 1),
        ("kube_pod_info", ',node="NODE"', lambda _: 1),
    ):
        for pod, (node, wait) in pods.items():
            yield constant(
                name, f'namespace="shop",pod="{pod}",uid="{pod}"{labels.replace("NODE", node)}', value(wait)
            )
    yield from (
        constant("kube_node_created", f'node="{node}"', at)
        for node, at in (("old", SALE), ("new", BORN + 60))
    )


def odd_series():
    """An hour, a gap of one, and three more, in a cluster of its own."""

    def during(name, labels, value, first, last):
        return f'kube_{name}{{cluster="odd",{labels}}}', (
            (SALE + 60 * at, value) for at in range(first, last)
        )

    def pod(name, born, wait, node, gone, more=""):
        own, first = f'namespace="shop",pod="{name}",uid="{name}"', born + 1
        yield during("pod_created", own, SALE + 60 * born, first, gone)
        yield during("pod_owner", f'{own},owner_kind="StatefulSet",owner_name="{name}"', 1, first, gone)
        yield during("pod_info", f'{own},node="{node}"{more}', 1, first, gone)
        if node:
            yield during("pod_status_scheduled_time", own, SALE + 60 * born + wait, first + 1, gone)
        else:
            yield during("pod_status_unschedulable", own, 1, first, gone)

    for name, first, last in (("stays", 0, 60), ("stays", 120, 300), ("goes", 0, 60)):
        yield during(
            "deployment_spec_replicas", f'namespace="shop",deployment="{name}",n="{first}"', 4, first, last
        )
    yield during("node_created", 'node="booting"', SALE + 60 * 129, 130, 300)
    yield from pod("late", 130, 50, "booting", 300)
    yield from pod("never", 140, 0, "", 171)
    yield from pod("pause", 130, 50, "booting", 300, ',priority_class="low"')
    yield during(
        "pod_container_info", 'namespace="shop",pod="pause",uid="pause",image="a.io/pause:3"', 1, 132, 300
    )
    yield from pod("brief", 200, 1, "booting", 210)
    yield from pod("lasting", 200, 1, "booting", 300)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with prometheus_with(tmp_path_factory.mktemp("prometheus"), chain(series(), odd_series())) as running:
        yield running


@pytest.fixture
def run(prod, capsys, monkeypatch):
    for name in ("migrate", "start_django"):  # The test's database is there already.
        monkeypatch.setattr(environment, name, lambda: None)

    def command(url, *arguments):
        with pytest.raises(SystemExit) as stopped:
            main(["import-history", "--prometheus", url, "--cluster", "prod", "--days", "362", *arguments])
        return stopped.value.code or 0, "".join(capsys.readouterr())

    return command


def test_last_years_sale_counts_once_and_outlasts_pruning(url, run, prod, editor):
    rows.workload(prod)
    assert run(url, "--match", "cluster=prod")[0] == 0
    stored = [*ImportedReplicas.objects.values_list()]
    assert "Imported 0.0 days" in run(url, "--match", 'cluster="prod"')[1]
    prune_history(prod, own(prod).lease, timezone.now())
    assert [*ImportedReplicas.objects.values_list()] == stored

    advice = editor.get("/api/v1/workloads/prod/shop/Deployment/web/advice/").json()
    assert (advice["bursts"], advice["arrival"]["seconds"], advice["backtest"]["recommended"]["size"]) == (
        12,
        95,
        5,
    )
    assert [
        *ImportedReplicas.objects.filter(workload="StatefulSet/db").values_list("replicas", flat=True)
    ] == [3, 4, None]
    (waits,) = editor.get("/api/v1/waits/", {"since": moment(SALE).isoformat()}).json()["results"]
    assert [waits[each] for each in ("workload", "pods", "waited", "max_seconds", "mean_ready_seconds")] == [
        "Deployment/web",
        2,
        1,
        95,
        20,
    ]
    assert NodeArrival.objects.count() == 1


def imported_waits():
    days = WaitTotal.objects.filter(resolution=DAY).values_list("workload", "room", "wait_seconds")
    return {workload.partition("/")[2]: (room, seconds) for workload, room, seconds in days}


def test_gaps_booting_nodes_pause_pods_and_pods_that_never_landed(url, run):
    assert run(url, "--match", "cluster=odd")[0] == 0
    sizes = ImportedReplicas.objects.filter(workload="Deployment/goes").order_by("at")
    assert [*sizes.values_list("at", "replicas")] == [(moment(SALE), 4), (moment(SALE + 2 * HOUR), None)]
    waits = imported_waits()
    room, seconds = waits.pop("never")
    assert (room, 1800 <= seconds <= 2100) == ("none", True)  # Prometheus looks back five minutes.
    assert waits == {"late": ("new_node", 50), "brief": ("unknown", 1), "lasting": ("unknown", 1)}


def test_an_outage_gets_the_pods_that_headroom_could_not_see_afterwards(url, run, prod):
    progress_of(prod, moment(SALE))
    rows.observed(prod, moment(SALE), moment(SALE + 3 * HOUR))
    rows.observed(prod, moment(SALE + 4 * HOUR), moment(SALE + 6 * HOUR))
    assert run(url, "--match", "cluster=odd")[0] == 0
    assert [*imported_waits()] == ["brief"]


def test_observed_time_is_left_as_it_is(url, run, prod):
    seen = rows.observed(prod, moment(SALE + 10 * HOUR), moment(SALE + 30 * HOUR))
    assert run(url, "--match", "cluster=prod")[0] == 0
    assert not ImportedReplicas.objects.filter(at__gt=seen.start, at__lt=seen.end).exists()
    assert not ImportedSpan.objects.filter(start__lt=seen.end, end__gt=seen.start).exists()


@pytest.mark.parametrize(
    ("path", "arguments", "said"),
    [
        ("", [], "has several clusters"),
        ("", ["--match", "cluster=none"], "has no kube_deployment_spec_replicas that --match selects"),
        ("", ["--match", 'a="b"} or up{'], "not a matcher"),
        ("", ["--cluster", "pord"], "no cluster is named 'pord': name one of prod"),
        ("/elsewhere", [], "answers 404"),
        ("", ["--ca-file", __file__], "holds no certificate"),
    ],
)
def test_a_refusal_is_one_line(url, run, path, arguments, said):
    code, text = run(url + path, *arguments)
    assert (code, said in text, text.count("\n")) == (2, True, 1)


def test_a_server_that_is_down_is_one_line_without_the_retries(run, caplog):
    code, text = run(f"http://127.0.0.1:{free_port()}")
    assert (code, "does not answer" in text, text.count("\n"), caplog.records) == (2, True, 1, [])


def test_a_missing_series_is_one_line_and_the_rest_is_imported(url, run):
    code, text = run(url, "--match", "cluster=test")
    assert (code, text.count("Waits and node arrivals are left out")) == (0, 1)
    assert ImportedReplicas.objects.filter(replicas=70).count() == 12


def test_the_token_and_the_headers_are_sent_and_never_shown(run, tmp_path):
    seen = {}

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.update(self.headers)
            self.send_error(401)

        def log_message(self, *_):
            pass

    (tmp_path / "token").write_text("s3cret\n")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        Thread(target=server.handle_request).start()
        flags = "--token-file", str(tmp_path / "token"), "--header", "X-Scope-OrgID: shop"
        code, text = run(f"http://127.0.0.1:{server.server_port}", *flags)
    assert (seen["Authorization"], seen["X-Scope-OrgID"]) == ("Bearer s3cret", "shop")
    assert (code, "refuses the request (401)" in text, "s3cret" in text) == (2, True, False)
