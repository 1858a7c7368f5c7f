"""`up` and `demo`: all of Headroom on one machine, in the foreground."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec

import click

from capacity.cli import environment
from capacity.cli.environment import apply_flags
from capacity.cli.ports import require_free_port
from capacity.cli.supervising import LOOPBACK_OF_ANY, supervise
from capacity.config import Power, config, variable
from capacity.errors import HeadroomError

_OUTLASTS_A_RUN = {
    Power.INJECT: "placeholders keep their room",
    Power.BOOST: "open boosts stay open",
    Power.SCALE: "handed-over HPAs stand still",
}


@click.command()
@environment.kubeconfig_option
@environment.context_option
@environment.allow_option
@environment.host_option
@environment.port_option
@environment.data_dir_option
@click.option(
    "--max-allowed-cpu-boost", metavar="CPU", help="The most that a boost lets one container request."
)
@click.option(
    "--webhook-url", metavar="URL", help="Where the API server reaches the webhook.  [default: loopback]"
)
def up(**flags: object) -> None:
    """Run Headroom against your clusters. It only reads them, until --allow grants more."""
    apply_flags(**flags)
    environment.choose_mode(production=False, serves_pages=True)
    if config().host in LOOPBACK_OF_ANY and not config().allowed_hosts:
        click.echo("To reach it from another machine, add this one's name to HEADROOM_ALLOWED_HOSTS.")
    with _until_interrupted(), _claim_machine():
        _prepare()
        from capacity.access.accounts import create_first_admin

        if login := create_first_admin():
            click.echo(f"Sign in as {login[0]} with the password {login[1]}")
            again = f"{variable('data_dir')}={_data_dir()} headroom manage changepassword admin"
            click.echo(f"It is shown only once. To set another: {again}")
        supervise([])
    if left := [effect for power, effect in _OUTLASTS_A_RUN.items() if power in config().allow]:
        click.echo(f"Until Headroom runs again, {', '.join(left)}. To stop for good: headroom uninstall")


@click.command()
@environment.port_option
@environment.data_dir_option
def demo(port: str | None, data_dir: str | None) -> None:
    """Run Headroom against a sandbox: a real control plane with made-up nodes and workloads."""
    if not find_spec("sandbox"):
        raise HeadroomError("the image has no sandbox: run `make demo` in a checkout")
    from sandbox.demo import run_demo
    from sandbox.files import MACHINE_TYPES

    # Settings meant for real clusters must not lead the demo to their database or their Redis.
    for name in ("redis_url", "database_url", "context", "webhook_url"):
        os.environ.pop(variable(name), None)
    apply_flags(port=port, data_dir=data_dir or config().data_dir / "demo", allow="all", demo=True)
    apply_flags(machine_types=config().machine_types or MACHINE_TYPES, currency=config().currency or "USD")
    environment.choose_mode(production=False, serves_pages=True)
    with _until_interrupted(), _claim_machine():
        click.echo("Starting the sandbox cluster")
        with run_demo(config().data_dir / "sandbox") as sandbox:
            apply_flags(kubeconfig=sandbox.kubeconfig)
            _prepare()
            from capacity.access.accounts import reset_admin

            username, password = reset_admin("demo")
            supervise(
                [
                    f"Sign in as {username} with the password {password}",
                    f"Kubeconfig: {sandbox.kubeconfig}",
                    f"For an API token: {shlex.quote(sys.argv[0])} token NAME --data-dir {_data_dir()}",
                ]
            )


def _data_dir() -> str:
    return shlex.quote(str(config().data_dir))


@contextmanager
def _until_interrupted() -> Iterator[None]:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield


@contextmanager
def _claim_machine() -> Iterator[None]:
    import fcntl

    require_free_port(config().host, config().port)
    folder = config().data_dir
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context((folder / "up.lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            cause = "another Headroom uses it" if isinstance(error, BlockingIOError) else error.strerror
            raise HeadroomError(
                f"cannot use the data folder {folder} ({cause}): name another with --data-dir"
            ) from error
        yield


def _prepare() -> None:
    from capacity.kube.kubeconfig import load_credentials

    environment.choose_clusters()
    for context in config().context:
        load_credentials(context)
    environment.start_django()
    environment.migrate()
    from capacity.engine import leases
    from capacity.mirror.clusters import managed_clusters, register_clusters

    register_clusters(config().context)
    managed_clusters().update(
        listed_at=None, reconciled_at=None, reviewed_at=None, inventoried_at=None, error="", survey={}
    )
    leases.release_all()
