#!/usr/bin/python3
"""Prints the CPU time and peak RSS of `analyze --json` on a million rows of each kind of log."""
import json
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

ROOT = pathlib.Path(__file__).resolve().parents[2]
MEMCREEP = pathlib.Path(os.environ.get("MEMCREEP_BUILD", ROOT / "build")) / "memcreep"
ROWS = 1_000_000
RUNS = 5
EVENT = (ROOT / "tests/fuzz/seeds/watch.jsonl").read_text().splitlines()[0]


def date(second: int, form: str = "%F %T") -> str:
    return time.strftime(form, time.gmtime(1_750_000_000 + second))


def kib(row: int) -> int:
    return 1_000_000 + 30 * row + row * 7919 % 1000


def watch_event(row: int) -> str:
    return (EVENT.replace('"seconds": 0.002', f'"seconds": {row}')
            .replace("22814720", str(1024 * kib(row))))


# What comes first, each row, and what comes last.
LOGS: dict[str, tuple[str, Callable[[int], str], str]] = {
    "CSV, a row a second": ("time,rss_kib", lambda i: f"{date(i)},{kib(i)}", ""),
    "CSV, a row a minute": ("seconds,rss_kib", lambda i: f"{60 * i},{kib(i)}", ""),
    "CSV, a row a minute, clock set back 10,000 times": (
        "seconds,rss_kib", lambda i: f"{60 * i - 3000 * (i // 100)},{kib(i)}", ""),
    "CSV, a row a minute, clock and memory starting anew 5,000 times": (
        "seconds,rss_kib", lambda i: f"{i % 200 * 60},{kib(i % 200 * 300)}", ""),
    "nvidia-smi, eight GPUs": ("timestamp, index, memory.used [MiB]", lambda i: (
        f"{date(i // 8, '%Y/%m/%d %T')}.10{i % 8}, {i % 8}, {kib(i) // 1024} MiB"), ""),
    "`date` and `ps aux`, three lines a row": ("", lambda i: (
        f"{date(i, '%a %b %e %T UTC %Y')}\nUSER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND\n"
        f"ml 71 187 3.1 23105055 {kib(i)} pts/3 Sl+ 09:10 0:00 python fit.py --lr 0.001"), ""),
    "`sar -r`": ("00:00:00 kbmemfree kbavail kbmemused %memused kbbuffers kbcached", lambda i: (
        f"{date(i, '%r')} 52457079 58338935 {kib(i)} 12.46 90212 6291456"), ""),
    "Printed lines": ("", lambda i: (
        f"{date(i)},100 - INFO - step {i}: loss=1.9512, RAM used: {kib(i) / 1024:.2f} MB"), ""),
    "Prometheus": ('{"data":{"result":[{"metric":{"__name__":"rss_bytes"},"values":[',
                   lambda i: f'{"," * (i > 0)}[{1_750_000_000 + i},"{1024 * kib(i)}"]', "]}]}}"),
    "`watch --json`, with lines of 1.2 KB": ("", watch_event, ""),
}


def measure(path: str) -> tuple[float, int]:
    """Seconds and KiB."""
    with subprocess.Popen([MEMCREEP, "analyze", "--json", path], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        series = json.load(process.stdout)["series"]
        _, _, usage = os.wait4(process.pid, 0)
    assert sum(one["samples"] for one in series) == ROWS
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def main() -> None:
    for name in sys.argv[1:] or LOGS:
        first, row, last = LOGS[name]
        with tempfile.NamedTemporaryFile("w") as log:
            print(first, file=log)
            log.writelines(row(i) + "\n" for i in range(ROWS))
            print(last, file=log, flush=True)
            seconds, peaks = zip(*(measure(log.name) for _ in range(RUNS)))
        print(f"| {name} | {statistics.median(seconds):.1f} s | {max(peaks) / 1024:.0f} MiB |",
              flush=True)


if __name__ == "__main__":
    main()
