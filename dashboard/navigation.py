"""The sidebar, and the page that each kind of object is shown on."""

from typing import NamedTuple

from capacity.domain.objects import kinds
from capacity.models import Cluster
from dashboard.scope import Scope


class Entry(NamedTuple):
    route: str
    label: str
    icon: str  # A path on a 16 by 16 grid.


SIDEBAR = (
    Entry("overview", "Overview", "M2 2h5v6H2zM9 2h5v3H9zM9 7h5v7H9zM2 10h5v4H2z"),
    Entry("buffers", "Buffers", "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3"),
    Entry("boosts", "Boosts", "M9 1.5L3 9h4.5L7 14.5 13 7H8.5z"),
    Entry("findings", "Findings", "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1"),
    Entry("hpas", "HPAs", "M2 8h12M5 5L2 8l3 3M11 5l3 3-3 3"),
    Entry("vpas", "VPAs", "M8 2v12M5 5l3-3 3 3M5 11l3 3 3-3"),
    Entry("clusters", "Clusters", "M2 2.5h12v4H2zM2 9.5h12v4H2zM4.5 4.5h.1M4.5 11.5h.1"),
)

DETAIL_ROUTES = {kinds.BUFFER.name: "buffer"}
LIST_ROUTES = {kinds.HPA.name: "hpas", kinds.VPA.name: "vpas"}


def object_url(scope: Scope, cluster: Cluster, kind: str, namespace: str, name: str) -> str:
    """The best page about an object, or nothing for a kind that has none."""
    if kind in DETAIL_ROUTES and namespace and name:
        return scope.url(DETAIL_ROUTES[kind], cluster.slug, namespace, name)
    if kind in LIST_ROUTES:
        return scope.url(LIST_ROUTES[kind], cluster=cluster.name, namespace=namespace, name=name)
    if kind == "Cluster":
        return scope.url("clusters", cluster=cluster.name)
    return ""
