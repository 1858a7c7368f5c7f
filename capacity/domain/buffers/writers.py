"""Who else writes a buffer's status, going by its `managedFields`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from capacity.domain import names
from capacity.domain.objects.buffers import CapacityBuffer


@dataclass(frozen=True)
class Writers:
    controller: str = ""  # It sizes the buffer, so Headroom writes no status at all.
    injector: str = ""  # It injects virtual pods, so Headroom makes no placeholders.
    headroom: bool = False  # Part of the status is Headroom's, or of a controller that it took over from.


def find_writers(buffer: CapacityBuffer, taken_over: Collection[str]) -> Writers:
    controller, injector, headroom = "", "", False
    for entry in sorted(buffer.metadata.managed_fields, key=lambda each: each.manager):
        status = entry.fields_v1.get("f:status", {})
        if entry.manager == names.FIELD_MANAGER or entry.manager in taken_over:
            headroom = True
            continue
        if "f:replicas" in status:
            controller = entry.manager or "unnamed"
        if wrote_condition(status, "Provisioning"):
            injector = entry.manager or "unnamed"
    return Writers(controller, injector, headroom)


def wrote_condition(status_fields: Mapping[str, Any], type_: str) -> bool:
    """A writer that only passes the condition on may come to manage its times, but never its text."""
    fields = status_fields.get("f:conditions", {}).get(f'k:{{"type":"{type_}"}}', {})
    return not fields.keys().isdisjoint(("f:status", "f:reason", "f:message"))
