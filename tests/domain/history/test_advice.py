import random

import numpy as np
import pytest

from capacity.domain.advice.fixed_size import Chunk, advise
from capacity.domain.self_sizing.levels import UNKNOWN, Levels
from capacity.domain.self_sizing.replay import Replay, drawn, lead_of, waiting

CHUNK = Chunk(500, 2**31, hourly_cost=0.1)


def levels(*pods):
    return Levels(29_000_000, np.array(pods, np.int64))


def hourly(*heights):
    """A burst in each hour, in one step, which lasts ten minutes."""
    return levels(2, *(2 + height * (10 <= minute < 20) for height in heights for minute in range(60)))


def noise(draw):
    return levels(*(draw.randrange(30) for _ in range(90)))


@pytest.mark.parametrize(("share", "size"), [(1, 1), (50, 3), (51, 4), (83, 5), (84, 9), (100, 9)])
def test_the_size_is_the_smallest_that_absorbs_the_share_of_the_earlier_bursts(share, size):
    advice = advise(hourly(4, 9, 1, 3, 5, 2, 50, 50, 50), 1, share, 0, CHUNK)
    assert advice.backtest.recommended.size == size


def test_it_is_scored_on_bursts_that_it_was_not_fitted_to():
    advice = advise(hourly(1, 2, 3, 4, 4, 8), 1, 100, 2, CHUNK)
    backtest = advice.backtest
    assert (backtest.earlier, backtest.later) == (4, 2)
    assert (backtest.recommended[:3], backtest.today[:3]) == ((4, 4, 1), (2, 2, 0))
    assert "falls short of 100%" in advice.cautions[0]


def test_idle_time_leaves_out_chunks_while_they_are_drawn():
    today = advise(hourly(1, 1, 1, 5, 5, 5), 6, 90, 2, CHUNK).backtest.today
    chunk_hours = 2 * 6 - (3 * 1 + 3 * 2) * 0.1
    assert (today.idle_pod_hours, today.idle_core_hours, today.idle_gib_hours) == pytest.approx(
        (chunk_hours, chunk_hours / 2, chunk_hours * 2)
    )


@pytest.mark.parametrize(("arrival", "size"), [(30, 2), (60, 2), (61, 4), (600, 6)])
def test_quick_nodes_refill_the_buffer_during_a_slow_climb(arrival, size):
    history = levels(*[2, 2, 4, 6, 8, 8, 8, UNKNOWN] * 6)
    assert advise(history, lead_of(arrival), 90, 0, CHUNK).backtest.recommended.size == size


def test_what_changed_in_a_gap_is_no_burst_and_takes_no_spare_pod():
    advice = advise(levels(*[2, UNKNOWN, 30, 31, UNKNOWN] * 6), 3, 90, 0, CHUNK)
    assert (advice.bursts, advice.observed_seconds, advice.backtest.needs) == (6, 6 * 60, [1] * 6)


def test_a_spare_pod_is_back_after_the_lead_or_when_its_pod_goes():
    assert drawn(levels(2, 2, 5, 7, 7, 6, 6, 6), 3).tolist() == [0, 0, 3, 5, 5, 1, 0, 0]


@pytest.mark.parametrize("seed", range(20))
def test_draws_agree_with_a_count_of_each_minute(seed):
    draw = random.Random(seed)
    history, lead = noise(draw), draw.randrange(1, 30)
    pods = history.pods.tolist()
    lowest = [min(pods[max(minute - lead, 0) : minute + 1]) for minute in range(len(pods))]
    assert drawn(history, lead).tolist() == (history.pods - lowest).tolist()


@pytest.mark.parametrize("seed", range(20))
def test_a_burst_is_absorbed_just_where_the_replay_lets_none_of_its_pods_wait(seed):
    draw = random.Random(seed)
    history, lead = noise(draw), draw.randint(1, 5)
    advice = advise(history, lead, 90, 0, CHUNK)
    waits = waiting(history, np.tile(np.arange(30), (90, 1)), lead)
    for burst, need in zip(advice.seen, advice.backtest.needs, strict=True):
        own = waits[[at // 60 - history.first for at in burst.moments]].sum(axis=0)
        assert (own[need], own[need - 1] > 0) == (0, True)
    replay = Replay(history, np.zeros(90, np.int64), lead, 0)
    assert replay.best_fixed(1).mean_size == max(advice.backtest.needs)


def test_too_few_bursts_give_no_size_and_say_what_is_lacking():
    advice = advise(hourly(3, 3), 1, 90, 0, CHUNK)
    assert (advice.backtest, advice.bursts_lacking, advice.seconds_lacking) == (None, 4, 4 * 3600)
    assert advise(levels(UNKNOWN), 1, 90, 0, CHUNK).seconds_lacking is None


def test_no_arrival_time_gives_no_size():
    advice = advise(hourly(*[3] * 9), None, 90, 0, CHUNK)
    assert (advice.backtest, advice.bursts_lacking) == (None, 0)


def test_only_a_thin_history_has_cautions():
    thin = advise(hourly(*[3] * 6), 1, 90, 0, CHUNK).cautions
    assert [("too few" in each, "a week" in each) for each in thin] == [(True, False), (False, True)]
    assert thin[0].startswith("The 4 earlier bursts")
    assert advise(hourly(*[3] * 168), 1, 90, 0, CHUNK).cautions == []


def test_a_huge_burst_makes_no_huge_curve():
    curve = advise(hourly(1, 2, 3, 4, 5, 2**31 - 3), 1, 90, 7, CHUNK).backtest.curve
    assert len(curve) < 70
    assert {0, 4, 7, 2**31 - 3} <= {each.size for each in curve}


@pytest.mark.parametrize("seed", range(20))
def test_no_smaller_size_is_enough_and_slower_nodes_never_need_less(seed):
    draw = random.Random(seed)
    history, share, lead = noise(draw), draw.randint(1, 100), draw.randint(1, 5)
    quick, slow = (advise(history, lead * n, share, 3, CHUNK).backtest for n in (1, 3))
    enough = [each for each in quick.curve if 100 * each.absorbed_earlier >= share * quick.earlier]
    assert enough[0] == quick.recommended
    assert slow.recommended.size >= quick.recommended.size
    for column in zip(*quick.curve, strict=True):
        assert [*column] == sorted(column)
