"""How Django reaches the database: SQLite in the data folder, or PostgreSQL by its URL."""

from typing import Any

import environ

from capacity.config import Config

_SQLITE_OPTIONS = {
    # Several processes write: each takes the lock up front, and readers never wait.
    "transaction_mode": "IMMEDIATE",
    "timeout": 20,
    "cached_statements": 4,  # Each thread has a connection, and one bulk write compiles to 0.5 MB.
    "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
}
# Parameters in the URL replace these.
_POSTGRESQL_OPTIONS = {
    "application_name": "headroom",
    "connect_timeout": 3,
    # A server that has vanished from the network is noticed within about ten seconds.
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
}


def database_settings(config: Config) -> dict[str, Any]:
    if config.database_url:
        database = environ.Env.db_url_config(config.database_url)
        database["OPTIONS"] = _POSTGRESQL_OPTIONS | database.get("OPTIONS", {})
    else:
        database = {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": config.data_dir / "headroom.sqlite3",
            "OPTIONS": dict(_SQLITE_OPTIONS),
        }
    return database | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
