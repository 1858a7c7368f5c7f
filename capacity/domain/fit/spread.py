"""One topology spread constraint, with the pods that count towards it."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from capacity.domain.fit.demand import Spread
from capacity.domain.fit.domains import Counts, Domains, Mask


class Skew(Struct):
    rule: Spread
    domains: Domains
    pods: Counts  # In each domain.
    eligible: Mask  # The domains that take part in the minimum.
    counts_itself: bool

    def allowed_nodes(self) -> Mask:
        allowed = self.pods + self.counts_itself - self._minimum(self.pods) <= self.rule.max_skew
        return allowed[self.domains.of_node]

    def most_per_domain(self, capacity: Counts) -> Counts:
        """How many more pods each domain takes, if every domain is filled as far as it can be.

        The minimum rises until the first domain is full, whatever the order of placement.
        """
        ceiling = self._minimum(self.pods + capacity) + self.rule.max_skew
        return np.minimum(np.maximum(ceiling - self.pods, 0), capacity)

    def takes(self, pods: Mapping[int, int]) -> bool:
        """Whether it allows so many more pods on the nodes at these positions."""
        after, domains = self.pods.copy(), [*map(self.domains.of_node.item, pods)]
        cells = after.data
        for domain, count in zip(domains, pods.values(), strict=True):
            cells[domain] += count
        return max(map(after.item, domains)) <= self._minimum(after) + self.rule.max_skew

    def may_bind(self, capacity: Counts) -> bool:
        """Whether any order of filling the nodes could run into it."""
        added = self.domains.total(capacity)
        return bool(((self.pods + added)[added > 0] > self._minimum(self.pods) + self.rule.max_skew).any())

    def _minimum(self, pods: Counts) -> int:
        counted = pods[self.eligible]
        return int(counted[counted.argmin()]) if len(counted) >= self.rule.min_domains else 0
