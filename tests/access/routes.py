"""Every route of the URLconf, and rows for each to show."""

import re
from datetime import timedelta
from functools import cache

from django.apps import apps
from django.urls import URLResolver, get_resolver, reverse
from django.utils import timezone

from capacity.buffers.change_log import record_intent, settle
from capacity.models import Pool, ProposalSample, ReplicaSample, Totals
from tests.dashboard.scenery import misled_hpa
from tests.support import history, rows


@cache
def named_routes(resolver=None, prefix=""):
    """The parameters of each, by name. Those without a name only redirect or answer 404."""
    found = {}
    for each in (resolver or get_resolver()).url_patterns:
        if isinstance(each, URLResolver):
            found |= named_routes(each, f"{each.namespace}:" if each.namespace else prefix)
        elif each.name:
            found[prefix + each.name] = [*each.pattern.regex.groupindex]
        else:
            assert re.fullmatch(r"unknown_route|catch_all_view|view", each.callback.__name__), each
    return found


def fill(cluster, namespace, name):
    """One row of every kind that a namespace has."""
    at, place = timezone.now() - timedelta(minutes=10), {"name": name, "namespace": namespace}
    of = {"workload": f"Deployment/{name}"}
    buffer = rows.buffer(cluster, **place, **of, placed=1, placement={"secret-node": 1})
    rows.sample(buffer, at)
    history.held(cluster, at - timedelta(days=1), 2, **place)
    for minutes in range(13):
        history.scaled(cluster, at - timedelta(minutes=20 - minutes), 1 + minutes % 2, **place)
    rows.workload(cluster, **place)
    misled_hpa(cluster, **place)
    rows.vpa(cluster, **place)
    rows.finding(cluster, **place, **of)
    rows.event(cluster, **place, at=at)
    loan = {"state": "active", "on_loan_cpu": 1500, "seconds_to_ready": 3}
    rows.boost(cluster, name, namespace, **of, **loan, at=at)
    settle(
        record_intent(cluster, namespace, name, "author", None, {"spec": {"replicas": 4}, "annotations": {}}),
        {"spec": {"replicas": 4}, "annotations": {}},
    )
    history.started(cluster, at, 1, name, namespace, waited=True, seconds=70, holder=f"{namespace}/{name}")
    ReplicaSample.objects.create(cluster=cluster, namespace=namespace, at=at, replicas=3, **of)
    ProposalSample.objects.create(cluster=cluster, at=at, label_selector=9, **place, **of)
    for resolution in Totals.KEPT:
        rows.totals(cluster, at, namespace, resolution, short=1, wanted=4, placed=1)


def fill_cluster(cluster, node):
    """What belongs to no namespace."""
    rows.node(cluster, node)
    rows.failure(cluster, node)
    history.arrived(cluster, node=node)
    Pool.objects.create(cluster=cluster, key=node, name=node, state="can_grow", nodes=1, nodes_on_their_way=0)
    rows.finding(cluster, node, "", "critical", "cluster-wide", kind="Node")
    rows.event(cluster, node, "", kind="Node", workload="")
    for resolution in Totals.KEPT:
        at = timezone.now() - timedelta(minutes=10)
        rows.totals(cluster, at, resolution=resolution, short=70, wanted=700, placed=7)


def url_of(route, cluster, namespace, name):
    """The route's address for what `fill` and `fill_cluster` made. An unknown parameter is a KeyError."""

    def row_id():
        model = apps.get_model(*route.partition(":")[2].split("_")[:2])
        place = {"cluster": cluster, "namespace": namespace, "name": name, "username": "other"}
        place = {"pk": cluster.pk} if isinstance(cluster, model) else place
        columns = {"pk", *(each.name for each in model._meta.fields)}
        return model.objects.get(**{key: value for key, value in place.items() if key in columns}).pk

    values = {
        "cluster": lambda: cluster.slug,
        "slug": lambda: cluster.slug,
        "namespace": lambda: namespace,
        "name": lambda: name,
        "kind": lambda: "Deployment",
        "key": lambda: f"buffer-short/{namespace}/{name}",
        "app_label": lambda: "capacity",
        "object_id": row_id,
    }
    query = {"namespace": namespace, "selector": "app"} if route.endswith("group_advice") else None
    return reverse(route, kwargs={each: values[each]() for each in named_routes()[route]}, query=query)
