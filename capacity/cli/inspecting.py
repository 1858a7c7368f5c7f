"""`doctor` and `dump`: the commands that only read a cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import BinaryIO

import click

from capacity.cli import environment
from capacity.cli.group import headroom
from capacity.config import config
from capacity.errors import HeadroomError


@headroom.command()
@environment.kubeconfig_option
@environment.context_option
@environment.allow_option
def doctor(**flags: object) -> None:
    """Check that your clusters have what the granted permissions need. It changes nothing."""
    environment.apply_flags(**flags)
    environment.choose_clusters()
    from capacity.kube.client import client_for
    from capacity.operations.doctor import Verdict, examine

    has_failed = False
    for context in config().context:
        for check in examine(client_for(context)):
            line = f"{context}: {check.subject}: {check.found}" + (f". Fix: {check.fix}" if check.fix else "")
            click.echo(f"{check.verdict:4}  {' '.join(line.split())}")
            has_failed |= check.verdict == Verdict.FAIL
    sys.exit(int(has_failed))


@headroom.command()
@environment.kubeconfig_option
@click.option("--context", metavar="NAME", help="The kubectl context.  [default: the current one]")
@click.option(
    "-o", "--output", default="-", metavar="FILE", help="The file to write.  [default: standard output]"
)
def dump(output: str, **flags: object) -> None:
    """Save a cluster's state for `headroom plan`. It only reads, and leaves out Secrets and pods' `env`."""
    environment.apply_flags(**flags)
    environment.choose_clusters()
    from capacity.kube.client import KubeError, client_for
    from capacity.operations.dump import Dump
    from capacity.plan.records import as_sealed_list

    context, *others = config().context
    if others:
        raise HeadroomError("a dump is of one cluster: name it with --context")
    warn = partial(click.echo, err=True)
    found = Dump(client_for(context), warn)
    try:
        with _written(output) as file:
            file.writelines(as_sealed_list(found.items()))
    except KubeError as error:
        raise HeadroomError(f"{context}: {error}") from error
    except OSError as error:
        raise HeadroomError(f"{output} cannot be written ({error.strerror})") from error
    if found.lacking:
        warn(f"{context} has no {', '.join(found.lacking)}.")


@contextmanager
def _written(name: str) -> Iterator[BinaryIO]:
    """Open the output. A dump that fails leaves the earlier file as it was."""
    if name == "-":
        yield sys.stdout.buffer
        return
    with TemporaryFile() as whole:
        yield whole
        whole.seek(0)
        with Path(name).open("wb") as file:
            copyfileobj(whole, file)
