from functools import cache

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from capacity.config import config


@cache
def redis_client() -> Redis:
    """One immediate retry replaces a connection that a restart of Redis left dead."""
    return Redis.from_url(
        config().redis_url, socket_timeout=3, socket_connect_timeout=2, retry=Retry(NoBackoff(), 1)
    )


def redis_key(cluster: str, *parts: str) -> str:
    return ":".join(("headroom", f"{{{cluster}}}", *parts))
