"""One job's writes to a cluster: under its lease, from current data, and with refusals kept as findings."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Self, TypeVar

from django.utils import timezone

from capacity.domain.findings import Finding, ObjectRef, Severity
from capacity.engine import jobs
from capacity.engine.leases import HeldLease
from capacity.kube.client import Client, KubeError, client_for
from capacity.models import Cluster, WriteFailure
from capacity.store.results import save_findings

logger = logging.getLogger(__name__)
T = TypeVar("T")

# What is left over waits for the next run, so that a flood of writes does not hold the results back.
_BUDGET_SECONDS = 2
_RETRY_AFTER = timedelta(seconds=10)


class ClusterWriter:
    def __init__(self, cluster: Cluster, job: jobs.Job, lease: HeldLease) -> None:
        self._cluster, self._job, self._lease = cluster, job, lease
        self._stored = WriteFailure.objects.filter(cluster=cluster, job=job.name)
        self._earlier = {
            (each.action, ObjectRef(each.kind, each.namespace, each.name)): each for each in self._stored
        }
        self._failures: dict[tuple[str, ObjectRef], WriteFailure] = {}
        self._deadline = time.monotonic() + _BUDGET_SECONDS
        self._is_down = self._has_more = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None and self._failures != self._earlier:
            with self._lease.fenced():
                self._stored.delete()
                WriteFailure.objects.bulk_create(self._failures.values())
                findings = (_finding(subject, each) for (_, subject), each in self._failures.items())
                save_findings(self._cluster, f"{self._job.name}-writes", findings)
        if self._has_more:
            jobs.request(self._job, self._cluster.name)

    def attempt(
        self, action: str, subject: ObjectRef, write: Callable[[Client], T], follows_up: bool = False
    ) -> T | None:
        """None unless the write went through. `action` completes "Headroom cannot …".

        A write that `follows_up` on another is not put off, since the next run would not ask for it.
        """
        key = action, subject
        failure = self._failures.get(key) or self._earlier.get(key)
        if (failure and failure.retry_at > timezone.now()) or not (follows_up or self._may_write()):
            if failure:
                self._failures[key] = failure
            return None
        self._lease.keep()
        try:
            return write(client_for(self._cluster.name))
        except KubeError as error:
            self._is_down = error.is_outage
            # After a conflict the mirror brings the newer object, and the decision is made again.
            if not error.is_outage and error.status != 409 and not _is_gone(error, subject):
                self._failures[key] = self._refused(action, subject, str(error), failure)
            return None

    def refusal(self, action: str, subject: ObjectRef) -> str:
        """The cluster's reason, if the last such attempt was refused."""
        failure = self._failures.get((action, subject))
        return failure.message if failure else ""

    def _may_write(self) -> bool:
        self._has_more = time.monotonic() > self._deadline and not self._is_down
        return self._cluster.mirror_is_current and not (self._is_down or self._has_more)

    def _refused(
        self, action: str, subject: ObjectRef, message: str, earlier: WriteFailure | None
    ) -> WriteFailure:
        if earlier is None:
            logger.warning("Cannot %s for %s in %s: %s", action, subject, self._cluster, message)
        return WriteFailure(
            cluster=self._cluster,
            job=self._job.name,
            action=action,
            kind=subject.kind,
            namespace=subject.namespace,
            name=subject.name,
            message=message,
            retry_at=timezone.now() + _RETRY_AFTER,
        )


def _is_gone(error: KubeError, subject: ObjectRef) -> bool:
    """The object or its namespace is being deleted, and the mirror has not heard yet."""
    return (error.status == 404 and f'"{subject.name}" not found' in str(error)) or any(
        cause.reason == "NamespaceTerminating" for cause in error.details.causes
    )


def _finding(subject: ObjectRef, failure: WriteFailure) -> Finding:
    return Finding(
        "write-refused",
        Severity.WARNING,
        f"Headroom cannot {failure.action} for {subject}: {failure.message}",
        "Grant the RBAC rules of that power, or change what the cluster objects to. Headroom keeps trying.",
        (subject,),
    )
