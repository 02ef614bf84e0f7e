"""The daemon at its limits. Every case is bounded, and speaks to loopback only."""
import concurrent.futures
import contextlib
import json
import os
import pathlib
import re
import resource
import signal
import socket
import subprocess
import time

import pytest
from monitoring import QUICK, Daemon, Shell, json_lines
from support import MEMCREEP, MIB, children, needs_root, wait_for, workload

pytestmark = [needs_root, pytest.mark.stress]

FULL = os.environ.get("MEMCREEP_STRESS") == "full"
BPFTOOL = {"PATH": "/usr/sbin:/usr/bin"}


def descriptors(pid):
    return list(pathlib.Path(f"/proc/{pid}/fdinfo").iterdir())


def map_entries(pid):
    """How many processes the kernel's map holds for that daemon."""
    for info in descriptors(pid):
        with contextlib.suppress(FileNotFoundError):
            if found := re.search(r"map_type:\s+1\n.*map_id:\s+(\d+)", info.read_text(), re.S):
                return len(json.loads(subprocess.check_output(
                    ["bpftool", "--json", "map", "dump", "id", found.group(1)], env=BPFTOOL)))


def test_short_lives_and_reused_pids(spawn, tmp_path):
    daemon = Daemon(spawn, tmp_path, *QUICK,
                    program=["unshare", "--pid", "--fork", "--mount-proc", MEMCREEP])
    pid, = children(daemon.process.pid)

    def inside(*argv):
        return spawn("nsenter", "--target", pid, "--pid", *argv)
    for churner in [inside(*workload("churn", how, 100_000 if FULL else 5000))
                    for how in ("forks", "reuse")]:
        assert churner.wait(1200) == 0
    wait_for(lambda: map_entries(pid) == 1, "only the daemon to be in the map")
    metrics = daemon.await_metric("processes", 1)
    assert metrics.value("dropped_total", reason="process_map_full") == 0

    first = inside(*workload("churn", "at", 30000), *workload("leaker", "heap", 4, 200))
    daemon.await_metric("process_growing", 1, pid=30000)
    daemon.await_log("saved episode")
    os.kill(pid, signal.SIGSTOP)  # So that no tick sees the PID free
    os.kill(children(*children(first.pid))[0], signal.SIGKILL)
    first.wait()
    others = map_entries(pid)
    assert others <= 2  # The daemon, and perhaps its helper for NVML
    inside(*workload("churn", "at", 30000),
           *workload("leaker", "flat", 0, 200, "-b", 90, "-n", "heir"))
    wait_for(lambda: map_entries(pid) == others + 2, "the heir")
    os.kill(pid, signal.SIGCONT)
    metrics = daemon.await_metric("process_info", 1, pid=30000, comm="heir")
    assert metrics.value("process_growing", pid=30000) != 1
    assert metrics.value("process_syscalls_total", pid=30000, syscall="brk") < 5
    daemon.await_log("exited while growing")


def test_threads(spawn, tmp_path):
    shell = Shell(spawn)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", shell.pid)
    crowded = shell.start(workload("churn", "threads", 5000))
    headless = shell.start(workload("churn", "leader_exits"))
    wait_for(lambda: (daemon.metrics().value("process_syscalls_total", pid=crowded, syscall="mmap")
                      or 0) > 10_000, "a stack and a page for each thread")
    wait_for(lambda: (daemon.metrics().value("process_memory_bytes", pid=headless, kind="anon")
                      or 0) > 64 * MIB, "the memory of a process whose first thread has gone")
    assert map_entries(daemon.process.pid) == 3
    for pid in crowded, headless:
        os.kill(pid, signal.SIGKILL)
    assert not daemon.await_metric("processes", 1).pids() and map_entries(daemon.process.pid) == 1


def test_exec_from_a_thread(spawn, tmp_path):
    target = spawn(*workload("churn", "thread_exec"), *workload("leaker", "flat", 0, 200, "-b", 30),
                   stdin=subprocess.PIPE)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", target.pid)
    daemon.await_metric("process_growing", 0, pid=target.pid, comm="churn")
    target.stdin.close()
    metrics = daemon.await_metric("process_info", 1, pid=target.pid, comm="leaker")
    assert not metrics.find("process_growing") and len(metrics.find("process_info")) == 1
    assert metrics.value("process_syscalls_total", syscall="mmap") > 0
    assert map_entries(daemon.process.pid) == 1


def test_more_processes_than_the_maps_hold(spawn, tmp_path):
    daemon = Daemon(spawn, tmp_path, *QUICK, "--max-processes", 64, "--max-series", 20)
    crowd = spawn(*workload("crowd", 3000 if FULL else 500, 60), stdin=subprocess.PIPE,
                  stdout=subprocess.PIPE)
    with crowd.stdin:
        crowd.stdout.readline()
        large = spawn(*workload("leaker", "flat", 0, 200, "-b", 900))
        leaker = spawn(*workload("leaker", "heap", 1, 200))
        metrics = daemon.await_metric("process_growing", 1, pid=leaker.pid)
        assert large.pid in metrics.pids() and len(metrics.pids()) == 20
        assert metrics.value("dropped_total", reason="process_map_full") >= 400
        assert metrics.value("dropped_total", reason="series_cap") >= 40
    crowd.wait(60)


def test_many_slow_and_rude_clients(spawn, tmp_path):
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", os.getpid())
    address = "127.0.0.1", int(daemon.address.rpartition(":")[2])
    idle = [socket.create_connection(address, timeout=60) for _ in range(200)]
    for client in idle[::2]:
        client.sendall(b"GET /metrics HTTP/1.1\r\nHost: half")
    for request in (b"GET /" + b"a" * 100_000, b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 20_000,
                    b"GET / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\nx", b"\0\xff\r\n\r\n"):
        with socket.create_connection(address, timeout=60) as client:
            with contextlib.suppress(ConnectionError):
                client.sendall(request)
                assert not client.recv(100).startswith(b"HTTP/1.1 200")

    def scrape(_):
        return daemon.metrics().value("last_tick_timestamp_seconds")
    with concurrent.futures.ThreadPoolExecutor(200) as pool:
        ticks = set(pool.map(scrape, range(20_000 if FULL else 3000)))
    assert len(ticks) > 3 and daemon.get("/healthz").status == 200
    for client in idle:
        with client:
            assert client.recv(100) == b"", "an idle client was not dropped"
    daemon.stop()


def test_stopped_and_continued(spawn, tmp_path):
    shell = Shell(spawn)
    flat, leaker = (shell.start(workload("leaker", how, 1, 300, "-b", 30))
                    for how in ("flat", "heap"))
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", shell.pid)
    before = daemon.await_metric("process_growing", 1, pid=leaker)
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(60 if FULL else 10)
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.metrics().value("last_tick_timestamp_seconds")
             > before.value("last_tick_timestamp_seconds") + 10, "ticks")
    after = daemon.await_metric("process_growing", 1, pid=leaker)
    assert after.value("process_growth_bytes_per_second", pid=leaker) == pytest.approx(MIB, rel=0.2)
    assert f"pid {flat} " not in daemon.log()


def test_descriptors_exhausted(spawn, tmp_path):
    leaker = spawn(*workload("leaker", "heap", 2, 200))
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", leaker.pid)
    daemon.await_log("saved episode")
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    daemon.await_log("cannot list processes: Too many open files")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    daemon.await_log("proc works again")
    daemon.await_metric("process_growing", 1, pid=leaker.pid)
    assert [episode["outcome"] for episode in daemon.episodes()] == ["ongoing"]


def test_soak(spawn, tmp_path):
    seconds = 1800 if FULL else 70
    shell = Shell(spawn)
    daemon = Daemon(spawn, tmp_path, "--interval", "50ms", "--min-span", "1s", "--min-growth",
                    "2MiB", "--only-pid", shell.pid, "--textfile", tmp_path / "metrics.prom")
    pid = daemon.process.pid
    shell.start(workload("churn", "forks", seconds * 50, 20_000))
    with (tmp_path / "watch").open("w") as out:
        watcher = spawn(MEMCREEP, "watch", "--json", "--min-growth", "1MiB", "--duration", seconds,
                        pid, stdout=out)
    counts = []
    while watcher.poll() is None:
        shell.start(workload("leaker", "heap", 8, 3))
        daemon.metrics()
        counts.append((len(descriptors(pid)), map_entries(pid)))
        time.sleep(2)

    summary = json_lines((tmp_path / "watch").read_text())[-1]
    print(f"{len(daemon.episodes())} episodes; at the end {summary['memory']}; counts {counts[-1]}")
    assert summary["state"] == "steady" and len(daemon.episodes()) > seconds / 10
    third = len(counts) // 3
    for early, late in zip(zip(*counts[:third]), zip(*counts[-third:])):
        assert min(late) <= max(early)
    daemon.stop()
