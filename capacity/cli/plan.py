"""`plan`: Headroom's decisions from files, with no cluster, database or Redis."""

import gc
import json
from datetime import UTC, datetime

import click

from capacity.errors import HeadroomError


class _TakesGlobs(click.Command):
    """Reads `-f a b`, which a shell makes of `-f *.yaml`, as `-f a -f b`. The files keep their order."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        in_files = False
        for argument in args:
            if argument.startswith("-") and argument != "-":
                in_files = argument.startswith(("-f", "--filename"))
            elif in_files and spelled_out[-1] not in ("-f", "--filename"):
                spelled_out.append("-f")
            spelled_out.append(argument)
        return super().parse_args(ctx, spelled_out)


def _parse_time(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime:
    import msgspec

    from capacity.domain.objects.meta import Time

    if text is None:
        return datetime.now(UTC)
    try:
        return msgspec.convert(text, Time)
    except msgspec.ValidationError as error:
        raise click.BadParameter(f"{text!r} is not an RFC 3339 time such as 2026-03-01T09:00:00Z.") from error


@click.command(cls=_TakesGlobs)
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    required=True,
    metavar="FILE...",
    help="YAML or JSON files, folders, or - for standard input. Of two objects of one name, the last wins.",
)
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table", show_default=True)
@click.option("--now", metavar="TIME", callback=_parse_time, help="The moment to decide for, in RFC 3339.")
@click.option(
    "--scale",
    multiple=True,
    metavar="NS/KIND/NAME=N",
    help="What if this workload had N replicas? Repeat it.",
)
@click.option("--hpa-max", is_flag=True, help="What if every HPA were at its maximum?")
@click.option(
    "--without-nodes",
    multiple=True,
    metavar="SELECTOR",
    help="What if the nodes with these labels were lost? Repeat it to lose more.",
)
@click.option(
    "--machine-types",
    metavar="FILE",
    envvar="HEADROOM_MACHINE_TYPES",
    help="A CSV file of machine types and their prices, for the outlook.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Exit 1 if a buffer is not ready, short or limited, the what-if is short, or a finding is critical.",
)
def plan(
    files: tuple[str, ...],
    output: str,
    now: datetime,
    scale: tuple[str, ...],
    hpa_max: bool,
    without_nodes: tuple[str, ...],
    machine_types: str | None,
    check: bool,
) -> None:
    """Size and fit buffers, check HPAs and ask what if, from manifests or a dump. It needs no cluster."""
    from capacity.domain.pools.machines import Supply
    from capacity.domain.what_if.question import WhatIfError, read_question
    from capacity.machine_types import load_catalogue
    from capacity.plan.deciding import decide
    from capacity.plan.loading import load
    from capacity.plan.text import InputError

    try:
        question = read_question(scale, hpa_max, without_nodes) if scale or hpa_max or without_nodes else None
        gc.set_threshold(
            100_000
        )  # Nearly all that is loaded stays, and collecting would walk it again and again.
        catalogue = load_catalogue(machine_types) if machine_types else {}
        loaded = load(files)
        loaded.snapshot.supply = Supply(catalogue)
        result = decide(loaded, now, question)
    except WhatIfError as error:
        raise InputError(f"--{error.field.replace('_', '-')}", str(error)) from error
    if check and not loaded.objects:
        # Or a failed `helm template |` would pass the check.
        raise HeadroomError("the input has no objects to check: see whether the command that wrote it failed")
    if check and question and not result.nodes:
        raise HeadroomError(
            "a what-if cannot be checked without nodes: add `kubectl get nodes,pods -A -o json`"
        )
    if output == "json":
        click.echo(json.dumps(result.to_document(), indent=2))
    else:
        from capacity.plan.table import print_plan

        print_plan(result)
    if check and not result.passes_check:
        raise click.exceptions.Exit(1)
