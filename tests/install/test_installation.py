"""The main job, from an installation outside the checkout. The `page` fixture fails on console errors."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import manifests
from tests.support.browser import sign_in
from tests.support.headroom import Headroom, environment
from tests.support.sandbox import kubectl
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

CHECKOUT = Path(__file__).resolve().parents[2]
UV = Path(sys.executable).with_name("uv")


def run(directory, *argv):
    return subprocess.check_output(argv, cwd=directory, env=environment(directory), text=True, timeout=600)


def install(directory, source):
    """Install into a new environment with no test tools, and return its `headroom`."""
    run(directory, UV, "venv", "--quiet", "--python", sys.executable, "venv")
    pins = CHECKOUT / "requirements.txt"
    run(directory, UV, "pip", "install", "--quiet", "--python", "venv", "--constraint", pins, source)
    return directory / "venv/bin/headroom"


def installed_files(executable):
    """The path and hash of each of Headroom's own files."""
    [record] = executable.parents[1].glob("lib/*/site-packages/kube_headroom-*.dist-info/RECORD")
    return {
        line for line in record.read_text().splitlines() if not line.startswith(("kube_headroom-", "../"))
    }


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as a commit, so that uncommitted changes are tested too."""
    copy = tmp_path_factory.mktemp("repository")
    names = run(CHECKOUT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in names.split("\0"):
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message", "Snapshot"]):
        run(copy, *git, *command)
    return copy


@pytest.fixture(scope="module")
def from_wheel(repository, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run(directory, UV, "build", "--quiet", "--wheel", "--out-dir", ".", repository)
    [wheel] = directory.glob("*.whl")
    return install(directory, wheel)


def test_four_chunks_fit_one_node_and_eight_fit_two(from_wheel, sandbox, page, tmp_path):
    sandbox.api.create(manifests.node("first", cpu=4))
    sandbox.api.create(manifests.pod_template("shape", cpu=1))
    sandbox.api.create(manifests.buffer("spare", template="shape", replicas=10))

    def kubectl_shows_it_ready():
        header, row = (line.split() for line in kubectl(sandbox, "get", "capacitybuffers").splitlines())
        shown = dict(zip(header, row, strict=False))
        assert shown.get("REPLICAS") == "10"
        assert shown["CONDITIONSTYPE"].split(",")[0] == "ReadyForProvisioning"
        return shown["CONDITIONSSTATUS"].split(",")[0] == "True"

    def assert_charts_are_drawn(at_least):
        charts = page.locator(".chart")
        assert charts.count() >= at_least
        for chart in charts.all():
            chart.locator("svg .trace").first.wait_for(state="attached")

    with Headroom(tmp_path, sandbox, allow="reconcile", executable=from_wheel) as headroom:
        eventually(kubectl_shows_it_ready)
        headroom.wait_for_buffer("default", "spare", ready=True, replicas=10, ready_replicas=4)
        assert headroom.request("GET", "buffers/", role=None).status_code == 401

        sign_in(page, headroom.url, *headroom.login)
        assert_charts_are_drawn(at_least=2)
        page.goto(f"{headroom.url}/buffers/sandbox/default/spare/")
        page.get_by_text("4 of 10").first.wait_for()

        sandbox.api.create(manifests.node("second", cpu=4))
        headroom.wait_for_buffer("default", "spare", ready_replicas=8, timeout=10)
        page.get_by_text("8 of 10").first.wait_for()
        assert_charts_are_drawn(at_least=1)
        page.goto("about:blank")  # It would go on polling a server that has stopped.


def test_a_git_url_installs_the_same_files_and_they_start(from_wheel, repository, sandbox, tmp_path):
    from_git = install(tmp_path, f"git+{repository.as_uri()}")
    assert installed_files(from_git) == installed_files(from_wheel)
    with Headroom(tmp_path, sandbox, allow="reconcile", executable=from_git) as headroom:
        assert headroom.cluster()["stale"] is False
        assert headroom.request("GET", "/login/", role=None).status_code == 200
