"""The change log, and its lines on the timeline."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from capacity.domain.authoring.differences import differences
from capacity.domain.objects import kinds
from capacity.models import Change, Cluster, Event

Content = dict[str, Any] | None


@transaction.atomic
def record_change(
    cluster: Cluster, namespace: str, name: str, user: str, before: Content, after: Content
) -> None:
    actions = Change.Action
    action = actions.CHANGED if before and after else actions.CREATED if after else actions.DELETED
    place = {"cluster": cluster, "namespace": namespace, "name": name, "at": timezone.now()}
    change = Change.objects.create(**place, action=action, user=user, before=before, after=after)
    what = "; ".join(map(str, differences(before, after))) if before and after else ""
    target = (after or before or {})["spec"].get("scalableRef")
    Event.objects.create(
        **place,
        category=Event.Category.EDIT,
        kind=kinds.BUFFER.name,
        workload=f"{target['kind']}/{target['name']}"[:320] if target else "",
        message=f"{action.label} by {user}{': ' if what else ''}{what}"[:1000],
        details={"change": change.pk},
    )
