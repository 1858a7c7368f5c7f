"""Other programs that write buffers' status, in the ways that their sources and their runs show."""

from sandbox.builders import condition
from sandbox.stand_in import StandIn


def stated(type_, reason, message=""):
    return condition(type_, True) | {"reason": reason, "message": message}


class Rival(StandIn):
    """It sends the whole object back, as client-go's UpdateStatus does, and so owns only what it changes."""

    manager = "cluster-autoscaler"

    def __init__(self, api, interval=0.5):
        super().__init__(api, interval)
        self.loops = 0

    def step(self):
        for buffer in self.api.list("CapacityBuffer"):
            status = self.status_for(buffer, buffer.get("status", {}))
            if status is not None:
                metadata = buffer["metadata"]
                path = self.api.resource("CapacityBuffer").path(
                    metadata["namespace"], metadata["name"], "status"
                )
                self.api.request("PUT", f"{path}?fieldManager={self.manager}", buffer | {"status": status})
                self.wrote(buffer)
        self.loops += 1

    def wrote(self, buffer):
        pass


class Injector(Rival):
    """Cluster Autoscaler with injection on. Version 1.35 replaces every condition, and later ones merge."""

    def __init__(self, api, *, merges=False):
        super().__init__(api)
        self.merges = merges

    def status_for(self, _buffer, status):
        conditions = {each["type"]: each for each in status.get("conditions", [])}
        if not any(
            conditions.get(each, {}).get("status") == "True"
            for each in ("ReadyForProvisioning", "Provisioning")
        ):
            return None
        own = stated("Provisioning", "FakePodsInjected")
        if self.merges and (earlier := conditions.get("Provisioning")):
            own["lastTransitionTime"] = earlier["lastTransitionTime"]
        return status | {
            "conditions": [*((conditions if self.merges else {}) | {"Provisioning": own}).values()]
        }


class Controller(Rival):
    """Cluster Autoscaler 1.35's buffer controller: an edit leaves each buffer only its own condition."""

    def __init__(self, api):
        super().__init__(api, interval=0.05)
        self._seen, self._due = set(), set()

    def status_for(self, buffer, status):
        metadata = buffer["metadata"]
        if (version := (metadata["uid"], metadata["generation"])) not in self._seen:
            self._seen.add(version)
            self._due |= {uid for uid, _ in self._seen}
        if metadata["uid"] not in self._due:
            return None
        ready = stated("ReadyForProvisioning", "atrtibutesSetSuccessfully", "ready")
        return status | {"replicas": buffer["spec"]["replicas"], "conditions": [ready]}

    def wrote(self, buffer):
        self._due.discard(buffer["metadata"]["uid"])


class Karpenter(Rival):
    """It agrees on the size, and answers every change with its own template and reason."""

    manager = "karpenter"

    def __init__(self, api):
        super().__init__(api, interval=0.05)

    def status_for(self, buffer, status):
        conditions = {each["type"]: each for each in status.get("conditions", [])}
        if "replicas" not in status:
            return None  # Headroom wins the race for a new buffer, which is the hard case.
        ready = conditions.get("ReadyForProvisioning", stated("ReadyForProvisioning", "")) | {
            "reason": "Resolved"
        }
        wanted = status | {
            "replicas": buffer["spec"]["replicas"],
            "podTemplateRef": buffer["spec"]["podTemplateRef"],
            "conditions": [*(conditions | {"ReadyForProvisioning": ready}).values()],
        }
        return wanted if wanted != status else None
