import time
from functools import partial
from typing import Any

from django.core.management.base import CommandParser
from django.core.management.commands import migrate
from django.db import OperationalError, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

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
        """Migrate in one transaction: behind PgBouncer, a session's lock would pass to another client."""
        connection = connections[options["database"]]
        if connection.vendor != "postgresql":
            super().handle(*args, **options)
            return
        with transaction.atomic(options["database"]), connection.cursor() as cursor:
            for name in _TIMEOUTS:
                cursor.execute(f"SET LOCAL {name} = 0")
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")  # A table with pending checks cannot be altered.
            _lock_tables(connection)
            super().handle(*args, **options)
            # PgBouncer refuses them as options of a connection, so they are the role's. An admin's own stand.
            cursor.execute(_UNSET, [[*_TIMEOUTS]])
            for database, name in cursor.fetchall():
                cursor.execute(f"ALTER ROLE SESSION_USER IN DATABASE {database} SET {name} = '30s'")


def _lock_tables(connection: BaseDatabaseWrapper) -> None:
    """Lock all tables or none. One by one, they would deadlock with a request of the release before."""
    from psycopg.errors import DeadlockDetected, LockNotAvailable  # On SQLite it would waste 9 MB.

    executor = MigrationExecutor(connection)
    tables = map(connection.ops.quote_name, connection.introspection.django_table_names(only_existing=True))
    if not (executor.migration_plan(executor.loader.graph.leaf_nodes()) and (names := ", ".join(tables))):
        return
    while True:
        try:
            with transaction.atomic(connection.alias), connection.cursor() as cursor:
                # Far less than the second after which PostgreSQL ends one side of a deadlock.
                cursor.execute("SET LOCAL lock_timeout = '100ms'")
                cursor.execute(f"LOCK TABLE {names}")
                cursor.execute("SET LOCAL lock_timeout = 0")
            return
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable | DeadlockDetected):
                raise
        time.sleep(0.2)
