"""Reference material that lives beside the repository, in ../shared, and may be absent."""

import json
import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared_path(relative) -> Path:
    path = SHARED / relative
    if not path.exists():
        reason = f"../shared/{relative} is absent"
        if os.environ.get("HEADROOM_REQUIRE_SHARED") == "1":
            pytest.fail(f"{reason}, and HEADROOM_REQUIRE_SHARED=1", pytrace=False)
        pytest.skip(reason)
    return path


def load_cases(name) -> list[dict]:
    """The cases of ../shared/cases/<name>.jsonl."""
    path = shared_path(f"cases/{name.removesuffix('.jsonl')}.jsonl")
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def case_params(name):
    """The same cases for `parametrize`, where a skip must not take the whole module with it."""
    try:
        return [pytest.param(case, id=case["id"]) for case in load_cases(name)]
    except pytest.skip.Exception as skipped:
        return [pytest.param(None, id="absent", marks=pytest.mark.skip(reason=skipped.msg))]
