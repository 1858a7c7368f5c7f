import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from capacity.errors import HeadroomError
from capacity.local.binaries import find_program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="programs are fetched only on Linux")

# Takes rattler's place in the fetching process, so that these tests need no network.
FAKE_RATTLER = """
import os, pathlib, signal
from unittest.mock import AsyncMock, Mock

Client = Gateway = VirtualPackage = Mock()
solve = AsyncMock()

async def install(records, prefix, **options):
    with open(pathlib.Path(__file__).with_name("fetches"), "a") as fetches:
        fetches.write("x")
    pathlib.Path(prefix, "bin").mkdir(parents=True)
    pathlib.Path(prefix, "bin", "etcd").touch()
    if os.environ.get("FETCH") == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if os.environ.get("FETCH") == "offline":
        raise OSError("request failed\\n  connection refused")
"""


@pytest.fixture(autouse=True)
def fetches(tmp_path, monkeypatch):
    (tmp_path / "rattler.py").write_text(FAKE_RATTLER)
    (tmp_path / "fetches").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HEADROOM_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: len((tmp_path / "fetches").read_text())


def test_callers_at_once_share_one_fetch(fetches, tmp_path):
    with ThreadPoolExecutor() as pool:
        (found,) = set(pool.map(find_program, ["etcd"] * 3))
    assert found.is_relative_to(tmp_path / "cache")
    assert find_program("etcd").exists()
    assert fetches() == 1


def test_an_interrupted_install_is_done_again(fetches, monkeypatch):
    monkeypatch.setenv("FETCH", "killed")
    with pytest.raises(HeadroomError):
        find_program("etcd")
    monkeypatch.delenv("FETCH")
    assert find_program("etcd").exists()
    assert fetches() == 2


def test_a_failed_download_is_one_line_with_cause_and_fix(monkeypatch, capfd):
    monkeypatch.setenv("FETCH", "offline")
    with pytest.raises(HeadroomError, match=r"^Cannot fetch etcd .*failed connection refused.*network.*$"):
        find_program("etcd")
    assert "Traceback" not in capfd.readouterr().err


def test_an_unusable_cache_names_the_setting(monkeypatch, tmp_path):
    monkeypatch.setenv("HEADROOM_CACHE_DIR", str(tmp_path / "rattler.py"))
    with pytest.raises(HeadroomError, match="HEADROOM_CACHE_DIR"):
        find_program("etcd")


def test_on_linux_only_redis_comes_from_path(monkeypatch, tmp_path):
    for name in ("valkey-server", "etcd"):
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_program("redis-server") == tmp_path / "valkey-server"
    assert find_program("etcd") != tmp_path / "etcd"


def test_other_platforms_use_path_or_point_to_another_cluster(monkeypatch, tmp_path):
    (tmp_path / "etcd").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    assert find_program("etcd") == tmp_path / "etcd"
    with pytest.raises(HeadroomError, match="headroom up"):
        find_program("kube-apiserver")
