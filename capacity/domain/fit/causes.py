"""The one cause that keeps a pod off the nodes, in plain words, with a fix that can work."""

from typing import NamedTuple

import numpy as np

from capacity.domain.fit import filters as rules
from capacity.domain.fit.demand import Demand
from capacity.domain.fit.filters import Filters, passing
from capacity.domain.fit.nodes import Mask, NodeTable
from capacity.domain.fit.room import Room
from capacity.domain.objects.pods import Toleration
from capacity.domain.objects.quantity import format_milli
from capacity.domain.objects.selectors import to_text
from capacity.domain.phrases import counted


class Reason(NamedTuple):
    cause: str
    fix: str
    is_lack_of_room: bool = False  # The nodes would do if they were emptier.


NO_SUCH_NODE = "Add such a node, or correct the pod's node selector."
MORE_OR_FEWER = "Add nodes, or ask for fewer pods."
_SPREAD = "its spread rule allows no more there", "Add nodes where it has the fewest pods, or raise maxSkew."
_APART = "an anti-affinity rule keeps it from the pods there", "Add nodes, or loosen that rule."
_RULES = {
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
_CORDON = Toleration("node.kubernetes.io/unschedulable", "Exists")
_UNCORDON = "Uncordon a node, or add one like it."


def binding_cause(room: Room, demand: Demand, filters: Filters, is_fragmented: bool) -> Reason:
    """From the outside in: which nodes it asks for, their size, their state, their room, other pods."""
    nodes, asking = room.nodes, (rules.NODE_AFFINITY, rules.NOT_NAMED)
    if not nodes:
        return Reason("The cluster has no nodes.", "Add a node.")
    selected = passing(nodes, [each for each in filters.node if each[0] in asking])
    if not selected.any():
        labels = to_text(demand.node_rules.selector)[:200]
        what = labels if labels and demand.node_rules.any_of is None else "the labels that the pod asks for"
        return Reason(f"No node has {what}.", NO_SUCH_NODE)

    if too_small := _too_small(nodes, demand, selected):
        return too_small
    big = selected & nodes.big_enough_for(demand)
    usable, has_room = big & passing(nodes, filters.node), room.by_resources(demand) > 0
    # A cordoned node has a taint for that too.
    cordoned = big & ~nodes.schedulable(demand.tolerations) & nodes.tolerated((*demand.tolerations, _CORDON))
    if not usable.any():
        if cordoned.any():
            return Reason(f"{_all_that_suit(cordoned)} cordoned.", _UNCORDON)
        if not any(nodes.nodes[at].is_ready for at in np.flatnonzero(big)):
            return Reason(f"{_all_that_suit(big)} not ready.", "Repair a node, or replace it.")
        if too_small := _too_small(nodes, demand, nodes.suitable_for(demand)):
            return too_small._replace(
                cause=f"{too_small.cause} Those that have as much are tainted against it."
            )
        return Reason(
            f"{_all_that_suit(big)} tainted against it.", "Tolerate the taint, or add a node without it."
        )
    if (usable & has_room).any():
        return _despite_room(nodes, usable & has_room, filters)

    resource, amount = max(demand.requests, key=lambda each: _count(usable & (room.free(each[0]) < each[1])))
    lacking, count = _count(usable & (room.free(resource) < amount)), _count(usable)
    needed = "a place for a pod" if resource == "pods" else _amount(resource, amount)
    which = (
        f"None of the {count:,} nodes that suit it has"
        if count > 1
        else "The only node that suits it does not have"
    )
    cause = f"{which} {needed} left." if lacking == count else f"{which} room: {lacking:,} lack {needed}."
    if count := _count(cordoned & has_room):
        return Reason(f"{cause} There is room on {counted(count, 'cordoned node')}.", _UNCORDON, True)
    # Without a selector, other pools' tainted nodes are no news.
    if not selected.all() and (count := _count(big & has_room & ~usable)):
        cause += f" There is room on {counted(count, 'node')} that it selects, behind a taint."
    fix = (
        "Add a node, or use smaller pods, which would fit the leftovers." if is_fragmented else MORE_OR_FEWER
    )
    return Reason(cause, fix, True)


def _despite_room(nodes: NodeTable, roomy: Mask, filters: Filters) -> Reason:
    among = roomy & passing(nodes, filters.volumes.checks)
    if not among.any():
        cause = f"There is room on {counted(_count(roomy), 'node')}, but its volumes cannot be used there."
        return Reason(cause, "Add a node that can use its volumes.")
    checks = filters.ports + filters.spread() + filters.neighbours
    name, passes = max(checks, key=lambda check: _count(among & ~check[1]), default=("", ~among))
    cause, fix = _RULES.get(
        name, ("no more of its volumes fit there", "Add a node that can use its volumes.")
    )
    where = counted(_count(among & ~passes) or _count(among), "node")
    if (among != roomy).any():
        where, fix = f"{where} that can use its volumes", f"{fix} A new node must be where its volumes are."
    rest = " Other rules keep it off the rest." * bool((among & passes).any() and (among & ~passes).any())
    return Reason(f"There is room on {where}, but {cause}.{rest}", fix)


def _too_small(nodes: NodeTable, demand: Demand, among: Mask) -> Reason | None:
    which = "No node" if among.all() else "No node that it may use"
    for resource, amount in demand.requests if among.any() else ():
        sizes = nodes.allocatable(resource)
        if (most := int(sizes[among].max())) < amount:
            has = f"the biggest has {_amount(resource, most)}" if most else "none has any"
            cause = f"{which} is big enough: one pod needs {_amount(resource, amount)}, and {has}."
            return Reason(cause, "Add a node that has as much, or request less.")
        among = among & (sizes >= amount)
    return None


def _all_that_suit(nodes: Mask) -> str:
    count = _count(nodes)
    return (
        f"The {count:,} nodes that would suit it are" if count > 1 else "The only node that would suit it is"
    )


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _amount(resource: str, units: int) -> str:
    if resource == "cpu":
        return f"{format_milli(resource, units)} CPU"
    return f"{format_milli(resource, units * 1000)} of {resource}"
