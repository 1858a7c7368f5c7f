import pytest

from capacity.domain.authoring.typed import (
    TypingError,
    tolerations_text,
    typed_limits,
    typed_quantity,
    typed_selector,
    typed_tolerations,
)
from capacity.domain.objects.pods import Toleration


@pytest.mark.parametrize(
    ("resource", "typed", "stored"),
    [
        ("cpu", "500m", "500m"),
        ("cpu", "0.5", "500m"),
        ("cpu", ".5", "500m"),
        ("cpu", " 2 ", "2"),
        ("cpu", "250 m", "250m"),
        ("memory", " 2Gi ", "2Gi"),
        ("memory", "2 GiB", "2Gi"),
        ("memory", "2gi", "2Gi"),
        ("memory", "512 mib", "512Mi"),
        ("cpu", "2 cores", "2"),
        ("memory", "1.5Gi", "1536Mi"),
        ("memory", "2G", "2G"),
        ("memory", "512M", "512M"),
        ("memory", "1000Mi", "1000Mi"),
        ("memory", "0.1Gi", "107374183"),
        ("memory", "1073741824", "1Gi"),
        ("memory", "0", "0"),
        ("nvidia.com/gpu", "1", "1"),
    ],
)
def test_a_quantity_is_taken_as_people_type_it(resource, typed, stored):
    assert typed_quantity(resource, typed) == stored


@pytest.mark.parametrize(
    ("resource", "typed", "explanation"),
    [
        ("memory", "2GB", "2GB is ambiguous: write 2Gi for powers of 1024, or 2G for 1000"),
        ("memory", "512 mb", "write 512Mi for powers of 1024, or 512M for 1000"),
        ("memory", "2g", "write 2Gi"),
        ("memory", "512m", "512m means thousandths of a byte. Write 512Mi"),
        ("ephemeral-storage", "512m", "thousandths of a byte"),
        ("memory", "512", "without a unit means bytes"),
        ("cpu", "500M", "write 500m for millicores"),
        ("cpu", "2Gi", "no amount of CPU"),
        ("cpu", "-1", "negative"),
        ("cpu", "0,5", "not a quantity such as 500m"),
        ("cpu", "1.2.3", "not a quantity"),
        ("cpu", "1e999999999", "not a quantity"),
    ],
)
def test_a_doubtful_quantity_is_explained(resource, typed, explanation):
    with pytest.raises(TypingError, match=explanation):
        typed_quantity(resource, typed)


def test_limits_are_pairs_and_an_untouched_one_keeps_its_spelling():
    assert typed_limits("cpu = 0.5,\nmemory=2 Gi,", {}) == {"cpu": "500m", "memory": "2Gi"}
    assert typed_limits("cpu=20, memory=512m", {"cpu": 20, "memory": "512m"}) == {"cpu": 20, "memory": "512m"}


@pytest.mark.parametrize(
    ("parse", "typed", "explanation"),
    [
        (typed_selector, "pool", "not a pair such as pool=general"),
        (typed_selector, "a=1 b=2", "Put a comma between pairs"),
        (typed_selector, "a=1, a=2", "a is given twice"),
        (typed_selector, "pool=two words", "not a label's value"),
        (typed_selector, "Bad_Prefix/pool=a", "not a pair"),
        (typed_tolerations, "gpu=yes:Never", "effect among NoSchedule"),
        (typed_tolerations, ":NoSchedule", "not key=value:effect"),
    ],
)
def test_a_bad_selector_or_toleration_is_explained(parse, typed, explanation):
    with pytest.raises(TypingError, match=explanation):
        parse(typed)


def test_tolerations_read_as_taints_are_written_and_back():
    typed = "dedicated=batch:NoSchedule, gpu:NoExecute, spot"

    assert typed_tolerations(typed) == (
        Toleration("dedicated", "Equal", "batch", "NoSchedule"),
        Toleration("gpu", "Exists", "", "NoExecute"),
        Toleration("spot", "Exists", "", ""),
    )
    assert tolerations_text(typed_tolerations(typed)) == typed
