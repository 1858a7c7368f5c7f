import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.domain.objects.quantity import Quantity, QuantityError, format_milli, parse_milli


@pytest.mark.parametrize(
    ("value", "milli"),
    [
        ("500m", 500),
        (2, 2000),
        (0.1, 100),
        (".5", 500),
        ("+1.", 1000),
        ("-1", -1000),
        ("1.5Gi", 1536 * 2**20 * 1000),
        ("1e3", 10**6),
        ("1E", 10**21),
        ("1k", 10**6),
        ("1n", 1),
        ("1001u", 2),
    ],
)
def test_amounts_are_exact_and_round_up(value, milli):
    assert parse_milli(value) == milli


@pytest.mark.parametrize(
    "value",
    ["", "m", "1K", "1 Gi", "1GB", "1e", "1e999999999", "9" * 500, "٣", True, None, [1], float("nan")],
)
def test_anything_else_is_refused(value):
    with pytest.raises(QuantityError, match="is not a quantity"):
        parse_milli(value)


@pytest.mark.parametrize(
    ("resource", "value", "text"),
    [("cpu", "1.5", "1500m"), ("cpu", "2000m", "2"), ("memory", "1024Mi", "1Gi"), ("memory", "0", "0")],
)
def test_amounts_are_spelled_shortly(resource, value, text):
    assert format_milli(resource, parse_milli(value)) == text


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["cpu", "memory"]), st.integers(-(10**6), 10**6), st.sampled_from([1, 1000, 1024000]))
def test_formatting_loses_nothing(resource, number, scale):
    assert parse_milli(format_milli(resource, number * scale)) == number * scale


def test_spelling_does_not_affect_equality():
    assert {Quantity("1"), Quantity("1000m"), Quantity("2")} == {Quantity("1e0"), Quantity("2")}
