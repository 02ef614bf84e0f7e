#!/usr/bin/python3
"""Measures the steps that a job running flat out loses to `memcreep explain`.

Each workload runs with no pause between steps. Its speed before and after is the baseline, and the
loss is counted over explain's whole run. Needs root and two cores: one for the job, one for us.
"""
import argparse
import mmap
import os
import pathlib
import shutil
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

WORKLOADS = pathlib.Path(__file__).resolve().parents[2] / "tests/workloads"
# The mended twins do the same work, and can run flat out without filling the machine.
NAMES = ["recompile", "graph_kept", "loader_keeps", "view_cache", "module_in_loop", "shm_kept",
         "cow_workers", "slow_drip", "fragmentation"]

# Runs a workload, with the pause after each step replaced by a count in a shared file.
COUNTING = """
import mmap, runpy, sys, time
file = open(sys.argv[1], "r+b")
steps = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
def count(seconds):
    steps[0] += 1
time.sleep = count
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Mark(NamedTuple):
    seconds: float
    cpu_seconds: float
    steps: int

    def since(self, first: "Mark") -> "Mark":
        return Mark(self.seconds - first.seconds, self.cpu_seconds - first.cpu_seconds,
                    self.steps - first.steps)


class Job:
    def __init__(self, name: str, cpu: int) -> None:
        with tempfile.NamedTemporaryFile() as file:
            file.truncate(8)
            self.counter = mmap.mmap(file.fileno(), 8)
            self.process = subprocess.Popen(
                ["taskset", "-c", str(cpu), sys.executable, "-c", COUNTING, file.name,
                 str(WORKLOADS / f"{name}.py"), "--fixed", "--seconds", "3600"],
                env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True)
            while self.steps() < 100:
                if self.process.poll() is not None:
                    sys.exit(f"{name} failed")
                time.sleep(0.1)
        pid = self.process.pid
        children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text()
        self.pids = [pid, *map(int, children.split())]
        time.sleep(1)

    def steps(self) -> int:
        return int(struct.unpack("Q", self.counter[:8])[0])

    def mark(self) -> Mark:
        cpu_seconds = 0.0
        for pid in self.pids:
            clock = ~pid << 3 | 2  # What clock_getcpuclockid() gives
            cpu_seconds += time.clock_gettime(clock)
        return Mark(time.monotonic(), cpu_seconds, self.steps())

    def span(self, seconds: float) -> Mark:
        first = self.mark()
        time.sleep(seconds)
        return self.mark().since(first)

    def end(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Cost(NamedTuple):
    lost: float
    lost_by_cpu_time: float  # Blind to stalls, but less moved by other work on the machine
    worst_second: float
    afterwards: float


def measure(job: Job, command: list[str], seconds: float, before: Mark) -> tuple[Cost, Mark]:
    """Also returns the baseline that followed."""
    marks = [job.mark()]
    tool = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while tool.poll() is None:
        time.sleep(0.1)
        marks.append(job.mark())
    if tool.returncode:
        sys.exit(f"{command[0]} failed")
    after, run = job.span(before.seconds), marks[-1].since(marks[0])
    usual = Mark(before.seconds + after.seconds, before.cpu_seconds + after.cpu_seconds,
                 before.steps + after.steps)
    speed, cpu_speed = usual.steps / usual.seconds, usual.steps / usual.cpu_seconds
    # Steps lost while it loads and finishes count too, against the time that was asked for.
    stretch = run.seconds / seconds
    slowest = min(second.steps / second.seconds for second in map(Mark.since, marks[10:], marks))
    return Cost(stretch * (1 - run.steps / run.seconds / speed),
                stretch * (1 - run.steps / run.cpu_seconds / cpu_speed), 1 - slowest / speed,
                1 - after.steps / after.seconds / (before.steps / before.seconds)), after


def command_for(mode: str, args: argparse.Namespace, pid: int) -> list[str]:
    if mode == "memleak":
        return [shutil.which("memleak-bpfcc") or "memleak", "-p", str(pid), f"{args.seconds}", "1"]
    return [args.memcreep, "explain", "--duration", str(args.seconds), str(pid),
            *["--passive"] * (mode == "passive")]


def median(costs: list[Cost]) -> Cost:
    return Cost(*(statistics.median(column) for column in zip(*costs)))


def print_row(name: str, mode: str, cost: Cost) -> None:
    print(f"{name:16}{mode:9}" + "".join(f"{value:14.1%}" for value in cost), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memcreep", default="build/memcreep")
    parser.add_argument("--seconds", type=int, default=30, help="explain's duration")
    parser.add_argument("--baseline", type=float, default=5, help="seconds before and after")
    parser.add_argument("--rounds", type=int, default=1,
                        help="take the median of this many; short rounds outrun a machine's drift")
    parser.add_argument("--modes", nargs="+", default=["full", "passive"],
                        choices=["full", "passive", "memleak"], help="memleak is BCC's")
    parser.add_argument("--workloads", nargs="+", default=NAMES, choices=NAMES)
    args = parser.parse_args()
    *ours, theirs = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, ours or [theirs])

    costs: dict[str, list[Cost]] = {mode: [] for mode in args.modes}
    print(" " * 25 + "".join(f"{title:>14}" for title in (
        "steps lost", "by CPU time", "worst second", "afterwards")))
    for name in args.workloads:
        job = Job(name, theirs)
        try:
            baseline = job.span(args.baseline)
            for mode in args.modes:
                command = command_for(mode, args, job.process.pid)
                rounds = []
                for _ in range(args.rounds):
                    cost, baseline = measure(job, command, args.seconds, baseline)
                    rounds.append(cost)
                costs[mode].append(median(rounds))
                print_row(name, mode, costs[mode][-1])
        finally:
            job.end()
    for mode, rows in costs.items():
        print_row("median", mode, median(rows))
        print_row("most", mode, Cost(*(max(column) for column in zip(*rows))))
    return 0


if __name__ == "__main__":
    sys.exit(main())
