from django.conf import settings
from django.db import models


class Role(models.TextChoices):
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"


class Access(models.Model):
    """What a user may do. A user without one may see nothing."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="access")
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)

    class Meta:
        verbose_name_plural = "access"


class TokenLabel(models.Model):
    """The name of an API token. The token itself is stored only as a hash."""

    token = models.OneToOneField("knox.AuthToken", models.CASCADE, related_name="label")
    name = models.CharField(max_length=100)
