"""`headroom up` beside a second installation, and on a connection to Redis that goes silent."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from capacity.domain.names import PLACEHOLDER_NAMESPACE
from capacity.local.processes import Processes
from capacity.local.redis_server import start_redis
from tests.support.headroom import Headroom
from tests.support.manifests import buffer, node, pod_template
from tests.support.sandbox import count_writes
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox


class Relay:
    """To a port on loopback. `go_silent` leaves the present connections open, passing nothing on."""

    def __init__(self, port):
        self._target, self._era = ("127.0.0.1", port), 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._accept, daemon=True).start()

    def go_silent(self):
        self._era += 1

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(self._target)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._copy, args=[*pair, self._era], daemon=True).start()

    def _copy(self, source, sink, era):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if era == self._era:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def relay():
    with Processes() as processes:
        url = start_redis(processes)
        relay = Relay(port := urlsplit(url).port)
        relay.url = url.replace(f":{port}/", f":{relay.listener.getsockname()[1]}/")
        with relay.listener:
            yield relay


@pytest.fixture(scope="module")
def first(sandbox, kubelet, relay, tmp_path_factory):
    for manifest in (node("only", cpu=16), pod_template(), buffer(template="shape", replicas=2)):
        sandbox.api.create(manifest)
    env = {"HEADROOM_REDIS_URL": relay.url}
    with Headroom(tmp_path_factory.mktemp("first"), sandbox, allow="all", env=env) as running:
        running.wait_for_buffer("default", "spare", placeholders=2)
        yield running


def test_work_goes_on_soon_after_the_connections_to_redis_go_silent(sandbox, relay, first):
    relay.go_silent()
    sandbox.api.patch("CapacityBuffer", "spare", {"spec": {"replicas": 3}})
    first.wait_for_buffer("default", "spare", placeholders=3, timeout=25)


def test_a_second_installation_waits_its_turn_and_uninstall_waits_for_both(sandbox, first, tmp_path):
    def images():
        return {
            each["spec"]["containers"][0]["image"] for each in sandbox.api.list("Pod", PLACEHOLDER_NAMESPACE)
        }

    created, env = (
        count_writes(sandbox, "pods", verb="POST"),
        {"HEADROOM_PAUSE_IMAGE": "registry.example/pause:2"},
    )
    with Headroom(tmp_path, sandbox, allow="all", env=env) as second:
        eventually(lambda: second.results("findings/", code="power-held-elsewhere"))
        refused = second.run("uninstall", "--kubeconfig", sandbox.kubeconfig)
        assert (refused.returncode, "is still running" in refused.stderr) == (1, True)
        assert count_writes(sandbox, "pods", verb="POST") == created
        first.stop()
        eventually(lambda: images() == {"registry.example/pause:2"})
    done = second.run("uninstall", "--kubeconfig", sandbox.kubeconfig)
    assert (done.returncode, images()) == (0, set()), done.stderr
