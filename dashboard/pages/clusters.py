from typing import Any

from capacity.domain.objects.kinds import WATCHED
from capacity.models import Cluster
from dashboard.page import Page


def _kinds(cluster: Cluster) -> list[tuple[str, str, str]]:
    return [
        (kind, state, cluster.kinds.get(kind, {}).get("message", ""))
        for kind, state in cluster.kind_states.items()
    ]


class Clusters(Page):
    template = "dashboard/clusters.html"
    title = "Clusters"
    section = "clusters"
    kinds = WATCHED
    pickers = ("cluster",)

    def content(self) -> dict[str, Any]:
        return {
            "clusters": [
                (each, self.scope.url("overview", cluster=each.name), _kinds(each))
                for each in self.clusters()
            ]
        }
