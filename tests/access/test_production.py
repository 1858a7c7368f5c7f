import secrets

import pytest

from capacity.config import Config
from capacity.errors import HeadroomError
from capacity.local.processes import free_port
from capacity.site import production
from tests.support.headroom import run_headroom

SOUND = {"HEADROOM_SECRET_KEY": secrets.token_hex(32), "HEADROOM_ALLOWED_HOSTS": "headroom.example.com"}


def test_djangos_deployment_check_is_clean(tmp_path):
    env = SOUND | {"HEADROOM_PRODUCTION": "true"}
    done = run_headroom(tmp_path, "manage", "check", "--deploy", "--fail-level", "DEBUG", env=env)
    assert (done.returncode, done.stdout.strip()) == (0, "System check identified no issues (0 silenced)."), (
        done.stderr
    )


def test_it_makes_the_data_folder_for_sqlite(tmp_path):
    done = run_headroom(tmp_path, "manage", "showmigrations", env=SOUND | {"HEADROOM_PRODUCTION": "true"})
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "default-data" / "headroom.sqlite3").exists()


def test_migrating_without_the_database_is_one_line(tmp_path):
    url = f"postgres://headroom:hunter2@127.0.0.1:{free_port()}/headroom"
    done = run_headroom(tmp_path, "manage", "migrate", env={"HEADROOM_DATABASE_URL": url})
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "the database cannot be used" in line, "hunter2" in line) == (2, True, False)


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


@pytest.mark.parametrize("host", ["*", ".", ".com", "*.example.com"])
def test_an_open_host_list_is_refused(host):
    with pytest.raises(HeadroomError, match="is open"):
        production.require_hosts(Config(allowed_hosts=("headroom.example.com", host)))
