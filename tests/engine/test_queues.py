"""What waits in Redis while no worker takes it."""

import pytest
from celery import Celery

from capacity.engine import jobs
from capacity.redis import redis_client


@pytest.fixture
def app(configure, private_redis_url, monkeypatch):
    configure(redis_url=private_redis_url, allow="boost")
    redis_client().flushall()
    with Celery(broker=private_redis_url, set_as_current=False) as own:
        monkeypatch.setattr(jobs, "app", own)
        yield own


@pytest.mark.parametrize("has_failed", [False, True])
def test_a_connection_that_fails_takes_the_idle_ones_with_it(app, has_failed):
    pool = redis_client().connection_pool
    idle, failing, busy = (pool.get_connection() for _ in range(3))
    pool.release(idle)
    if has_failed:
        failing.disconnect()  # As the client does after a timeout.
    pool.release(failing)

    assert (idle.is_connected, busy.is_connected) == (not has_failed, True)
    pool.release(busy)


def test_beat_keeps_one_message_of_each_entry_waiting(app):
    beat = jobs.Scheduler(app)
    entries = [*beat.schedule.values()]
    for entry in entries * 5:
        beat.apply_entry(entry)
    assert redis_client().llen(jobs.SHARED_QUEUE) == len(entries)

    redis_client().rpop(jobs.SHARED_QUEUE)
    beat.apply_entry(entries[0])
    assert redis_client().llen(jobs.SHARED_QUEUE) == len(entries)


def test_beat_asks_for_every_job(app):
    asked = [name for entry in jobs.Scheduler(app).schedule.values() for name in entry.args]
    assert sorted(asked) == sorted(job.name for job in jobs.JOBS)


@pytest.mark.parametrize("queue", [jobs.SHARED_QUEUE, "of-a-dead-worker"])
def test_a_job_that_is_asked_for_again_and_again_waits_once_for_each_cluster(app, queue):
    for cluster in ("prod", "test") * 5:
        redis_client().set(jobs.route_key(cluster), queue)
        jobs.request(cluster, jobs.REVERT)
        redis_client().delete(jobs.request_key(jobs.REVERT, cluster, queue))  # As when it lapses.

    assert redis_client().llen(queue) == 2
    assert redis_client().ttl(queue) > 0
