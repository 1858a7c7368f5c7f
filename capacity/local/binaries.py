"""Finds the programs that Headroom runs, and fetches them from conda-forge into the user's cache."""

import asyncio
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import platformdirs

from capacity.errors import HeadroomError


class Program(NamedTuple):
    package: str
    version: str
    # Names under which a copy on PATH will do. The control plane has none: its flags need one version.
    on_path: tuple[str, ...] = ()


KUBERNETES_VERSION = "1.34.*"
PROGRAMS = {
    "etcd": Program("etcd", "3.*"),
    "kube-apiserver": Program("kubernetes-server", KUBERNETES_VERSION),
    "kube-controller-manager": Program("kubernetes-server", KUBERNETES_VERSION),
    "kube-scheduler": Program("kubernetes-server", KUBERNETES_VERSION),
    "kubectl": Program("kubernetes-client", KUBERNETES_VERSION),
    "helm": Program("kubernetes-helm", "4.*"),
    "postgres": Program("postgresql", "17.*"),
    "redis-server": Program("valkey-server", "*", on_path=("redis-server", "valkey-server")),
}


def cache_directory() -> Path:
    chosen = os.environ.get("HEADROOM_CACHE_DIR")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("headroom")


def find_program(name: str, program: Program | None = None) -> Path:
    program = program or PROGRAMS[name]
    can_fetch = platform.system() == "Linux"
    for candidate in program.on_path or (() if can_fetch else (name,)):
        if found := shutil.which(candidate):
            return Path(found)
    if not can_fetch:
        other_way = "" if program.on_path else ", or run `headroom up` against any cluster (kind, minikube)"
        raise HeadroomError(f"{name} is not on PATH and is fetched only on Linux: install it{other_way}.")

    if not find_spec("rattler"):
        raise HeadroomError(
            f"{name} is not on PATH, and the image fetches no programs: set HEADROOM_REDIS_URL"
        )
    folder = f"{program.package}-{program.version}".rstrip("-.*")
    prefix = cache_directory() / "programs" / platform.machine() / folder
    if not _is_installed(prefix, name):
        try:
            _install(name, program, prefix)
        except OSError as error:
            raise HeadroomError(
                f"Cannot install {name} in {cache_directory()} ({error.strerror}): "
                "set HEADROOM_CACHE_DIR to a writable directory."
            ) from error
    return prefix / "bin" / name


def _is_installed(prefix: Path, name: str) -> bool:
    return os.access(prefix / ".complete", os.F_OK) and os.access(prefix / "bin" / name, os.F_OK)


def _install(name: str, program: Program, prefix: Path) -> None:
    import fcntl  # Windows has none, and never gets here.

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (cache_directory() / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_installed(prefix, name):
            return
        # Packages hold their own absolute path, so they are installed in place and marked complete last.
        shutil.rmtree(prefix, ignore_errors=True)
        print(f"Fetching {program.package} from conda-forge (first run only)", file=sys.stderr, flush=True)
        fetch = subprocess.run(
            [sys.executable, "-m", __name__, f"{program.package} {program.version}", prefix],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            # A fetch that outlives a killed parent keeps the lock until it is done.
            pass_fds=[lock.fileno()],
        )
        if fetch.returncode != 0:
            cause = re.sub(r"\s+", " ", fetch.stdout).strip()[:200] or f"exit status {fetch.returncode}"
            raise HeadroomError(
                f"Cannot fetch {program.package} from conda-forge ({cause}): "
                "check the network, HTTPS_PROXY and free disk space, then run the command again."
            )
        (prefix / ".complete").touch()


async def _fetch(spec: str, prefix: str) -> None:
    import rattler

    cache = cache_directory() / "rattler"
    client = rattler.Client(timeout=600)
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache / "repodata", client=client, show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", client=client, show_progress=True)


def _fetch_and_exit(spec: str, prefix: str) -> None:
    """Run in a process of its own and skip its shutdown, where rattler's threads can crash or hang."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        asyncio.run(_fetch(spec, prefix))
    except Exception as error:
        print(error, flush=True)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    _fetch_and_exit(*sys.argv[1:])
