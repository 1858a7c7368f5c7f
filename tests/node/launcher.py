"""Runs a command beside a real kubelet that has Headroom's images: python -m tests.node.launcher COMMAND…

HEADROOM_TEST_CONTEXT names a cluster of yours. Without it, node.sh starts one in namespaces of its own.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from capacity.errors import HeadroomError
from capacity.local.binaries import Program, find_program
from capacity.local.processes import wait_until
from tests.node import images

_CGROUPS = Path("/sys/fs/cgroup")
_FROM_CONDA = {
    **dict.fromkeys(("etcd", "kube-apiserver", "kubectl", "helm")),
    "kubelet": Program("kubernetes-node", "1.34.*"),
    **{name: Program(name, "*") for name in ("runc", "buildah", "coredns")},
}
_FROM_DEBIAN = """
    containerd containernetworking-plugins netavark catatonit conntrack iproute2 libbpf1 libelf1 libbsd0
    iptables libip4tc2 libip6tc2 libxtables12 libnetfilter-conntrack3 libnfnetlink0 libmnl0 libnftnl11
"""


def run(command):
    with tempfile.TemporaryDirectory(prefix="headroom-node-", dir="/var/tmp") as name:
        folder = Path(name)
        if context := os.environ.get("HEADROOM_TEST_CONTEXT"):
            images.build_with_docker(folder, context)
            return subprocess.call(command)
        if lacking := _lacking():
            sys.exit(
                f"A node of its own needs {lacking}. Or name a cluster: make test-node CONTEXT=kind-kind"
            )
        return _on_own_node(folder, command)


def _lacking():
    needs = {
        "root": os.geteuid() == 0,
        "Linux with cgroup v1": (_CGROUPS / "cpu" / "cpu.cfs_quota_us").exists(),
        "Debian's apt-get": shutil.which("apt-get"),
        "the right to make namespaces": subprocess.call("unshare --net --mount true 2>&-", shell=True) == 0,
    }
    return ", ".join(name for name, is_met in needs.items() if not is_met)


def _on_own_node(folder, command):
    programs = [str(find_program(name, program).parent) for name, program in _FROM_CONDA.items()]
    debian = images.unpack_debian("node", _FROM_DEBIAN)
    images.prepare_for_buildah(folder, debian)
    path = [
        folder / "bin",
        *programs,
        *(debian / each for each in ("usr/bin", "usr/sbin", "bin")),
        os.environ["PATH"],
    ]
    env = os.environ | {"PATH": os.pathsep.join(map(str, path)), "STATE": str(folder), "DEBIAN": str(debian)}
    with ExitStack() as stack:
        cgroups = [_make_cgroup(stack, line) for line in Path("/proc/self/cgroup").read_text().splitlines()]

        def join():
            for each in filter(None, cgroups):
                (each / "cgroup.procs").write_text("0")

        apart = ["unshare", "--net", "--mount-proc", "--pid", "--uts", "--ipc", "--cgroup", "--kill-child"]
        script = ["catatonit", "--", "bash", Path(__file__).with_name("node.sh"), *command]
        # When the namespace's first process ends, the kernel ends all the others.
        node = subprocess.Popen(["setpriv", "--pdeathsig=KILL", *apart, *script], env=env, preexec_fn=join)
        stack.callback(node.kill)
        return node.wait()


def _make_cgroup(stack, line):
    """A child of the caller's own, so that its limits hold for the node too."""
    _, controllers, own = line.split(":", 2)
    if not controllers:
        return None
    parent = _CGROUPS / controllers.removeprefix("name=") / own.lstrip("/")
    (child := parent / f"headroom-node-{os.getpid()}").mkdir()
    stack.callback(wait_until, lambda: _remove_cgroup(child), "the node's processes to end", 60)
    for name in ("cpuset.cpus", "cpuset.mems") if controllers == "cpuset" else ():
        (child / name).write_text((parent / name).read_text())
    return child


def _remove_cgroup(cgroup):
    for folder, _, _ in os.walk(cgroup, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
    return not cgroup.exists()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(run(sys.argv[1:]))
    except (HeadroomError, subprocess.CalledProcessError, FileNotFoundError) as error:
        sys.exit(f"The node cannot be prepared: {error}")
