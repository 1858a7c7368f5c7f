import json
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from capacity.domain.objects import kinds
from capacity.engine import leases
from capacity.kube.reading import read_object
from capacity.mirror import rows as mirror
from capacity.mirror.clusters import register_clusters
from capacity.mirror.snapshots import current_snapshot
from capacity.models import Cluster, Lease, MirroredObject, Observation
from tests.support import rows
from tests.support.engine import own
from tests.support.manifests import pod


@pytest.fixture
def cluster(db):
    [cluster] = register_clusters(["one"])
    mirror.write_rows(cluster, kinds.POD, [row(name) for name in "abc"])
    return cluster


def row(name):
    manifest = pod(name)
    manifest["metadata"]["uid"] = name
    return mirror.row_of(read_object(kinds.POD, json.dumps(manifest).encode()))


def seen(cluster):
    cluster.run = getattr(cluster, "run", None) or own(cluster)
    with current_snapshot(cluster.run) as snapshot:
        return "".join(name for name in "abc" if snapshot.get(kinds.POD, "default", name))


def test_an_unchanged_row_takes_no_revision(cluster):
    assert not mirror.write_rows(cluster, kinds.POD, [row("a"), row("a")])
    cluster.refresh_from_db()
    assert cluster.revision == 1


def test_pruning_removes_only_the_older_tombstones(cluster):
    mirror.delete_unlisted(cluster, kinds.POD, {"b", "c"})
    mirror.delete_unlisted(cluster, kinds.POD, {"c"})
    mirror.forget_deletions(cluster, up_to=2)
    assert sorted(MirroredObject.objects.values_list("uid", flat=True)) == ["b", "c"]


def test_a_reader_that_missed_a_pruned_deletion_starts_afresh(cluster):
    assert seen(cluster) == "abc"
    mirror.write_rows(cluster, kinds.POD, [mirror.Row("a")])
    mirror.forget_deletions(cluster, up_to=2)
    assert seen(cluster) == "bc"


def test_a_database_that_dies_after_the_last_row_fails_as_in_any_other_query(cluster, monkeypatch):
    open_cursor = connection.chunked_cursor

    def dying_cursor():
        cursor = open_cursor()
        close = cursor.close

        def close_and_fail():
            close()
            raise connection.Database.OperationalError("server closed the connection unexpectedly")

        cursor.close = close_and_fail
        return cursor

    with monkeypatch.context() as patched:
        patched.setattr(connection, "chunked_cursor", dying_cursor)
        with pytest.raises(OperationalError, match="server closed"):
            seen(cluster)
    assert seen(cluster) == "abc"


@pytest.mark.parametrize(
    ("hours", "is_watched", "left"), [(25, False, ""), (23, False, "abc"), (25, True, "abc")]
)
def test_a_mirror_that_nothing_has_served_for_a_day_is_dropped(cluster, hours, is_watched, left):
    assert seen(cluster) == "abc"
    then = timezone.now() - timedelta(hours=hours)
    rows.observed(cluster, then, then)
    Cluster.objects.update(synced_at=then, listed_at=then)
    Lease.objects.update(expires_at=then)
    if is_watched:  # A cluster that cannot be reached still has its watcher.
        leases.acquire(cluster, "watch")
    mirror.drop_abandoned_mirrors()
    assert (seen(cluster), MirroredObject.objects.count(), Observation.objects.count()) == (
        left,
        len(left),
        1,
    )
