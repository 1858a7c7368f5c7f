"""The commands that hand an HPA over to Headroom, and back to the built-in controller."""

import json
import shlex
from typing import Any

from capacity.domain.hpa.review import BY_LABEL, BY_OWNER, STRATEGY_ANNOTATION
from capacity.domain.objects.hpas import HorizontalPodAutoscaler


def hand_over_command(hpa: HorizontalPodAutoscaler) -> str:
    return _command(hpa, BY_OWNER, "Disabled")


def hand_back_command(hpa: HorizontalPodAutoscaler) -> str:
    return _command(hpa, None, "Max")


def _command(hpa: HorizontalPodAutoscaler, strategy: str | None, policy: str) -> str:
    rules = {"selectPolicy": policy}
    spec: dict[str, Any] = {"behavior": {"scaleUp": rules, "scaleDown": rules}}
    if hpa.spec.selection_strategy:  # It wins over the annotation.
        spec["selectionStrategy"] = strategy or BY_LABEL
    patch = json.dumps({"metadata": {"annotations": {STRATEGY_ANNOTATION: strategy}}, "spec": spec})
    return shlex.join(["kubectl", "-n", hpa.namespace, "patch", "hpa", hpa.name, "--type=merge", "-p", patch])
