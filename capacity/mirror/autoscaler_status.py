"""Mirrors Cluster Autoscaler's status. It is polled, so that Headroom needs no right to list ConfigMaps."""

from capacity.config import config
from capacity.domain import names
from capacity.domain.objects import kinds
from capacity.domain.objects.meta import KubeObject, Metadata
from capacity.domain.objects.pools import AutoscalerStatus
from capacity.engine import jobs
from capacity.engine.ownership import Run
from capacity.kube.client import KubeError
from capacity.kube.paths import path_of
from capacity.kube.reading import read_object
from capacity.mirror.rows import delete_unlisted, row_of, write_rows

_KIND = kinds.AUTOSCALER_STATUS


def poll_autoscaler_status(run: Run) -> None:
    namespace, name = config().autoscaler_namespace, names.AUTOSCALER_STATUS
    found: list[KubeObject] = []
    try:
        found.append(read_object(_KIND, run.client.get(path_of(_KIND, namespace, name))))
    except KubeError as error:
        if error.status not in (403, 404):
            return  # The last one stays, and goes stale by its own time.
        if error.status == 403:
            why = f"Headroom may not read the ConfigMap {namespace}/{name}"
            found.append(AutoscalerStatus(Metadata(name, namespace=namespace, uid=name), error=why))
    with run.lease.fenced():
        changed = write_rows(run.cluster, _KIND, [*map(row_of, found)])
        changed |= delete_unlisted(run.cluster, _KIND, {each.uid for each in found})
    if changed:
        run.request(jobs.RECONCILE)
