import re
from dataclasses import fields
from pathlib import Path

from capacity.config import Config, Power, variable

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"


def test_every_setting_has_a_row_in_the_manual():
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", PAGE.read_text(), re.MULTILINE))
    assert [each.name for each in fields(Config) if f"`{variable(each.name)}`" not in first_cells] == []


def test_every_power_has_a_row_in_the_manual():
    assert re.findall(r"^\| `([a-z]+)` \|", PAGE.read_text(), re.MULTILINE) == list(Power)
