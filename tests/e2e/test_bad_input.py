"""Bad input ends the command with one line that names the cause."""

import socket

import pytest

from capacity.local.processes import free_port
from sandbox.credentials import write_kubeconfig, write_signing_key
from tests.support.headroom import run_headroom

PROGRESS = ("Starting the sandbox", "Fetching ")


@pytest.fixture
def dead_port():
    """A port that is taken and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def kubeconfig(tmp_path, dead_port):
    path, ca_file = tmp_path / "kubeconfig", tmp_path / "ca.crt"
    write_signing_key(ca_file)
    write_kubeconfig(path, "staging", f"https://127.0.0.1:{dead_port}", "token", ca_file)
    return path


@pytest.fixture
def refusal(tmp_path):
    def refuse(*args, **env):
        done = run_headroom(tmp_path, *args, env={"HEADROOM_PORT": free_port()} | env)
        assert done.returncode > 0
        lines = [line for line in (done.stdout + done.stderr).splitlines() if not line.startswith(PROGRESS)]
        assert len(lines) == 1, lines
        assert lines[0] in done.stderr
        return lines[0]

    return refuse


def test_a_missing_kubeconfig_is_named(refusal, tmp_path):
    assert "absent.yaml" in refusal("up", "--kubeconfig", tmp_path / "absent.yaml")


def test_having_no_kubeconfig_points_to_the_flag(refusal):
    assert "--kubeconfig" in refusal("up")


@pytest.mark.parametrize("content", [b"clusters: [", b"just words", b"", b"\xff\xfe\x00", b"contexts: 3"])
def test_a_malformed_kubeconfig_is_named(refusal, tmp_path, content):
    (tmp_path / "malformed.yaml").write_bytes(content)
    assert "malformed.yaml" in refusal("up", "--kubeconfig", tmp_path / "malformed.yaml")


def test_an_unknown_context_is_named_beside_the_known_ones(refusal, kubeconfig):
    line = refusal("up", "--kubeconfig", kubeconfig, "--context", "prod")
    assert "prod" in line
    assert "staging" in line


def test_an_unknown_power_is_named_beside_the_known_ones(refusal, kubeconfig):
    line = refusal("up", "--kubeconfig", kubeconfig, "--allow", "teleport")
    assert "teleport" in line
    assert "reconcile" in line


@pytest.mark.parametrize("command", ["up", "demo"])
def test_a_port_in_use_is_named(refusal, kubeconfig, command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        line = refusal(command, "--port", port, KUBECONFIG=kubeconfig)
    assert str(port) in line
    assert "--port" in line


def test_a_file_in_place_of_the_data_folder_is_named(refusal, kubeconfig, tmp_path):
    (tmp_path / "a-file").touch()
    assert "a-file" in refusal("up", "--kubeconfig", kubeconfig, "--data-dir", tmp_path / "a-file")


def test_an_unknown_role_is_named_beside_the_known_ones(refusal):
    line = refusal("token", "ci", "--role", "owner")
    assert "owner" in line
    assert "viewer" in line


def test_a_failed_download_names_the_package(refusal, tmp_path, dead_port):
    proxies = dict.fromkeys(["HTTPS_PROXY", "https_proxy"], f"http://127.0.0.1:{dead_port}")
    line = refusal("demo", HEADROOM_CACHE_DIR=tmp_path / "cache", NO_PROXY="", no_proxy="", **proxies)
    assert "Cannot fetch" in line
    assert "check the network" in line
