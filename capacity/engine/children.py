"""Work that may be long or large runs in a child process, so that it holds up no decision.

The child gets the snapshot by forking: nothing is loaded twice, and the worker goes on meanwhile.
"""

import gc
import logging
import os
import resource
import selectors
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Generic, NoReturn, TypeVar

from capacity.domain.objects import codec
from capacity.engine import jobs
from capacity.engine.ownership import Run
from capacity.local.forks import die_with_parent

logger = logging.getLogger(__name__)
T = TypeVar("T")

MOST_BYTES = 512 * 2**20  # That a child may allocate.
CGROUP = Path("/sys/fs/cgroup")
AUTOGROUP = Path("/proc/self/autogroup")
_FULL_SHARE = 0.9
_LOOK_SECONDS = 0.02
_AWAITED_SECONDS = 60  # Nobody waits for work that may take longer, so it gets only the CPU that is left.
_BRIEF_CPU_SECONDS = 2  # Such work may take this much from other programs, so that it ends on a busy machine.
_FAILED, _OUT_OF_MEMORY = 1, 2
_forking = threading.Lock()  # A child that inherited another's pipe would keep it from ending.


class ChildFailedError(Exception):
    """Its work raised an error, which is in the log."""


class Child:
    """Forks at once, so make it while the snapshot is held, and wait for its result after that."""

    def __init__(self, work: Callable[[], object], seconds: float) -> None:
        with _forking:
            self._pipe, writing = os.pipe()
            with os.fdopen(writing, "wb") as output:
                self._pid = os.fork()
                if not self._pid:
                    _as_child(work, output, seconds)

    def result(self) -> bytes:
        """Waits for what the work returned, as JSON. Empty if it ran out of time or memory."""
        with os.fdopen(self._pipe, "rb") as pipe, selectors.PollSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while not selector.select(_LOOK_SECONDS):
                if _container_is_nearly_full():
                    os.kill(self._pid, signal.SIGKILL)
            reply = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        if status == _FAILED:
            logger.error("A child process failed: %s", reply.decode())
            raise ChildFailedError
        return b"" if status else reply

    def value(self, answer: type[T]) -> T | None:
        """Waits for what the work returned. None if it did not finish."""
        with suppress(ChildFailedError):
            if reply := self.result():
                return codec.decode(reply, answer)
        return None


class Search(Generic[T]):
    """A job's standing question. The job reads the `latest` answer, and never waits for the next."""

    SECONDS, REST_PER_SECOND = 20, 2

    def __init__(self, cluster: str, job: jobs.Job, answer: type[T]) -> None:
        self.latest: T | None = None
        self._cluster, self._job, self._answer = cluster, job, answer
        self._inputs: object = None
        self._busy, self._is_behind = False, False

    def renew(self, inputs: object, work: Callable[[], T]) -> None:
        """Starts a child for new inputs, unless one is under way. Call it while the snapshot is held."""
        self._is_behind = inputs != self._inputs
        if self._is_behind and not self._busy:
            child = Child(work, self.SECONDS)
            self._inputs, self._busy, self._is_behind = inputs, True, False
            threading.Thread(target=self._follow, args=[child], daemon=True).start()

    def forget(self) -> None:
        """Drops the answer, as nothing asks the question now."""
        self.latest = self._inputs = None

    def _follow(self, child: Child) -> None:
        started = time.monotonic()
        try:
            found = child.value(self._answer)
            if self._inputs is not None and found != self.latest:
                self.latest = found
                jobs.request(self._cluster, self._job)
            time.sleep(min(self.REST_PER_SECOND * (time.monotonic() - started), self.SECONDS))
        finally:
            self._busy = False
        if self._is_behind:
            jobs.request(self._cluster, self._job)


def search_of(run: Run, job: jobs.Job, answer: type[T]) -> Search[T]:
    """Return the job's search, which asks for the job when its answer changes."""
    return run.kept(Search, run.cluster.name, job, answer, of=job)


def _as_child(work: Callable[[], object], output: BinaryIO, seconds: float) -> NoReturn:
    """Does the work and exits. It shares its parent's sockets and locks, so it touches none of them."""
    status = _FAILED
    try:
        gc.freeze()  # The parent's garbage may own a connection.
        os.nice(5)
        if seconds > _AWAITED_SECONDS and sys.platform == "linux":
            with suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            signal.signal(signal.SIGPROF, _yield_to_other_sessions)
            signal.setitimer(signal.ITIMER_PROF, _BRIEF_CPU_SECONDS)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
        _bound_memory()
        try:
            output.write(codec.encode_unsorted(work()))
            status = 0
        except MemoryError:
            status = _OUT_OF_MEMORY
        except Exception:
            output.write(traceback.format_exc().encode())
        output.flush()
    finally:
        os._exit(status)


def _yield_to_other_sessions(*_: object) -> None:
    """Outside a container, Linux shares the CPU out by session, and a priority counts only within one."""
    if AUTOGROUP.exists():
        die_with_parent()  # Whoever ends the worker's process group will miss this process.
        os.setsid()
        with suppress(OSError):
            AUTOGROUP.write_text("19")


def _bound_memory() -> None:
    with suppress(OSError, ValueError):  # Only Linux has these, and a tighter limit may be set already.
        Path("/proc/self/oom_score_adj").write_text("1000")
        inherited = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (inherited + MOST_BYTES,) * 2)


def _container_is_nearly_full() -> bool:
    """Say whether cgroup v2's limit is near, at which the kernel would end the worker with its child."""
    with suppress(OSError, ValueError):  # There is no such cgroup, or its limit reads "max".
        limit = int((CGROUP / "memory.max").read_text())
        used = dict(map(str.split, (CGROUP / "memory.stat").read_text().splitlines()))
        return int(used["anon"]) > _FULL_SHARE * limit
    return False
