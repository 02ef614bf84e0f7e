"""What the probes add to single operations: paired rounds in shuffled order. probes.py [ROUNDS]"""
import contextlib
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Callable

from rig import BUILD, PROBE_SWITCH, daemon, running, spread

OPERATIONS = str(BUILD / "tools/bench/operations")
KINDS = ("getppid", "read", "mmap", "fault", "threaded_fault")
MODES: dict[str, Callable[[], contextlib.AbstractContextManager[object]]] = {
    "none": contextlib.nullcontext,
    "none again": contextlib.nullcontext,
    "empty fault probe": lambda: running(PROBE_SWITCH, "empty"),
    "memcreep": daemon,
    "memcreep, sys_exit": lambda: daemon("fexit,mmap_lock"),
}


def nanoseconds(kind: str) -> float:
    pin = [] if kind == "threaded_fault" else ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    return float(subprocess.check_output([*pin, OPERATIONS, kind]))


def main() -> None:
    rounds: list[dict[str, dict[str, float]]] = []
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 41):
        rounds.append({})
        for mode in random.sample(list(MODES), len(MODES)):
            with MODES[mode]():
                rounds[-1][mode] = {kind: nanoseconds(kind) for kind in KINDS}
    print(f"Nanoseconds added: median of {len(rounds)} paired rounds [quartiles]")
    for kind in KINDS:
        base = statistics.median(times["none"][kind] for times in rounds)
        print(f"{kind}: {base:.0f} ns with no probe")
        for mode in list(MODES)[1:]:
            added = [times[mode][kind] - times["none"][kind] for times in rounds]
            print(f"  {mode:20} {spread(added, '+.0f'):24} {statistics.median(added) / base:+.1%}")


if __name__ == "__main__":
    main()
