"""A real Prometheus that holds made-up series."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest
import requests

from capacity.local.processes import Processes, free_port
from tests.support.waiting import eventually


@contextmanager
def prometheus_with(folder, series, *flags):
    """`series` yields each one's name with its labels, and its (time, value) pairs."""
    if not (program := shutil.which("prometheus")):
        pytest.skip("Prometheus is not installed")
    with (folder / "series").open("w") as file:
        for name, points in series:
            file.writelines(f"{name} {value} {at}\n" for at, value in points)
        file.write("# EOF\n")
    (folder / "config").write_text("{}")
    blocks = [
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        "--max-block-duration=1000h",
        folder / "series",
        folder / "data",
    ]
    subprocess.run(["promtool", *blocks], check=True, capture_output=True)
    with Processes() as processes:
        address = f"127.0.0.1:{free_port()}"
        storage = [f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=3y"]
        command = [
            program,
            f"--config.file={folder / 'config'}",
            f"--web.listen-address={address}",
            *storage,
            *flags,
        ]
        processes.start("prometheus", command, log=folder / "log")

        def is_ready():
            try:
                return requests.get(f"http://{address}/-/ready", timeout=5, proxies={"http": ""}).ok
            except requests.ConnectionError:
                return False

        eventually(is_ready, 60)
        yield f"http://{address}"
