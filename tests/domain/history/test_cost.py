import random

import pytest

from capacity.domain.history.cost import BufferHistory, Held, Observed, Use, cost_of, total_of
from capacity.domain.history.idle import HOUR, Idle, Prices

DAY = Observed([(0, 24 * HOUR)])


def held(at, fitting, wanted=4):
    return Held(at, wanted, fitting, 500, 2**31)


def cost(*samples, replicas=((0, 2),), observed=DAY, workload="Deployment/web", **more):
    return cost_of(BufferHistory("shop", "web", samples, workload, replicas, **more), observed)


def test_only_room_that_fit_in_observed_time_is_counted():
    observed = Observed([(HOUR, 3 * HOUR), (5 * HOUR, 9 * HOUR)])
    found = cost(held(0, 4), held(2 * HOUR, 1), held(6 * HOUR, None), held(8 * HOUR, 2), observed=observed)
    assert (found.observed_hours, found.idle) == (4, (4, 16))


@pytest.mark.parametrize("seed", range(20))
def test_idle_time_agrees_with_a_count_of_each_second(seed):
    draw = random.Random(seed)
    edges = sorted(draw.sample(range(500), 10))
    periods = [*zip(edges[::2], edges[1::2], strict=True)]
    samples = [held(at, draw.choice([None, 0, 1, 4])) for at in sorted(draw.choices(range(500), k=15))]
    seconds = [second for start, end in periods for second in range(start, end)]
    chunks = sum([0, *(each.fitting or 0 for each in samples if each.at <= second)][-1] for second in seconds)
    assert cost(*samples, observed=Observed(periods)).idle.core_hours == pytest.approx(chunks / 2 / HOUR)


def test_a_burst_is_set_against_the_room_from_before_its_own_pods_took_it():
    samples = (held(0, 4), held(995, 0), held(1100, 4))
    found = cost(*samples, replicas=[(0, 2), (1000, 6), (1500, 2), (2000, 7)])
    assert (found.bursts, found.use) == ({1000: True, 2000: False}, Use.DRAWN_ON)


@pytest.mark.parametrize(("refilled_at", "absorbed"), [(1050, True), (1200, False)])
def test_a_second_step_is_absorbed_only_if_the_room_was_back(refilled_at, absorbed):
    found = cost(held(0, 4), held(1000, 0), held(refilled_at, 4), replicas=[(0, 2), (1000, 6), (1100, 10)])
    assert found.bursts == {1000: absorbed}


def test_a_burst_from_before_the_buffer_is_not_its_own():
    found = cost(held(HOUR, 4), replicas=[(0, 2), (1000, 3)])
    assert (found.bursts, found.use) == ({}, Use.UNUSED)


@pytest.mark.parametrize(
    ("samples", "more", "use"),
    [
        ([held(0, 4)], {}, Use.UNUSED),
        ([held(0, 4), held(HOUR, 2, wanted=2)], {}, Use.UNUSED),
        ([held(5 * HOUR, 4)], {}, Use.TOO_EARLY),
        ([held(0, 4)], {"observed": Observed([(0, HOUR), (23 * HOUR, 24 * HOUR)])}, Use.TOO_EARLY),
        ([held(0, 4)], {"replicas": []}, Use.TOO_EARLY),
        ([held(0, 4)], {"workload": "", "replicas": []}, Use.UNKNOWN),
        ([held(0, 4)], {"was_boosted": True}, Use.UNKNOWN),
        ([held(0, 4), held(HOUR, 3), held(HOUR + 60, 4)], {}, Use.UNKNOWN),
        ([held(0, 0)], {"replicas": [(0, 2), (1000, 3)]}, Use.NO_ROOM),
    ],
)
def test_a_buffer_is_called_unused_only_on_evidence(samples, more, use):
    assert cost(*samples, **more).use == use


def test_a_total_counts_a_burst_once_and_makes_none_up():
    replicas = [(0, 2), (1000, 5), (1500, 2), (2000, 9)]
    small, large = (cost(held(0, fitting), replicas=replicas) for fitting in (1, 4))
    template = cost(held(0, 1), workload="", replicas=[])
    assert total_of([("prod", small), ("prod", large), ("prod", template)]) == (3, 0, (72, 288), 2, 1)
    assert total_of([("prod", small), ("test", large)])[3:] == (4, 1)
    assert total_of([("prod", template)])[3:] == (None, None)


def test_money_is_of_the_prices_that_are_set():
    assert Prices("EUR", 0.5, 0.25).of(Idle(10, 4)) == 6
    assert Prices("EUR", 0.5, None).of(Idle(10, 4)) == 5
