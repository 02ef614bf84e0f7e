"""The speed that PyTorch, flat out, loses to the daemon: training.py [ROUNDS [WORKLOAD]...]

The job has one core and everything else another, so this is the cost of the probes; scale.py has
that of the ticks.
"""
import statistics
import sys

from job import NAMES, flat_out, reserve_cpu
from rig import confidence, daemon


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 60
    cpu = reserve_cpu()
    medians = []
    pooled: list[float] = []
    print(f"Speed lost: median of {rounds} paired rounds [95% interval]")
    for name in sys.argv[2:] or ["lenet", *NAMES]:
        with flat_out(name, cpu) as job:
            losses = [job.loss_to(daemon) for _ in range(rounds)]
        medians.append(statistics.median(losses))
        pooled += losses
        print(f"  {name:16} {confidence(losses, '+.1%')}", flush=True)
    print(f"  all together {confidence(pooled, '+.1%')}; worst {max(medians):+.1%}")


if __name__ == "__main__":
    main()
