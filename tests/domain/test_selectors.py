import pytest

from capacity.domain.objects import selectors
from capacity.domain.objects.meta import LabelSelector
from capacity.domain.objects.selectors import Requirement


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", True),
        ("app=web", True),
        ("app == web, tier", True),
        ("app=web,zone", False),
        ("app!=web", False),
        ("zone!=a", True),
        ("app in (db, web)", True),
        ("app notin (db,web)", False),
        ("zone notin (a)", True),
        ("!zone", True),
        ("!tier", False),
        ("tier=", True),
    ],
)
def test_text_selects_as_kubectl_does_and_survives_printing(text, expected):
    selector = selectors.from_text(text)

    assert selectors.matches(selector, {"app": "web", "tier": ""}) is expected
    assert selectors.from_text(selectors.to_text(selector)) == selector


@pytest.mark.parametrize("text", ["=web", "app in web", "app in (a", "a b", "a,,b"])
def test_bad_text_is_refused(text):
    with pytest.raises(selectors.SelectorError, match="is not a label selector"):
        selectors.from_text(text)


def test_an_absent_selector_selects_nothing_and_an_empty_one_everything():
    assert not selectors.matches(selectors.from_label_selector(None), {})
    assert selectors.matches(selectors.from_label_selector(LabelSelector()), {})


@pytest.mark.parametrize(
    ("value", "greater", "less"),
    [("12", True, False), ("5", False, False), ("3", False, True)]
    + [(other, False, False) for other in ("1_0", "x", "", None)],
)
def test_comparisons_are_numeric(value, greater, less):
    assert Requirement("size", "Gt", frozenset("5")).accepts(value) is greater
    assert Requirement("size", "Lt", frozenset("5")).accepts(value) is less
