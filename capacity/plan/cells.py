"""What the tables are made of."""

from rich.text import Text

from capacity.plan.text import printable

Cell = str | tuple[str, str]  # With its style.


def styled(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def number(count: int | None, absent: str) -> str:
    return absent if count is None else str(count)
