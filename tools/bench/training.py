"""The speed that PyTorch, flat out, loses to the daemon.

This is the cost of the probes; scale.py has that of the ticks. The machine's speed drifts by far
more than they cost, and some jobs' steps differ widely. So two copies of a job take short turns at
the same steps, one with the probes attached and one without.
"""
import argparse
import contextlib
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

from job import NAMES, Job, flat_out, reserve_cpu
from rig import PROBE_SWITCH, confidence, median_interval

WORKLOADS = ["lenet", *NAMES]
TURN_SECONDS = 0.03
BATCH_ROUNDS = 40
PRECISION = 0.004  # The rounds end when the interval reaches no further than this either way


@contextlib.contextmanager
def probe_switch(probes: str) -> Iterator[Callable[[bool], None]]:
    with subprocess.Popen([PROBE_SWITCH, probes], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        def turn(on: bool) -> None:
            assert process.stdout
            print(int(on), file=process.stdin, flush=True)
            if not process.stdout.readline():
                sys.exit("the probes cannot be switched")
        assert process.stdout and process.stdout.readline()
        yield turn


def take_turn(job: Job, first_step: int, last_step: int) -> float:
    """The job's CPU time between the ends of those steps, which takes in the probes'."""
    os.killpg(job.pids[0], signal.SIGCONT)
    while job.steps() < last_step:
        job.next_step()
    os.killpg(job.pids[0], signal.SIGSTOP)
    return job.cpu_seconds(last_step) - job.cpu_seconds(first_step)


def speed_ratio(probed: Job, free: Job, steps: int, turn: Callable[[bool], None],
                order: list[bool]) -> float:
    first_step = max(probed.steps(), free.steps()) + 2  # One may yet end as the job is stopped
    seconds = {}
    for on in order:
        turn(on)
        seconds[on] = take_turn(probed if on else free, first_step, first_step + steps)
    return seconds[False] / seconds[True]


def loss(copies: list[Job], steps: int, turn: Callable[[bool], None]) -> float:
    """Each copy has the probes once, and they come first once, so that neither thing counts."""
    one, other = random.sample(copies, 2)
    order = random.sample([False, True], 2)
    return 1 - math.sqrt(speed_ratio(one, other, steps, turn, order)
                         * speed_ratio(other, one, steps, turn, order[::-1]))


def is_precise(losses: list[float]) -> bool:
    low, high = median_interval(losses)
    return max(high - statistics.median(losses), statistics.median(losses) - low) <= PRECISION


def measure(name: str, cpu: int, probes: str, most_seconds: int) -> list[float]:
    """The loss in each round. probe_switch.c says what `probes` may be."""
    losses: list[float] = []
    with flat_out(name, cpu) as first:
        steps = math.ceil(first.speed() * TURN_SECONDS)
        os.killpg(first.pids[0], signal.SIGSTOP)
        with flat_out(name, cpu) as second, probe_switch(probes) as turn:
            os.killpg(second.pids[0], signal.SIGSTOP)
            deadline = time.monotonic() + most_seconds
            while not losses or (time.monotonic() < deadline and not is_precise(losses)):
                losses += [loss([first, second], steps, turn) for _ in range(BATCH_ROUNDS)]
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=240, help="for one workload, at most")
    parser.add_argument("--workloads", nargs="+", default=WORKLOADS, choices=WORKLOADS)
    parser.add_argument("--probes", default="daemon", choices=["daemon", "no-faults", "empty"],
                        help="or all but the one on page faults, or an empty program there alone")
    args = parser.parse_args()
    cpu = reserve_cpu()
    results = []
    print("Speed lost: median of paired rounds [95% interval]")
    for name in args.workloads:
        losses = measure(name, cpu, args.probes, args.seconds)
        results.append((statistics.median(losses), name, confidence(losses, "+.2%")))
        print(f"  {name:16} {results[-1][2]} in {len(losses)} rounds", flush=True)
    print(f"  the median workload {statistics.median(result[0] for result in results):+.2%}; "
          f"the worst, {max(results)[1]}, {max(results)[2]}")


if __name__ == "__main__":
    main()
