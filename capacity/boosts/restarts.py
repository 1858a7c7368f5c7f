"""Boosts the containers that have restarted, where their policy asks for that."""

import logging
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

from django.utils import timezone

from capacity.boosts.reservations import ReservationLog
from capacity.boosts.tracking import has_unread_record
from capacity.config import Power
from capacity.domain.boosts import restarts
from capacity.domain.boosts.decision import Candidate
from capacity.domain.boosts.patches import restart_patch
from capacity.domain.boosts.tracking import printable
from capacity.domain.objects.boost_record import BoostOutcome, BoostRecord, open_record, own_record
from capacity.domain.objects.cpu import cpus_of
from capacity.domain.objects.pods import Pod
from capacity.engine import jobs
from capacity.engine.alarms import alarms
from capacity.engine.ownership import Run
from capacity.engine.powers import held_powers
from capacity.kube.client import Client, KubeError
from capacity.kube.objects import mark, resize, with_latest
from capacity.mirror.snapshots import current_snapshot
from capacity.store.boost_views import ViewReader

logger = logging.getLogger(__name__)

_AT_ONCE = 8


def boost_restarts(run: Run) -> None:
    if Power.BOOST not in (held_powers(run) or ()) or not run.cluster.is_listed_and_current:
        return
    known = run.kept(restarts.KnownRestarts, of=jobs.BOOST_RESTARTS)
    view, now = run.kept(ViewReader, run.cluster.name).refresh(), timezone.now()
    # An uninstall and a withdrawal of the power begin by deleting the webhook's configuration.
    if not (view and view.rules.survey.webhook_registered and view.policies.boost_restarts):
        return
    with current_snapshot(run) as snapshot:
        candidates = known.news(snapshot, view, now)
    if candidates:
        alarms.set(run.cluster.name, jobs.BOOST_RESTARTS)
    due = []
    for each in candidates:
        if restarts.is_too_late(each.pod, now) or not restarts.wants_decision(each):
            known.add(each.pod)
        elif has_unread_record(run.cluster, each.pod, now):
            run.request(jobs.TRACK_BOOSTS)  # A pod has one record, which the restart's would replace.
        elif not restarts.is_being_reverted(each.pod):
            due.append(each)

    def attend_to(candidate: Candidate, record: BoostRecord) -> None:
        pod = candidate.pod
        try:
            if run.lease.is_held and _carry_out(run.client, candidate, record):
                known.add(pod)
        except KubeError as error:
            if not (error.is_outage or error.status in (404, 409)):
                logger.warning("Cannot boost the restart of %s/%s: %s", pod.namespace, pod.name, error)
                known.add(pod)

    log = run.kept(ReservationLog, run.cluster.name)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(attend_to, due, (_reserve(each, log) for each in due)))


def _reserve(candidate: Candidate, log: ReservationLog) -> BoostRecord:
    """In the webhook's log, so that neither promises the other's room."""
    while True:
        record = restarts.decide_restart(candidate, timezone.now(), log.open(candidate.view.settled))
        if open_record(candidate.pod):
            return record
        record.id = uuid4().hex[:16]
        if log.append(None if record.outcome == BoostOutcome.SKIPPED else candidate.reservation(record)):
            return record


def _carry_out(client: Client, candidate: Candidate, record: BoostRecord) -> bool:
    """False if the pod is no longer the one that was decided on."""
    known = candidate.pod

    def attempt(pod: Pod) -> bool:
        is_same = (pod.uid, cpus_of(pod.spec)) == (known.uid, cpus_of(known.spec))
        if not is_same or (written := own_record(pod)) not in (own_record(known), record):
            return False
        marked = pod if written == record else mark(client, pod, restart_patch(record))
        _resize_up(client, candidate, marked, record)
        return True

    return with_latest(client, known, attempt)  # The kubelet writes often just after a restart.


def _resize_up(client: Client, candidate: Candidate, pod: Pod, record: BoostRecord) -> None:
    if record.outcome == BoostOutcome.SKIPPED or open_record(candidate.pod):
        return
    try:
        resize(client, pod, record.grants)
    except KubeError as error:
        if error.status not in (400, 403, 422):
            raise
        reason = printable(f"the cluster refused the resize: {error}", 300)
        mark(client, pod, restart_patch(restarts.decide_restart(candidate, timezone.now(), obstacle=reason)))
