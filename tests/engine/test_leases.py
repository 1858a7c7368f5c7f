import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.db.models.functions import Now

from capacity.engine import leases
from capacity.mirror.clusters import register_clusters
from capacity.models import Cluster, Lease


@pytest.fixture
def cluster(transactional_db):
    return register_clusters(["one"])[0]


def expire():
    Lease.objects.update(expires_at=Now() - leases.TERM)


def acquire_in_thread(cluster, ready=lambda: None):
    try:
        ready()
        return leases.acquire(cluster, "job")
    finally:
        connection.close()


def test_a_lease_covers_one_job_of_one_cluster_until_it_is_released(cluster):
    held = leases.acquire(cluster, "job")
    assert leases.acquire(cluster, "job") is None
    assert leases.acquire(cluster, "other")
    assert leases.acquire(register_clusters(["two"])[0], "job")
    held.release()
    assert leases.acquire(cluster, "job")


def test_of_many_that_ask_at_once_one_gets_it(cluster):
    for _ in range(3):
        together = threading.Barrier(6)
        with ThreadPoolExecutor(6) as pool:
            answers = list(pool.map(acquire_in_thread, [cluster] * 6, [together.wait] * 6))
        assert sum(map(bool, answers)) == 1
        expire()


def test_a_holder_that_was_replaced_can_neither_commit_nor_release(cluster):
    first = leases.acquire(cluster, "job")
    expire()
    second = leases.acquire(cluster, "job")
    with pytest.raises(leases.LeaseLostError), first.fenced():
        Cluster.objects.update(version="first")
    first.release()
    assert (Cluster.objects.get().version, leases.acquire(cluster, "job")) == ("", None)
    with second.fenced():
        Cluster.objects.update(version="second")
    assert Cluster.objects.get().version == "second"


def test_a_late_holder_that_nobody_replaced_goes_on(cluster):
    held = leases.acquire(cluster, "job")
    expire()
    with held.fenced():
        pass
    assert leases.acquire(cluster, "job") is None


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")
def test_a_holder_in_a_long_transaction_keeps_its_lease_and_holds_nobody_up(cluster):
    held = leases.acquire(cluster, "job")
    expire()
    with ThreadPoolExecutor(1) as pool, held.fenced():
        assert pool.submit(acquire_in_thread, cluster).result(20) is None
