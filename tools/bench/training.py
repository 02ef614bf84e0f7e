"""The speed that PyTorch, running flat out, loses to the daemon: training.py [ROUNDS]

Each round times a window with the daemon and one without, in shuffled order. The job has one core
and everything else another, so this is the cost of the probes; scale.py has that of the ticks.
"""
import contextlib
import os
import random
import statistics
import sys
import time

from explain import NAMES, Job
from rig import confidence, daemon

WINDOW_SECONDS = 0.15


def next_step(job: Job) -> tuple[int, float]:
    before = job.steps()
    while (steps := job.steps()) == before:
        time.sleep(0.0001)
    return steps, time.monotonic()


def speed(job: Job, monitored: bool) -> float:
    """From the end of one step to the end of another, so that no step is cut in two."""
    with daemon() if monitored else contextlib.nullcontext():
        time.sleep(0.05)
        first, start = next_step(job)
        time.sleep(WINDOW_SECONDS)
        last, end = next_step(job)
    return (last - first) / (end - start)


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 100
    *ours, theirs = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, ours or [theirs])
    medians = []
    pooled: list[float] = []
    print(f"Speed lost: median of {rounds} paired rounds [95% interval]")
    for name in ["lenet", *NAMES]:
        job = Job(name, theirs)
        try:
            pairs = [{on: speed(job, on) for on in random.sample([False, True], 2)}
                     for _ in range(rounds)]
        finally:
            job.end()
        losses = [1 - pair[True] / pair[False] for pair in pairs]
        medians.append(statistics.median(losses))
        pooled += losses
        print(f"  {name:16} {confidence(losses, '+.1%')}", flush=True)
    print(f"  all together {confidence(pooled, '+.1%')}; worst {max(medians):+.1%}")


if __name__ == "__main__":
    main()
