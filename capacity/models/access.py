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
    clusters = models.JSONField(default=list, blank=True, help_text="Names. Empty for every cluster.")
    namespaces = models.JSONField(default=list, blank=True, help_text="Empty for every namespace.")

    class Meta:
        verbose_name_plural = "access"

    def __str__(self) -> str:
        limits = {"in": self.namespaces, "on": self.clusters}
        places = [f"{word} {', '.join(names)}" for word, names in limits.items() if names]
        return " ".join([Role(self.role).label, *places])


class Identity(models.Model):
    """Who a user is at the OIDC provider. Nothing else ties a sign-in to an account."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.CharField(max_length=512)
    subject = models.CharField(max_length=255)
    confirmed_at = models.DateTimeField(null=True, help_text="When the provider last vouched for them.")
    asked_at = models.DateTimeField(null=True, help_text="When it was last asked to, for a token's sake.")
    refresh_token = models.TextField(db_default="", help_text="Encrypted with the secret key.")

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_identity")]


class TokenLabel(models.Model):
    """The name of an API token. The token itself is stored only as a hash."""

    token = models.OneToOneField("knox.AuthToken", models.CASCADE, related_name="label")
    name = models.CharField(max_length=100)
