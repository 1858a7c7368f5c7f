"""The `headroom` command. Each subcommand imports what it needs when it runs, so that all start fast."""

import ctypes
import gc
import os
import platform
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click

from capacity.cli.group import headroom
from capacity.errors import HeadroomError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_COMMANDS = {  # By their module.
    "admin": ("token", "manage", "first-admin"),
    "backtest": ("backtest",),
    "import_history": ("import-history",),
    "inspecting": ("doctor", "dump"),
    "plan": ("plan",),
    "servers": ("web", "webhook", "watch", "worker", "beat"),
    "uninstall": ("uninstall", "withdraw"),
    "up": ("up", "demo"),
    "why": ("why",),
}


def tune_for_large_clusters() -> None:
    # A cluster is millions of long-lived objects without cycles, which the default would scan over and over.
    gc.set_threshold(20_000, 20, 20)
    # The matrices are small, and numpy's own threads would only spin. It reads this when it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A thread that wakes from I/O waits this long for a busy one, at every row that it reads.
    sys.setswitchinterval(0.001)
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        # glibc gives each thread a heap of its own, and so keeps the peak of every job that has run.
        mallopt(_M_ARENA_MAX, 1)
        # In the heap, a buffer that grows to megabytes leaves a hole at each step.
        mallopt(_M_MMAP_THRESHOLD, 2**20)
        mallopt(_M_TRIM_THRESHOLD, 2 * 2**20)


def main(argv: Sequence[str] | None = None) -> None:
    tune_for_large_clusters()
    arguments = sys.argv[1:] if argv is None else argv
    # A command needs none of what the others import. The help lists them all.
    own = [module for module, commands in _COMMANDS.items() if arguments and arguments[0] in commands]
    for module in own or _COMMANDS:
        import_module(f"capacity.cli.{module}")
    try:
        name = "kubectl headroom" if Path(sys.argv[0]).stem == "kubectl-headroom" else "headroom"
        sys.exit(headroom.main(argv, name, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        click.echo(f"headroom: {error.format_message()} See --help.", err=True)
    except HeadroomError as error:
        click.echo(f"headroom: {error}", err=True)
    except click.Abort:
        sys.exit(130)
    sys.exit(2)
