"""What the tests of the GPU pool share: a job that runs PyTorch's allocator on the stand-in."""
import json
import os
import subprocess

import pytest
from explaining import WORKLOADS, start_ready
from fake_nvml import FakeNvml
from support import BUILD, children, wait_for

GPU_0, GPU_1 = (f"GPU-{digits}000000-0000-0000-0000-000000000000" for digits in ("aa", "bb"))
CONTEXT_BYTES = 64 * 2**20

CUDA_TORCHES = [pytest.param(f"{folder}/bin/python3", id=name) for name, folder in zip(
    ("old", "current"), os.environ.get("MEMCREEP_CUDA_TORCHES", "run make-test-pool").split())]
every_torch = pytest.mark.parametrize("python", CUDA_TORCHES)
current_torch = pytest.mark.parametrize("python", CUDA_TORCHES[-1:])


def stand_in(gpu_mib=8192, **more):
    folder = BUILD / "tests/fakes/cuda"
    return {"LD_PRELOAD": str(folder / "libcuda.so.1"), "LD_LIBRARY_PATH": str(folder),
            "FAKE_CUDA_MIB": str(gpu_mib), **more}


class PoolJob:
    """gpu_pool.py. With a folder, `environment` gives memcreep an NVML that knows of the job."""

    def __init__(self, spawn, python, *ways, folder=None, launcher=(), **settings):
        self.environment = dict(os.environ)
        if folder:
            nvml = FakeNvml(folder)
            self.environment = nvml.environment()
            settings["FAKE_NVML"] = str(nvml.path)
        self.process = start_ready(spawn, *launcher, python, WORKLOADS / "gpu_pool.py", *ways,
                                   stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                                   env={**os.environ, **stand_in(**settings)})
        self.pid = self.process.pid

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def pause(self):
        """Returns what is allocated and reserved on each GPU, by PyTorch's own count."""
        self.tell("pause")
        return json.loads(self.process.stdout.readline())


def pool_helper(watch):
    return wait_for(lambda: [child for child in children(watch.process.pid)
                             if "pool-helper" in open(f"/proc/{child}/cmdline").read()],
                    "the pool's helper")[0]


def series(sample, name):
    return {verdict["device"]: verdict for verdict in sample["verdicts"]
            if verdict["series"] == name}
