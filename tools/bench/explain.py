"""The steps that a job running flat out loses to `memcreep explain`.

A virtual machine's speed drifts by more in 30 s than explain costs. So a copy of the job runs at a
low priority on the same CPU, as a yardstick: the job's pace is its steps a second over the copy's
steps a CPU second. The copy pays for the node-wide tracepoints too, which would hide that part of
the cost; it is measured apart, in short paired windows, and added.
"""
import argparse
import contextlib
import os
import pathlib
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

from job import NAMES, Job, flat_out, reserve_cpu
from rig import MEMCREEP, confidence

COPY_NICENESS = 8  # Leaves the job six sevenths of the CPU
MARKS_A_SECOND = 10


class Mark(NamedTuple):
    seconds: float
    steps: float
    copy_cpu_seconds: float
    copy_steps: float

    def since(self, first: "Mark") -> "Mark":
        return Mark(*(now - then for now, then in zip(self, first)))

    def pace(self) -> float:
        return self.steps / self.seconds / (self.copy_steps / self.copy_cpu_seconds)


class Cost(NamedTuple):
    lost: float
    worst_second: float
    afterwards: float


class Pair(NamedTuple):
    job: Job
    copy: Job

    def mark(self) -> Mark:
        return Mark(time.monotonic(), self.job.steps(), self.copy.cpu_seconds(), self.copy.steps())

    def span(self, seconds: float) -> Mark:
        first = self.mark()
        time.sleep(seconds)
        return self.mark().since(first)

    def measure(self, command: list[str], seconds: float, before: Mark) -> tuple[Cost, Mark]:
        """Also returns the baseline that followed."""
        marks = [self.mark()]
        tool = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while tool.poll() is None:
            time.sleep(1 / MARKS_A_SECOND)
            marks.append(self.mark())
        if tool.returncode:
            sys.exit(f"{command[0]} failed")
        after, run = self.span(before.seconds), marks[-1].since(marks[0])
        usual = Mark(*(first + second for first, second in zip(before, after)))
        slowest = min(second.steps / second.seconds
                      for second in map(Mark.since, marks[MARKS_A_SECOND:], marks))
        # Steps lost while it loads and finishes count too, against the time that was asked for.
        return Cost(run.seconds / seconds * (1 - run.pace() / usual.pace()),
                    1 - slowest / (usual.steps / usual.seconds),
                    1 - after.pace() / before.pace()), after


def has_probes(pid: int) -> bool:
    """Whether a child of the process holds a BPF link."""
    with contextlib.suppress(OSError):
        return any("link_type" in info.read_text()
                   for child in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
                   for info in pathlib.Path(f"/proc/{child}/fdinfo").iterdir())
    return False


@contextlib.contextmanager
def explaining_another() -> Iterator[None]:
    with subprocess.Popen(["sleep", "600"]) as idle:
        with subprocess.Popen([MEMCREEP, "explain", "--passive", str(idle.pid)],
                              stdout=subprocess.DEVNULL) as tool:
            try:
                while tool.poll() is None and not has_probes(tool.pid):
                    time.sleep(0.02)
                yield
            finally:
                idle.kill()


def command_for(mode: str, seconds: int, pid: int) -> list[str]:
    if mode == "memleak":
        return [shutil.which("memleak-bpfcc") or "memleak", "-p", str(pid), str(seconds), "1"]
    return [MEMCREEP, "explain", "--duration", str(seconds), str(pid),
            *["--passive"] * (mode == "passive")]


def measure_workload(name: str, cpu: int, args: argparse.Namespace) -> dict[str, Cost]:
    costs = {}
    with flat_out(name, cpu) as copy:
        losses = [copy.loss_to(explaining_another) for _ in range(args.rounds)]
        print(f"{name:16}as a bystander {confidence(losses, '.1%')}")
        with flat_out(name, cpu) as job:
            os.setpriority(os.PRIO_PGRP, copy.pids[0], COPY_NICENESS)
            pair = Pair(job, copy)
            baseline = pair.span(args.baseline)
            for mode in args.modes:
                command = command_for(mode, args.seconds, job.pids[0])
                cost, baseline = pair.measure(command, args.seconds, baseline)
                hidden = 0 if mode == "memleak" else statistics.median(losses)
                costs[mode] = cost._replace(lost=cost.lost + hidden)
                print_row(name, mode, costs[mode])
    return costs


def print_row(name: str, mode: str, cost: Cost) -> None:
    print(f"{name:16}{mode:9}" + "".join(f"{value:14.1%}" for value in cost), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30, help="explain's duration")
    parser.add_argument("--baseline", type=float, default=12, help="seconds before and after")
    parser.add_argument("--rounds", type=int, default=25, help="paired windows as a bystander")
    parser.add_argument("--modes", nargs="+", default=["passive", "full"],
                        choices=["full", "passive", "memleak"], help="memleak is BCC's")
    parser.add_argument("--workloads", nargs="+", default=NAMES, choices=NAMES)
    args = parser.parse_args()
    cpu = reserve_cpu()

    print(" " * 25 + "".join(f"{title:>14}" for title in (
        "steps lost", "worst second", "afterwards")))
    costs = [measure_workload(name, cpu, args) for name in args.workloads]
    for mode in args.modes:
        columns = list(zip(*(cost[mode] for cost in costs)))
        print_row("median", mode, Cost(*(statistics.median(column) for column in columns)))
        print_row("most", mode, Cost(*(max(column) for column in columns)))


if __name__ == "__main__":
    main()
