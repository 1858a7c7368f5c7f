"""`make soak`: memory stays flat under a stream of changes."""

import os
import time
from statistics import median

import pytest

from tests.faults.checks import assert_healed
from tests.support.production import NAMES

SECONDS = int(os.environ.get("HEADROOM_TEST_SOAK_SECONDS", 0))
MOST_GROWTH = 0.05

pytestmark = [pytest.mark.sandbox, pytest.mark.skipif(not SECONDS, reason="`make soak` runs it")]


def test_memory_stays_flat(headroom, api, stream):
    samples, end = {name: [] for name in NAMES}, time.monotonic() + SECONDS
    with headroom.sign_in() as session:
        while time.monotonic() < end:
            for page in ("/", "/buffers/", "/api/v1/boosts/"):
                assert session.get(headroom.url + page).status_code == 200
            for name in NAMES:
                samples[name].append(headroom.resident_mebibytes(name))
            time.sleep(1)
    # The first third warms up.
    third = len(samples["web-1"]) // 3
    sizes = {name: (median(each[third:-third]), median(each[-third:])) for name, each in samples.items()}
    print(f"\n{stream.steps} rounds of changes. MiB in the middle third and in the last:")
    for name, (middle, last) in sizes.items():
        print(f"{name:10} {middle:6.1f} {last:6.1f}")
    assert [name for name, (middle, last) in sizes.items() if last > middle * (1 + MOST_GROWTH)] == []
    assert_healed(headroom, api, stream)
