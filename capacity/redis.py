import time
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from redis import ConnectionPool, Redis, RedisError
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError
from redis.retry import Retry

from capacity.config import config

_DATABASE_ERROR = "headroom:database-error"
_NOTE_SECONDS = 30  # The job that renews the note may first wait 20 s for a lock.


@cache
def redis_client() -> Any:
    return _client(timeout=3)


@cache
def urgent_redis_client() -> Any:
    """Return a client that gives up soon, for admission, which has two seconds in all."""
    return _client(timeout=0.4)


def redis_key(cluster: str, *parts: str) -> str:
    return ":".join(("headroom", f"{{{cluster}}}", *parts))


def note_database_error(error: Exception) -> None:
    """Note why the database fails, which a full one cannot store itself. Jobs renew the note."""
    with suppress(RedisError):
        # Further lines may quote a row.
        urgent_redis_client().set(_DATABASE_ERROR, str(error).partition("\n")[0][:200], ex=_NOTE_SECONDS)


def database_error() -> str:
    return _database_error(int(time.monotonic())) if config().redis_url else ""


@lru_cache(maxsize=1)  # Each row of a page asks.
def _database_error(_second: int) -> str:
    with suppress(RedisError):
        return bytes(urgent_redis_client().get(_DATABASE_ERROR) or b"").decode()
    return ""


class _Pool(ConnectionPool):
    """Drops its idle connections when one fails. If they went silent together, each would cost a timeout."""

    def release(self, connection: Any) -> None:
        has_failed = not connection.is_connected
        super().release(connection)
        if has_failed:
            self.disconnect(inuse_connections=False)


def _client(timeout: float) -> Redis:
    # One immediate retry replaces a connection that a restart of Redis left dead.
    retry = Retry(NoBackoff(), 1, (ConnectionError,))
    waits = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
    return Redis.from_pool(_Pool.from_url(config().redis_url, retry=retry, **waits))
