"""Render: a plan for people. The answer comes first, then each buffer and HPA, then what to do."""

from collections import Counter

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from capacity.domain.buffers.result import BufferState
from capacity.domain.findings import Severity
from capacity.plan.deciding import Plan, Row
from capacity.plan.text import printable

_STATES = {
    BufferState.NOT_READY: ("not ready", "red"),
    BufferState.SHORT: ("short", "red"),
    BufferState.UNKNOWN: ("fit unknown", "yellow"),
    BufferState.UNVERIFIED: ("unverified", "yellow"),
    BufferState.HEALTHY: ("healthy", "green"),
}
_SEVERITY_STYLES = {Severity.CRITICAL: "bold red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}
_MOST_NAMED = 3
_WIDE = 120  # Columns from which the table also shows each chunk's source and its zones.


def print_plan(plan: Plan) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_text(_answer(plan), "bold"))
    if plan.buffers:
        console.print(_text(_basis(plan)))
        console.print()
        console.print(_buffer_table(plan.buffers, wide=console.width >= _WIDE))
    if plan.hpas:
        console.print()
        console.print(_hpa_table(plan.hpas))
        for reason in sorted({each["not_evaluated"] for row in plan.hpas for each in row["metrics"]} - {""}):
            console.print(_text(f"Not evaluated: {reason}."))
    for finding in plan.findings:
        console.print()
        _print_finding(console, finding)


def _answer(plan: Plan) -> str:
    sentences = []
    if plan.buffers:
        counts = Counter(row["state"] for row in plan.buffers)
        states = ", ".join(f"{counts[state]} {word}" for state, (word, _) in _STATES.items() if counts[state])
        sentences.append(f"{_count(len(plan.buffers), 'buffer')}: {states}.")
    if plan.hpas:
        misled = sum(bool(row["foreign_pod_count"]) for row in plan.hpas)
        sentences.append(f"{_count(len(plan.hpas), 'HPA')}: {misled} with foreign pods.")
    return " ".join(sentences) or "The input has no CapacityBuffer and no HPA."


def _basis(plan: Plan) -> str:
    if not plan.nodes:
        return "The input has no nodes. To see what fits, add `kubectl get nodes,pods -A -o json`."
    if not plan.pods:
        return f"Fitted on {_count(plan.nodes, 'node')}, taken as empty: the input has no pods."
    return f"Fitted on {_count(plan.nodes, 'node')} with {_count(plan.pods, 'pod')}."


def _buffer_table(rows: list[Row], wide: bool) -> Table:
    columns = [
        Column("BUFFER", overflow="fold"),
        Column("STATE", no_wrap=True),
        Column("CHUNKS", justify="right", no_wrap=True),
        Column("FIT", justify="right", no_wrap=True),
        Column("ONE CHUNK", overflow="fold"),
    ]
    if wide:
        columns += [Column("SHAPED BY", overflow="fold"), Column("FIT BY ZONE", overflow="fold")]
    table = Table(*columns, box=None, pad_edge=False)
    for row in sorted(rows, key=lambda row: list(_STATES).index(row["state"])):
        cells = [
            _text(f"{row['namespace']}/{row['name']}"),
            _text(*_STATES[row["state"]]),
            _text(_number(row["replicas"], "-")),
            _text(_number(row["ready_replicas"], "?" if row["ready"] else "-")),
            _text(" ".join(f"{resource}={amount}" for resource, amount in row["chunk"].items()) or "-"),
            _text(row["source"] or "-"),
            _text(_zones(row["zones"])),
        ]
        table.add_row(*cells[: len(columns)])
    return table


def _hpa_table(rows: list[Row]) -> Table:
    numbers = (Column(title, justify="right", no_wrap=True) for title in ("REPLICAS", "BY LABEL", "BY OWNER"))
    columns = Column("HPA", overflow="fold"), *numbers, Column("FOREIGN PODS", overflow="fold")
    table = Table(*columns, box=None, pad_edge=False)
    for row in sorted(rows, key=lambda row: not row["foreign_pod_count"]):
        names = ", ".join(each["name"] for each in row["foreign_pods"][:_MOST_NAMED])
        more = row["foreign_pod_count"] - _MOST_NAMED
        table.add_row(
            _text(f"{row['namespace']}/{row['name']}"),
            _text(_number(row["current_replicas"], "-")),
            *(_proposal(row, selection) for selection in ("label_selector", "owner_reference")),
            _text(f"{names} and {more} more" if more > 0 else names or "-"),
        )
    return table


def _proposal(row: Row, selection: str) -> Text:
    replicas = row["proposals"][selection]
    if replicas is None and any(each[selection]["error"] for each in row["metrics"]):
        return _text("fails", "red")
    return _text(_number(replicas, "-" if row["error"] else "?"))


def _zones(zones: list[Row]) -> str:
    if not any(each["zone"] for each in zones):
        return "-"
    return " ".join(f"{each['zone'] or '(none)'}={each['placed']}" for each in zones)


def _print_finding(console: Console, finding: Row) -> None:
    subject = finding["objects"][0]
    name = "/".join(filter(None, (subject["namespace"], subject["name"])))
    severity = _text(finding["severity"].upper(), _SEVERITY_STYLES[finding["severity"]])
    console.print(Text.assemble(severity, " ", _text(name, "bold"), _text(f" ({finding['code']})")))
    for line in (finding["message"], f"Fix: {finding['fix']}"):
        console.print(Padding(_text(line), (0, 0, 0, 2), expand=False))


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _number(count: int | None, absent: str) -> str:
    return absent if count is None else str(count)


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
