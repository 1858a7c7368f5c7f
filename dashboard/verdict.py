from typing import NamedTuple


class Verdict(NamedTuple):
    """The answer at the top of a page."""

    status: str  # It gives the tone.
    headline: str
    detail: str
