import json
import os
import subprocess
import sys

import pytest

from capacity.site.logs import without_credentials

PROGRAM = """
import logging.config, os, threading, warnings
from capacity.site.logs import logging_config

def fail():
    raise OSError(os.environ["SAID"])

logging.config.dictConfig(logging_config())
log = logging.getLogger("capacity.example")
log.info("Said %s", os.environ["SAID"], extra={"request": os.environ["SAID"]})
warnings.warn(os.environ["SAID"])
thread = threading.Thread(target=fail)
thread.start()
thread.join()
fail()
"""


def logged(log_format):
    said = "redis://:hunter2@cache/0\nBearer hunter2 hunter2-the-key"
    settings = {"SAID": said, "HEADROOM_LOG_FORMAT": log_format, "HEADROOM_SECRET_KEY": "hunter2-the-key"}
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgres://me:p@s/s@db:5432/x failed", "postgres://me:***@db:5432/x failed"),
        ("{'authorization': 'Bearer ey.J-h_b=='}", "{'authorization': 'Bearer ***'}"),
        ("Authorization: Basic bWU6cA==", "Authorization: Basic ***"),
        ("host=db password='a b' user=me", "host=db password=*** user=me"),
        ("/x?access_token=abc&page=2", "/x?access_token=***&page=2"),
        ('{"token": "abc", "kind": "Pod"}', '{"token": ***, "kind": "Pod"}'),
        (
            "https://api:6443/version: the token has expired",
            "https://api:6443/version: the token has expired",
        ),
    ],
)
def test_only_credentials_are_hidden(text, shown):
    assert without_credentials(text) == shown


def test_text_hides_them_in_messages_warnings_and_tracebacks():
    output = logged("text")
    assert "hunter2" not in output
    assert output.count("redis://:***@cache/0\nBearer *** ***") == 4


def test_json_has_one_object_a_record_and_hides_them_too():
    output = logged("json")
    assert "hunter2" not in output
    said, warned, *crashes = map(json.loads, output.splitlines())
    assert said.pop("time").endswith("+00:00")
    message = "Said redis://:***@cache/0\nBearer *** ***"
    assert said == {"level": "INFO", "logger": "capacity.example", "message": message}
    assert warned["level"] == "WARNING"
    assert ["OSError: redis://:***@" in each["traceback"] for each in crashes] == [True, True]
