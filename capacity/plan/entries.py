"""What the JSON and YAML readers both yield."""

from typing import NamedTuple

import msgspec


class TypeMeta(NamedTuple):
    api_version: str = ""
    kind: str = ""

    @property
    def is_list(self) -> bool:
        return self.kind.endswith("List")

    @property
    def of_items(self) -> "TypeMeta":
        """The items of a typed list, such as PodList, need not state theirs."""
        kind = self.kind.removesuffix("List")
        return TypeMeta(self.api_version, kind) if kind else TypeMeta()


UNREAD = TypeMeta("kube-headroom.io/v1", "UnreadKind")  # A dump has one for each kind that was forbidden.
LISTED = TypeMeta("kube-headroom.io/v1", "ListedKind")  # And for each kind whose absence refuses a pod.
SERVED = TypeMeta("kube-headroom.io/v1", "ServedKinds")  # It has the cluster's kinds, by apiVersion.
POD_USAGE = TypeMeta("kube-headroom.io/v1", "PodUsage")  # It has many pods' metrics.
POD_COUNT = TypeMeta("kube-headroom.io/v1", "PodCount")  # It shows whether a filter has dropped pods.
POD = TypeMeta("v1", "Pod")
SERVICE_ACCOUNT = TypeMeta("v1", "ServiceAccount")  # A dump has only their names.
EVENT = TypeMeta("v1", "Event")
FORMAT = TypeMeta("kube-headroom.io/v1", "DumpFormat")  # A dump starts with one, unless it is of format 1.
FORMAT_VERSION = 3  # Raise it when an earlier release would misread a dump.


class Entry(msgspec.Struct, gc=False):
    """One object, not yet decoded."""

    start: str  # The file and line of the object, or of the outermost JSON list around it.
    json: bytes | msgspec.Raw
    implied: TypeMeta = TypeMeta()
    path: tuple[int, ...] = ()  # Its position in each list from there.

    @property
    def place(self) -> str:
        return self.start + "".join(f" items[{each}]" for each in self.path)
