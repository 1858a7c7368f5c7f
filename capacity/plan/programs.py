"""What a workload's containers run. No decision reads it, but a change to it starts a rollout."""

from hashlib import sha256
from typing import Any

import msgspec

from capacity.domain.objects import codec
from capacity.domain.objects.meta import Slim

ROLLING_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Rollout")


class _Variable(Slim):
    name: Any = ""
    value: Any = ""


class _Container(Slim):
    command: tuple[Any, ...] = ()
    args: tuple[Any, ...] = ()
    env: tuple[_Variable, ...] = ()
    env_from: tuple[Any, ...] = ()


class _Layer(Slim):
    """The workload, its spec, its template and the pod's spec."""

    spec: "_Layer | None" = None
    template: "_Layer | None" = None
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()


def digest_of_program(json: bytes | msgspec.Raw | memoryview) -> str:
    return sha256(codec.encode(codec.decode(bytes(json), _Layer))).hexdigest()[:12]
