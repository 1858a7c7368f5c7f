"""Render: a what-if for people."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table

from capacity.domain.phrases import counted
from capacity.domain.what_if import wording
from capacity.domain.what_if.report import Row, WhatIfState
from capacity.plan.cells import number, styled

_STYLES = {WhatIfState.SHORT: "red", WhatIfState.FITS: "green"}
_MOST_ROWS = 50


def print_what_if(console: Console, report: Row) -> None:
    lost = f" with {counted(report['lost_nodes'], 'node')} lost" if report["lost_nodes"] else ""
    console.print(styled(f"What if{lost}: {report['summary']}", f"bold {_style(report)}"))
    for line in (*report["advice"], *report["notes"]):
        console.print(styled(line))
    for each in report["unverified"]:
        console.print(styled(f"Not evaluated: {each}.", "yellow"))
    workloads = report["workloads"]
    drained = [row for row in report["buffers"] if row["drained"] or wording.outgrows_its_room(row)]
    for rows, table_of in ((workloads, _workload_table), (drained, _buffer_table)):
        if rows:
            console.print()
            console.print(table_of(rows[:_MOST_ROWS]))
        if len(rows) > _MOST_ROWS:
            console.print(f"And {len(rows) - _MOST_ROWS:,} more, which -o json lists.")
    for row in workloads[:_MOST_ROWS]:
        if lines := [*wording.why_short(row), *(f"Not evaluated: {each}" for each in row["unverified"])]:
            console.print()
            console.print(styled(_name(row), "bold"))
            for line in lines:
                console.print(Padding(styled(line), (0, 0, 0, 2), expand=False))


def _workload_table(rows: list[Row]) -> Table:
    names = Column("WORKLOAD", overflow="fold"), Column("STATE", no_wrap=True), Column("CHANGE")
    table = Table(*names, *_numbers("NEEDED", "PLACED"), box=None, pad_edge=False)
    for row in rows:
        counts = (number(row[each], "?") for each in ("needed", "placed"))
        table.add_row(styled(_name(row)), styled(row["state"], _style(row)), wording.change(row), *counts)
    return table


def _buffer_table(rows: list[Row]) -> Table:
    name = Column("AFFECTED BUFFER", overflow="fold")
    table = Table(name, *_numbers("CHUNKS", "FIT BEFORE", "FIT AFTER"), box=None, pad_edge=False)
    for row in rows:
        counts = wording.size(row), str(row["before"]), str(row["after"])
        table.add_row(styled(f"{row['namespace']}/{row['name']}"), *counts)
    return table


def _numbers(*titles: str) -> list[Column]:
    return [Column(title, justify="right", no_wrap=True) for title in titles]


def _name(row: Row) -> str:
    return f"{row['namespace']}/{row['workload']}"


def _style(row: Row) -> str:
    return _STYLES.get(row["state"], "yellow")
