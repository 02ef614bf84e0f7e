"""What a job running flat out loses to `memcreep explain` and its peers, and what each finds.

A virtual machine's speed drifts by more in 30 s than explain costs. So a mended copy of the job
runs at a low priority on the same CPU, as a yardstick: the job's pace is its steps a second over
the copy's steps a CPU second. The copy pays for explain's node-wide tracepoints too, which would
hide that part of the cost; it is measured apart, as training.py does, and added.
"""
import argparse
import collections
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import training
from job import NAMES, Job, flat_out, reserve_cpu, script_of
from leak_finders import Explain, Finder, Memleak, Memray, Nothing
from rig import confidence

COPY_NICENESS = 8  # Leaves the job six sevenths of the CPU
MARKS_A_SECOND = 10
PEERS = ["memleak", "memray"]  # memray is last, since it stays loaded in the job
TITLES = ["steps lost", "worst second", "noise", "beyond it", "seconds"]

# Keeps 3 MB a second, and never pauses.
STEADY_LEAK = """import time, torch
model, outputs, began = torch.nn.Linear(64, 250), [], time.monotonic()
print(flush=True)
while time.monotonic() < began + 60:
    logits = model(torch.randn(30, 64)).detach()
    if len(outputs) < 100 * (time.monotonic() - began):
        outputs.append(logits)
"""
STEADY_LEAK_LINE = 7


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
    noise: float  # The worst second just before and after, with no tool
    beyond_noise: float
    seconds: float


class Usual(NamedTuple):
    """The pace with no tool. Some leaks slow their job by the same amount with each step."""
    before: list[Mark]
    after: list[Mark]

    def loss(self, first: Mark, last: Mark) -> float:
        steps = [(marks[0].steps + marks[-1].steps) / 2 for marks in self]
        times = [1 / marks[-1].since(marks[0]).pace() for marks in self]
        share = ((first.steps + last.steps) / 2 - steps[0]) / (steps[1] - steps[0])
        return 1 - last.since(first).pace() * (times[0] + share * (times[1] - times[0]))

    def worst_second(self, *spans: list[Mark]) -> float:
        return max(self.loss(first, last) for marks in spans
                   for first, last in zip(marks, marks[MARKS_A_SECOND:])
                   if last.copy_steps > first.copy_steps)


class Pair(NamedTuple):
    job: Job
    copy: Job

    def mark(self) -> Mark:
        steps = self.copy.steps()
        return Mark(time.monotonic(), self.job.steps(), self.copy.cpu_seconds(steps), steps)

    def marks_while(self, goes_on: Callable[[], bool]) -> list[Mark]:
        marks = [self.mark()]
        while goes_on():
            time.sleep(1 / MARKS_A_SECOND)
            marks.append(self.mark())
        return marks

    def baseline(self, seconds: float) -> list[Mark]:
        end = time.monotonic() + seconds
        return self.marks_while(lambda: time.monotonic() < end)

    def measure(self, finder: Finder, baseline_seconds: float) -> tuple[Cost, str]:
        """Also returns what the tool printed."""
        before = self.baseline(baseline_seconds)
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            tool = subprocess.Popen(finder.command(self.job.pids[0]), stdout=output, stderr=errors)
            run = self.marks_while(lambda: tool.poll() is None)
            errors.seek(0)
            if tool.returncode:
                sys.exit(f"{tool.args!r} failed: {errors.read()}")
            usual = Usual(before, self.baseline(baseline_seconds))
            worst, noise = usual.worst_second(run), usual.worst_second(*usual)
            output.seek(0)
            return Cost(usual.loss(run[0], run[-1]), worst, noise, max(worst - noise, 0),
                        run[-1].since(run[0]).seconds), output.read()


def is_right(lines: list[int], name: str, leaks: bool) -> bool:
    """For a leak, a line that the workload marks as allocating or keeping; for its twin, none."""
    marked = [number for number, line in enumerate(script_of(name).read_text().splitlines(), 1)
              if "site: leak" in line or "# culprit" in line]
    return bool(set(lines) & set(marked)) if leaks else not lines


class Row(NamedTuple):
    mode: str
    leaks: bool
    cost: Cost
    is_right: bool


def measure_workload(name: str, cpu: int, finders: dict[str, Finder],
                     args: argparse.Namespace) -> Iterator[Row]:
    losses = [0.0]
    if args.bystander_seconds:
        losses = training.measure(name, cpu, "explain", args.bystander_seconds)
        print(f"{name:22}as a bystander {confidence(losses, '.1%')}")
    with flat_out(name, cpu) as copy:
        os.setpriority(os.PRIO_PGRP, copy.pids[0], COPY_NICENESS)
        # A leak gets a new process for each tool, or it would fill the machine.
        for leaks, modes in [(False, args.modes), *((True, [mode]) for mode in args.modes)]:
            with flat_out(name, cpu, leaks) as job:
                for mode in modes:
                    cost, output = Pair(job, copy).measure(
                        finders[mode], args.peer_baseline if mode in PEERS else args.baseline)
                    if isinstance(finders[mode], Explain):
                        cost = cost._replace(lost=cost.lost + max(statistics.median(losses), 0))
                    lines = finders[mode].blamed_lines(output, script_of(name))
                    row = Row(mode, leaks, cost, is_right(lines, name, leaks))
                    print_row(name + " twin" * (not leaks), mode, cost,
                              f"{'right' if row.is_right else 'wrong'} {lines}")
                    yield row


def print_row(name: str, mode: str, cost: Cost, answer: str = "") -> None:
    print(f"{name:22}{mode:9}" + "".join(f"{value:13.1%}" for value in cost[:-1])
          + f"{cost.seconds:13.1f}  {answer}", flush=True)


def print_summary(mode: str, rows: list[Row]) -> None:
    for label, kinds in ("all", (False, True)), ("leaks", (True,)), ("twins", (False,)):
        chosen = [row for row in rows if row.leaks in kinds]
        columns = list(zip(*(row.cost for row in chosen)))
        print_row(f"{label}: median", mode, Cost(*(statistics.median(each) for each in columns)),
                  f"{sum(row.is_right for row in chosen)} of {len(chosen)} right")
        print_row(f"{label}: most", mode, Cost(*(max(each) for each in columns)))


def time_answer(cpu: int, folder: pathlib.Path) -> None:
    script, finder = folder / "steady_leak.py", Explain()
    script.write_text(STEADY_LEAK)
    with subprocess.Popen(["taskset", "-c", str(cpu), sys.executable, script],
                          stdout=subprocess.PIPE) as job:
        assert job.stdout and job.stdout.readline()
        time.sleep(2)
        began = time.monotonic()
        output = subprocess.check_output(finder.command(job.pid), text=True)
        seconds = time.monotonic() - began
        job.kill()
    lines = finder.blamed_lines(output, script)
    print(f"A list that gains 3 MB/s: {'right' if STEADY_LEAK_LINE in lines else 'wrong'} {lines}",
          f"after {seconds:.1f} s", flush=True)


def finder_for(mode: str, folder: pathlib.Path, args: argparse.Namespace) -> Finder:
    if mode == "memray":
        return Memray(args.memray, folder, args.peer_seconds)
    if mode == "memleak":
        return Memleak(folder, args.peer_seconds)
    if mode == "nothing":
        return Nothing()
    return Explain(*["--passive"] * (mode == "passive"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=float, default=6, help="seconds before and after")
    parser.add_argument("--peer-baseline", type=float, default=1.5, help="the same for a peer")
    parser.add_argument("--peer-seconds", type=int, default=4, help="for which a peer traces")
    parser.add_argument("--bystander-seconds", type=int, default=15,
                        help="to time the node-wide tracepoints, at most")
    parser.add_argument("--answers", type=int, default=3, help="how often to time the answer")
    parser.add_argument("--modes", nargs="+", default=["explain", *PEERS],
                        choices=["explain", "passive", "nothing", *PEERS])
    parser.add_argument("--workloads", nargs="+", default=NAMES, choices=NAMES)
    parser.add_argument("--memray", type=pathlib.Path, help="a virtual environment that has it")
    parser.add_argument("--cpu", type=int, help="for the jobs")
    args = parser.parse_args()
    if "memray" in args.modes and not args.memray:
        parser.error("give --memray, or leave it out of --modes")
    return args


def main() -> None:
    args = parse_arguments()
    cpu = reserve_cpu(args.cpu)
    rows = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        finders = {mode: finder_for(mode, folder, args) for mode in args.modes}
        for _ in range(args.answers):
            time_answer(cpu, folder)
        print(" " * 31 + "".join(f"{title:>13}" for title in TITLES) + "  lines blamed")
        for workload in args.workloads:
            for row in measure_workload(workload, cpu, finders, args):
                rows[row.mode].append(row)
    for mode in args.modes:
        print_summary(mode, rows[mode])


if __name__ == "__main__":
    main()
