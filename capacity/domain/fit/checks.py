"""One of the scheduler's filters, and the nodes that pass it."""

from typing import NamedTuple

from msgspec import Struct

from capacity.domain.causes import CauseCode
from capacity.domain.fit.domains import Mask


class Rule(NamedTuple):
    """One of the scheduler's filters."""

    code: CauseCode
    words: str  # The scheduler's, for a node that fails it.


class Check(Struct, gc=False):
    rule: Rule
    passes: Mask
    key: str = ""  # The topology key that it goes by.
    spares_new_nodes: bool = False  # It is about the pods on the node itself, so an empty one passes.
