"""Snapshots and decisions straight from manifests, with no cluster or database."""

from datetime import UTC, datetime

from capacity.domain.buffers.assessment import assess_buffers
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.objects.documents import read_manifest

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)


def object_of(manifest):
    return read_manifest(manifest)[1]


def snapshot_of(*manifests):
    return Snapshot(filter(None, map(read_manifest, manifests)))


def evaluate(snapshot):
    """Every buffer's result by name, sized and placed."""
    return {each.result.buffer.name: each.result for each in assess_buffers(snapshot, NOW).verdicts}


def results_of(*manifests):
    return evaluate(snapshot_of(*manifests))
