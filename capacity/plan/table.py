"""Render: a plan for people. The answer comes first, then each buffer and HPA, then what to do."""

from collections import Counter

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from capacity.domain.buffers.result import BufferState
from capacity.domain.findings import Severity
from capacity.domain.hpa.standstill import ScaledBy
from capacity.domain.phrases import counted, first_few
from capacity.domain.schedules.standing import DAYS_AHEAD
from capacity.plan.cells import number, styled
from capacity.plan.deciding import Plan, Row
from capacity.plan.what_if_table import print_what_if

_STATES = {
    BufferState.NOT_READY: ("not ready", "red"),
    BufferState.SHORT: ("short", "red"),
    BufferState.LIMITED: ("limited", "red"),
    BufferState.UNKNOWN: ("fit unknown", "yellow"),
    BufferState.UNVERIFIED: ("unverified", "yellow"),
    BufferState.HEALTHY: ("healthy", "green"),
    BufferState.EXTERNAL: ("external", ""),
}
_SEVERITY_STYLES = {Severity.CRITICAL: "bold red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}
_UNSCALED = {
    ScaledBy.NOBODY: ("Nobody scales", "red"),
    ScaledBy.UNKNOWN: ("Cannot tell who scales", "yellow"),
}
_MOST_NAMED = 3
_WIDE = 120  # Columns from which the table also shows each chunk's source and its zones.


def print_plan(plan: Plan) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if plan.what_if:
        print_what_if(console, plan.what_if)
        if not (plan.buffers or plan.hpas or plan.findings):
            return
        console.print()
    console.print(styled(("Today: " if plan.what_if else "") + _answer(plan), "bold"))
    if plan.buffers:
        console.print(styled(_basis(plan)))
        console.print()
        console.print(_buffer_table(plan.buffers, wide=console.width >= _WIDE))
    if scheduled := [row for row in plan.buffers if row["schedule"] and row["schedule"]["applies"]]:
        console.print()
        console.print(_schedule_table(scheduled))
    if plan.hpas:
        console.print()
        console.print(_hpa_table(plan.hpas))
        for row in (row for row in plan.hpas if row["reason"]):
            verb, style = _UNSCALED[row["scaled_by"]]
            console.print(styled(f"{verb} {row['namespace']}/{row['name']}: {row['reason']}.", style))
        for reason in sorted({each["not_evaluated"] for row in plan.hpas for each in row["metrics"]} - {""}):
            console.print(styled(f"Not evaluated: {reason}."))
    for finding in plan.findings:
        console.print()
        _print_finding(console, finding)


def _answer(plan: Plan) -> str:
    sentences = []
    if plan.buffers:
        counts = Counter(row["state"] for row in plan.buffers)
        states = ", ".join(f"{counts[state]} {word}" for state, (word, _) in _STATES.items() if counts[state])
        sentences.append(f"{counted(len(plan.buffers), 'buffer')}: {states}.")
    if plan.hpas:
        misled = sum(bool(row["foreign_pod_count"]) for row in plan.hpas)
        unscaled = sum(row["scaled_by"] == ScaledBy.NOBODY for row in plan.hpas)
        stopped = f"{unscaled} that nobody scales, " if unscaled else ""
        sentences.append(f"{counted(len(plan.hpas), 'HPA')}: {stopped}{misled} with foreign pods.")
    return " ".join(sentences) or "The input has no CapacityBuffer and no HPA."


def _basis(plan: Plan) -> str:
    if not plan.nodes:
        return "The input has no nodes. To see what fits, add `kubectl get nodes,pods -A -o json`."
    if not plan.pods:
        return f"Fitted on {counted(plan.nodes, 'node')}, taken as empty: the input has no pods."
    return f"Fitted on {counted(plan.nodes, 'node')} with {counted(plan.pods, 'pod')}."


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
            styled(f"{row['namespace']}/{row['name']}"),
            styled(*_STATES[row["state"]]),
            styled(number(row["replicas"], "-")),
            styled(number(row["ready_replicas"], "?" if row["ready"] else "-")),
            styled(" ".join(f"{resource}={amount}" for resource, amount in row["chunk"].items()) or "-"),
            styled(row["source"] or "-"),
            styled(_zones(row["zones"])),
        ]
        table.add_row(*cells[: len(columns)])
    return table


def _schedule_table(rows: list[Row]) -> Table:
    titles = "SCHEDULED BUFFER", "OPEN WINDOW", "NEXT CHANGE"
    table = Table(*(Column(title, overflow="fold") for title in titles), box=None, pad_edge=False)
    for row in rows:
        schedule = row["schedule"]
        table.add_row(
            styled(f"{row['namespace']}/{row['name']}"),
            styled(f"{schedule['window']} ({schedule['timezone']})" if schedule["window"] else "none"),
            styled(_next_change(schedule["next_change"])),
        )
    return table


def _next_change(change: Row | None) -> str:
    if change is None:
        return f"none within {DAYS_AHEAD} days"
    size = number(change["replicas"], "the spec's size")
    return f"to {size} at {change['at']}"


def _hpa_table(rows: list[Row]) -> Table:
    numbers = (Column(title, justify="right", no_wrap=True) for title in ("REPLICAS", "BY LABEL", "BY OWNER"))
    columns = Column("HPA", overflow="fold"), *numbers, Column("FOREIGN PODS", overflow="fold")
    table = Table(*columns, box=None, pad_edge=False)
    for row in sorted(rows, key=lambda row: not row["foreign_pod_count"]):
        names = [each["name"] for each in row["foreign_pods"]]
        table.add_row(
            styled(f"{row['namespace']}/{row['name']}"),
            styled(number(row["current_replicas"], "-")),
            *(_proposal(row, selection) for selection in ("label_selector", "owner_reference")),
            styled(first_few(names, _MOST_NAMED, row["foreign_pod_count"]) or "-"),
        )
    return table


def _proposal(row: Row, selection: str) -> Text:
    replicas = row["proposals"][selection]
    if replicas is None and any(each[selection]["error"] for each in row["metrics"]):
        return styled("fails", "red")
    return styled(number(replicas, "-" if row["error"] else "?"))


def _zones(zones: list[Row]) -> str:
    if not any(each["zone"] for each in zones):
        return "-"
    return " ".join(f"{each['zone'] or '(none)'}={each['placed']}" for each in zones)


def _print_finding(console: Console, finding: Row) -> None:
    subject = finding["objects"][0]
    name = "/".join(filter(None, (subject["namespace"], subject["name"])))
    severity = styled(finding["severity"].upper(), _SEVERITY_STYLES[finding["severity"]])
    console.print(Text.assemble(severity, " ", styled(name, "bold"), styled(f" ({finding['code']})")))
    for line in (finding["message"], f"Fix: {finding['fix']}"):
        console.print(Padding(styled(line), (0, 0, 0, 2), expand=False))
    if finding["manifest"]:
        console.print()
        for line in finding["manifest"].splitlines():  # Neither indented nor wrapped, so that a copy is YAML.
            console.print(styled(line), soft_wrap=True)
