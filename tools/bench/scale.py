"""The daemon on a crowded node, beside process-exporter: scale.py [SECONDS]"""
import contextlib
import http.client
import pathlib
import re
import socket
import statistics
import sys
import time

from rig import BUILD, MEMCREEP, cpu_seconds, daemon, running, spread

CROWD = str(BUILD / "tests/workloads/crowd")
TICK_SECONDS = 5
MIB = 2**20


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


def measure_daemon(seconds: int) -> None:
    """Scrapes once a tick, so that no scrape is answered from the last one's text."""
    with daemon() as (pid, port):
        time.sleep(1.5 * TICK_SECONDS)
        used, waits = [cpu_seconds(pid)], []
        for _ in range(seconds // TICK_SECONDS):
            waits.append(scrape(port))
            time.sleep(TICK_SECONDS - waits[-1])
            used.append(cpu_seconds(pid))
        again = statistics.quantiles([scrape(port) for _ in range(500)], n=100)[-1]
        status = pathlib.Path(f"/proc/{pid}/status").read_text()
        rss, anon = (int(re.findall(rf"{key}:\s+(\d+)", status)[0]) / 1024
                     for key in ("VmRSS", "RssAnon"))
        ticks = [1000 * (after - before) for before, after in zip(used, used[1:])]
        print(f"  memcreep: {spread(ticks, '.1f')} ms of CPU for a sample and a scrape; "
              f"{(used[-1] - used[0]) / len(ticks) / TICK_SECONDS:.3%} of a core")
        print(f"  RSS {rss:.1f} MiB ({anon:.1f} anonymous); "
              f"BPF maps {map_bytes(pid) / MIB:.1f} MiB")
        print(f"  scrape: {spread([1000 * wait for wait in waits], '.1f')} ms and at worst "
              f"{1000 * max(waits):.1f} for a tick's first; p99 {1000 * again:.1f} ms for the rest")


def measure_peer() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running("prometheus-process-exporter", "-procnames", "crowd", "-web.listen-address",
                 f"127.0.0.1:{port}") as (pid, _):
        used: list[float] = []
        while len(used) < 7:
            try:
                scrape(port)
                used.append(cpu_seconds(pid))
            except ConnectionRefusedError:
                time.sleep(0.2)
    costs = [1000 * (after - before) for before, after in zip(used, used[1:])]
    print(f"  process-exporter: {spread(costs, '.0f')} ms of CPU for a scrape")


def first_line_seconds(pid: int) -> float:
    start = time.perf_counter()
    with running(MEMCREEP, "watch", str(pid)):
        return time.perf_counter() - start


def main() -> None:
    seconds = int(sys.argv[1]) if sys.argv[1:] else 300
    for count, large, busy in (2000, 200, False), (2000, 200, True), (20_000, 500, False):
        print(f"{count} processes, {large} of them large and {'busy' if busy else 'asleep'}")
        with running(CROWD, str(count), str(large), *["busy"] * busy) as (pid, _):
            measure_daemon(seconds)
            if count == 2000 and not busy:
                measure_peer()
                child = int(pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
                print(f"  watch: first line after "
                      f"{spread([first_line_seconds(child) for _ in range(9)], '.2f')} s")
        time.sleep(3)  # For the crowd to go


if __name__ == "__main__":
    main()
