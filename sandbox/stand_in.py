"""The thread that every stand-in runs on."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from sandbox.api import Api, ApiError

logger = logging.getLogger(__name__)

# Unreachable, gone, changed meanwhile, throttled or restarting: all mend themselves.
PASSING_STATUSES = {0, 404, 409, 410, 429, 500, 503, 504}


class StandIn(ABC):
    """Calls `step` every `interval` seconds for as long as the context is open."""

    def __init__(self, api: Api, interval: float) -> None:
        self.api = api
        self._interval = interval
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)

    @abstractmethod
    def step(self) -> None: ...

    @contextmanager
    def surviving(self, subject: str) -> Iterator[None]:
        """Keep one bad object or one failed request from stopping the rest."""
        try:
            yield
        except Exception as error:
            is_passing = isinstance(error, ApiError) and error.status in PASSING_STATUSES
            level = logging.DEBUG if is_passing or self._stopping.is_set() else logging.WARNING
            logger.log(level, "The stand-in %s failed on %s: %r", type(self).__name__, subject, error)

    def _run(self) -> None:
        while not self._stopping.is_set():
            with self.surviving("its turn"):
                self.step()
            self._stopping.wait(self._interval)
