"""The daemon on a crowded node, beside process-exporter: scale.py [TICKS]"""
import contextlib
import http.client
import pathlib
import re
import socket
import statistics
import sys
import time
from typing import NamedTuple

from rig import BUILD, MEMCREEP, cpu_seconds, daemon, running, spread

CROWD = str(BUILD / "tests/workloads/crowd")
MIB = 2**20
SETTLING_TICKS = 2


class Node(NamedTuple):
    processes: int
    large: int = 0
    busy: bool = False
    tick_seconds: int = 5  # The default


NODES = [Node(2000, tick_seconds=1), Node(2000, 200, busy=True), Node(20_000, 500)]


def scrape(port: int) -> float:
    start = time.perf_counter()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        connection.getresponse().read()
    return time.perf_counter() - start


def map_bytes(pid: int) -> int:
    maps: dict[str, int] = {}
    for info in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            for size, number in re.findall(r"memlock:\s+(\d+)\nmap_id:\s+(\d+)", info.read_text()):
                maps[number] = int(size)
    return sum(maps.values())


def rss_mib(pid: int) -> float:
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024


def measure_daemon(tick_seconds: int, ticks: int) -> float:
    """Returns the mean cost of a tick. One scrape each, so that none finds its answer ready."""
    with daemon("", "--interval", f"{tick_seconds}s") as (pid, port):
        start = time.monotonic() + (SETTLING_TICKS - 0.5) * tick_seconds
        time.sleep(start - time.monotonic())
        used, waits, sizes = [cpu_seconds(pid)], [], []
        for tick in range(1, ticks + 1):
            waits.append(1000 * scrape(port))
            time.sleep(max(start + tick * tick_seconds - time.monotonic(), 0))
            used.append(cpu_seconds(pid))
            sizes.append(rss_mib(pid))
        again = statistics.quantiles([scrape(port) for _ in range(500)], n=100)[-1]
        costs = [1000 * (after - before) for before, after in zip(used, used[1:])]
        mean = statistics.mean(costs)
        print(f"  memcreep: {mean:.1f} ms of CPU for a sample and a scrape (median "
              f"{spread(costs, '.1f')}); {mean / 1000 / tick_seconds:.3%} of a core")
        print(f"  RSS {sizes[-1]:.1f} MiB, and at most {max(sizes):.1f}; "
              f"BPF maps {map_bytes(pid) / MIB:.1f} MiB")
        print(f"  scrape: {spread(waits, '.1f')} ms and at worst {max(waits):.1f} for a tick's "
              f"first; p99 {1000 * again:.1f} ms for the rest")
        return mean


def measure_peer(scrapes: int, our_cost: float) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running("prometheus-process-exporter", "-procnames", "crowd", "-web.listen-address",
                 f"127.0.0.1:{port}") as (pid, _):
        used: list[float] = []
        while len(used) <= scrapes:
            try:
                scrape(port)
                used.append(cpu_seconds(pid))
            except ConnectionRefusedError:
                time.sleep(0.2)
        cost = 1000 * (used[-1] - used[0]) / scrapes
        print(f"  process-exporter: {cost:.0f} ms of CPU for a scrape, which is "
              f"{cost / our_cost:.0f} times as much; RSS {rss_mib(pid):.1f} MiB")


def first_line_seconds(pid: int) -> float:
    start = time.perf_counter()
    with running(MEMCREEP, "watch", str(pid)):
        return time.perf_counter() - start


def main() -> None:
    ticks = int(sys.argv[1]) if sys.argv[1:] else 60
    for node in NODES:
        print(f"{node.processes} processes, {node.large} of them large and "
              f"{'busy' if node.busy else 'asleep'}; a sample every {node.tick_seconds} s")
        crowd = str(node.processes), str(node.large), *["busy"] * node.busy
        with running(CROWD, *crowd) as (pid, _):
            cost = measure_daemon(node.tick_seconds, ticks)
            measure_peer(max(12_000 // node.processes, 2), cost)
            if node.busy:
                child = int(pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
                print(f"  watch: first line after "
                      f"{spread([first_line_seconds(child) for _ in range(9)], '.2f')} s")
        sys.stdout.flush()
        time.sleep(3)  # For the crowd to go


if __name__ == "__main__":
    main()
