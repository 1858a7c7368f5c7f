"""The loss of one zone or node. It is the what-if's answer, told in brief."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from capacity.domain.causes import Cause, CauseCode, Remedy
from capacity.domain.cluster.ownership import BARE_POD, controllers_of
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.failures.result import (
    MOST_LISTED,
    FailureKind,
    FailureReport,
    FailureState,
    StrandedWorkload,
)
from capacity.domain.names import HOSTNAME_LABEL, ZONE_LABEL
from capacity.domain.objects.workloads import WorkloadKey
from capacity.domain.pools.outlook import FITS_NOW
from capacity.domain.simulation.wording import explain
from capacity.domain.what_if.answer import Answer, answer
from capacity.domain.what_if.movement import Change
from capacity.domain.what_if.question import Question
from capacity.domain.what_if.report import report_what_if, report_workload
from capacity.domain.what_if.result import WhatIfReport, named
from capacity.domain.what_if.scaling import full_name
from capacity.domain.what_if.verdict import Base, problems_of, unchecked_in, unserved_victims


class Failure(NamedTuple):
    kind: FailureKind
    name: str
    selector: str
    nodes: frozenset[str]


class Outcome(NamedTuple):
    failure: Failure
    row: FailureReport
    unserved: list[StrandedWorkload]  # Every workload with pods that get no node, which the row may cut.


def failures_in(snapshot: Snapshot) -> Iterator[Failure]:
    zones = defaultdict(list)
    for node in snapshot.node_table.nodes:
        zones[node.zone].append(node.name)
    for zone in sorted(zones.keys() - {""}):
        yield Failure(FailureKind.ZONE, zone, f"{ZONE_LABEL}={zone}", frozenset(zones[zone]))
    for node in snapshot.node_table.nodes:
        host = node.metadata.labels.get(HOSTNAME_LABEL, "")
        yield Failure(
            FailureKind.NODE, node.name, host and f"{HOSTNAME_LABEL}={host}", frozenset([node.name])
        )


@dataclass
class Losses:
    """Tries failures on a snapshot, each on top of the `question`."""

    snapshot: Snapshot
    now: datetime
    question: Question
    base: Base | None

    def outcome(self, failure: Failure) -> Outcome:
        found = answer(replace(self.question, lost=failure.nodes, is_brief=True), self.snapshot, self.now)
        problems = problems_of(found, self.snapshot, self.base)
        unchecked = unchecked_in(found, self.snapshot, self.base)
        changes = found.movement.changes if found.movement else []
        stranded = self._stranded(found, changes)
        unserved = [each for each in stranded if each.without_node] if problems else []
        if problems:
            is_meant = unserved and all(each.by_design for each in unserved)
            is_stuck = any(each.stays_stuck for each in changes)
            state = FailureState.BY_DESIGN if is_meant and not is_stuck else FailureState.NOT_SURVIVED
        elif unchecked:
            state = FailureState.UNVERIFIED
        else:
            state = FailureState.WAITS if stranded else FailureState.SURVIVED
        row = FailureReport(
            kind=failure.kind,
            name=failure.name,
            selector=failure.selector,
            state=state,
            passes=not (problems or unchecked),
            lost_nodes=len(found.lost),
            needed=sum(each.new + len(each.displaced) for each in changes),
            short=sum(map(_short, changes)),
            without_node=sum(each.without_node for each in stranded),
            workloads=stranded[:MOST_LISTED],
            workload_count=len(stranded),
            outlook=found.outlook or FITS_NOW,
            unchecked=unchecked[:MOST_LISTED],
            notes=found.notes,
        )
        return Outcome(failure, row, unserved)

    def in_full(self, failure: Failure) -> WhatIfReport:
        """Gives the whole what-if, which also searches for the nodes that would close the gap."""
        found = answer(replace(self.question, lost=failure.nodes), self.snapshot, self.now)
        return report_what_if(found, [], [])

    def _stranded(self, found: Answer, changes: list[Change]) -> list[StrandedWorkload]:
        """Lists them, the worst first. A lost zone has thousands, so only those that show get a cause."""
        # Nobody expects a cluster in one zone to outlive that zone.
        is_everything = len(found.lost) == len(self.snapshot.node_table)
        rows: list[tuple[StrandedWorkload, Change | None]] = []
        for change in changes:
            if short := _short(change):
                blocked = change.outlook.blocked_pods
                row = StrandedWorkload(
                    **named(change.key),
                    displaced=len(change.displaced),
                    short=short,
                    without_node=blocked,
                    by_design=bool(blocked) and (is_everything or self._is_meant_to_go(change)),
                    **explain(None)._asdict(),
                )
                rows.append((row, change))
            if change.losses:
                rows += ((row, None) for row in _victims(change))
        rows.sort(key=lambda each: _worst_first(each[0]))
        return [
            _with_cause(row, change, found) if change and (at < MOST_LISTED or row.without_node) else row
            for at, (row, change) in enumerate(rows)
        ]

    def _is_meant_to_go(self, change: Change) -> bool:
        """Whether no room would bring its pods back, and it keeps at least half of its Ready ones."""
        if change.key.kind == BARE_POD:
            return True
        tied = sum(
            each.waiting for each in change.batches if each.shortfall and _ties_it(each.shortfall.cause)
        )
        blocked = change.outlook.blocked_pods
        return blocked <= tied and 2 * blocked <= self._ready[change.key]

    @cached_property
    def _ready(self) -> Counter[WorkloadKey]:
        ready = Counter[WorkloadKey]()
        for group in self.snapshot.pods.groups():
            if group.model.is_ready and group.model.is_active:
                ready.update(dict.fromkeys(controllers_of(group.model, self.snapshot), group.count))
        return ready


def _ties_it(cause: Cause) -> bool:
    """Whether its volume is on the lost nodes, or it wants a zone of its own and each is taken."""
    ties = (CauseCode.VOLUME, Remedy.MEND_VOLUMES), (CauseCode.ANTI_AFFINITY, Remedy.ADD_DOMAIN)
    return (cause.code, cause.remedy) in ties and not cause.detail


def _short(change: Change) -> int:
    return sum(each.count - each.placed for each in change.batches)


def _with_cause(row: StrandedWorkload, change: Change, found: Answer) -> StrandedWorkload:
    if found.forecast:
        change.find_shortfalls(found.forecast)
    told = report_workload(change, True, False)
    return structs.replace(row, cause_code=told.cause_code, cause=told.cause, fix=told.fix)


def _victims(change: Change) -> Iterator[StrandedWorkload]:
    unserved = unserved_victims(change)
    cause = Cause(CauseCode.PREEMPTED, Remedy.ADD_NODES, detail=full_name(change.key))
    for victim in dict.fromkeys(each.workload for each in change.losses if each.without_node):
        losses = [each for each in change.losses if each.workload == victim]
        worst = max((each.outlook for each in losses), key=lambda each: (each.blocked_pods, each.nodes))
        yield StrandedWorkload(
            **named(victim),
            displaced=sum(each.pods for each in losses),
            short=sum(each.without_node for each in losses),
            without_node=unserved[victim],
            by_design=False,
            **explain(cause, worst)._asdict(),
        )


def _worst_first(row: StrandedWorkload) -> tuple[object, ...]:
    return not row.without_node, row.by_design, -row.without_node, -row.short, row.namespace, row.workload
