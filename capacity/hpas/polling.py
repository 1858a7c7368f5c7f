"""Asks for each metric once a period, as the HPA controller does, and waits for none."""

import time
import zlib
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from capacity.config import config
from capacity.domain.hpas.readings import Reading, Readings
from capacity.domain.objects import codec
from capacity.domain.objects.hpas import MetricSpec, PodMetrics
from capacity.domain.objects.selectors import Selector
from capacity.engine import jobs
from capacity.kube.client import client_for
from capacity.kube.metrics import MetricReader

_THREADS = 8
_SLOW_SECONDS = 2
_NOT_YET = "its metrics API has not answered yet"


class Query(NamedTuple):
    """Without a metric, it is for the resource usage of the namespace's pods."""

    namespace: str
    metric: bytes = b""
    pods: Selector = ()


Queries = Mapping[tuple[str, int], Query]  # One namespace's, by HPA name and metric index.


class _Usage(NamedTuple):
    """A namespace's samples. They wait for their review as compressed JSON, to save memory."""

    pods: bytes = zlib.compress(b"{}")
    unavailable: str = ""

    @classmethod
    def of(cls, pods: Mapping[str, PodMetrics], unavailable: str) -> "_Usage":
        return cls(zlib.compress(codec.encode_unsorted(pods), level=1), unavailable)


@dataclass
class _Poll:
    future: Future[tuple[float, Any]] | None = None
    asked_at: float = -inf
    answer: Any = None
    answer_asked_at: float = -inf
    is_slow: bool = False


class Poller:
    def __init__(self, cluster: str) -> None:
        self._cluster, self._reader = cluster, MetricReader(client_for(cluster))
        self._polls: dict[Query, _Poll] = {}
        # Slow polls have threads of their own, so that they delay no other.
        self._threads = {is_slow: ThreadPoolExecutor(_THREADS) for is_slow in (False, True)}
        self._batch_at = -inf

    def advance(self, wanted: set[Query]) -> set[str]:
        """Starts the polls that are due, and returns the namespaces for which an answer has come."""
        self._polls = {query: self._polls.get(query) or _Poll() for query in wanted}
        news, due, now, period = set(), [], time.monotonic(), config().poll_seconds
        for query, poll in self._polls.items():
            if poll.future and poll.future.done():
                future, poll.future = poll.future, None
                (seconds, poll.answer), poll.answer_asked_at = future.result(), poll.asked_at
                poll.is_slow = seconds > _SLOW_SECONDS
                news.add(query.namespace)
            if poll.asked_at == -inf:
                self._start(query, poll)
            elif not poll.future and now - poll.asked_at >= period:
                due.append((query, poll))
        if due and now - self._batch_at > 0.9:  # A share each second spreads the work over the period.
            self._batch_at, due = now, sorted(due, key=lambda each: each[1].asked_at)
            for query, poll in due[: max(20, 2 * len(wanted) // period)]:
                self._start(query, poll)
        return news

    def seconds_to_next_poll(self) -> float:
        """Say when `advance` has a poll to start. One that is under way asks for the job when it ends."""
        asked_at = min((each.asked_at for each in self._polls.values() if not each.future), default=inf)
        return asked_at + config().poll_seconds - time.monotonic()

    def is_worth_waiting_for(self, queries: Queries) -> bool:
        recent, polls = time.monotonic() - _SLOW_SECONDS, map(self._polls.__getitem__, queries.values())
        return any(each.answer is None and each.asked_at > recent for each in polls)

    def asked_at(self, query: Query) -> float:
        """Say when the answer that `readings` gives was asked for."""
        return self._polls[query].answer_asked_at

    def readings(self, namespace: str, queries: Queries) -> Readings:
        of_pods = self._polls.get(Query(namespace))
        usage = (of_pods.answer or _Usage(unavailable=_NOT_YET)) if of_pods else _Usage()
        others = {
            key: self._polls[each].answer or Reading(unavailable=_NOT_YET)
            for key, each in queries.items()
            if each.metric
        }
        pods = codec.decode(zlib.decompress(usage.pods), dict[str, PodMetrics])
        return Readings(pods, usage.unavailable, others)

    def _start(self, query: Query, poll: _Poll) -> None:
        def ask() -> tuple[float, object]:
            started, (namespace, metric, pods) = time.monotonic(), query
            answer = (
                self._reader.read(namespace, codec.decode(metric, MetricSpec), pods)
                if metric
                else _Usage.of(*self._reader.read_pods(namespace))
            )
            return time.monotonic() - started, answer

        poll.asked_at, poll.future = time.monotonic(), self._threads[poll.is_slow].submit(ask)
        poll.future.add_done_callback(lambda _: jobs.request(self._cluster, jobs.REVIEW_SCALERS))
