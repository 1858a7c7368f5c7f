"""Reads and resizes one pod."""

from capacity.domain.boost.cpu import Cpus
from capacity.domain.boost.patches import resize_patch
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.pods import Pod
from capacity.kube.client import STRATEGIC_PATCH, Client
from capacity.kube.paths import path_of


def reread(client: Client, pod: Pod) -> Pod:
    """As it is now, and with the version that a listed pod lacks."""
    return codec.decode(client.get(path_of(kinds.POD, pod.namespace, pod.name)), Pod)


def resize(client: Client, pod: Pod, cpus: Cpus) -> None:
    """The pod's version makes it a conflict, and never a raise, if the pod was resized meanwhile."""
    guard = {"resourceVersion": pod.metadata.resource_version, "uid": pod.uid}
    path = path_of(kinds.POD, pod.namespace, pod.name, "resize")
    client.write("PATCH", path, resize_patch(cpus) | {"metadata": guard}, STRATEGIC_PATCH)
