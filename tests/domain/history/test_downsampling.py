from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.domain.history import downsampling


def thinned(choose, samples):
    return [samples[index] for index in sorted(choose(samples))]


def scale_ups(counts):
    """Each rise as [from, its first step, to]."""
    rises, is_rising = [], False
    for before, after in pairwise(counts):
        if before != after:
            was_rising, is_rising = is_rising, None not in (before, after) and after > before
            if is_rising and was_rising:
                rises[-1][2] = after
            elif is_rising:
                rises.append([before, after, after])
    return rises


def test_only_the_steps_between_go():
    counts = [(each,) for each in (2, 4, 6, 8, 20, 15, 9, 3, 5)]
    assert thinned(downsampling.of_counts, counts) == [(2,), (4,), (20,), (3,), (5,)]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.none() | st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=30))
def test_every_scale_up_survives_whole(samples):
    kept = thinned(downsampling.of_counts, samples)
    assert kept[-1] == samples[-1]
    for column in (0, 1):
        assert scale_ups([each[column] for each in kept]) == scale_ups([each[column] for each in samples])


def test_each_shortfall_keeps_its_start_its_worst_moment_and_its_end():
    samples = [("short" if fit < 9 else "healthy", 9, fit) for fit in (9, 9, 7, 5, 1, 4, 8, 9, 6, 3, 4, 5)]
    assert [fit for *_, fit in thinned(downsampling.of_buffer, samples)] == [9, 7, 1, 9, 6, 3, 5]
