"""Fixtures and readers for tests of /metrics."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from capacity.config import config, variable
from capacity.local.processes import Processes
from capacity.local.redis_server import start_redis
from capacity.redis import redis_client, urgent_redis_client


@pytest.fixture
def configure(monkeypatch):
    """Sets Headroom's settings for one test."""

    def forget():
        config.cache_clear()
        redis_client.cache_clear()
        urgent_redis_client.cache_clear()

    def apply(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(variable(name), str(value))
        forget()

    yield apply
    monkeypatch.undo()
    forget()


@pytest.fixture(scope="module")
def private_redis_url():
    with Processes() as processes:
        yield start_redis(processes)


@pytest.fixture
def scrape(db, client, configure, private_redis_url):
    """Reads /metrics from loopback, for the clusters prod and lost."""
    configure(redis_url=private_redis_url, context="prod,lost", allow="all")
    redis_client().flushall()

    def read():
        response = client.get("/metrics", headers={"Host": "127.0.0.1:8000"})
        assert response.status_code == 200
        return response.text

    return read


def samples(text):
    """By name without its prefix, then the labels' values in the order of their names."""
    return {
        (
            each.name.removeprefix("headroom_"),
            *(each.labels[name] for name in sorted(each.labels)),
        ): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
