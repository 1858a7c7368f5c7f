"""Keeps a copy of every object of one kind, and lists again whenever the stream breaks."""

import json
from collections.abc import Callable
from contextlib import suppress

import urllib3

from sandbox.api import Api, Object
from sandbox.objects import full_name
from sandbox.stand_in import StandIn


class Watch(StandIn):
    def __init__(self, api: Api, kind: str, on_change: Callable[[str], None]) -> None:
        """`on_change` gets the key in `objects` of each object that came, changed or went."""
        super().__init__(api, interval=0.3)
        self.objects: dict[str, Object] = {}
        self._path = api.resource(kind).path()
        self._on_change = on_change
        self._stream: urllib3.BaseHTTPResponse | None = None

    def stop(self) -> None:
        self._stopping.set()
        if self._stream:
            # Wakes the thread from its read; raises if the stream has ended already.
            with suppress(OSError, ValueError, RuntimeError):
                self._stream.shutdown()
        super().stop()

    def step(self) -> None:
        listing = self.api.request("GET", self._path)
        before, self.objects = self.objects, {full_name(obj): obj for obj in listing["items"]}
        for key in before | self.objects:
            self._on_change(key)

        version = listing["metadata"]["resourceVersion"]
        self._stream = self.api.stream(f"{self._path}?watch=true&resourceVersion={version}")
        with self._stream as stream, suppress(urllib3.exceptions.HTTPError):
            if self._stopping.is_set():
                return
            for line in stream:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    return
                key = full_name(event["object"])
                if event["type"] == "DELETED":
                    self.objects.pop(key, None)
                else:
                    self.objects[key] = event["object"]
                self._on_change(key)
