"""Sizes and places a cluster's buffers, writes what the powers allow, and stores the results."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.utils import timezone

from capacity.buffers.findings import StoredFindings
from capacity.buffers.writes import BufferWrites
from capacity.config import Power, config
from capacity.domain.boosts.view import Survey
from capacity.domain.buffers.assessment import BufferAssessment, assess_buffers
from capacity.domain.buffers.outlooks import Foreseen
from capacity.domain.buffers.placeholders.injection import unattended_placeholders
from capacity.domain.buffers.placeholders.restraint import Replaced, Restraint
from capacity.domain.buffers.report import BufferRow, buffer_row
from capacity.domain.buffers.resizing import said_once
from capacity.domain.buffers.status import BufferVerdict
from capacity.domain.cluster.steering import Steering
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.meta import Malformed
from capacity.engine import jobs
from capacity.engine.alarms import alarms
from capacity.engine.children import search_of
from capacity.engine.ownership import Run
from capacity.engine.powers import held_powers
from capacity.history.buffers import end_observation, record_buffers
from capacity.mirror.clusters import known_rivals
from capacity.mirror.snapshots import Assessed, LearntSizes, current_snapshot
from capacity.models import Buffer, Cluster
from capacity.store.results import RowChanges, by_name, key_of

# One cordon changes every buffer's count of nodes. Rows with no other news share several passes.
_MOST_RECOUNTED = 60


@dataclass
class _Stored:
    """What the database has, so that a pass writes only what differs."""

    sources: Mapping[str, BufferVerdict | Malformed] | None = None  # By the row's key.
    rows: dict[str, BufferRow] = field(default_factory=dict)
    findings: StoredFindings = field(default_factory=StoredFindings)
    keys: dict[str, str] = field(default_factory=dict)  # By the buffer's UID.


def reconcile(run: Run) -> None:
    cluster, powers = run.cluster, held_powers(run)
    if not cluster.mirror_is_current:
        end_observation(cluster)
    if not cluster.is_listed_and_current or powers is None:
        return
    writes, assessed, stored = run.kept(BufferWrites), run.kept(Assessed), run.kept(_Stored)
    writes.begin(run, powers)
    if assessed.latest and stored.sources is not None:
        controllers = {row.uid: row.controller for row in stored.rows.values() if row.controller}
        rivals = replace(assessed.latest.rivals, controllers=controllers)
    else:
        rivals = known_rivals(cluster)
    learnt = run.kept(LearntSizes, cluster).current()
    with current_snapshot(run) as snapshot:
        if not cluster.mirror_is_current:
            return
        now, policy = timezone.now(), config().injection if Power.INJECT in powers else None
        restraint = _restraint(cluster, writes.replaced, assessed.latest)
        may_size = not powers.isdisjoint((Power.RECONCILE, Power.INJECT))
        snapshot.steering = Steering(learnt, may_size, Power.RESIZE in powers, writes.backed_off(now))
        outlooks = search_of(run, jobs.RECONCILE, dict[str, Foreseen])
        assessed.latest = found = assess_buffers(
            snapshot, now, rivals, policy, restraint, assessed.latest, outlooks.latest or {}
        )
        if found.search:
            outlooks.renew(found.search.inputs, found.search.run)
        else:
            outlooks.forget()
        if snapshot.node_table is not assessed.nodes:
            assessed.nodes, assessed.nodes_seen_at = snapshot.node_table, assessed.nodes_seen_at or now
        findings = found.findings + ([] if config().injection else unattended_placeholders(snapshot))
        counts = {
            kind.plural: snapshot.count(kind) if snapshot.can_read(kind) else None
            for kind in (kinds.NODE, kinds.POD)
        }
        sees_buffers, read = snapshot.can_read(kinds.BUFFER), stored.findings.reading(snapshot)
    if sees_buffers:
        findings = said_once(findings + writes.carry_out(run, found, now))
    is_wanted = found.injection is not None and found.injection.is_wanted
    with run.lease.fenced():
        after = _store(cluster, stored, found, now) if sees_buffers else stored
        stored_findings = stored.findings.save(cluster, read, findings if sees_buffers else None, now)
        Cluster.objects.filter(pk=cluster.pk).update(
            reconciled_at=now,
            injector=found.rivals.injector,
            first_wanted_at=cluster.first_wanted_at or (now if is_wanted else None),
            **counts,
        )
    vars(stored).update(vars(after), findings=stored_findings)
    writes.finish(run)
    run.request(jobs.PUBLISH, *([] if cluster.inventoried_at else [jobs.TAKE_INVENTORY]))


def _restraint(
    cluster: Cluster, replaced: Mapping[str, Replaced], last: BufferAssessment | None
) -> Restraint:
    survey = codec.convert(cluster.survey, Survey)
    may_have_injector = bool(survey.autoscaler) or survey.can_resize is None  # Or it is not surveyed yet.
    ailing_since = last.injection.ailing_since if last and last.injection else {}
    return Restraint(may_have_injector, cluster.first_wanted_at, replaced, ailing_since)


def _store(cluster: Cluster, stored: _Stored, found: BufferAssessment, now: datetime) -> _Stored:
    keys = {uid: stored.keys.get(uid) or key_of(each.result.buffer) for uid, each in found.by_uid.items()}
    sources: dict[str, BufferVerdict | Malformed] = dict(zip(keys.values(), found.verdicts, strict=True))
    sources |= by_name(found.malformed)
    earlier, is_first = stored.sources or {}, stored.sources is None
    due = {key for key, each in sources.items() if earlier.get(key) is not each}
    recounted = [
        key
        for uid, zones in found.zones.items()
        if (key := keys[uid]) not in due and stored.rows[key].zones is not zones
    ]
    if recounted[_MOST_RECOUNTED:]:
        alarms.set(cluster.name, jobs.RECONCILE)
    changed = {
        key: buffer_row(sources[key], found.zones) for key in (*sorted(due), *recounted[:_MOST_RECOUNTED])
    }
    rows = {key: changed.get(key) or stored.rows[key] for key in sources}
    among = {} if is_first else {"key__in": [*changed, *(earlier.keys() - sources.keys())]}
    changes = RowChanges(Buffer, cluster, changed, **among)
    record_buffers(cluster, rows, changes, now)
    changes.save()
    return _Stored(sources, rows, keys=keys)
