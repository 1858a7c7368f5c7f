from typing import Any

from capacity.access.visibility import is_limited_to_namespaces
from capacity.domain.boosts.view import Survey
from capacity.domain.objects import codec
from capacity.domain.objects.kinds import WATCHED
from capacity.models import Cluster
from dashboard.page import Page


def _survey(cluster: Cluster) -> dict[str, str]:
    survey = codec.convert(cluster.survey, Survey)
    answers = {
        "In-place resize": "Available" if survey.can_resize else "Not available, so no pod is boosted",
        "Node autoscaler": survey.autoscaler or "None seen",
        "Boost webhook": "Registered" if survey.webhook_registered else "Not registered",
    }
    if survey.can_resize is None:
        return dict.fromkeys(answers, "Not checked yet")
    return {label: f"Last known: {text}" if cluster.stale else text for label, text in answers.items()}


class Clusters(Page):
    title = "Clusters"
    kinds = WATCHED
    pickers = ("cluster",)

    def content(self) -> dict[str, Any]:
        return {
            "shows_counts": not is_limited_to_namespaces(self.request.user),
            "clusters": [
                (each, self.scope.url("overview", cluster=each.name), _survey(each))
                for each in self.clusters()
            ],
        }
