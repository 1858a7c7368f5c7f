"""The control plane that a pytest worker's tests share, and how it is put back as it was."""

from contextlib import contextmanager, suppress

from capacity.domain import names
from sandbox.api import ApiError, Resource
from sandbox.cluster import Sandbox
from sandbox.files import OWN_CRDS, POD_METRICS_CRD, read_manifests
from tests.support.hpas import FLEET_CRD
from tests.support.waiting import eventually

CRDS = (*OWN_CRDS, FLEET_CRD)
# The API server adds to these by itself. Namespaces are emptied instead, as one takes seconds to go.
_LEFT_ALONE = {
    *("apiservices", "componentstatuses", "events", "flowschemas", "prioritylevelconfigurations"),
    *("customresourcedefinitions", "ipaddresses", "namespaces", "servicecidrs", "services"),
}
_OF_THE_API_SERVER = ("apiserver-", "kube-apiserver-", "extension-apiserver-")
_OF_A_RUNNING_HEADROOM = {names.LEASE, names.WEBHOOK_CONFIGURATION, names.PLACEHOLDER_PRIORITY_CLASS}


class ControlPlane(Sandbox):
    def __init__(self, directory):
        super().__init__(directory, crds=CRDS)
        self._spared_names, self._original_uids = set(), set()

    def __enter__(self):
        super().__enter__()
        self._original_uids = {metadata["uid"] for _, metadata in self._additions()}
        self._served = self._what_is_served()
        return self

    def start_scheduler(self, *flags):
        # On a busy machine, a pod that preempts in the background may miss that its victims have gone.
        super().start_scheduler("--feature-gates=SchedulerAsyncPreemption=false", *flags)

    @contextmanager
    def hosting(self, headroom):
        """Runs a Headroom that outlasts `reset`, with what it needs on the cluster."""
        self._spared_names = _OF_A_RUNNING_HEADROOM
        try:
            with headroom:
                yield headroom
        finally:
            self._spared_names = set()
            self.reset()

    def reset(self):
        """Removes what tests have made, and undoes their changes to CRDs."""
        eventually(lambda: not [self._delete(*each) for each in self._additions()])
        if self._what_is_served() == self._served:
            return
        wanted = {each["metadata"]["name"] for each in read_manifests(POD_METRICS_CRD, *CRDS)}
        for name in self._crd_versions().keys() - wanted:
            self.api.delete("CustomResourceDefinition", name)
        eventually(lambda: self._crd_versions().keys() <= wanted)
        self.install_crds(POD_METRICS_CRD, *CRDS)
        # They would take up to half a minute to notice other kinds, or to reach a restarted API server.
        for name in ("kube-scheduler", "kube-controller-manager"):
            self.processes.restart(name)
        self._served = self._what_is_served()

    def _what_is_served(self):
        return self.processes["kube-apiserver"].pid, self._crd_versions()

    def _crd_versions(self):
        found = (each["metadata"] for each in self.api.list("CustomResourceDefinition"))
        return {each["name"]: (each["uid"], each["generation"]) for each in found}

    def _additions(self):
        """The resource and the metadata of each object that has come since the start."""
        for resource in self._resources():
            for each in self.api.request("GET", resource.path())["items"]:
                name, uid = each["metadata"]["name"], each["metadata"]["uid"]
                is_spared = name in self._spared_names or name.startswith(_OF_THE_API_SERVER)
                if not is_spared and uid not in self._original_uids:
                    yield resource, each["metadata"]

    def _resources(self):
        groups = self.api.request("GET", "/apis")["groups"]
        # Pods come after the workloads that would replace them.
        for path in (*(f"/apis/{each['preferredVersion']['groupVersion']}" for each in groups), "/api/v1"):
            served = self.api.request("GET", path)
            for each in served["resources"]:
                if {"list", "delete"} <= set(each["verbs"]) and each["name"] not in _LEFT_ALONE:
                    yield Resource(served["groupVersion"], each["name"], each["namespaced"], False)

    def _delete(self, resource, metadata):
        path = resource.path(metadata.get("namespace"), metadata["name"])
        with suppress(ApiError):  # It may have gone meanwhile. If not, `reset` tries again.
            if "deletionTimestamp" in metadata:
                self.api.request("PATCH", path, {"metadata": {"finalizers": None}})
            self.api.request("DELETE", path, {"propagationPolicy": "Background", "gracePeriodSeconds": 0})
