"""What the totals of PyTorch's GPU pool cost: pool.py PYTHON [TICKS]

PYTHON has a CUDA build of PyTorch, which runs here on the stand-in for the CUDA runtime.
"""
import pathlib
import re
import subprocess
import sys
import tempfile
import time
import urllib.request

from rig import BUILD, MEMCREEP, cpu_seconds, running, spread

STAND_IN = BUILD / "tests/fakes/cuda"
TICK_SECONDS, WINDOW_TICKS = 1, 5
RANK = """
import os, sys, time, torch
parent = os.getppid()
while os.getppid() == parent:
    tensors = [torch.empty(2**20, device=f"cuda:{gpu}") for gpu in range(int(sys.argv[1]))]
    time.sleep(0.05)
"""
LAUNCHER = 'for rank in $(seq "$0"); do env "$@" & done; echo; wait'


def pools_read(port: str) -> int:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
        return len(re.findall(rb'process_device_pool_bytes{.*"allocated"', answer.read()))


def children(pid: int) -> list[str]:
    return pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def measure(python: str, ranks: int, gpus: int, ticks: int) -> None:
    with (running("sh", "-c", LAUNCHER, str(ranks), f"LD_PRELOAD={STAND_IN}/libcuda.so.1",
                  f"LD_LIBRARY_PATH={STAND_IN}", python, "-c", RANK, str(gpus)) as (job, _),
          tempfile.TemporaryDirectory() as state,
          running(MEMCREEP, "daemon", "--listen", "127.0.0.1:0", "--state-dir", state, "--interval",
                  f"{TICK_SECONDS}s", "--only-pid", str(job), "--explain", "full",
                  ready="serving") as (daemon, line)):
        while pools_read(re.findall(r":(\d+)/", line)[0]) < ranks * gpus:
            time.sleep(TICK_SECONDS)
        helper = next(int(child) for child in children(daemon)
                      if "pool-helper" in pathlib.Path(f"/proc/{child}/cmdline").read_text())
        used = []
        for _ in range(ticks // WINDOW_TICKS + 1):
            time.sleep(WINDOW_TICKS * TICK_SECONDS)
            used.append(cpu_seconds(helper))
        readings = subprocess.check_output([BUILD / "tools/bench/pool_read", children(job)[0]])
    whole = [1e6 * (after - before) / WINDOW_TICKS / ranks / gpus
             for before, after in zip(used, used[1:])]
    alone = [float(micros) / gpus for micros in readings.split()]
    print(f"{ranks} ranks with {gpus} GPUs each, in µs a GPU: "
          f"a reading {spread(alone[1::2], '.1f')}; after a pause {spread(alone[::2], '.1f')}; "
          f"the helper's tick {spread(whole, '.1f')}", flush=True)


for ranks, gpus in (1, 1), (8, 1), (8, 2):
    measure(sys.argv[1], ranks, gpus, int(sys.argv[2]) if sys.argv[2:] else 60)
