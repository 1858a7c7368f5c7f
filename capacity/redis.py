from functools import cache
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError
from redis.retry import Retry

from capacity.config import config


@cache
def redis_client() -> Any:
    return _client(timeout=3)


@cache
def urgent_redis_client() -> Any:
    """For admission, which has two seconds in all."""
    return _client(timeout=0.4)


def redis_key(cluster: str, *parts: str) -> str:
    return ":".join(("headroom", f"{{{cluster}}}", *parts))


def _client(timeout: float) -> Redis:
    # One immediate retry replaces a connection that a restart of Redis left dead.
    retry = Retry(NoBackoff(), 1, (ConnectionError,))
    return Redis.from_url(
        config().redis_url, socket_timeout=timeout, socket_connect_timeout=timeout, retry=retry
    )
