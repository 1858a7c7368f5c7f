import pytest

from capacity.domain.cost.bursts import bursts_in, stretches_of


def bursts(samples, observed=((0, 10_000),)):
    found = [burst for each in stretches_of(samples, observed) for burst in bursts_in(each)]
    return [(each.start, each.base, each.peak) for each in found]


def test_a_scale_down_or_a_long_pause_ends_a_burst():
    samples = [(0, 2), (100, 4), (400, 7), (701, 8), (710, 5), (720, 6)]
    assert bursts(samples) == [(100, 2, 7), (701, 7, 8), (720, 5, 6)]


@pytest.mark.parametrize("recorded_at", [995, 1000, 1015])
def test_what_changed_in_a_gap_is_no_burst(recorded_at):
    samples = [(0, 2), (recorded_at, 30), (1100, 31)]
    assert bursts(samples, [(0, 500), (1000, 2000)]) == [(1100, 30, 31)]


def test_a_workload_that_is_created_or_created_again_has_not_burst():
    samples = [(100, 5), (200, None), (300, 9)]
    assert bursts(samples) == []
    assert [each.end - each.steps[0][0] for each in stretches_of(samples, [(0, 1000)])] == [100, 700]
