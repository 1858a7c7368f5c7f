from datetime import UTC, datetime
from operator import attrgetter
from typing import Annotated, Literal

import msgspec

from capacity.domain import names
from capacity.domain.objects.quantity import Quantity

Resources = dict[str, Quantity]
Time = Annotated[datetime, msgspec.Meta(tz=True)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]

_NOT_CREATED_YET = datetime.max.replace(tzinfo=UTC)
_IS_CONTROLLER = attrgetter("controller")


class Slim(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class FrozenSlim(msgspec.Struct, rename="camel", omit_defaults=True, gc=False, frozen=True):
    pass


class OwnerReference(Slim):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Slim):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        return next(filter(_IS_CONTROLLER, self.owner_references), None)

    @property
    def likely_controller(self) -> OwnerReference | None:
        """Find the controller, or else the first owner: manifests written by hand seldom mark theirs."""
        owners = self.owner_references
        return (len(owners) > 1 and self.controller) or (owners[0] if owners else None)


class KubeObject(Slim):
    metadata: Metadata = msgspec.field(default_factory=Metadata)

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def is_made_by_headroom(self) -> bool:
        return names.MANAGED_BY.items() <= self.metadata.labels.items()


class Malformed(KubeObject):
    """Stands in for an object that could not be read, so that it is reported and stops no other."""

    error: str = ""


class Condition(Slim):
    type: str
    status: str = "Unknown"
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None
    observed_generation: int | None = None


class SelectorRequirement(Slim):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()


class LabelSelector(Slim):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[SelectorRequirement, ...] = ()


class TargetRef(Slim):
    api_version: str = ""
    kind: str = ""
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def find_condition(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    return next((condition for condition in conditions if condition.type == type_), None)


def oldest_first(obj: KubeObject) -> tuple[datetime, str, str]:
    """Give the key that sorts by age. A manifest that is not applied yet is newer than any live object."""
    return obj.metadata.creation_timestamp or _NOT_CREATED_YET, obj.namespace, obj.name
