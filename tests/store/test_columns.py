"""Values that a cluster allows and a database refuses."""

import pytest
from django.urls import reverse
from django.utils import timezone

from capacity.domain.buffers.report import buffer_row
from capacity.domain.objects.meta import Malformed, Metadata
from capacity.domain.reports import as_document
from capacity.mirror.clusters import register_clusters
from capacity.models import Buffer, Cluster, Event
from capacity.store.results import RowChanges

PLAIN = {"reason": "", "workload": "", "replicas": 1, "chunk_memory": 1, "spec": {}}


@pytest.fixture
def cluster(db):
    return register_clusters(["one"])[0]


@pytest.mark.parametrize(
    ("field", "given", "stored"),
    [
        ("reason", "a\0b", "a\ufffdb"),
        ("workload", "é" * 5000, "é" * 319 + "…"),
        ("replicas", 2**40, 2**31 - 1),
        ("chunk_memory", -(10**30), -(2**63)),
        ("spec", {"\0": ["\0", float("inf"), "\\u0000"]}, {"\ufffd": ["\ufffd", None, "\\u0000"]}),
    ],
    ids=["nul", "long", "integer", "big-integer", "json"],
)
def test_one_odd_value_stops_no_row(cluster, field, given, stored):
    shared = as_document(buffer_row(Malformed(Metadata(namespace="default")), {})) | PLAIN
    reports = {"odd": shared | {"name": "odd", field: given}, "plain": shared | {"name": "plain"}}
    RowChanges(Buffer, cluster, reports).save()
    assert dict(Buffer.objects.values_list("name", field)) == {"odd": stored, "plain": PLAIN[field]}
    assert not RowChanges(Buffer, cluster, reports).changed


def test_single_rows_and_updates_are_fitted_too(cluster):
    Event.objects.create(cluster=cluster, at=timezone.now(), kind="k" * 100, details={"said": "\0"})
    Cluster.objects.update(error="\0", kinds={"Pod": "\0"})
    assert Event.objects.values_list("kind", "details").get() == ("k" * 63 + "…", {"said": "\ufffd"})
    assert Cluster.objects.values_list("error", "kinds").get() == ("\ufffd", {"Pod": "\ufffd"})


def test_a_search_may_hold_nul(cluster):
    assert not Cluster.objects.filter(name__in=["one\0", "\0"]).exists()


@pytest.mark.parametrize("address", ["unknown", "fe80::1%eth0"])
def test_a_sign_in_from_an_odd_address_is_answered(client, db, address):
    reply = client.post(reverse("login"), {"username": "nobody", "password": "wrong"}, REMOTE_ADDR=address)
    assert reply.status_code == 200
