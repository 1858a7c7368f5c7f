"""A list without rows cannot mark them stale, so a header says what it may lack, as Kubernetes' own does."""

from collections.abc import Iterable

from django.db.models import Model

from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import KindState
from capacity.models import Boost, Buffer, Cluster, Hpa, Node, Vpa

_SOURCES: dict[type[Model], str] = {
    Buffer: kinds.BUFFER.name,
    Hpa: kinds.HPA.name,
    Vpa: kinds.VPA.name,
    Boost: kinds.POD.name,
    Node: kinds.NODE.name,
}


def warning_header(clusters: Iterable[Cluster], listed: type[Model]) -> str:
    warnings, kind = [], _SOURCES.get(listed)
    for cluster in clusters:
        if cluster.stale:
            warnings.append(f"{cluster.slug}: stale")
        elif kind and (state := cluster.kind_states[kind]) != KindState.SYNCED:
            warnings.append(f"{cluster.slug}: {kind} is {state}")
    return ", ".join(f'299 - "{each}"' for each in warnings)
