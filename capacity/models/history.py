"""What happened. The cluster does not keep this, so it cannot be rebuilt."""

from datetime import timedelta
from typing import ClassVar

from django.db import models

from capacity.domain.buffers.result import FAILING_STATES, BufferState
from capacity.domain.cost import sums
from capacity.domain.slots import DAY, HOUR
from capacity.models.columns import Fitted
from capacity.models.mirror import Cluster


class Importable(models.Model):
    """History that may have come from Prometheus. An imported sample is true only in an imported span."""

    is_imported = models.BooleanField(default=False, db_default=False)

    class Meta:
        abstract = True


class Observation(Importable):
    """A span in which Headroom or Prometheus saw the cluster. Outside these spans, history says nothing."""

    cluster = models.ForeignKey(Cluster, models.CASCADE)
    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)


class Record(Fitted):
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    namespace = models.CharField(max_length=253, blank=True)
    at = models.DateTimeField(db_index=True)

    class Meta:
        abstract = True


class RollUp(Record):
    """Figures by slot of time, which begins `at`. `capacity.history.totals` writes every size at once."""

    # Each slot's seconds, the smallest first, and how long it lasts. None is as long as other history.
    KEPT: ClassVar[dict[int, timedelta | None]]
    KEY: ClassVar[tuple[str, ...]] = ()  # What tells a namespace's rows of one slot apart.
    FIGURES: ClassVar[tuple[str, ...]]  # They add up,
    PEAKS: ClassVar[tuple[str, ...]] = ()  # but for these, of which the largest stays.
    WORST_BY: ClassVar[tuple[str, ...]] = ()  # With these, the moment with the most of them stays whole.

    resolution = models.IntegerField(help_text="Seconds.")

    class Meta:
        abstract = True

    @classmethod
    def sizes_kept(cls, age: float) -> list[int]:
        """List the sizes of slot that are still kept at this many seconds of age, the smallest first."""
        return [size for size, kept in cls.KEPT.items() if kept is None or age < kept.total_seconds()]


class BufferSample(Record):
    """Written when a figure changes; it holds until the buffer's next sample."""

    DELETED = "deleted"
    PAUSE = "pause"  # Of hand-made pause pods, which are named Kind/name after their workload.

    name = models.CharField(max_length=253)
    state = models.CharField(max_length=16)  # A BufferState, DELETED or PAUSE.
    replicas = models.IntegerField(null=True)
    ready_replicas = models.IntegerField(null=True)
    placeholders = models.IntegerField(default=0)
    chunk_cpu = models.BigIntegerField(default=0)
    chunk_memory = models.BigIntegerField(default=0)
    machines = models.JSONField(default=dict, db_default={})  # `capacity.domain.cluster.machines.Shares`.
    # Format version 2 recorded these in place of the machines, at prices that are not on record.
    hourly_cost = models.FloatField(default=0, db_default=0)
    priced_chunks = models.IntegerField(default=0, db_default=0)

    class Meta:
        indexes = [
            models.Index(fields=["cluster", "namespace", "name", "at"]),
            models.Index(fields=["state", "at"]),
        ]


class ReplicaSample(Record, Importable):
    """Written when a workload's replicas change. They are null once it is deleted.

    Where there are no replicas, as for Jobs and bare pods, they are the number of its pods.
    """

    workload = models.CharField(max_length=320)
    replicas = models.IntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["cluster", "namespace", "workload", "at"]),
            # Pruning finds the old ones without passing over years of imports.
            models.Index(fields=["at"], condition=models.Q(is_imported=False), name="observed_replicas"),
        ]


class PodFamily(Record):
    """A workload's pods as last seen, for when it has none: `capacity.domain.cluster.families.Family`."""

    workload = models.CharField(max_length=320)
    waits_as = models.CharField(max_length=320)
    pod = models.JSONField()
    pools = models.JSONField()
    is_counted = models.BooleanField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "namespace", "workload"], name="one_family_per_name")
        ]


class ProposalSample(Record):
    """Written when one of an HPA's two proposals changes."""

    name = models.CharField(max_length=253)
    workload = models.CharField(max_length=320)
    label_selector = models.IntegerField(null=True)
    owner_reference = models.IntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["cluster", "namespace", "workload", "at"])]


class NodeArrival(Fitted, Importable):
    """How long a new node took to be Ready. `capacity.domain.history.arrivals` says from when."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    uid = models.CharField(max_length=128)
    node = models.CharField(max_length=253)
    at = models.DateTimeField(db_index=True)
    seconds = models.FloatField()
    basis = models.CharField(max_length=16)
    pool = models.CharField(max_length=253, db_default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="one_arrival_per_node")]


class Machine(Fitted):
    """A node that stands for those of its pool, type and zone, kept for when the pool is at zero."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    key = models.CharField(max_length=600)
    pool = models.TextField(blank=True)
    node = models.JSONField()
    at = models.DateTimeField(db_index=True, help_text="The day on which it was last seen.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_machine_per_key")]


class Totals(RollUp):
    """A namespace's buffers summed at a steady pace, so that a chart's cost does not grow with them."""

    WHOLE_CLUSTER = "*"  # In place of a namespace.
    # Each lasts well beyond the longest chart that reads it.
    KEPT = {10: timedelta(hours=6), 300: timedelta(days=7), HOUR: None}
    FIGURES = (*(state.value for state in BufferState), "wanted", "placed", "placeholders")
    WORST_BY = tuple(FAILING_STATES)

    healthy = models.IntegerField(default=0)
    unverified = models.IntegerField(default=0)
    unknown = models.IntegerField(default=0)
    external = models.IntegerField(default=0, db_default=0)
    limited = models.IntegerField(default=0, db_default=0)
    short = models.IntegerField(default=0)
    not_ready = models.IntegerField(default=0)
    wanted = models.BigIntegerField(default=0, help_text="Virtual pods.")
    placed = models.BigIntegerField(default=0)
    placeholders = models.BigIntegerField(default=0)

    class Meta:
        verbose_name_plural = "totals"
        constraints = [
            models.UniqueConstraint(
                fields=["resolution", "namespace", "at", "cluster"], name="one_total_per_slot"
            )
        ]


class Event(Record):
    """One line of the timeline."""

    GONE = "It is gone from the cluster"

    class Category(models.TextChoices):
        SHORTFALL = "shortfall"
        REFILL = "refill"
        SCALING = "scaling"
        BOOST = "boost"
        EDIT = "edit"
        AUTOSCALER = "autoscaler"
        NODE = "node"
        REVERT = "revert"

    category = models.CharField(max_length=16, choices=Category)
    kind = models.CharField(max_length=64)
    name = models.CharField(max_length=253)
    workload = models.CharField(max_length=320, blank=True)
    message = models.TextField()
    details = models.JSONField(default=dict)

    class Meta:
        indexes = [models.Index(fields=["cluster", "namespace", "workload", "at"])]


class CostTotal(RollUp):
    """A buffer's hour or day. The figures are those of `capacity.domain.cost.sums.Sums`."""

    KEPT = {HOUR: timedelta(days=35), DAY: None}
    KEY, FIGURES = ("name",), sums.FIGURES

    name = models.CharField(max_length=253)
    known = models.FloatField()
    holding = models.FloatField()
    followed = models.FloatField()
    cpu = models.FloatField()
    memory = models.FloatField()
    money = models.FloatField()
    unpriced_cpu = models.FloatField()
    unpriced_memory = models.FloatField()
    bursts = models.IntegerField()
    absorbed = models.IntegerField()
    draws = models.IntegerField()
    losses = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "resolution", "at", "namespace", "name"], name="one_cost_total_per_slot"
            )
        ]


class MachineTotal(RollUp):
    """The part of a `CostTotal` that was on one machine: `capacity.domain.cost.sums.OnMachine`."""

    KEPT, KEY, FIGURES = CostTotal.KEPT, ("name", "machine"), sums.OnMachine._fields

    name = models.CharField(max_length=253)
    machine = models.TextField()
    node_seconds = models.FloatField()
    cpu = models.FloatField()
    memory = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "resolution", "at", "namespace", "name", "machine"],
                name="one_machine_total_per_slot",
            )
        ]


class PoolTotal(RollUp):
    """A pool's use of one limit at a slot's fullest moment, in cores, bytes or a count."""

    UNLIMITED = -1.0
    # Each lasts beyond the longest chart that reads it.
    KEPT = {60: timedelta(hours=13), 900: timedelta(days=8), HOUR: None}
    KEY, FIGURES, WORST_BY = ("name", "quota", "resource"), ("used", "most"), ("used",)

    name = models.CharField(max_length=253)
    quota = models.TextField(blank=True)  # A CapacityQuota's name, or empty for the pool's own limit.
    resource = models.TextField()
    used = models.FloatField()
    most = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "resolution", "at", "namespace", "name", "quota", "resource"],
                name="one_pool_total_per_slot",
            )
        ]


class PruningProgress(models.Model):
    """How far pruning has come in a cluster's history, and the counts that outlive its rows."""

    cluster = models.OneToOneField(Cluster, models.CASCADE)
    thinned_until = models.DateTimeField(null=True, help_text="Earlier samples are downsampled.")
    summed_until = models.DateTimeField(null=True, help_text="Earlier hours have their cost totals.")
    last_counted_boost = models.BigIntegerField(default=0, help_text="A row's id.")
    boosts = models.JSONField(default=dict, help_text="Pods by outcome, up to that row.")
