"""Gives a cluster's jobs the snapshot and the database in turn, and those that people wait for first.

Python runs one thread at a time anyway. Side by side, each job would take as long as all of them together.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS, _URGENT_PATIENCE_SECONDS = 2, 0.5


class Turns:
    """It only orders work. A job that has waited too long goes ahead, so a hung one stops no other."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holder: int | None = None
        self._urgent, self._others = deque[int](), deque[int]()
        self._within: set[int] = set()  # With those that went ahead.

    @contextmanager
    def taken(self, is_urgent: bool = False) -> Iterator[None]:
        if (thread := threading.get_ident()) in self._within:
            yield
            return
        self._wait(thread, is_urgent)
        try:
            yield
        finally:
            with self._changed:
                self._within.remove(thread)
                if self._holder == thread:
                    self._holder = None
                    self._changed.notify_all()

    def _wait(self, thread: int, is_urgent: bool) -> None:
        def is_next() -> bool:
            return self._holder is None and (self._urgent or self._others)[0] == thread

        queue = self._urgent if is_urgent else self._others
        with self._changed:
            queue.append(thread)
            if self._changed.wait_for(is_next, _URGENT_PATIENCE_SECONDS if is_urgent else _PATIENCE_SECONDS):
                self._holder = thread
            queue.remove(thread)
            self._within.add(thread)
