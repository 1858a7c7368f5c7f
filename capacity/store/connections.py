"""A worker's threads share a few connections to PostgreSQL, however many clusters it serves."""

from django.db import InterfaceError, InternalError, OperationalError, connection

POOL_SIZE = 10
# The database is down, full or read-only: these say nothing about the query.
OUTAGES: tuple[type[Exception], ...] = (OperationalError, InterfaceError, InternalError)


def share_connections() -> None:
    """Call it before this process's first query."""
    if connection.vendor == "postgresql":
        settings = connection.settings_dict  # Every thread's connection reads this one.
        settings["CONN_MAX_AGE"] = 0
        # Short, as reverts go on without the database once they know that it is down.
        waits = {"timeout": 3, "reconnect_timeout": 3}
        settings["OPTIONS"]["pool"] = {"min_size": 1, "max_size": POOL_SIZE, **waits}


def release_connection() -> None:
    """Call it before a wait that may be long. The next query takes a connection again."""
    if connection.settings_dict["OPTIONS"].get("pool") and not connection.in_atomic_block:
        connection.close()
