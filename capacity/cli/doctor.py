import sys

import click

from capacity.cli import environment
from capacity.config import config


@click.command()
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
