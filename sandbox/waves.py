"""Scales a namespace's Deployments up and down together, so that they can be compared."""

from sandbox.api import Api
from sandbox.stand_in import StandIn


class Waves(StandIn):
    def __init__(self, api: Api, namespace: str, sizes: tuple[int, ...], interval: float) -> None:
        super().__init__(api, interval)
        self._namespace, self._sizes, self._turn = namespace, sizes, 0

    def step(self) -> None:
        size = {"spec": {"replicas": self._sizes[self._turn % len(self._sizes)]}}
        for each in self.api.list("Deployment", self._namespace):
            self.api.patch("Deployment", each["metadata"]["name"], size, self._namespace)
        self._turn += 1
