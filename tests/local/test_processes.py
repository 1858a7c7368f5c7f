import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from capacity.errors import HeadroomError
from capacity.local.processes import Processes, free_port, wait_until
from tests.support.waiting import eventually

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and the parent-death signal")


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_children_stop_in_reverse_order(tmp_path):
    log = tmp_path / "log"
    with Processes() as processes:
        for name in ("first", "second"):
            script = f"trap 'echo {name}; exit' TERM; echo up; sleep 60 & wait"
            processes.start(name, ["sh", "-c", script], log=log)
        eventually(lambda: log.read_text().count("up") == 2)
    assert log.read_text().split() == ["up", "up", "second", "first"]


@linux_only
def test_a_stubborn_child_is_killed_with_its_own_children(tmp_path):
    log = tmp_path / "log"
    with Processes(grace=0.1) as processes:
        child = processes.start("stubborn", ["sh", "-c", "trap '' TERM; sleep 60 & echo $!; wait"], log=log)
        grandchild = int(eventually(log.read_text))
        assert os.getsid(child.pid) != os.getsid(0)
    assert child.returncode == -signal.SIGKILL
    eventually(lambda: not is_alive(grandchild))


@linux_only
def test_a_child_dies_with_a_killed_parent():
    script = (
        "from capacity.local.processes import Processes\n"
        "processes = Processes()\n"
        "processes.start('child', ['sh', '-c', 'echo $$; exec sleep 60']).wait()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert is_alive(child)
        parent.kill()
    eventually(lambda: not is_alive(child), timeout=10)


@linux_only
def test_a_fork_has_its_own_name_is_started_again_and_dies_with_a_killed_parent():
    script = (
        "import os, time\n"
        "from capacity.local.processes import Processes\n"
        "processes = Processes()\n"
        "processes.fork('child', lambda: print(os.getpid(), flush=True) or time.sleep(60)).wait()\n"
        "processes.restart('child').wait()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        first = int(parent.stdout.readline())
        assert Path(f"/proc/{first}/cmdline").read_text().rstrip("\0") == "headroom\0child"
        assert Path(f"/proc/{first}/fd/0").readlink() == Path(os.devnull)
        os.kill(first, signal.SIGTERM)
        second = int(parent.stdout.readline())
        assert (is_alive(first), is_alive(second)) == (False, True)
        parent.kill()
    eventually(lambda: not is_alive(second), timeout=10)


def test_a_child_outlives_the_thread_that_started_it(tmp_path):
    log = tmp_path / "log"
    with Processes() as processes:

        def start():
            processes.start("child", ["sh", "-c", "echo up; exec sleep 60"], log=log)
            eventually(log.read_text)

        thread = threading.Thread(target=start)
        thread.start()
        thread.join()
        with pytest.raises(subprocess.TimeoutExpired):
            processes["child"].wait(0.2)


def test_a_dead_child_is_reported_until_restarted():
    with Processes() as processes:
        processes.start("child", ["sleep", "60"]).kill()
        eventually(lambda: processes.exited() == ["child"])
        processes.restart("child")
        assert processes.exited() == []


def test_a_missing_program_is_named(tmp_path):
    with Processes() as processes, pytest.raises(HeadroomError, match="absent is missing"):
        processes.start("child", [tmp_path / "absent"])


def test_a_wait_that_times_out_says_for_what():
    with pytest.raises(HeadroomError, match="waiting for the worker"):
        wait_until(lambda: False, "the worker", timeout=0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can hold a port for another socket")
def test_a_free_port_is_held_for_its_server_even_between_two_starts():
    address = "127.0.0.1", free_port()
    for _ in range(2):
        # The kernel hands out no port that such a socket could not bind.
        with socket.socket() as stranger, pytest.raises(OSError, match="in use"):
            stranger.bind(address)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        with socket.create_server(address):
            pass
