"""Reconciliations a second over several clusters, with two workers beside one."""

import time
from pathlib import Path

import yaml

from benchmarks.churn import churning
from benchmarks.measuring import interleaved, report_ratio
from benchmarks.running import query
from benchmarks.seeding import Size
from capacity.local.processes import Processes
from capacity.local.redis_server import start_redis
from sandbox.cluster import Sandbox
from tests.support.headroom import EXECUTABLE, Headroom, environment

_CLUSTERS = 6
_WARM_UP_SECONDS, _SECONDS = 10, 8


def run(box: Sandbox, size: Size, directory: Path, rounds: int) -> None:
    """Every cluster is the same sandbox under another name, so that one API server leaves cores for them."""
    directory.mkdir()
    config, names = (
        yaml.safe_load(box.kubeconfig.read_text()),
        [f"cluster-{each}" for each in range(_CLUSTERS)],
    )
    config["contexts"] += [config["contexts"][0] | {"name": name} for name in names]
    box.kubeconfig.write_text(yaml.safe_dump(config))
    with Processes() as services:
        env = {"HEADROOM_REDIS_URL": start_redis(services)}
        contexts = [flag for name in names[1:] for flag in ("--context", name)]
        with Headroom(directory, box, args=contexts, env=env) as headroom, churning(box, size, 20):
            env |= {"HEADROOM_CONTEXT": ",".join([box.context, *names[1:]]), "HEADROOM_PRODUCTION": "false"}
            env = environment(
                directory, HEADROOM_KUBECONFIG=box.kubeconfig, HEADROOM_DATA_DIR=headroom.data_dir, **env
            )

            def rate() -> float:
                runs = "SELECT sum(fence) FROM capacity_lease WHERE job = 'reconcile'"
                before = query(headroom, runs)
                time.sleep(_SECONDS)
                return (query(headroom, runs) - before) / _SECONDS

            def rate_with_two() -> float:
                with Processes(grace=30) as second:
                    second.start("worker", [EXECUTABLE, "worker"], env=env, log=directory / "worker.log")
                    time.sleep(_WARM_UP_SECONDS)
                    return rate()

            time.sleep(_WARM_UP_SECONDS)
            name = f"Two workers / one, {_CLUSTERS} clusters of {size.nodes} nodes"
            report_ratio(name, *interleaved(rounds, rate_with_two, rate), "runs a second", "")
