import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from capacity.engine import jobs, questions
from capacity.engine.questions import Questions, UnansweredError
from capacity.redis import redis_client
from tests.support.waiting import eventually


@pytest.fixture
def ask(configure, private_redis_url, monkeypatch):
    """Through Redis, of a worker's thread that does this work."""
    configure(redis_url=private_redis_url)
    redis_client().set(jobs.route_key("prod"), "queue")

    def send(work, web=None, seconds=30):
        def send_task(_name, arguments, **_):
            worker = Questions("test", "tests", 1, seconds)
            workers.submit(worker.answer, arguments[1], nullcontext(arguments[2]), work)

        monkeypatch.setattr(questions.app, "send_task", send_task)
        return (web or Questions("test", "tests", 1, 30)).ask("prod", 21, int)

    with ThreadPoolExecutor() as workers:
        yield send


def refusal(call):
    with pytest.raises(UnansweredError) as caught:
        call()
    return caught.value.status, caught.value.code


def test_the_answer_comes_from_another_process(ask):
    assert ask(lambda number: 2 * number) == 42
    assert ask(lambda _: os.getpid()) != os.getpid()


def test_work_past_its_time_is_ended(ask):
    assert refusal(lambda: ask(lambda _: time.sleep(600), seconds=0.2)) == (503, "too_much_work")


def test_a_crash_is_told_and_logged(ask, caplog):
    assert refusal(lambda: ask(lambda number: number / 0)) == (500, "server_error")
    assert "ZeroDivisionError" in caplog.text


def test_the_surplus_is_refused_at_once(ask, tmp_path):
    web, began, may_end = Questions("test", "tests", 1, 30), tmp_path / "began", tmp_path / "may-end"
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(ask, lambda _: began.touch() or int(eventually(may_end.exists)), web)
        eventually(began.exists)
        assert refusal(lambda: ask(abs, web)) == (429, "busy")
        may_end.touch()
    assert (first.result(), ask(abs, web)) == (1, 21)


def test_a_cluster_without_a_worker_says_so(ask):
    redis_client().delete(jobs.route_key("prod"))
    assert refusal(lambda: ask(abs)) == (503, "worker_unavailable")
