from datetime import timedelta

import pytest
from django.utils import timezone

from capacity.domain.findings import ObjectRef
from capacity.engine import jobs, leases
from capacity.engine.writes import ClusterWriter
from capacity.mirror.clusters import register_clusters
from capacity.models.mirror import STALE_AFTER


@pytest.fixture
def cluster(db):
    return register_clusters(["one"])[0]


def write(cluster, lease):
    with ClusterWriter(cluster, jobs.RECONCILE, lease) as writer:
        return writer.attempt("write", ObjectRef("Pod", "default", "pod"), lambda client: "written")


@pytest.mark.parametrize(("age", "outcome"), [(timedelta(0), "written"), (STALE_AFTER, None)])
def test_nothing_is_written_from_stale_data(cluster, age, outcome):
    cluster.synced_at = timezone.now() - age
    assert write(cluster, leases.acquire(cluster, "reconcile")) == outcome


def test_nothing_is_written_under_a_lost_lease(cluster, monkeypatch):
    monkeypatch.setattr(leases, "_RENEW_AFTER_SECONDS", -1)
    cluster.synced_at, lease = timezone.now(), leases.acquire(cluster, "reconcile")
    leases.release_all()
    with pytest.raises(leases.LeaseLostError):
        write(cluster, lease)
