"""Snapshots and decisions straight from manifests, with no cluster or database."""

from datetime import UTC, datetime

from capacity.domain.buffers.evaluation import place_buffers, size_buffers
from capacity.domain.buffers.writers import Rivals
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.fit.pending import place_pending_pods
from capacity.domain.objects.documents import read_manifest

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)


def object_of(manifest):
    return read_manifest(manifest)[1]


def snapshot_of(*manifests):
    return Snapshot(filter(None, map(read_manifest, manifests)))


def evaluate(snapshot):
    """Every buffer's result by name, sized and placed."""
    results = size_buffers(snapshot, NOW, Rivals())
    room = snapshot.room()
    place_pending_pods(snapshot, room)
    place_buffers(results, snapshot, room)
    return {result.buffer.name: result for result in results}


def results_of(*manifests):
    return evaluate(snapshot_of(*manifests))
