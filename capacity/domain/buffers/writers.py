"""Who else writes a buffer's status, going by its `managedFields`."""

from collections.abc import Collection
from dataclasses import dataclass

from capacity.domain import names
from capacity.domain.objects.buffers import CapacityBuffer

_PROVISIONING = 'k:{"type":"Provisioning"}'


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
        # A writer that only passes the condition on may come to manage its times, but never its text.
        if status.get("f:conditions", {}).get(_PROVISIONING, {}).keys() & {
            "f:status",
            "f:reason",
            "f:message",
        }:
            injector = entry.manager or "unnamed"
    return Writers(controller, injector, headroom)
