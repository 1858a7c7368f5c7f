from dataclasses import replace

import pytest
from django.db import OperationalError, connection

from capacity.config import config
from capacity.operations import readiness


@pytest.fixture
def in_production(db, monkeypatch):
    monkeypatch.setattr(readiness, "config", lambda: replace(config(), production=True))
    readiness._reach_database_once.cache_clear()


def down(*_):
    raise OperationalError("connection refused")


def test_on_one_machine_it_waits_for_the_first_sync(db):
    assert readiness.reasons_not_ready() == ["the first sync is not done"]


def test_in_production_a_replica_that_has_reached_the_database_stays_in_service(in_production):
    with connection.execute_wrapper(down):
        assert readiness.reasons_not_ready()
    assert readiness.reasons_not_ready() == []
    with connection.execute_wrapper(down):
        assert readiness.reasons_not_ready() == []
