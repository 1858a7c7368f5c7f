"""Requests to a cluster that a job starts and does not wait for."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_THREADS = 8


class Background:
    """Those that have failed before have threads of their own, so that they delay no other."""

    def __init__(self) -> None:
        self._first, self._again = ThreadPoolExecutor(_THREADS), ThreadPoolExecutor(_THREADS)

    def start(self, request: Callable[[], T], has_failed: bool) -> Future[T]:
        return (self._again if has_failed else self._first).submit(request)
