import shlex
import sys

import click

from capacity.cli import environment
from capacity.config import config
from capacity.errors import HeadroomError


@click.command()
@environment.kubeconfig_option
@environment.context_option
@click.option("--force", is_flag=True, help="Go on although HPAs are still handed over.")
@click.option("--stop", metavar="DEPLOYMENT", default="", help="The workers to stop, in HEADROOM_NAMESPACE.")
def uninstall(force: bool, stop: str, **flags: object) -> None:
    """Remove Headroom's webhook, boosts, placeholders and status from your clusters. Stop it first."""
    environment.apply_flags(**flags)
    if stop and not config().namespace:
        raise HeadroomError("--stop needs HEADROOM_NAMESPACE: set it to the Deployment's namespace")
    environment.choose_clusters()
    from capacity.kube.client import KubeError

    try:
        # Every cluster is asked before any is changed.
        if sum(map(_list_handed_over, config().context)) and not force:
            click.echo("Nothing was changed. Hand those HPAs back, or use --force.", err=True)
            sys.exit(1)
        if sum(_list_running(context, stop) for context in config().context):
            advice = (
                "Stop it first. To remove only one of two, use `helm uninstall --no-hooks`, or just stop it."
            )
            click.echo(f"Nothing was changed. {advice}", err=True)
            sys.exit(1)
        is_clean = [_uninstall_from(context, stop) for context in config().context]
    except KubeError as error:
        click.echo(f"headroom: the uninstall is not complete ({error}): fix that, and run it again", err=True)
        sys.exit(1)
    sys.exit(0 if all(is_clean) else 1)


def _list_handed_over(context: str) -> int:
    from capacity.domain.hpa.handover import hand_back_command
    from capacity.kube.client import client_for
    from capacity.kube.kubeconfig import kubectl_context
    from capacity.operations.uninstall import handed_over_hpas

    hpas = handed_over_hpas(client_for(context))
    if hpas:
        click.echo(f"{context}: without Headroom, nothing scales these HPAs' targets. To hand them back:")
    kubeconfig = f"KUBECONFIG={shlex.quote(config().kubeconfig)} " if config().kubeconfig else ""
    for hpa in hpas:
        click.echo(f"  {kubeconfig}{hand_back_command(hpa, kubectl_context(context))}")
    return len(hpas)


def _list_running(context: str, stop: str) -> int:
    from capacity.kube.client import client_for
    from capacity.operations.uninstall import still_running

    running = still_running(client_for(context), stop)
    for each in running:
        click.echo(f"{context}: {each} is still running, and would bring its work back", err=True)
    return len(running)


def _uninstall_from(context: str, stop: str) -> bool:
    from capacity.kube.client import client_for
    from capacity.operations.uninstall import uninstall

    problems = uninstall(client_for(context), stop, lambda done: click.echo(f"{context}: {done}"))
    for problem in problems:
        click.echo(f"{context}: {problem}", err=True)
    if problems:
        click.echo(
            f"{context}: stop Headroom, and run this again with credentials that may do that.", err=True
        )
    else:
        click.echo(f"{context}: nothing of Headroom's work is left.")
    return not problems
