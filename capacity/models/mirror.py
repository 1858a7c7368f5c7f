"""Clusters, and the slim copies of their objects. The copies can always be rebuilt."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from django.db import models
from django.utils import timezone

from capacity.domain.failures.result import Survival
from capacity.domain.objects import codec
from capacity.domain.objects.kinds import WATCHED, KindState
from capacity.models.columns import Fitted
from capacity.redis import database_error

STALE_AFTER = timedelta(seconds=12)
RESULTS_STALE_AFTER = timedelta(seconds=30)


class KindReport(NamedTuple):
    state: KindState
    message: str


class Cluster(Fitted):
    name = models.CharField(max_length=512, unique=True)
    slug = models.SlugField(max_length=512, unique=True)
    version = models.CharField(max_length=64, blank=True)
    powers = models.JSONField(default=list)
    withdrawn = models.JSONField(default=list, help_text="Powers whose open work is still to be undone.")
    # By kind name: {"state": a KindState, "message": why it is not synced}.
    kinds = models.JSONField(default=dict)
    survey = models.JSONField(default=dict)  # A `Survey`.
    error = models.TextField(blank=True)
    injector = models.TextField(
        blank=True, db_default="", help_text="The autoscaler that was seen to inject buffers."
    )
    first_wanted_at = models.DateTimeField(
        null=True, help_text="When it first had a buffer to make placeholders for."
    )

    listed_at = models.DateTimeField(null=True, help_text="When every kind was last listed in full.")
    synced_at = models.DateTimeField(null=True, help_text="When the mirror was last known to be current.")
    # The moments that the stored results are true of.
    reconciled_at = models.DateTimeField(null=True)
    reviewed_at = models.DateTimeField(null=True, help_text="Of HPAs and VPAs.")
    inventoried_at = models.DateTimeField(null=True, help_text="Of workloads and nodes.")
    survival = models.JSONField(null=True)  # A `Survival`.
    survival_at = models.DateTimeField(null=True, help_text="Of the loss of each zone and node.")
    survival_until = models.DateTimeField(null=True, help_text="When a newer answer is overdue.")
    installation = models.CharField(
        max_length=32, db_default="", help_text="Tells this Headroom from another on the same cluster."
    )

    # Every change to the mirror takes the next revision, so readers fetch only what they have not seen.
    revision = models.BigIntegerField(default=0)
    pruned_revision = models.BigIntegerField(default=0, help_text="Deletions up to here are forgotten.")

    nodes = models.IntegerField(null=True)
    pods = models.IntegerField(null=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def mirror_is_current(self) -> bool:
        return self.synced_at is not None and timezone.now() - self.synced_at < STALE_AFTER

    @property
    def is_listed_and_current(self) -> bool:
        """Say whether it is listed and current. After a restart, `synced_at` may be the last run's."""
        return self.listed_at is not None and self.mirror_is_current

    @property
    def stale(self) -> bool:
        return bool(self.stale_reason)

    @property
    def stale_reason(self) -> str:
        if self.mirror_is_current and self.results_are_current:
            return ""
        if error := database_error():
            return f"Headroom cannot write to its database: {error}"
        if self.mirror_is_current:
            return "no worker has reconciled it lately"
        return self.error or ("the watcher is not running" if self.synced_at else "it has not synced yet")

    @property
    def results_are_current(self) -> bool:
        recent = timezone.now() - RESULTS_STALE_AFTER
        return all(
            each and each > recent for each in (self.reconciled_at, self.reviewed_at, self.inventoried_at)
        )

    @property
    def survival_is_stale(self) -> bool:
        return self.survival_until is None or timezone.now() > self.survival_until or self.stale

    @property
    def known_survival(self) -> Survival:
        if self.survival is None:
            return Survival(reason="it has not been worked out yet")
        return codec.convert(self.survival, Survival)

    @property
    def kind_states(self) -> dict[str, KindState]:
        return {
            kind.name: KindState(self.kinds.get(kind.name, {}).get("state", KindState.PENDING))
            for kind in WATCHED
        }

    @property
    def kind_reports(self) -> dict[str, KindReport]:
        return {
            kind: KindReport(state, self.kinds.get(kind, {}).get("message", ""))
            for kind, state in self.kind_states.items()
        }


class MirroredObject(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    kind = models.CharField(max_length=64)
    uid = models.CharField(max_length=128)
    namespace = models.CharField(max_length=253, blank=True)
    name = models.CharField(max_length=253)
    # Slim JSON. It is empty once the object is deleted, until readers have had time to notice.
    body = models.TextField(blank=True)
    malformed = models.BooleanField(default=False)
    digest = models.BigIntegerField()
    revision = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "kind", "uid"], name="one_row_per_object")]
        indexes = [models.Index(fields=["cluster", "revision"])]


class Lease(models.Model):
    """The right to watch one cluster, or to decide for it. The fence rises with each new holder."""

    cluster = models.ForeignKey(Cluster, models.CASCADE)
    job = models.CharField(max_length=32)
    fence = models.BigIntegerField(default=0)
    expires_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "job"], name="one_lease_per_job")]


class StoredMemory(Fitted):
    """What the next decision on an object needs of earlier ones, so that any worker can make it."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    uid = models.CharField(max_length=128)
    memory = models.JSONField()

    class Meta:
        abstract = True

    @classmethod
    def read(cls, cluster: Cluster, struct: type[codec.T], **among: object) -> dict[str, codec.T]:
        """Read a cluster's memories, by UID."""
        rows = cls.objects.filter(cluster=cluster, **among).values_list("uid", "memory")
        return {uid: codec.convert(data, struct) for uid, data in rows}

    @classmethod
    def write(cls, cluster: Cluster, memories: Mapping[str, object]) -> None:
        rows = [cls(cluster=cluster, uid=uid, memory=codec.to_document(one)) for uid, one in memories.items()]
        cls.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["cluster", "uid"], update_fields=["memory"]
        )


class ScalerMemory(StoredMemory):
    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="one_memory_per_hpa")]


class SizingMemory(StoredMemory):
    """What a buffer with a target has learnt. It can be learnt again from history."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="one_memory_per_target")]


class BufferMemory(StoredMemory):
    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="one_memory_per_buffer")]
