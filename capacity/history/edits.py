"""Tells Headroom's own edits of buffers from those of other programs, which it puts on the timeline."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from capacity.domain.authoring.differences import differences, in_one_line
from capacity.domain.intake.documents import own_annotations
from capacity.domain.objects import kinds
from capacity.domain.objects.buffers import BufferSpec
from capacity.domain.objects.codec import convert, to_document
from capacity.history.samples import by_time
from capacity.models import BufferSample, Change, Cluster, Event
from capacity.store.results import Report

CATCHING_UP = timedelta(minutes=1)  # For so long after a write, the mirror may still lack it.


def edited_part(spec: Mapping[str, Any], annotations: Mapping[str, str]) -> dict[str, Any]:
    return {"spec": spec, "annotations": own_annotations(annotations)}


def left_by(change: Change) -> dict[str, Any] | None:
    """Gives the edited part as a buffer's row has it after this change, which may be a deletion."""
    after = change.after
    return after and edited_part(to_document(convert(after["spec"], BufferSpec)), after["annotations"])


def outside_edits(
    cluster: Cluster, before: Mapping[str, Report], after: Mapping[str, Report], now: datetime
) -> Iterator[Event]:
    """Makes an event for each buffer's edit that is not in the change log, whose entries have their own."""
    once_gone = set()
    if new_names := [after[key]["name"] for key in after.keys() - before.keys()]:
        endings = by_time(BufferSample.objects.filter(state=BufferSample.DELETED), [cluster.pk])
        once_gone = {*endings.filter(name__in=new_names).values_list("namespace", "name")}
    for key, row in after.items():
        if key in before:
            message = _edit_of(before[key], row)
        else:
            message = "It is back in the cluster" * ((row["namespace"], row["name"]) in once_gone)
        place = {"cluster": cluster, "namespace": row["namespace"], "name": row["name"]}
        if message and edited_part(row["spec"], row["annotations"]) not in _logged(place, now):
            about = {"kind": kinds.BUFFER.name, "workload": row["workload"]}
            yield Event(**place, **about, at=now, category=Event.Category.EDIT, message=message)


def _edit_of(before: Report, after: Report) -> str:
    old, new = (edited_part(each["spec"], each["annotations"]) for each in (before, after))
    # The row of a malformed buffer has no spec, and that of one which is not ready no spare pod.
    if old != new and old["spec"] and new["spec"]:
        return in_one_line("Changed outside Headroom", differences(old, new))
    if before["chunk"] != after["chunk"] and before["chunk"] and after["chunk"]:
        return in_one_line("Its spare pod changed", differences(before["chunk"], after["chunk"]))
    return ""


def _logged(place: Mapping[str, object], now: datetime) -> Iterator[dict[str, Any] | None]:
    return map(left_by, Change.objects.filter(**place, at__gt=now - CATCHING_UP))
