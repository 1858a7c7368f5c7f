"""One watcher and one deciding worker at a time for each cluster, by the database's clock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from math import inf

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from capacity.engine.turns import Turns
from capacity.models import Cluster, Lease
from capacity.store.connections import release_connection

TERM = timedelta(seconds=15)
_RENEW_AFTER_SECONDS = 2
_TRUSTED_SECONDS = 8  # The rest of the term is for a write that is under way.


class LeaseLostError(Exception):
    """Another process has taken the job over."""


class HeldLease:
    def __init__(self, row: QuerySet[Lease]) -> None:
        self._row = row  # Matches nothing once the fence has risen.
        self._renewed_at = time.monotonic()
        self.turns = Turns()

    @property
    def is_held(self) -> bool:
        return time.monotonic() - self._renewed_at < _TRUSTED_SECONDS

    def keep(self) -> None:
        if time.monotonic() - self._renewed_at > _RENEW_AFTER_SECONDS:
            self._renew()

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """Open a transaction that commits only while the lease is held, as it locks the lease's row."""
        with self.turns.taken(), transaction.atomic():
            self._renew()
            yield
        release_connection()

    def release(self) -> None:
        self._renewed_at = -inf
        self._row.update(fence=F("fence") + 1, expires_at=Now() - TERM)

    def _renew(self) -> None:
        started = time.monotonic()
        if not self._row.update(expires_at=Now() + TERM):
            self._renewed_at = -inf
            raise LeaseLostError
        self._renewed_at = started


def acquire(cluster: Cluster, job: str) -> HeldLease | None:
    lease, _ = Lease.objects.get_or_create(cluster=cluster, job=job, defaults={"expires_at": Now() - TERM})
    row = Lease.objects.filter(pk=lease.pk)
    free = row.filter(fence=lease.fence, expires_at__lte=Now())
    # A holder that is in a long transaction has the row locked, and is not waited for.
    unlocked = free.select_for_update(skip_locked=True).values("pk")
    with transaction.atomic():
        is_taken = free.filter(pk__in=unlocked).update(fence=F("fence") + 1, expires_at=Now() + TERM)
    return HeldLease(row.filter(fence=lease.fence + 1)) if is_taken else None


def release_all() -> None:
    """Release every lease, at a start that knows that no other process uses the database."""
    Lease.objects.filter(expires_at__gt=Now()).update(fence=F("fence") + 1, expires_at=Now() - TERM)
