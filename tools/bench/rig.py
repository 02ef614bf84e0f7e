"""What the monitor's benchmarks share: a daemon to turn on and off, and statistics."""
import contextlib
import os
import pathlib
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("MEMCREEP_BUILD", ROOT / "build"))
MEMCREEP = str(BUILD / "memcreep")
PROBE_SWITCH = str(BUILD / "tools/bench/probe_switch")


@contextlib.contextmanager
def running(*argv: str, ready: str = "", skip_hooks: str = "") -> Iterator[tuple[int, str]]:
    """A process's ID and its first line that holds `ready`, for as long as the block runs."""
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True,
                          env={**os.environ, "MEMCREEP_SKIP_HOOKS": skip_hooks}) as process:
        try:
            assert process.stdout
            yield process.pid, next(line for line in process.stdout if ready in line)
        finally:
            process.terminate()


@contextlib.contextmanager
def daemon(skip_hooks: str = "", *options: str) -> Iterator[tuple[int, int]]:
    """The daemon, at its defaults but for the options: its PID and its port."""
    with tempfile.TemporaryDirectory() as state:
        with running(MEMCREEP, "daemon", "--listen", "127.0.0.1:0", "--state-dir", state,
                     *options, ready="serving", skip_hooks=skip_hooks) as (pid, line):
            yield pid, int(re.findall(r":(\d+)/", line)[0])


def cpu_seconds(pid: int) -> float:
    """Of every thread, exactly, and of the children that have ended, to a hundredth."""
    process_clock = ~pid << 3 | 2
    children = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return time.clock_gettime(process_clock) + sum(map(int, children)) / 100


def spread(values: Sequence[float], form: str) -> str:
    """The median, with the quartiles."""
    low, middle, high = statistics.quantiles(values, n=4)
    return f"{middle:{form}} [{low:{form}}, {high:{form}}]"


def median_interval(values: Sequence[float]) -> tuple[float, float]:
    """Where the true median lies, with 95% confidence, by the ranks of independent values."""
    ranked = sorted(values)
    outside = max(int(len(ranked) / 2 - 0.98 * len(ranked) ** 0.5) - 1, 0)
    return ranked[outside], ranked[-1 - outside]


def confidence(values: Sequence[float], form: str) -> str:
    """The median, with its 95% interval."""
    low, high = median_interval(values)
    return f"{statistics.median(values):{form}} [{low:{form}}, {high:{form}}]"
