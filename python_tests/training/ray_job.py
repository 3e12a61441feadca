"""Runs the Ray example on a local instance, and kills a worker in the middle of a batch."""

import os
import runpy
import signal
import sys
from pathlib import Path

import ray

folder = Path(sys.argv[1])
date = runpy.run_path(str(Path(__file__).parents[2] / "examples/date_with_ray.py"))["date"]
Dater = date.__globals__["Dater"]


class KilledOnce(Dater):
    def __init__(self, model):
        Dater.__init__(self, model)
        with open(folder / "loads", "a") as log:
            print(os.getpid(), file=log)

    def __call__(self, batch):
        if 40 in batch["id"].to_pylist() and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return Dater.__call__(self, batch)


date.__globals__["Dater"] = KilledOnce
# Without TPUs, Ray does not ask a cloud's metadata service about them.
ray.init(
    "local", num_cpus=3, resources={"TPU": 0}, include_dashboard=False, object_store_memory=2**27
)
assert [node["NodeManagerAddress"] for node in ray.nodes()] in (["127.0.0.1"], ["::1"])
ray.data.DataContext.get_current().target_max_block_size = 2**15  # so that both get work
date(str(folder / "input"), str(folder / "output"), workers=2)
