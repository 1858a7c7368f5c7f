"""A child that is a copy of this process, so that the two share the code that is loaded. Linux only."""

import ctypes
import gc
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from math import inf
from multiprocessing.context import ForkProcess
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_ARG_START = 45  # Of the fields after the name in /proc/PID/stat. The next is where the arguments end.


class Fork:
    """Has the part of `Popen` that `Processes` uses. Make it in the main thread, while no other is busy."""

    def __init__(self, name: str, work: Callable[[], object], scratch: Path) -> None:
        self._process = ForkProcess(target=_as_child, args=[name, work, scratch, os.getpid()], name=name)
        gc.collect()
        gc.freeze()  # A collection writes to each object that it visits, which would copy every page.
        self._process.start()
        self.pid = self._process.pid or 0

    def poll(self) -> int | None:
        return self._process.exitcode

    def terminate(self) -> None:
        self._process.terminate()

    def wait(self, timeout: float = inf) -> int:
        # `join` would wait for the child's own children too.
        deadline = time.monotonic() + timeout
        while (status := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self._process.name, timeout)
            time.sleep(0.01)
        return status


def die_with_parent() -> None:
    """Ask for SIGKILL when the thread that forked this process ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _as_child(name: str, work: Callable[[], object], scratch: Path, parent: int) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # No credential plugin may wait on the terminal.
    die_with_parent()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    tempfile.tempdir = str(scratch)  # It runs no exit handlers, so its parent removes what it leaves.
    _show_as("headroom", name)
    if os.getppid() != parent:
        return
    try:
        work()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)  # Headroom's hides credentials.
        sys.exit(1)


def _show_as(*arguments: str) -> None:
    """Overwrite the command line that `ps` shows. Python works on a copy of it."""
    fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    start, end = map(int, fields[_ARG_START : _ARG_START + 2])
    title = "\0".join(arguments).encode()
    if len(title) < end - start:
        ctypes.memmove(start, title.ljust(end - start, b"\0"), end - start)
