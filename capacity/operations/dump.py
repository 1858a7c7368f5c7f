"""All that `plan` reads of a cluster. It is slimmed as the mirror is, so it has no secret."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice

import msgspec

from capacity.config import config
from capacity.domain import names
from capacity.domain.cluster.snapshot import Snapshot
from capacity.domain.cluster.targets import custom_kinds_in_use
from capacity.domain.intake.slimming import slim_event
from capacity.domain.objects import codec, kinds
from capacity.domain.objects.kinds import Kind
from capacity.domain.objects.meta import KubeObject, Malformed
from capacity.domain.objects.pods import Pod
from capacity.domain.objects.pools import AutoscalerStatus, Event
from capacity.domain.objects.workloads import ARGO_ROLLOUT, FAILED_CREATE, Workload
from capacity.domain.pools.decisions import SOURCES
from capacity.errors import HeadroomError
from capacity.kube.client import Client, KubeError, api_path, path_of, tolerating
from capacity.kube.custom_workloads import METADATA_ONLY, read_custom
from capacity.kube.discovery import discover, served_kinds, served_version
from capacity.kube.reading import decode_answer, list_raw, read_object, server_version
from capacity.plan import keda
from capacity.plan.entries import (
    EVENT,
    FORMAT,
    FORMAT_VERSION,
    LISTED,
    POD_COUNT,
    POD_USAGE,
    SERVED,
    SERVICE_ACCOUNT,
    UNREAD,
    TypeMeta,
)
from capacity.plan.records import PodUsage, shortened

_ROLLOUT = Kind(ARGO_ROLLOUT[1], Workload, ARGO_ROLLOUT[0], "rollouts", ("v1alpha1",), optional=True)
_SCALED_OBJECT = Kind(
    keda.SCALED_OBJECT[1], KubeObject, keda.SCALED_OBJECT[0], "scaledobjects", ("v1alpha1",), optional=True
)
_INDISPENSABLE = (kinds.NODE, kinds.POD)
_ALL = (*kinds.WATCHED, kinds.POD_METRICS, _ROLLOUT, _SCALED_OBJECT)
_NOT_FOR_WHY = (kinds.BUFFER, kinds.HPA, kinds.STARTUP_CPU_BOOST, kinds.POD_METRICS, _SCALED_OBJECT)
_READERS = 8
_MOST_PAGES_OF_EVENTS = 20

Part = Callable[[], Iterator[bytes]]


class Dump:
    def __init__(self, client: Client, warn: Callable[[str], None], namespaces: Sequence[str] = ()) -> None:
        """With `namespaces`, nothing is indispensable, and a forbidden kind is asked for in each of them."""
        self._client, self._warn, self._namespaces = client, warn, namespaces
        self._referring = Snapshot()  # Enough to tell which custom kinds are in use.
        self._unread: dict[str, list[str]] = {}  # Each with the namespaces in which it was read after all.
        self._unscheduled: set[str] = set()  # The UIDs of pods that the scheduler has refused.
        self._autoscalers: set[str] = set()
        self._listed_pods = 0
        self.lacking: list[str] = []  # The kinds that the cluster does not serve.

    def items(self) -> Iterator[bytes]:
        return self._items(_ALL, lambda parts: (each() for each in parts))

    def items_for_why(self) -> list[bytes]:
        """Read what bears on pods without a node, several kinds at once. It is all held in memory."""
        wanted = [each for each in _ALL if each not in _NOT_FOR_WHY]
        with ThreadPoolExecutor(_READERS) as pool:
            return [*self._items(wanted, lambda parts: pool.map(lambda each: [*each()], parts))]

    def _items(
        self, wanted: Iterable[Kind[KubeObject]], read: Callable[[list[Part]], Iterable[Iterable[bytes]]]
    ) -> Iterator[bytes]:
        server_version(self._client, 10)
        yield _record(FORMAT, version=FORMAT_VERSION)
        parts: list[Part] = [partial(self._of_kind, each) for each in wanted]
        parts += [self._accounts, self._served, self._autoscaler_status]
        parts += [partial(self._events, f"reason={FAILED_CREATE}")]
        yield from chain.from_iterable(read(parts))
        # What these ask for depends on what the others have found.
        sources = sorted(self._autoscalers) if self._unscheduled else []
        parts = [self._custom_workloads, *(partial(self._events, f"source={each}") for each in sources)]
        yield from chain.from_iterable(read(parts))
        for name, namespaces in self._unread.items():
            yield _record(UNREAD, name=name, **({"readOnlyIn": namespaces} if namespaces else {}))

    def _of_kind(self, kind: Kind[KubeObject]) -> Iterator[bytes]:
        with self._left_out_on_error(
            kind.name,
            is_needed=kind in _INDISPENSABLE and not self._namespaces,
            may_fail=kind.optional or kind is kinds.POD_METRICS,
        ):
            listed = partial(self._listed, kind)
            yield from self._where_allowed(kind.name, listed) if kind.namespaced else listed("")
            is_whole = kind.name not in self._unread
            if is_whole and kind in (kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS, *kinds.DEVICES):
                yield _record(LISTED, name=kind.name)
            if kind is kinds.POD:
                yield _record(POD_COUNT, pods=self._listed_pods)

    def _where_allowed(self, name: str, read: Callable[[str], Iterator[bytes]]) -> Iterator[bytes]:
        try:
            yield from read("")
        except KubeError as error:
            if error.status != 403 or not self._namespaces:
                raise
            self._unread[name] = allowed = []
            for namespace in self._namespaces:
                with tolerating(403):
                    yield from read(namespace)
                    allowed.append(namespace)

    def _accounts(self) -> Iterator[bytes]:
        with self._left_out_on_error(SERVICE_ACCOUNT.kind, so="a missing one is not noticed"):
            for items, _ in list_raw(self._client, api_path("v1", "serviceaccounts"), accept=METADATA_ONLY):
                for each in (decode_answer(item, KubeObject) for item in items):
                    yield _record(SERVICE_ACCOUNT, metadata={"namespace": each.namespace, "name": each.name})
            yield _record(LISTED, name=SERVICE_ACCOUNT.kind)

    def _served(self) -> Iterator[bytes]:
        with self._left_out_on_error(SERVED.kind, so="a missing custom kind is not noticed"):
            yield _record(SERVED, kinds=served_kinds(self._client))

    def _autoscaler_status(self) -> Iterator[bytes]:
        with self._left_out_on_error(names.AUTOSCALER_STATUS):
            kind = kinds.AUTOSCALER_STATUS
            status = read_object(
                kind, self._client.get(path_of(kind, config().autoscaler_namespace, names.AUTOSCALER_STATUS))
            )
            if isinstance(status, AutoscalerStatus):
                status.dumped_at = datetime.now(UTC)
                self._autoscalers.add(SOURCES[kind])
                yield _item(kind.api_version(), kind.name, status)

    def _events(self, selector: str) -> Iterator[bytes]:
        def read(namespace: str) -> Iterator[bytes]:
            pages = list_raw(self._client, api_path("v1", "events", namespace), {"fieldSelector": selector})
            for items, _ in islice(pages, _MOST_PAGES_OF_EVENTS):
                for each in (decode_answer(item, Event) for item in items):
                    if each.reason == FAILED_CREATE or each.involved_object.uid in self._unscheduled:
                        yield _item(*EVENT, slim_event(each))

        with self._left_out_on_error(EVENT.kind, so="why a pod was never created may not be known"):
            yield from self._where_allowed(EVENT.kind, read)
            if EVENT.kind not in self._unread:
                yield _record(LISTED, name=EVENT.kind)

    def _custom_workloads(self) -> Iterator[bytes]:
        for wanted, targets in custom_kinds_in_use(self._referring).items():
            with self._left_out_on_error(wanted.kind):
                if targets and wanted[1:] != ARGO_ROLLOUT:
                    served = discover(self._client, wanted.group, wanted.kind)
                    yield from map(codec.encode, read_custom(self._client, served, wanted, targets, {}))

    def _listed(self, kind: Kind[KubeObject], namespace: str) -> Iterator[bytes]:
        version = served_version(self._client, kind, namespace) if len(kind.versions) > 1 else None
        version = version or kind.api_version()
        pages = list_raw(self._client, api_path(version, kind.plural, namespace))
        items = (item for items, _ in pages for item in items)
        if kind is _SCALED_OBJECT:
            yield from (_item(version, kind.name, keda.without_secrets(raw)) for raw in items)
            return
        for obj in shortened(self._read(kind, items)):
            if isinstance(obj, PodUsage):
                yield _item(*POD_USAGE, obj)
            else:
                yield codec.encode(obj) if isinstance(obj, Workload) else _item(version, kind.name, obj)

    def _read(self, kind: Kind[KubeObject], items: Iterable[msgspec.Raw]) -> Iterator[KubeObject]:
        """Decode the objects, and note what the later parts depend on."""
        for raw in items:
            obj = read_object(kind, raw)
            if kind is kinds.POD:
                self._listed_pods += 1
            if isinstance(obj, Malformed):
                self._unread[name := f"{kind.name} {obj.namespace}/{obj.name}"] = []
                self._warn(f"{name} is left out: {obj.error}")
                continue
            if kind in (kinds.BUFFER, kinds.HPA, kinds.VPA):
                self._referring.put(kind, obj)
            elif kind is kinds.NODE_POOL:
                self._autoscalers.add(SOURCES[kind])
            elif isinstance(obj, Pod) and obj.is_unschedulable:
                self._unscheduled.add(obj.uid)
            yield obj

    @contextmanager
    def _left_out_on_error(
        self,
        name: str,
        is_needed: bool = False,
        may_fail: bool = True,
        so: str = "answers that depend on it are unverified",
    ) -> Iterator[None]:
        try:
            yield
        except KubeError as error:
            if error.status == 404 and not is_needed:
                self.lacking.append(name)
            elif not is_needed and (error.status == 403 or (may_fail and error.status >= 500)):
                self._unread.setdefault(name, [])
                self._warn(f"{name} is left out, so {so}: {error}")
            else:
                raise HeadroomError(f"{name} cannot be listed: {error}") from error


def _record(stated: TypeMeta, **fields: object) -> bytes:
    return codec.encode_unsorted({"apiVersion": stated.api_version, "kind": stated.kind, **fields})


def _item(api_version: str, kind: str, obj: KubeObject) -> bytes:
    fields = msgspec.json.decode(codec.encode(obj), type=dict[str, msgspec.Raw])
    # A buffer must have a spec, even an empty one.
    return codec.encode_unsorted({"apiVersion": api_version, "kind": kind, "spec": {}} | fields)
