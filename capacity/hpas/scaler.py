"""Scales the targets of the HPAs that are handed over, and records why."""

import time
from collections.abc import Mapping

from django.utils import timezone
from msgspec.structs import replace

from capacity.config import config
from capacity.domain.findings import ref
from capacity.domain.hpa.handover import BY_LABEL, BY_OWNER
from capacity.domain.hpa.review import Mode, Review
from capacity.domain.hpa.scaling import Memory, decide_scale, with_change
from capacity.domain.hpa.standstill import why_stopped
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.workloads import Workload
from capacity.engine.leases import HeldLease
from capacity.engine.writes import ClusterWriter
from capacity.kube.objects import record_event
from capacity.kube.scale import set_replicas
from capacity.models import Cluster, Event, ScalerMemory
from capacity.store.results import Report

_INPUTS = ("min_replicas", "max_replicas", "selected_pods", "foreign_pod_count", "proposals", "metrics")
_STARTED = time.monotonic()


class Scaler:
    def __init__(self, cluster: Cluster, lease: HeldLease, writer: ClusterWriter) -> None:
        self._cluster, self._lease, self._writer = cluster, lease, writer
        self._stored = ScalerMemory.objects.filter(cluster=cluster)

    def scale_all(self, reviews: list[Review], reports: Mapping[str, Report]) -> dict[str, str]:
        """Return each decision's reason, by the key of its report."""
        memories = {
            uid: codec.convert(data, Memory) for uid, data in self._stored.values_list("uid", "memory")
        }
        reasons, kept = {}, {}
        for review in reviews:
            hpa, key = review.hpa, f"{review.hpa.namespace}/{review.hpa.name}"
            memory = self._announce(review, memories.get(hpa.uid, Memory()))
            if review.mode == Mode.SCALING and review.target and not review.target_error:
                if review.stopped_by or hpa.is_paused:
                    reasons[key] = why_stopped(review)
                else:
                    memory, reasons[key] = self._scale(review, review.target, memory, reports[key])
            if memory != Memory():
                kept[hpa.uid] = memory
        with self._lease.fenced():
            self._stored.filter(uid__in=memories.keys() - kept.keys()).delete()
            ScalerMemory.objects.bulk_create(
                [
                    ScalerMemory(cluster=self._cluster, uid=uid, memory=codec.to_document(each))
                    for uid, each in kept.items()
                ],
                update_conflicts=True,
                unique_fields=["cluster", "uid"],
                update_fields=["memory"],
            )
        return reasons

    def _announce(self, review: Review, memory: Memory) -> Memory:
        strategy = BY_OWNER if review.mode == Mode.SCALING else BY_LABEL
        if strategy == (memory.strategy or BY_LABEL):
            return memory
        news = (
            [("StrategyChanged", f"Pod selection changed from {memory.strategy} to {strategy}")]
            if memory.strategy
            else []
        )
        if strategy == BY_OWNER:
            news.append(
                ("SelectionStrategyActive", f"Headroom scales {review.workload} by the pods that it owns")
            )
        for reason, message in news:
            self._tell(review, reason, message, {})
        return Memory(strategy)

    def _scale(self, review: Review, target: Workload, memory: Memory, report: Report) -> tuple[Memory, str]:
        now, current = timezone.now(), target.desired_replicas
        just_started = time.monotonic() - _STARTED < config().scale_down_hold_seconds
        decision = decide_scale(review, current, memory, now, just_started)
        memory = replace(memory, recommendations=decision.recommendations)
        if decision.replicas != current and self._writer.attempt(
            "scale the target", ref(review.hpa), lambda to: set_replicas(to, target, decision.replicas)
        ):
            memory.changes = with_change(memory.changes, now, decision.replicas - current)
            message = (
                f"Headroom scaled {review.workload} from {current} to {decision.replicas}: {decision.reason}"
            )
            inputs = {name: report[name] for name in _INPUTS} | {"from": current, "to": decision.replicas}
            self._tell(review, "SuccessfulRescale", message, inputs)
        return memory, decision.reason

    def _tell(self, review: Review, reason: str, message: str, details: Report) -> None:
        """On the timeline, and as an Event in the cluster."""
        hpa, now = review.hpa, timezone.now()
        about = {
            "kind": kinds.HPA.name,
            "namespace": hpa.namespace,
            "name": hpa.name,
            "workload": review.workload,
        }
        Event.objects.create(
            cluster=self._cluster,
            at=now,
            category=Event.Category.SCALING,
            message=message,
            details=details,
            **about,
        )
        self._writer.attempt(
            "record an Event",
            ref(hpa),
            lambda to: record_event(to, kinds.HPA, hpa, reason, message, now),
            follows_up=True,
        )
