import pytest

from sandbox.load import cores_at


def test_waves_take_turns_at_their_heights():
    peaks = [cores_at(seconds, low=1, high=5, period=100, heights=[1, 0.5]) for seconds in (50, 150, 250)]
    assert peaks == pytest.approx([5, 3, 5])
