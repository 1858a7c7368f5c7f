"""Rows that fill every part of every page."""

from datetime import timedelta

from django.utils import timezone

from capacity.domain.reports import as_document
from capacity.history.pools import record_pools
from capacity.models import Pool, ProposalSample, ReplicaSample
from tests.support import history, rows

HPA = "/hpas/prod/shop/web/"
WORKLOAD = "/workloads/prod/shop/Deployment/web/"
BURSTING = "/workloads/prod/shop/Deployment/queue/"
PAGES = [
    *("/", "/buffers/", "/buffers/prod/shop/web/", "/workloads/", WORKLOAD, "/boosts/"),
    *("/boosts/prod/shop/web/", "/findings/", "/findings/prod/buffer-short/shop/web/", "/hpas/", HPA),
    *("/vpas/", "/vpas/prod/shop/web/", "/nodes/", "/nodes/prod/node-a/", "/timeline/", "/clusters/"),
    *("/pools/", "/pools/prod/general/", "/what-if/", "/failures/", "/cost/", BURSTING, f"{BURSTING}advice/"),
    "/advice/prod/?pool=general",
]


def metric(not_evaluated=""):
    described = {"type": "Resource", "name": "cpu", "container": "", "target_type": "Utilization"}
    results = {
        name: {"replicas": None, "value": "", "error": ""} if not_evaluated else result | {"error": ""}
        for name, result in (
            ("label_selector", {"replicas": 9, "value": "150%"}),
            ("owner_reference", {"replicas": 3, "value": "66%"}),
        )
    }
    return described | {"target": "70%", "not_evaluated": not_evaluated, **results}


INPUTS = {
    "min_replicas": 2,
    "max_replicas": 10,
    "selected_pods": 4,
    "foreign_pod_count": 1,
    "proposals": {"label_selector": 9, "owner_reference": 3},
    "metrics": [metric()],
}


def misled_hpa(cluster, **fields):
    defaults = {
        "selector": "app=web",
        "foreign_pods": [{"name": "report-x7k2p", "owner": "Job/report", "phase": "Running"}],
        "suggested_label": "role=server",
        "patch": "kubectl -n shop patch hpa web --type=merge -p '{}'",
    }
    return rows.hpa(cluster, **INPUTS | defaults | fields)


def fill():
    cluster, now, of = rows.cluster(), timezone.now(), {"workload": "Deployment/web"}

    def ago(minutes):
        return now - timedelta(minutes=minutes)

    rows.observed(cluster, ago(90), ago(35))
    rows.observed(cluster, ago(25), now + timedelta(hours=1))
    rows.workload(cluster)
    rows.workload(cluster, "report", kind="Job", replicas=1, ready_replicas=None)
    misled_hpa(cluster)
    policy = {"cpu": {"type": "Factor", "factor": 4}}
    rows.vpa(cluster, requests={"app": {"cpu": "500m"}}, fits_a_node=True, boost_policy=policy)
    buffer = rows.buffer(cluster, placed=1, **of)
    rows.finding(cluster, **of)
    rows.boost(cluster, node="node-a", state="active", on_loan_cpu=1500, at=ago(2), seconds_to_ready=3)
    held = [{"namespace": "shop", "name": "web", "chunks": 1}]
    rows.node(cluster, used=1500, boosted=1500, buffers=held, labels={"pool": "general"}, pool="general")
    rows.node(cluster, "node-b", used=500, buffer=0, state="cordoned")
    rows.node(cluster, "node-c", zone="zone-b")
    history.arrived(cluster, pool="general")
    for minutes in range(55, -1, -1):
        use = history.pool_report(nodes=1 + minutes // 8 % 3, limits={"cpu": "16", "memory": "64Gi"})
        record_pools(cluster, [use], ago(minutes))
    Pool.objects.create(cluster=cluster, key=use.name, **as_document(use))
    rows.workload(cluster, "queue")
    for minutes, replicas in enumerate((2, 3, 2, 5, 2, 4, 2, 6, 2, 4, 2, 3)):
        history.scaled(cluster, ago(85 - minutes), replicas, "queue")
    for minutes, replicas in ((55, 2), (40, 5), (12, 3)):
        place = {"cluster": cluster, "namespace": "shop", "at": ago(minutes), **of}
        ReplicaSample.objects.create(**place, replicas=replicas)
        ProposalSample.objects.create(
            **place, name="web", label_selector=replicas + 6, owner_reference=replicas
        )
        rows.sample(buffer, ago(minutes), placed=replicas - 1)
        rows.totals(cluster, ago(minutes), short=1, wanted=4, placed=replicas - 1)
    rows.event(cluster, at=ago(40), message="Scaled from 2 to 5 replicas")
    rows.event(
        cluster, at=ago(20), category="shortfall", kind="CapacityBuffer", message="1 of 4 spare pods fit"
    )
    decision = {"message": "Headroom scaled Deployment/web from 5 to 3", "details": INPUTS}
    rows.event(cluster, at=ago(12), kind="HorizontalPodAutoscaler", **decision)
    return cluster
