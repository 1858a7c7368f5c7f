import pytest

from benchmarks.measuring import report_ratio


@pytest.mark.parametrize(
    ("top", "bottom", "printed"),
    [
        ([43.21, 23.5, 50.4], [0.035] * 3, "1,230x (671 to 1,440): 43.21 / 0.035 s"),
        ([12345.6], [8070], "1.53x (1.53 to 1.53): 12,350 / 8,070 s"),
    ],
)
def test_figures_are_rounded_and_have_no_exponent(capsys, top, bottom, printed):
    report_ratio("Work", top, bottom, "s", "")

    assert " ".join(capsys.readouterr().out.split()) == f"Work {printed}"
