"""A training workload that runs flat out on one CPU, and ways to time it on a noisy machine."""
import contextlib
import mmap
import os
import pathlib
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import NamedTuple

from rig import ROOT

# The mended twins do the same work, and can run flat out without filling the machine.
NAMES = ["recompile", "graph_kept", "loader_keeps", "view_cache", "module_in_loop", "shm_kept",
         "cow_workers", "slow_drip", "fragmentation"]
WINDOW_SECONDS = 0.15
MAX_BYTES = 12 * 2**30
MAX_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # shm_kept has one for each step

# The words of a file that the job shares: its count of steps, the CPU clocks of its processes, and
# their sum at the end of each recent step. Only the job can read those exactly: to others, the
# clock of a running process moves once in a scheduler tick.
FIRST_CLOCK, FIRST_STAMP, STAMPS = 1, 8, 8192

# Runs a workload, with the pause after each step replaced by a note in that file.
COUNTING = f"""
import mmap, runpy, sys, time
file = open(sys.argv[1], "r+b")
words = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
def count(seconds):
    words[{FIRST_STAMP} + (words[0] + 1) % {STAMPS}] = sum(
        map(time.clock_gettime_ns, filter(None, words[{FIRST_CLOCK}:{FIRST_STAMP}])))
    words[0] += 1
time.sleep = count
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Job(NamedTuple):
    pids: list[int]  # The main process first
    words: memoryview

    def steps(self) -> int:
        return self.words[0]

    def cpu_seconds(self, step: int) -> float:
        """At the end of a recent step."""
        return self.words[FIRST_STAMP + step % STAMPS] / 1e9

    def next_step(self) -> tuple[int, float]:
        before = self.steps()
        while (steps := self.steps()) == before:
            time.sleep(0.0001)
        return steps, time.monotonic()

    def speed(self) -> float:
        """From the end of one step to the end of another, so that no step is cut in two."""
        time.sleep(0.05)
        first, start = self.next_step()
        time.sleep(WINDOW_SECONDS)
        last, end = self.next_step()
        return (last - first) / (end - start)


def reserve_cpu(wanted: int | None = None) -> int:
    """Leaves one CPU to the jobs, by default the last, and returns it."""
    allowed = os.sched_getaffinity(0)
    theirs = max(allowed) if wanted is None else wanted
    os.sched_setaffinity(0, allowed - {theirs} or allowed)
    return theirs


def script_of(name: str) -> pathlib.Path:
    return ROOT / f"tests/workloads/{name}.py"


@contextlib.contextmanager
def flat_out(name: str, cpu: int, leaks: bool = False) -> Iterator[Job]:
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(8 * (FIRST_STAMP + STAMPS))
        process = subprocess.Popen(
            ["prlimit", f"--data={MAX_BYTES}", f"--nofile={MAX_FILES}",
             "taskset", "-c", str(cpu), sys.executable, "-W", "ignore", "-c", COUNTING, file.name,
             str(script_of(name)), *["--seconds", "90"] * leaks,
             *["--fixed", "--seconds", "3600"] * (not leaks)],
            env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            process_group=0)
        try:
            job = Job([process.pid], memoryview(mmap.mmap(file.fileno(), 0)).cast("q"))
            while job.steps() < (20 if leaks else 100):
                if process.poll() is not None:
                    sys.exit(f"{name} failed")
                time.sleep(0.1)
            children = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children")
            job.pids.extend(map(int, children.read_text().split()))
            for place, pid in enumerate(job.pids, FIRST_CLOCK):
                job.words[place] = ~pid << 3 | 2
            time.sleep(1)
            yield job
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
