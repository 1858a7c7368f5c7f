"""The one cause that keeps a pod off the nodes, in plain words, with a fix that can work."""

from typing import NamedTuple

import numpy as np

from capacity.domain.fit import filters as rules
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.filters import Filters, passing
from capacity.domain.fit.nodes import Check, Mask
from capacity.domain.fit.room import Room
from capacity.domain.objects.quantity import format_milli
from capacity.domain.objects.selectors import to_text
from capacity.domain.phrases import counted


class Reason(NamedTuple):
    cause: str
    fix: str
    is_lack_of_room: bool = False  # The nodes would do if they were emptier.


_SPREAD = "its spread rule allows no more there", "Add nodes where it has the fewest pods, or raise maxSkew."
_APART = "an anti-affinity rule keeps it from the pods there", "Add nodes, or loosen that rule."
_RULES = {
    rules.UNSCHEDULABLE: ("", "Uncordon a node, or add one like it."),
    rules.TAINTS: ("", "Tolerate the taint, or add a node without it."),
    rules.PORTS: ("its host port is taken there", "Add nodes: each holds one such pod."),
    rules.SPREAD: _SPREAD,
    rules.SPREAD_LABEL: (
        "the label of its spread rule is missing there",
        "Label the nodes, or change that rule.",
    ),
    rules.AFFINITY: ("the pods that it must run beside are not there", "Make room beside those pods."),
    rules.ANTI_AFFINITY: _APART,
    rules.REPELLED: _APART,
}
_VOLUMES = "its volumes cannot be used there", "Add a node that can use its volumes."


def binding_cause(room: Room, demand: Demand, filters: Filters, is_fragmented: bool) -> Reason:
    """From the outside in: which nodes it asks for, their size, their state, their room, other pods."""
    nodes, asking = room.nodes, (rules.NODE_AFFINITY, rules.NOT_NAMED)
    if not nodes:
        return Reason("The cluster has no nodes.", "Add a node.")
    selected = passing(nodes, [each for each in filters.node if each[0] in asking])
    if not selected.any():
        labels = to_text(demand.node_rules.selector)[:200]
        what = labels if labels and demand.node_rules.any_of is None else "the labels that the pod asks for"
        return Reason(f"No node has {what}.", "Add such a node, or correct the pod's node selector.")

    big = selected
    for resource, amount in demand.requests:
        sizes = nodes.allocatable(resource)
        if not (big & (sizes >= amount)).any():
            most = int(sizes[big].max())
            has = f"the biggest has {_amount(resource, most)}" if most else "none has any"
            which = "No node" if selected.all() else "No node that it may use"
            cause = f"{which} is big enough: one pod needs {_amount(resource, amount)}, and {has}."
            return Reason(cause, "Add a node that has as much, or request less.")
        big = big & (sizes >= amount)

    usable, has_room = big & passing(nodes, filters.node), room.by_resources(demand) > 0
    if not usable.any():
        check, count = _commonest(big, filters.node), _count(big)
        state = "cordoned" if check == rules.UNSCHEDULABLE else "tainted against it"
        state = (
            state if _count(big & ~dict(filters.node)[check]) == count else "cordoned or tainted against it"
        )
        which = (
            f"All {count:,} nodes that would suit it are"
            if count > 1
            else "The only node that would suit it is"
        )
        return Reason(f"{which} {state}.", _RULES[check][1])
    if count := _count(usable & has_room):
        others = filters.ports + filters.volumes.checks + filters.spread() + filters.neighbours
        cause, fix = _RULES.get(_commonest(usable & has_room, others), _VOLUMES)
        return Reason(f"There is room on {counted(count, 'node')}, but {cause}.", fix)

    resource, amount = max(demand.requests, key=lambda each: _count(usable & (room.free(each[0]) < each[1])))
    lacking, count = _count(usable & (room.free(resource) < amount)), _count(usable)
    needed = "a place for a pod" if resource == "pods" else _amount(resource, amount)
    which = (
        f"None of the {count:,} nodes that suit it has"
        if count > 1
        else "The only node that suits it does not have"
    )
    cause = f"{which} {needed} left." if lacking == count else f"{which} room: {lacking:,} lack {needed}."
    if cordoned := _count(
        big & has_room & ~dict(filters.node)[rules.UNSCHEDULABLE] & dict(filters.node)[rules.TAINTS]
    ):
        return Reason(
            f"{cause} There is room on {counted(cordoned, 'cordoned node')}.",
            _RULES[rules.UNSCHEDULABLE][1],
            True,
        )
    fix = (
        "Add a node, or use smaller pods, which would fit the leftovers."
        if is_fragmented
        else "Add nodes, or make the buffer smaller."
    )
    return Reason(cause, fix, True)


def _commonest(among: Mask, checks: list[Check]) -> str:
    return max(checks, key=lambda check: _count(among & ~check[1]), default=("",))[0]


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _amount(resource: str, units: int) -> str:
    if resource == "cpu":
        return f"{format_milli(resource, units)} CPU"
    return f"{format_milli(resource, units * 1000)} of {resource}"
