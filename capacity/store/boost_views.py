"""The webhook's view of a cluster, handed over through Redis. No Django here: the webhook has none."""

import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import msgspec

from capacity.domain.boosts.burst import RESERVATION_TERM
from capacity.domain.boosts.view import Rules, Usage, View, policies_of
from capacity.domain.fit.nodes import NodeTable
from capacity.domain.objects import codec
from capacity.domain.objects.cluster import Node
from capacity.redis import redis_client, redis_key

_KEPT_SECONDS = 3600
_ALIVE_SECONDS = 5
_HEADER = "header"

Part = tuple[str, Callable[[], bytes]]  # A digest, and what gives the data.
_digests: WeakKeyDictionary[NodeTable, str] = WeakKeyDictionary()
_packed: WeakValueDictionary[str, NodeTable] = WeakValueDictionary()  # By digest, for this process's readers.


class _Header(msgspec.Struct):
    fresh_until: datetime
    digests: dict[str, str]


def pack_view(nodes: NodeTable, rules: Rules, usage: Usage) -> dict[str, Part]:
    return {
        "nodes": _part_of_nodes(nodes) if usage.free else _part([]),
        "rules": _part(rules),
        "usage": _part(usage),
    }


def publish_view(cluster: str, parts: dict[str, Part], fresh_until: datetime) -> None:
    redis, key = redis_client(), _view_key(cluster)
    stored = _read_header(redis.hget(key, _HEADER))
    changed = {
        name: data()
        for name, (digest, data) in parts.items()
        if not stored or stored.digests.get(name) != digest
    }
    header = _Header(fresh_until, {name: digest for name, (digest, _) in parts.items()})
    redis.pipeline().hset(key, mapping={_HEADER: codec.encode(header), **changed}).expire(
        key, _KEPT_SECONDS
    ).execute()


class ViewReader:
    """Holds the latest view, and decodes only the parts that changed."""

    def __init__(self, cluster: str) -> None:
        self.view: View | None = None
        self._key = _view_key(cluster)
        self._header: _Header | None = None
        self._nodes: dict[bytes, Node] = {}
        self._settled_at: dict[str, float] = {}
        self._lock = threading.Lock()  # A worker's jobs share one reader.

    def refresh(self) -> View | None:
        """The last view stays when Redis has none, and goes stale by itself."""
        with self._lock:
            return self._read()

    def _read(self) -> View | None:
        redis, known = redis_client(), self._header.digests if self._header else {}
        header = _read_header(redis.hget(self._key, _HEADER))
        while header and header != self._header:
            names = [name for name, digest in header.digests.items() if known.get(name) != digest]
            raw_header, *data = redis.hmget(self._key, [_HEADER, *names])
            latest, parts = _read_header(raw_header), dict(zip(names, data, strict=True))
            if None in data:  # Redis was flushed in the middle of a publication.
                redis.delete(self._key)
                break
            if latest and all(
                name in parts or known.get(name) == digest for name, digest in latest.digests.items()
            ):
                self.view, self._header = self._updated(latest, parts), latest
            header = latest
        return self.view

    def _updated(self, header: _Header, parts: dict[str, Any]) -> View:
        old: Any = self.view
        nodes = self._node_table(header.digests["nodes"], parts["nodes"]) if "nodes" in parts else old.nodes
        rules = codec.decode(parts["rules"], Rules) if "rules" in parts else old.rules
        policies = policies_of(rules) if "rules" in parts else old.policies
        usage = codec.decode(parts["usage"], Usage) if "usage" in parts else old.usage
        now, term = time.monotonic(), RESERVATION_TERM.total_seconds()
        recent = {id_: at for id_, at in self._settled_at.items() if now - at < term}
        self._settled_at = recent | dict.fromkeys(usage.settled, now)
        view = View(header.fresh_until, nodes, rules, policies, usage, frozenset(recent))
        _ = view.occupancy, view.settled  # Here, and not in the next admission.
        return view

    def _node_table(self, digest: str, data: bytes) -> NodeTable:
        """Only new nodes are decoded: all 5,000 in one call would hold every admission up."""
        if table := _packed.get(digest):
            self._nodes = {}
            return table
        encoded = map(bytes, codec.decode(data, list[msgspec.Raw]))
        self._nodes = {each: self._nodes.get(each) or codec.decode(each, Node) for each in encoded}
        return NodeTable(self._nodes.values())


def mark_webhook_ready(cluster: str) -> None:
    redis_client().set(redis_key(cluster, "webhook-ready"), 1, ex=_ALIVE_SECONDS)


def is_webhook_ready(cluster: str) -> bool:
    return bool(redis_client().exists(redis_key(cluster, "webhook-ready")))


def _part(value: object) -> Part:
    data = codec.encode_unsorted(value)
    return blake2b(data, digest_size=8).hexdigest(), lambda: data


def _part_of_nodes(nodes: NodeTable) -> Part:
    """They take megabytes and seldom change, so only their digest is kept."""
    if nodes in _digests:
        return _digests[nodes], partial(codec.encode_unsorted, nodes.nodes)
    digest, data = _part(nodes.nodes)
    _digests[nodes], _packed[digest] = digest, nodes
    return digest, data


def _read_header(data: Any) -> _Header | None:
    return codec.decode(data, _Header) if data else None


def _view_key(cluster: str) -> str:
    return redis_key(cluster, "boost-view", "v1")
