import json
from datetime import UTC, datetime

import numpy as np
import pytest
from click.testing import CliRunner

from capacity.cli.backtest import backtest
from capacity.plan.text import InputError
from tests.support.loads import office
from tests.support.shared import shared_path

LOAD = office(3)
ROWS = [
    (datetime.fromtimestamp(60 * (LOAD.first + at), UTC), LOAD.pods[at])
    for at in (0, *np.flatnonzero(LOAD.change).tolist())
]
CLEAN = "time,replicas\n" + "".join(f"{at:%Y-%m-%dT%H:%M:%SZ},{pods}\n" for at, pods in ROWS)


def run(data, *options):
    options = "-", "--target", "95%", "--arrival-seconds", "180", *options
    return CliRunner().invoke(backtest, options, input=data, catch_exceptions=False)


def answer(data, *options):
    return json.loads(run(data, "-o", "json", *options).stdout)


def test_it_gives_a_size_for_each_minute_and_0_without_history():
    found = answer(CLEAN)

    assert len(found["sizes"]) == (ROWS[-1][0] - ROWS[0][0]).total_seconds() / 60 + 1
    assert {*found["sizes"][:2000]} == {0}
    assert found["mean_size"] < found["fixed"]["mean_size"]
    assert found["share"] == pytest.approx(found["fixed"]["share"])
    assert "Sizes itself" in run(CLEAN).stdout


def test_a_short_history_has_no_figures():
    data = "time,replicas\n2027-01-04T00:00:00Z,1\n2027-01-04T00:02:00Z,3\n"

    assert (answer(data)["share"], answer(data)["sizes"]) == (None, [0, 0, 0])
    assert "Too little history" in run(data).stdout


@pytest.mark.parametrize(
    "data",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n,\r\n",
        "sep=;\nReplicas;note; Time\n"
        + "".join(f"{pods},0;x;{at:%Y-%m-%d %H:%M}\n" for at, pods in ROWS[::-1]),
        'Replicas of web\n\n"Time"\t"replicas"\n'
        + "".join(f"{at.timestamp():.0f}000\t{pods:e}\n" for at, pods in ROWS),
    ],
    ids=["windows", "spreadsheet", "grafana"],
)
def test_a_file_as_people_save_it_gives_the_same(data):
    assert answer(data.encode()) == answer(CLEAN)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ("", "the heading must name"),
        ("time,replicas\n", "no row"),
        ("time,replicas\nnoon,1\n", ":2: time is 'noon'"),
        ("time,replicas\n2027-01-04,1\n2027-01-05,1.5\n", ":3: replicas is '1.5'"),
        ("time;replicas\n2027-01-04;1,000\n", "not a whole number"),
        ("time,replicas\n2027-01-04,-1\n", "not a whole number"),
        ("time,replicas\n2027-01-04,1,500\n", "more cells"),
        ("time,replicas\n1970-01-01,1\n2027-01-04,1\n", "limit of 400 days"),
        (CLEAN.encode("utf-16"), "not text in UTF-8"),
    ],
    ids=range(9),
)
def test_bad_input_is_named(data, problem):
    with pytest.raises(InputError, match=problem):
        run(data)


def test_a_recorded_load_keeps_its_target_for_a_fraction_of_the_fixed_size():
    found = answer(shared_path("traces/crane-14.csv").read_bytes(), "--max-replicas", "60")

    assert found["share"] >= 0.92
    assert found["saving"] > 3
