"""What-ifs and previews. The web process asks the cluster's owner, which answers in a child process.

The child gets the snapshot by forking: nothing is loaded twice, decisions go on meanwhile, and the kernel
ends it when its time is up.
"""

import gc
import logging
import os
import secrets
import signal
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import BinaryIO, NoReturn, TypeVar

import msgspec
from kombu.exceptions import OperationalError
from redis import RedisError

from capacity.config import config
from capacity.domain.objects import codec
from capacity.engine import jobs
from capacity.errors import RefusalError
from capacity.redis import redis_client, redis_key
from capacity.site.celery import app

logger = logging.getLogger(__name__)
T = TypeVar("T")
S = TypeVar("S")

_forking = threading.Lock()  # A child that inherited another's pipe would keep it from ending.


class UnansweredError(RefusalError):
    """It says nothing about the question."""


class _Reply(msgspec.Struct):
    value: msgspec.Raw = msgspec.Raw(b"null")
    refusal: tuple[int, str, str] | None = None


@dataclass
class Questions:
    """One sort of them. A process holds at most so many, and a worker works on one at a time."""

    name: str
    plural: str
    most_waiting: int
    seconds: float
    _waiting: threading.Semaphore = field(init=False)
    _working: threading.Lock = field(init=False, default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self._waiting = threading.Semaphore(self.most_waiting)

    @property
    def task_name(self) -> str:
        return f"headroom.{self.name}"

    def ask(self, cluster: str, question: object, answer: type[T]) -> T:
        if not self._waiting.acquire(blocking=False):
            raise self._busy()
        try:
            reply = codec.decode(self._exchange(cluster, codec.to_document(question)), _Reply)
        except (RedisError, OperationalError) as error:
            raise UnansweredError(503, "worker_unavailable", "Headroom's Redis does not answer.") from error
        finally:
            self._waiting.release()
        if reply.refusal:
            raise UnansweredError(*reply.refusal)
        return codec.decode(reply.value, answer)

    def answer(self, reply_key: str, held: AbstractContextManager[S], work: Callable[[S], object]) -> None:
        """In the worker. `held` is entered only for the moment of the fork."""
        deadline, reply = time.monotonic() + self.seconds, _refusal(self._busy())
        if self._waiting.acquire(blocking=False):
            try:
                if self._working.acquire(timeout=self.seconds / 2):
                    try:
                        reply = _in_child(held, work, deadline) or _refusal(self._too_slow())
                    finally:
                        self._working.release()
            finally:
                self._waiting.release()
        redis_client().pipeline().rpush(reply_key, reply).expire(reply_key, 10).execute()

    def _exchange(self, cluster: str, question: object) -> bytes:
        if queue := config().redis_url and jobs.owner_queue(cluster):
            reply_key = redis_key(cluster, "reply", secrets.token_hex(12))
            deadline = time.monotonic() + self.seconds + 2
            app.send_task(self.task_name, [cluster, reply_key, question], queue=queue, expires=self.seconds)
            while time.monotonic() < deadline:
                if popped := redis_client().blpop([reply_key], 1):
                    return bytes(popped[1])
                if jobs.owner_queue(cluster) != queue:
                    break
        raise UnansweredError(503, "worker_unavailable", f"No worker answers for the cluster {cluster}.")

    def _busy(self) -> UnansweredError:
        return UnansweredError(
            429, "busy", f"Too many {self.plural} are under way. Try again in a few seconds."
        )

    def _too_slow(self) -> UnansweredError:
        message = (
            f"It was stopped: {self.plural} may take {self.seconds:g} s and the worker's memory at most."
        )
        return UnansweredError(503, "too_much_work", message)


def work_out(
    held: AbstractContextManager[S], work: Callable[[S], object], answer: type[T], seconds: float
) -> T | None:
    """In a child too, for a job's own question. None if it failed or ran out of time."""
    reply = codec.decode(_in_child(held, work, time.monotonic() + seconds) or b"{}", _Reply)
    return None if bytes(reply.value) == b"null" else codec.decode(reply.value, answer)


def _refusal(error: RefusalError) -> bytes:
    return codec.encode(_Reply(refusal=(error.status, error.code, str(error))))


def _in_child(held: AbstractContextManager[S], work: Callable[[S], object], deadline: float) -> bytes:
    """Empty if the child was killed."""
    with held as given, _forking:
        reading, writing = os.pipe()
        with os.fdopen(writing, "wb") as output:
            if not (child := os.fork()):
                _as_child(lambda: work(given), output, deadline)
    with os.fdopen(reading, "rb") as pipe:
        reply = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status > 0:
        failed = UnansweredError(
            500, "server_error", "Headroom failed to answer; the worker's log has the cause."
        )
        logger.error("A question failed: %s", reply.decode())
        return _refusal(failed)
    return b"" if status else reply


def _as_child(work: Callable[[], object], output: BinaryIO, deadline: float) -> NoReturn:
    """It shares its parent's sockets, and locks that other threads held. So it touches none of them."""
    status = 1
    try:
        gc.freeze()  # The parent's garbage may own a connection.
        os.nice(5)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 0.001))
        try:
            output.write(codec.encode_unsorted({"value": work()}))
            status = 0
        except Exception:
            output.write(traceback.format_exc().encode())
        output.flush()
    finally:
        os._exit(status)
