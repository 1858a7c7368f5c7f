from typing import Any

from django.core.management.commands import migrate
from django.db import connections

_LOCK = int.from_bytes(b"headroom")


class Command(migrate.Command):
    """Django's `migrate`, at which replicas that start together take turns."""

    def handle(self, *args: Any, **options: Any) -> None:
        connection = connections[options["database"]]
        if connection.vendor != "postgresql":
            super().handle(*args, **options)
            return
        try:
            with connection.cursor() as cursor:
                cursor.execute("SET statement_timeout = 0")
                cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
            super().handle(*args, **options)
        finally:
            connection.close()  # The lock and the setting end with the session.
