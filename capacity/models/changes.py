from django.db import models

from capacity.models.history import Record


class Change(Record):
    """A write to a buffer that someone made through Headroom."""

    class Action(models.TextChoices):
        CREATED = "created"
        CHANGED = "changed"
        DELETED = "deleted"

    name = models.CharField(max_length=253)
    action = models.CharField(max_length=16, choices=Action)
    user = models.CharField(max_length=150, help_text="The account's name at the time.")
    before = models.JSONField(null=True, help_text="Its spec, annotations and pod shape. Null if it is new.")
    after = models.JSONField(null=True, help_text="Null if it is deleted.")
    confirmed = models.BooleanField(
        db_default=True, help_text="False if it is not known whether the cluster carried it out."
    )

    class Meta:
        indexes = [models.Index(fields=["cluster", "namespace", "name", "at"])]

    @property
    def verb(self) -> str:
        is_held = self.before and self.before.get("finalizers")
        return "Marked for deletion" if is_held else self.Action(self.action).label

    def __str__(self) -> str:
        return f"{self.user} {self.action} {self.namespace}/{self.name}"
