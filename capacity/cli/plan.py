"""`plan`: Headroom's decisions from files, with no cluster, database or Redis."""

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
    "--check", is_flag=True, help="Exit 1 if a buffer is not ready or falls short, or a finding is critical."
)
def plan(files: tuple[str, ...], output: str, now: datetime, check: bool) -> None:
    """Size and fit buffers, and check HPAs, from manifests or a kubectl dump. It needs no cluster."""
    from capacity.plan.deciding import decide
    from capacity.plan.loading import load

    loaded = load(files)
    if check and not loaded.objects:
        # Or a failed `helm template |` would pass the check.
        raise HeadroomError("the input has no objects to check: see whether the command that wrote it failed")
    result = decide(loaded, now)
    if output == "json":
        click.echo(json.dumps(result.to_document(), indent=2))
    else:
        from capacity.plan.table import print_plan

        print_plan(result)
    if check and not result.passes_check:
        raise click.exceptions.Exit(1)
