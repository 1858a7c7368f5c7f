import secrets

import pytest

from capacity.config import Config
from capacity.errors import HeadroomError
from capacity.site import production
from tests.support.headroom import run_headroom

SOUND = {"HEADROOM_SECRET_KEY": secrets.token_hex(32), "HEADROOM_ALLOWED_HOSTS": "headroom.example.com"}


def test_djangos_deployment_check_is_clean(tmp_path):
    env = SOUND | {"HEADROOM_PRODUCTION": "true"}
    done = run_headroom(tmp_path, "manage", "check", "--deploy", "--fail-level", "DEBUG", env=env)
    assert (done.returncode, done.stdout.strip()) == (0, "System check identified no issues (0 silenced)."), (
        done.stderr
    )


@pytest.mark.parametrize("variable", SOUND)
def test_web_refuses_to_start_without(tmp_path, variable):
    done = run_headroom(tmp_path, "web", env=SOUND | {variable: ""})
    assert (done.returncode, f"{variable} is not set" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "key", ["short", "a" * 64, "django-insecure-" + secrets.token_hex(32)], ids=["short", "flat", "default"]
)
def test_a_weak_key_is_refused(key):
    with pytest.raises(HeadroomError, match="too weak"):
        production.secret_key(Config(secret_key=key))


@pytest.mark.parametrize("host", ["*", ".", "*.example.com"])
def test_an_open_host_list_is_refused(host):
    with pytest.raises(HeadroomError, match="is open"):
        production.require_hosts(Config(allowed_hosts=("headroom.example.com", host)))
