"""Answers a what-if from a cluster's mirror. It needs no power, and asks the cluster nothing."""

from django.core.exceptions import PermissionDenied
from django.utils import timezone

from capacity.access.visibility import Viewer, is_limited_to_namespaces
from capacity.buffers.memory import known_rivals
from capacity.domain.what_if.answer import answer
from capacity.domain.what_if.question import Question
from capacity.domain.what_if.report import Row, report_what_if
from capacity.mirror.snapshots import current_snapshot
from capacity.models import Cluster


def require_whole_clusters(user: Viewer) -> None:
    if is_limited_to_namespaces(user):
        raise PermissionDenied("A what-if moves every namespace's pods, and this account is limited to some.")


def ask(cluster: Cluster, question: Question) -> Row:
    rivals = known_rivals(cluster)
    with current_snapshot(cluster) as snapshot:
        stale = cluster.stale  # Before the work, which may outlast the row's freshness.
        report = report_what_if(answer(question, snapshot, timezone.now(), rivals))
    return {"cluster": cluster.name, "stale": stale, **report}
