"""The what-if that a page's address asks, or its form where that has manifests."""

from dataclasses import dataclass
from itertools import zip_longest

from django.http import QueryDict

from capacity.domain.names import ZONE_LABEL
from capacity.domain.what_if.question import Question, WhatIfError, read_question


@dataclass(frozen=True)
class WhatIfForm:
    scales: list[tuple[str, str]]  # Each workload with its replicas, as they were typed.
    hpa_max: bool
    zones: list[str]
    without_nodes: str
    manifests: str
    namespace: str

    @classmethod
    def of(cls, query: QueryDict) -> "WhatIfForm":
        rows = zip_longest(query.getlist("workload"), query.getlist("replicas"), fillvalue="")
        typed = ((workload.strip(), replicas.strip()) for workload, replicas in rows)
        return cls(
            [row for row in typed if any(row)],
            query.get("hpa_max", "") not in ("", "0", "false"),
            [*dict.fromkeys(filter(None, query.getlist("zone")))],
            query.get("without_nodes", "").strip(),
            query.get("manifests", ""),
            query.get("default_namespace", "").strip(),
        )

    @property
    def is_blank(self) -> bool:
        return not (self.scales or self.hpa_max or self.zones or self.without_nodes or self.manifests.strip())

    @property
    def rows(self) -> list[tuple[str, str]]:
        return [*self.scales, ("", "")]

    def question(self) -> Question:
        for workload, replicas in self.scales:
            if not (workload and replicas):
                missing = f"give {workload} its replicas" if workload else "choose the workload to scale"
                raise WhatIfError("scale", missing)
        lost = [*(f"{ZONE_LABEL}={zone}" for zone in self.zones), *filter(None, [self.without_nodes])]
        return read_question(
            ["=".join(row) for row in self.scales], self.hpa_max, lost, self.manifests, self.namespace
        )
