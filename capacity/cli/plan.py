"""`plan`: Headroom's decisions from files, with no cluster, database or Redis."""

import atexit
import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import click

from capacity.cli.group import headroom, machine_types_option
from capacity.errors import HeadroomError


class _TakesGlobs(click.Command):
    """Reads `-f a b`, which a shell makes of `-f *.yaml`, as `-f a -f b`. The files keep their order."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled_out: list[str] = []
        option = ""
        for argument in args:
            if argument.startswith("-") and argument != "-":
                option = next(
                    (each for each in ("--filename", "--base", "-f") if argument.startswith(each)), ""
                )
            elif option and spelled_out[-1] != option:
                spelled_out.append(option)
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


def _parse_name(_context: click.Context, _option: click.Parameter, text: str) -> str:
    from capacity.domain.names import is_name

    if not is_name(text):
        raise click.BadParameter(f"{text[:80]!r} is not the name of a namespace.")
    return text


@contextmanager
def _kept_for_good() -> Iterator[None]:
    """Keep the collector from ever looking at what is made meanwhile."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _as_json(document: object) -> bytes:
    import msgspec

    # Python is far slower, but it alone escapes what a terminal might act on, and half a surrogate pair.
    with suppress(UnicodeError):
        if (compact := msgspec.json.encode(document, enc_hook=str)).isascii():
            return msgspec.json.format(compact, indent=2)
    return json.dumps(msgspec.to_builtins(document, enc_hook=str), indent=2).encode()


@headroom.command(cls=_TakesGlobs)
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    required=True,
    metavar="FILE...",
    help="YAML or JSON files, folders, or - for standard input. If an object repeats, the last one wins.",
)
@click.option(
    "--base",
    multiple=True,
    metavar="FILE...",
    help="Today's cluster, from `headroom dump`. -f is then a change, and only new problems count.",
)
@click.option(
    "-n",
    "--namespace",
    default="default",
    callback=_parse_name,
    help="The namespace of objects that name none.",
)
@click.option(
    "-o", "--output", type=click.Choice(["table", "json", "markdown"]), default="table", show_default=True
)
@click.option("--now", metavar="TIME", callback=_parse_time, help="The moment to decide for, in RFC 3339.")
@click.option(
    "--scale",
    multiple=True,
    metavar="NS/KIND/NAME=N",
    help="What if this workload had N replicas? Repeat it for more.",
)
@click.option("--hpa-max", is_flag=True, help="What if every HPA were at its maximum?")
@click.option(
    "--without-nodes",
    multiple=True,
    metavar="SELECTOR",
    help="What if the nodes with these labels were lost? Repeat it to lose more.",
)
@click.option(
    "--drain",
    multiple=True,
    metavar="SELECTOR",
    help="What if the nodes with these labels were drained and replaced?",
)
@click.option("--each-failure", is_flag=True, help="What if each zone, and each node, were lost by itself?")
@click.option("--batch", type=int, metavar="N", help="Drain N nodes at once; 1 by default.")
@click.option("--surge", type=int, metavar="N", help="Add N nodes before draining each batch; 0 by default.")
@machine_types_option
@click.option(
    "--check",
    is_flag=True,
    help="Exit with 1 if something cannot run, and with 3 if it could not be checked.",
)
@click.option("--allow-unverified", is_flag=True, help="With --check, pass what could not be checked.")
def plan(
    files: tuple[str, ...],
    base: tuple[str, ...],
    namespace: str,
    output: str,
    now: datetime,
    scale: tuple[str, ...],
    hpa_max: bool,
    without_nodes: tuple[str, ...],
    drain: tuple[str, ...],
    each_failure: bool,
    batch: int | None,
    surge: int | None,
    machine_types: str | None,
    check: bool,
    allow_unverified: bool,
) -> None:
    """Check whether a change, a peak or a drain would fit, from manifests or a dump."""
    # Nearly all that is made stays. Collecting would walk it again and again, and once more at the end.
    gc.set_threshold(100_000 if each_failure else 500_000)  # Only that search leaves much garbage.
    atexit.register(gc.freeze)

    from capacity.domain.cluster.machines import Supply
    from capacity.domain.what_if.question import WhatIfError, read_drain, read_question
    from capacity.plan.deciding import Check, base_of, decide
    from capacity.plan.loading import load
    from capacity.plan.machine_types import load_catalogue
    from capacity.plan.text import InputError, printable

    try:
        if len(drain) > 1:
            raise WhatIfError("drain", "it takes one selector; for several pools, write 'pool in (a,b)'")
        drained = read_drain(drain[0] if drain else None, batch, surge)
        if each_failure and drained:
            raise WhatIfError("each_failure", "it cannot be combined with --drain, so ask one at a time")
        is_asked = scale or hpa_max or without_nodes or drained
        question = read_question(scale, hpa_max, without_nodes, drain=drained) if is_asked else None
        with _kept_for_good():
            catalogue = load_catalogue(machine_types) if machine_types else {}
            loaded = load(base or files, namespace)
        loaded.snapshot.supply, today = Supply(catalogue), None
        if base:
            if not loaded.objects:
                raise HeadroomError("--base has no objects: see whether the command that wrote it failed")
            loaded.snapshot.edited.clear()
            today, loaded = base_of(loaded, now), load(files, namespace, loaded)
        result = decide(loaded, now, question, today, each_failure)
    except WhatIfError as error:
        raise InputError(
            f"--{error.field.replace('_', '-')}".replace("--manifests", "-f"), str(error)
        ) from error
    for name in loaded.passed_over:
        click.echo(f"headroom: {printable(name)} is no manifest, and is passed over", err=True)
    if check and loaded.empty:
        # Or a failed `helm template |` would pass the check.
        raise InputError(
            loaded.empty[0], "it has no objects to check: see whether the command that wrote it failed"
        )
    if check and (question or each_failure) and not result.nodes:
        raise HeadroomError("a what-if cannot be checked without nodes: add the output of `headroom dump`")
    if output == "json":
        click.echo(_as_json(result.to_document()))
    else:
        from capacity.plan.pages import MarkdownPage, Page
        from capacity.plan.table import print_plan

        print_plan(result, MarkdownPage() if output == "markdown" else Page())
    if check and not (allow_unverified and result.check is Check.UNVERIFIED):
        raise click.exceptions.Exit(result.check.value)
