from functools import cache

import numpy as np
import pytest

from capacity.domain.self_sizing.backtest import backtest, coming_day
from capacity.domain.self_sizing.levels import DAY, HOUR, UNKNOWN, Levels, by_minute, summed
from capacity.domain.self_sizing.replay import Replay, waiting
from capacity.domain.self_sizing.sizer import HOLD, Sizer
from tests.support.loads import MONDAY, office

LOAD = office(6)


@cache
def usual():
    return backtest(LOAD, 95, 3)


def changed(first, end, pods):
    counts = LOAD.pods.copy()
    counts[first:end] = pods
    return Levels(LOAD.first, counts)


def test_the_replay_agrees_with_following_each_pod():
    random = np.random.default_rng(1)
    pods, sizes = random.integers(0, 9, 300), random.integers(0, 5, 300)

    for lead in (1, 3, 7):
        room = [min((pods + sizes)[at - lead : at]) for at in range(lead, 300)]
        waits = [
            sum(pod > each for pod in range(pods[at - 1] + 1, pods[at] + 1))
            for at, each in enumerate(room, lead)
        ]
        assert waiting(Levels(0, pods), sizes[:, None], lead)[lead:, 0].tolist() == waits


def test_the_best_fixed_size_lies_between_two_whole_ones():
    levels = Levels(0, np.tile([0, 0, 0, 0, 4], 10))
    replay = Replay(levels, np.zeros(50, np.int64), 3, 0)

    assert [replay.best_fixed(share).mean_size for share in (0, 0.5, 0.625, 1)] == [0, 2, 2.5, 4]


def test_a_pod_that_runs_for_seconds_counts_in_its_minute():
    steps = [(10, 1), (11.2, 5), (11.4, 1), (13, 2), (14.5, None)]

    assert by_minute(steps, 9, 17).tolist() == [UNKNOWN, 1, 1, 5, 2, 2, UNKNOWN, UNKNOWN]


def test_workloads_add_up_in_spare_pods():
    parts = [(np.array([UNKNOWN, 1, 4]), 0.25), (np.array([UNKNOWN, UNKNOWN, 1]), 2)]

    assert summed(parts, 3).tolist() == [UNKNOWN, 1, 3]


def test_it_keeps_the_target_for_much_less_than_a_fixed_size():
    scored = usual().comparison

    assert scored.own.share >= 0.93
    assert scored.saving > 2
    assert scored.own.bought_per_day < 1.5 * scored.fixed.bought_per_day


def test_it_grows_before_the_rush_and_is_small_at_night():
    last_day = (usual().sizes + LOAD.pods)[-DAY:]

    assert last_day[9 * HOUR - 3 : 9 * HOUR].min() > 10
    assert last_day[: 6 * HOUR].mean() < 5


def test_it_has_no_size_for_two_days_and_none_without_new_pods():
    assert (usual().sizes[: 2 * DAY - 2 * HOUR] == UNKNOWN).all()
    assert (usual().sizes[2 * DAY :] != UNKNOWN).all()
    assert backtest(changed(0, None, 5), 95, 3).comparison is None


@pytest.mark.parametrize("minutes", [2 * DAY + 1, 3 * DAY, 4 * DAY + 577])
def test_no_size_depends_on_a_later_minute(minutes):
    cut = backtest(LOAD.between(MONDAY, MONDAY + minutes), 95, 3)

    assert cut.sizes.tolist() == usual().sizes[:minutes].tolist()


def test_minute_by_minute_and_across_restarts_it_gives_the_backtests_sizes():
    first = 3 * DAY - 40
    sizer, sizes = Sizer(0.95, 3, MONDAY), []
    sizer.advance(LOAD.between(MONDAY, MONDAY + first))

    for end in range(MONDAY + first + 1, MONDAY + first + 130):
        sizer = Sizer.from_bytes(sizer.to_bytes()) if end % 25 == 0 else sizer
        sizes += sizer.advance(LOAD.between(sizer.reads_from(end), end)).tolist()

    assert sizes == usual().sizes[first : first + 129].tolist()


def test_one_freak_spike_does_not_keep_it_large():
    after = backtest(changed(4 * DAY + 120, 4 * DAY + 135, 300), 95, 3).sizes[5 * DAY :]

    assert after.max() <= 1.3 * usual().sizes.max()
    assert after.mean() < 1.5 * usual().sizes[5 * DAY :].mean()


def test_more_pods_than_it_has_ever_seen_do_not_count_as_safe():
    waves = 1 + np.random.default_rng(0).integers(0, 9, 6 * DAY // 3).repeat(3)
    levels, rise = Levels(MONDAY, waves + 39 * (np.arange(6 * DAY) >= 5 * DAY + 120)), 5 * DAY + 130

    waited = waiting(levels, backtest(levels, 95, 3).sizes[:, None], 3)

    assert waited[rise:].sum() < 0.1 * levels.new[rise:].sum()


def test_a_gap_is_not_a_quiet_time():
    rushes = np.isin(np.arange(6 * DAY) // DAY, (3, 4)) & (abs(np.arange(6 * DAY) % DAY - 600) < 120)
    found = backtest(Levels(MONDAY, np.where(rushes, UNKNOWN, LOAD.pods)), 95, 3)

    assert (found.sizes[rushes] == UNKNOWN).all()
    assert (found.sizes + LOAD.pods)[-DAY:][9 * HOUR - 3 : 11 * HOUR].min() > 10


def test_what_changed_in_a_gap_is_no_burst():
    assert Levels(0, np.array([1, UNKNOWN, 50, 51])).new.tolist() == [0, 0, 0, 1]


def test_it_holds_no_more_than_the_hpa_can_add():
    sizes = backtest(LOAD, 95, 3, most=12).sizes[2 * DAY :]

    assert (sizes <= np.maximum(12 - LOAD.pods[2 * DAY :], 0)).all()


def test_room_that_it_adds_stays_while_the_pods_do():
    room, pods = (usual().sizes + LOAD.pods)[2 * DAY :], LOAD.pods[2 * DAY :]
    # The price may change on the hour.
    raised = [at for at in np.flatnonzero(np.diff(room) > 0) + 1 if at % HOUR < HOUR - HOLD]
    calm = [
        (at, later)
        for at in raised
        for later in range(at, at + HOLD)
        if (pods[at - 1 : later + 1] == pods[at]).all()
    ]

    assert len(calm) > 50
    assert all(room[later] >= room[at] for at, later in calm)


def test_the_coming_day_has_its_rush_and_leaves_the_sizer_as_it_was():
    pods, sizes = coming_day(usual().sizer, LOAD, None)

    assert (pods + sizes)[9 * HOUR : 11 * HOUR].min() > 10
    assert usual().sizer.minute == LOAD.end
