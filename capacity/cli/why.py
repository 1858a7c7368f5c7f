"""`why`: what keeps pods from a node, with only a kubeconfig or a dump."""

import atexit
import gc
import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from capacity.cli.group import headroom, machine_types_option
from capacity.errors import HeadroomError

if TYPE_CHECKING:
    from capacity.domain.cluster.snapshot import Snapshot

_UNVERIFIED = 3  # As for `plan --check`.


@headroom.command()
@click.argument("name", required=False, metavar="[NS/POD | NS/KIND/NAME]")
@click.option("--kubeconfig", metavar="FILE", help="The kubeconfig.  [default: as for kubectl]")
@click.option("--context", metavar="NAME", help="The kubectl context.  [default: the current one]")
@click.option(
    "-f", "--filename", "files", multiple=True, metavar="DUMP", help="Read a dump in place of a cluster."
)
@click.option("-n", "--namespace", help="Look only in this namespace. The name may then be POD or KIND/NAME.")
@click.option(
    "-A", "--all-namespaces", is_flag=True, expose_value=False, help="Look everywhere, which is the default."
)
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table", show_default=True)
@machine_types_option
def why(
    name: str | None,
    files: tuple[str, ...],
    namespace: str | None,
    output: str,
    machine_types: str | None,
    **flags: object,
) -> None:
    """Explain pods that have no node, or were never created. Without a name, it explains all of them."""
    from capacity.domain.cluster.machines import Supply
    from capacity.domain.names import is_name
    from capacity.domain.reports import as_document
    from capacity.domain.why.answer import answer
    from capacity.domain.why.question import WhyError, readings_of
    from capacity.plan.machine_types import load_catalogue
    from capacity.plan.text import printable

    if files and any(flags.values()):
        raise click.UsageError("-f reads no cluster, so it goes with neither --context nor --kubeconfig.")
    if namespace is not None and not is_name(namespace):
        raise click.UsageError(f"{namespace[:80]!r} is not the name of a namespace.")
    # Nearly all that is loaded stays, so collecting would only walk it again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    supply = Supply(load_catalogue(machine_types) if machine_types else {})
    home, read = _from_files(files) if files else _from_cluster(flags)
    try:
        readings = [] if name is None else readings_of(name, namespace or home, bool(namespace))
        snapshot = read([each.namespace for each in readings] or [namespace or home])
        snapshot.supply = supply
        report = answer(readings, namespace or "", snapshot, datetime.now(UTC))
    except WhyError as error:
        raise HeadroomError(printable(str(error))) from error
    if output == "json":
        click.echo(json.dumps(as_document(report), indent=2))
    else:
        from capacity.plan.pages import Page
        from capacity.plan.why_table import print_why

        print_why(report, Page())
    if not (report.pending or report.complete):
        raise click.exceptions.Exit(_UNVERIFIED)


# The default namespace, and how to read. A user who may not read everywhere is tried in the given namespaces.
Origin = tuple[str, Callable[[Sequence[str]], "Snapshot"]]


def _from_files(files: Sequence[str]) -> Origin:
    from capacity.plan.loading import load

    return "default", lambda _: load(files).snapshot


def _from_cluster(flags: dict[str, object]) -> Origin:
    from capacity.cli import environment
    from capacity.config import config
    from capacity.kube.client import KubeError, client_for
    from capacity.kube.kubeconfig import namespace_of
    from capacity.operations.dump import Dump
    from capacity.plan.loading import load_dump
    from capacity.plan.records import as_sealed_list
    from capacity.plan.text import printable

    environment.apply_flags(**flags)
    environment.choose_clusters()
    context, *others = config().context
    if others:
        raise HeadroomError("`why` looks at one cluster: name it with --context")

    def read(namespaces: Sequence[str]) -> "Snapshot":
        # The answer names what was left out, so no warning is needed.
        dump = Dump(client_for(context), lambda _: None, [*dict.fromkeys(namespaces)])
        try:
            listed = b"".join(as_sealed_list(dump.items_for_why()))
        except (KubeError, HeadroomError) as error:
            raise HeadroomError(printable(f"{context}: {error}")) from error
        return load_dump(context, listed).snapshot

    return namespace_of(context), read
