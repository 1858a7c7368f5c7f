from functools import partial
from typing import Any

from django.core.management.base import CommandParser
from django.core.management.commands import migrate
from django.db import connections, transaction

from capacity.store.connections import once_database_answers

_LOCK = int.from_bytes(b"headroom")
# The second frees the locks of a process that froze in a transaction, so that its twin can take over.
_TIMEOUTS = ("statement_timeout", "idle_in_transaction_session_timeout")
_UNSET = (
    "SELECT quote_ident(current_database()), name FROM pg_settings WHERE name = ANY(%s) AND reset_val = '0'"
)


class Command(migrate.Command):
    """Django's `migrate`, at which replicas that start together take turns."""

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--wait", action="store_true", help="Wait for a database that is down.")

    def handle(self, *args: Any, **options: Any) -> None:
        work = partial(self._migrate, *args, **options)
        once_database_answers(work) if options["wait"] else work()

    def _migrate(self, *args: Any, **options: Any) -> None:
        """In one transaction: behind PgBouncer, a session's lock would pass to another client."""
        connection = connections[options["database"]]
        if connection.vendor != "postgresql":
            super().handle(*args, **options)
            return
        with transaction.atomic(options["database"]), connection.cursor() as cursor:
            for name in _TIMEOUTS:
                cursor.execute(f"SET LOCAL {name} = 0")
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # A table with pending checks cannot be altered.
            super().handle(*args, **options)
            # PgBouncer refuses them as options of a connection, so they are the role's. An admin's own stand.
            cursor.execute(_UNSET, [[*_TIMEOUTS]])
            for database, name in cursor.fetchall():
                cursor.execute(f"ALTER ROLE SESSION_USER IN DATABASE {database} SET {name} = '30s'")
