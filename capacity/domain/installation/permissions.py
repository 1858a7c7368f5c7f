"""What reading and each power need of a cluster. The chart grants exactly this, and `doctor` checks it."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from capacity.domain import names
from capacity.domain.objects import kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject

READ = "read"
UNINSTALL = "uninstall"


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str  # With its subresource, as RBAC has it: `pods/resize`.
    namespace: str = ""  # Without one, in every namespace.
    name: str = ""
    optional: bool = False  # Without it Headroom knows less, and works.
    process: str = "worker"  # The one that needs it. In the chart each has its own service account.

    def __str__(self) -> str:
        plural, slash, sub = self.resource.partition("/")
        resource = f"{plural}.{self.group}".rstrip(".") + slash + sub
        return " ".join(
            filter(None, [self.verb, resource, self.name, self.namespace and f"in {self.namespace}"])
        )


class CustomWorkload(NamedTuple):
    group: str
    plural: str


def needed(autoscaler_namespace: str, custom: Iterable[CustomWorkload] = ()) -> dict[str, list[Permission]]:
    """List the permissions that each power needs, with those that `uninstall` needs to undo its work."""
    custom = list(custom)
    scalable = [kind for kind in kinds.WORKLOADS if kind.name not in kinds.WITHOUT_SCALE]
    status = _on(kinds.BUFFER, "patch", "status")
    events = Permission("create", "", "events")
    on_lease = partial(
        Permission,
        group="coordination.k8s.io",
        resource="leases",
        namespace=names.LEASE_NAMESPACE,
        optional=True,
    )
    lease = [
        on_lease("create"),
        *(on_lease(verb, name=names.LEASE) for verb in ("get", "update")),
        *(on_lease(verb, name=names.LEASE, process=UNINSTALL) for verb in ("get", "delete")),
    ]
    resize = [*_on(kinds.POD, "get patch"), *_on(kinds.POD, "patch", "resize")]
    placeholders = partial(_on, kinds.POD, namespace=names.PLACEHOLDER_NAMESPACE)
    webhook = partial(_on, kinds.WEBHOOKS, name=names.WEBHOOK_CONFIGURATION)
    marked = (kinds.POD, kinds.HPA, kinds.BUFFER, kinds.POD_TEMPLATE, *(each.kind for each in FIXTURES))
    return {
        READ: [
            *_of("watch", *(_on(kind, "list watch", optional=kind.optional) for kind in kinds.WATCHED)),
            *_of("worker", *(_on(kind, "list", optional=kind.optional) for kind in kinds.WATCHED)),
            *_on(kinds.POD_METRICS, "list", optional=True),
            Permission("list", "", "events", optional=True),
            Permission("get", "", "configmaps", autoscaler_namespace, names.AUTOSCALER_STATUS, optional=True),
            *(Permission("list", group, plural, optional=True) for group, plural in custom),
            *(Permission("get", group, f"{plural}/scale", optional=True) for group, plural in custom),
            *_of(UNINSTALL, *(_on(kind, "list", optional=kind.optional) for kind in marked)),
        ],
        "author": _of(
            "web",
            _on(kinds.BUFFER, "get list create update delete"),
            _on(kinds.POD_TEMPLATE, "get create update delete"),
        ),
        "reconcile": [
            *status,
            *_on(kinds.POD_TEMPLATE, "create update delete"),
            events,
            *lease,
            *_of(UNINSTALL, status, _on(kinds.POD_TEMPLATE, "delete")),
        ],
        "inject": [
            *status,
            *placeholders("create delete"),
            *lease,
            *_of(UNINSTALL, status, placeholders("delete")),
        ],
        "boost": [
            *resize,
            *lease,
            *_of("webhook", webhook("get"), *(_on(kind, "get") for kind in kinds.WORKLOADS)),
            *_of(UNINSTALL, resize, webhook("delete")),
        ],
        "scale": [
            *(each for kind in scalable for each in _on(kind, "get update", "scale")),
            *(Permission("update", group, f"{plural}/scale", optional=True) for group, plural in custom),
            events,
            *lease,
        ],
        "resize": [*_on(kinds.BUFFER, "patch"), *lease, *_of(UNINSTALL, _on(kinds.BUFFER, "patch"))],
    }


def _of(process: str, *groups: list[Permission]) -> list[Permission]:
    return [each._replace(process=process) for group in groups for each in group]


class Fixture(NamedTuple):
    """A cluster-wide object that a power depends on. The chart makes it, or else Headroom does."""

    power: str
    kind: Kind[KubeObject]
    name: str

    @property
    def to_make(self) -> list[Permission]:
        if self.kind is kinds.WEBHOOKS:  # It is applied, and RBAC sees the name of what is applied.
            return _on(self.kind, "create patch", name=self.name)
        return _on(self.kind, "create")

    def __str__(self) -> str:
        return f"{self.kind.name} {self.name}"


WEBHOOK = Fixture("boost", kinds.WEBHOOKS, names.WEBHOOK_CONFIGURATION)
FIXTURES = (
    WEBHOOK,
    Fixture("inject", kinds.NAMESPACE, names.PLACEHOLDER_NAMESPACE),
    Fixture("inject", kinds.PRIORITY_CLASS, names.PLACEHOLDER_PRIORITY_CLASS),
)


def _on(
    kind: Kind[KubeObject],
    verbs: str,
    sub: str = "",
    *,
    namespace: str = "",
    name: str = "",
    optional: bool = False,
) -> list[Permission]:
    resource = f"{kind.plural}/{sub}".rstrip("/")
    return [Permission(verb, kind.group, resource, namespace, name, optional) for verb in verbs.split()]
