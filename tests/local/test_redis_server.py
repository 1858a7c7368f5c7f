from urllib.parse import urlsplit

import pytest
import redis

from capacity.local.processes import Processes
from capacity.local.redis_server import start_redis


def test_only_the_holder_of_the_url_can_use_it():
    with Processes() as processes:
        url = start_redis(processes)
        parts, scratch = urlsplit(url), processes.scratch
        with redis.from_url(url) as client:
            assert client.config_get("bind", "save") == {"bind": "127.0.0.1", "save": ""}
        with (
            redis.Redis("127.0.0.1", parts.port, retry=None) as client,
            pytest.raises(redis.AuthenticationError),
        ):
            client.ping()
        assert parts.password not in " ".join(map(str, processes["redis"].args))
        assert scratch.stat().st_mode & 0o077 == 0
    assert not scratch.exists()
