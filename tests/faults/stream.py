"""A steady stream of changes: boosted pods come and go, and a buffer is resized and replaced."""

import itertools
import threading
from collections import Counter, deque
from contextlib import contextmanager, suppress

from capacity.domain.names import BUFFER_UID_LABEL, PLACEHOLDER_NAMESPACE
from sandbox.api import ApiError
from tests.support.manifests import buffer, pod

LABELS = {"app": "app"}
MOST_CHUNKS = 3
_PODS_KEPT, _SECONDS_PER_STEP = 12, 0.5


class Stream:
    def __init__(self, api):
        self.steps = 0
        self.most_placeholders = 0  # That one buffer has had at once.
        self._api, self._pods = api, deque()
        self._stepping, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    @contextmanager
    def paused(self):
        with self._stepping:
            yield

    def _run(self):
        for step in itertools.count():
            if self._stopping.wait(_SECONDS_PER_STEP):
                return
            with self._stepping, suppress(ApiError):  # Some faults take the API server or a CRD away.
                self._step(step)
                self.steps += 1

    def _step(self, step):
        api = self._api
        self._pods.append(f"passing-{step}")
        api.create(pod(self._pods[-1], cpu="100m", labels=LABELS))
        while len(self._pods) > _PODS_KEPT:
            api.delete("Pod", self._pods[0], grace=0)
            self._pods.popleft()
        if step % 10 == 9:
            api.delete("CapacityBuffer", "changing")
        api.apply(buffer("changing", template="shape", replicas=step // 2 % MOST_CHUNKS + 1))
        self.most_placeholders = max([self.most_placeholders, *placeholders_by_buffer(api).values()])


def placeholders_by_buffer(api):
    everything = [each["metadata"] for each in api.list("Pod", PLACEHOLDER_NAMESPACE)]
    return Counter(each["labels"][BUFFER_UID_LABEL] for each in everything if "deletionTimestamp" not in each)
