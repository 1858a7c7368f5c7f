"""Child processes that start in order, stop in reverse and never outlive their parent."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Self

from capacity.errors import HeadroomError
from capacity.local.forks import Fork

Child = subprocess.Popen[bytes] | Fork

# Asks Linux for SIGKILL on the parent's death, then becomes the program. A preexec_fn could do the same,
# but may deadlock in a parent that has threads.
DIE_WITH_PARENT = """
import ctypes, os, signal, sys
PR_SET_PDEATHSIG = 1
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
if os.getppid() == int(sys.argv[1]):
    os.execv(sys.argv[2], sys.argv[2:])
"""

_reservations = ExitStack()
atexit.register(_reservations.close)


def free_port() -> int:
    """Return a loopback port for a child to listen on, which Linux gives to nobody else meanwhile.

    A socket stays bound to it and never listens. So the port is not offered to another program while
    the child starts or restarts, and the child can bind it with SO_REUSEADDR, as servers do.
    """
    reservation = _reservations.enter_context(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    port: int = reservation.getsockname()[1]
    # Other systems let no second socket bind it.
    if sys.platform != "linux":
        reservation.close()
    return port


def wait_until(condition: Callable[[], object], what: str, timeout: float) -> None:
    """Poll until the condition is true. `what` completes "waiting for …"."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() >= deadline:
            raise HeadroomError(f"Gave up waiting for {what} after {timeout:g} s: check its log and retry.")
        time.sleep(0.05)


class Processes:
    def __init__(self, grace: float = 3.0) -> None:
        """Begin with no children. Each will have `grace` seconds between SIGTERM and SIGKILL."""
        self._grace = grace
        self._starters: dict[str, Callable[[], Child]] = {}
        self._children: dict[str, Child] = {}
        self._scratch: Path | None = None
        # The death signal follows the thread that forked, so one long-lived thread starts every child.
        self._spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __getitem__(self, name: str) -> Child:
        return self._children[name]

    @property
    def scratch(self) -> Path:
        """Return a directory that only this user can read, removed by `stop`."""
        if self._scratch is None:
            self._scratch = Path(tempfile.mkdtemp(prefix="headroom-"))
        return self._scratch

    def start(
        self,
        name: str,
        argv: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        log: Path | None = None,
        cwd: Path | None = None,
    ) -> subprocess.Popen[bytes]:
        """Start a child. `env` replaces the environment. Output is appended to `log`, or inherited."""
        if name in self._children:
            raise ValueError(f"{name} was already started")
        program = shutil.which(argv[0])
        if program is None:
            raise HeadroomError(f"Cannot start {name}: {argv[0]} is missing or not executable. Install it.")
        guard = [sys.executable, "-I", "-S", "-c", DIE_WITH_PARENT, str(os.getpid())]
        command = [*(guard if sys.platform == "linux" else ()), program, *map(str, argv[1:])]

        def spawn() -> subprocess.Popen[bytes]:
            with log.open("ab") if log else nullcontext() as output:
                self._children[name] = child = subprocess.Popen(
                    command,
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            return child

        self._starters[name] = lambda: self._spawner.submit(spawn).result()
        return self._spawner.submit(spawn).result()

    def fork(self, name: str, work: Callable[[], object]) -> Fork:
        """Start a child that is a copy of this process, and does the work."""

        def spawn() -> Fork:
            self._children[name] = child = Fork(name, work, self.scratch)
            return child

        self._starters[name] = spawn
        return spawn()

    def exited(self) -> list[str]:
        return [name for name, child in list(self._children.items()) if child.poll() is not None]

    def restart(self, name: str) -> Child:
        self._end(self._children[name])
        return self._starters[name]()

    def stop(self) -> None:
        # The stack unwinds in reverse, and goes on to the other children after a second Ctrl-C.
        with ExitStack() as stack:
            if self._scratch:
                stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            for child in list(self._children.values()):
                stack.callback(self._end, child)
            self._children, self._scratch = {}, None

    def _end(self, child: Child) -> None:
        try:
            # Only the leader is asked: it knows in which order its own workers should stop.
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(self._grace)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
