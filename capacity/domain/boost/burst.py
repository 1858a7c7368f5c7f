"""How large one pod of a burst may be, wherever the scheduler puts the others.

Nobody knows where a pod that is admitted and not yet bound will land. So a size is granted only if no
placement of those pods could leave this one, or the last of its siblings, without a node.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from capacity.domain.fit.nodes import Counts

# A pod that is not seen bound by then was refused, or is counted as a pending pod.
RESERVATION_TERM = timedelta(seconds=20)


class Reservation(NamedTuple):
    """Room for a pod between its admission and the moment that the published view shows it bound."""

    id: str
    namespace: str
    owner: str  # Its controller's UID.
    request: int
    limit: int
    unboosted: int  # What each sibling still to come requests.
    siblings_to_come: int


@dataclass
class Burst:
    free: Counts  # The CPU of each node that the pod may use.
    slots: Counts  # How many unboosted pods each holds, by every rule.
    unboosted: int
    in_flight: Counter[int]  # Pods by size.
    overtakers: int  # Siblings that may be admitted after this pod, and reach the scheduler before it.
    to_come: Counter[int]

    def has_room_for(self, size: int) -> bool:
        ahead = self.in_flight + Counter({self.unboosted: self.overtakers})
        if not self._is_sure_to_fit(size, ahead, size):
            return False
        if not self.to_come:
            return True
        last = max(self.to_come)
        return self._is_sure_to_fit(
            last, self.in_flight + Counter([size]) + self.to_come - Counter([last]), size
        )

    def _is_sure_to_fit(self, size: int, others: Counter[int], boosted: int) -> bool:
        """Whether the others are too few to crowd it off every node.

        The count is sound in any unit, and tight in one that divides the pods' sizes.
        """
        for unit in (self.unboosted, boosted, 1):
            to_fill_cpu = np.maximum((self.free - size) // unit + 1, 0)
            to_crowd_out = np.minimum(to_fill_cpu, self.slots * -(-self.unboosted // unit)).sum()
            if to_crowd_out > sum(-(-each // unit) * count for each, count in others.items()):
                return True
        return False


def burst_of(
    free: Counts, slots: Counts, unboosted: int, owner: str, siblings: int, reserved: Iterable[Reservation]
) -> Burst:
    unboosted = max(unboosted, 1)
    in_flight: Counter[int] = Counter()
    latest: dict[str, Reservation] = {}
    earlier_siblings = 0
    for each in reserved:
        in_flight[max(each.request, unboosted)] += 1  # However small, it takes a slot.
        latest[each.owner] = each
        earlier_siblings += each.owner == owner
    to_come = Counter({unboosted: siblings})
    for each in latest.values():
        if each.owner != owner:
            to_come[max(each.unboosted, unboosted)] += each.siblings_to_come
    usable = slots > 0
    # Controllers create pods in batches that double, so a batch is about as large as all before it.
    overtakers = min(siblings, earlier_siblings)
    return Burst(free[usable], slots[usable], unboosted, in_flight, overtakers, +to_come)
