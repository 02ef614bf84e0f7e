"""Device memory, against a stand-in for NVML."""
import itertools
import pathlib
import subprocess
import time
import urllib.error

import pytest
from fake_nvml import FakeNvml
from monitoring import QUICK, Daemon, Watch, json_lines
from support import GIB, MEMCREEP, MIB, children, memcreep, needs_root, wait_for, workload

pytestmark = needs_root

A, B = "GPU-aaaaaaaa-0000-0000-0000-000000000000", "GPU-bbbbbbbb-0000-0000-0000-000000000000"


@pytest.fixture
def nvml(tmp_path):
    return FakeNvml(tmp_path)


@pytest.fixture
def pid(spawn):
    return spawn(*workload("leaker", "flat", 0, 200)).pid


def devices(sample):
    return {v["device"]: v["bytes"] for v in sample["verdicts"] if v["series"] == "device"}


def test_device_leak_with_flat_host(nvml, pid, spawn):
    start = time.clock_gettime(time.CLOCK_BOOTTIME)
    nvml.set(f"gpu {A} {80 * GIB}", f"compute {pid} {70 * GIB}",
             f"gpu {B} {24 * GIB}", f"compute 1 {8 * GIB}",
             f"compute {pid} {GIB} {100 * MIB} {start}")
    watch = Watch(spawn, "--min-span", "8s", pid, env=nvml.environment())
    sample = watch.until_growing(100 * MIB, signal="device", cause="device")
    assert sample["seconds_to_limit"] == pytest.approx(
        (16 * GIB - devices(sample)[B]) / sample["rate_bytes_per_second"], rel=0.1)
    watch.until(lambda sample: {v["device"]: v["state"] for v in sample["verdicts"]} == {
        None: "steady", A: "steady", B: "growing"})


def test_host_leak_with_flat_device(nvml, spawn):
    """The leak starts once the GPU is being read, so that the GPU has its verdict first."""
    leaker = spawn("sh", "-c", 'read line; exec "$@" & wait', "sh",
                   *workload("leaker", "heap", 3, 200), stdin=subprocess.PIPE)
    nvml.set(f"gpu {A} {80 * GIB}", f"compute {leaker.pid} {61 * GIB}")
    watcher = spawn(MEMCREEP, "watch", *QUICK, "--duration", "90s", leaker.pid,
                    stdout=subprocess.PIPE, env=nvml.environment())
    on_gpu = (line for line in watcher.stdout if "device 61.0 GiB" in line)
    assert len(list(itertools.islice(on_gpu, 10))) == 10
    leaker.stdin.close()
    text = next(line for line in on_gpu if "growing" in line)
    watcher.terminate()
    text += watcher.stdout.read()
    summary = text.partition("\n\n")[2]
    assert "gpu aaaaaaaa    steady" in summary and "61.0 GiB of 80.0 GiB" in summary
    assert "The GPU is flat. Anonymous memory" in summary
    assert max(map(len, text.splitlines())) <= 80


def test_jump_and_death(nvml, spawn):
    target = spawn("sleep", 200)
    nvml.set(f"gpu {A} {80 * GIB}", f"compute {target.pid} {56 * GIB}")
    as_json, as_text = (spawn(MEMCREEP, "watch", *QUICK, *flags, target.pid, stdout=subprocess.PIPE,
                              env=nvml.environment()) for flags in (["--json"], []))

    def await_lines(in_json, in_text):
        assert any(in_json in line for line in as_json.stdout)
        assert any(in_text in line for line in as_text.stdout)
    await_lines(str(56 * GIB), "device 56.0 GiB")
    nvml.set(f"gpu {A} {80 * GIB}", f"compute {target.pid} {76 * GIB}")
    await_lines(str(76 * GIB), "device 76.0 GiB")
    target.kill()

    summary = json_lines(as_json.stdout.read())[-1]
    assert summary["state"] != "growing"
    assert (summary["jump"]["bytes"], summary["jump"]["used_bytes"]) == (20 * GIB, 76 * GIB)
    text = " ".join(as_text.stdout.read().split())
    assert "jumped by 20.0 GiB in one step" in text and "76.0 GiB of 80.0 GiB (95% full)" in text


@pytest.mark.parametrize("entry_bytes", [16, 24, 32])
def test_lists(nvml, pid, spawn, entry_bytes):
    nvml.set("lengthen", f"gpu {A} {80 * GIB}", *(f"compute {2**21 + i} {MIB}" for i in range(300)),
             f"compute {pid} {3 * GIB}", f"graphics {pid} {GIB}",
             f"gpu {B} {80 * GIB}", f"mig MIG-1 {10 * GIB}", f"mps {pid} {2 * GIB}",
             f"mig MIG-2 {10 * GIB}", f"compute {pid} {2**64 - 1}")
    sample = Watch(spawn, *QUICK, pid, env=nvml.environment(entry_bytes)).until(devices)
    assert devices(sample) == {A: 3 * GIB, "MIG-1": 2 * GIB, "MIG-2": None}
    assert sample["memory"]["device_bytes"] == 5 * GIB and sample["sources"]["nvml"]
    assert sample["memory"]["partial"] == ["device_bytes"]


def test_lost_gpu_spares_the_others(nvml, pid, spawn):
    nvml.set(f"lost {A}", f"gpu {B} {80 * GIB}", f"compute {pid} {GIB}")
    watch = Watch(spawn, *QUICK, pid, env=nvml.environment(), stderr=subprocess.PIPE)
    sample = watch.until(devices)
    assert devices(sample) == {B: GIB} and sample["memory"]["partial"] == ["device_bytes"]
    watch.process.terminate()
    assert not sample["sources"]["nvml"]
    assert "1 of 2 devices readable" in watch.process.communicate(timeout=60)[1]


@pytest.mark.parametrize("version, reports_host_pids",
                         [("535.104.12", True), ("535.113.01", False)])
def test_pid_namespace(nvml, spawn, version, reports_host_pids):
    nvml.set(f"version {version}", f"gpu {A} {80 * GIB}")
    outer = spawn("unshare", "--pid", "--fork", "--mount-proc", MEMCREEP, "watch", "--json",
                  "--duration", "60s", 1, stdout=subprocess.PIPE, env=nvml.environment())
    outer.stdout.readline()
    host_pid, = children(outer.pid)
    nvml.set(f"version {version}", f"gpu {A} {80 * GIB}",
             f"compute {host_pid} {2 * GIB}", f"compute 1 {GIB}")
    seen = next(filter(None, (devices(json_lines(line)[0]) for line in outer.stdout)))
    assert seen == {A: 2 * GIB if reports_host_pids else GIB}


@pytest.mark.parametrize("trouble", ["hang", "crash"])
def test_driver_trouble_stops_no_tick(nvml, pid, spawn, tmp_path, trouble):
    healthy = f"gpu {A} {80 * GIB}", f"compute {pid} {GIB}"
    nvml.set(*healthy)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", pid, env=nvml.environment())
    daemon.await_metric("process_device_memory_bytes", GIB, device=A)

    nvml.set(trouble)
    ticks = set()

    def is_down():
        metrics = daemon.metrics()
        ticks.add(metrics.value("last_tick_timestamp_seconds"))
        return metrics.value("source_up", source="nvml") == 0
    wait_for(is_down, "NVML to be given up")
    # A tick that waited for the driver would be the only one until the deadline.
    assert trouble == "crash" or len(ticks) >= 6
    assert not daemon.metrics().find("process_device_memory_bytes")
    assert len(children(daemon.process.pid)) <= 1

    nvml.set(*healthy)
    daemon.await_metric("source_up", 1, source="nvml")
    daemon.stop()


def test_driver_is_found_late_and_let_go(nvml, pid, spawn, tmp_path):
    nvml.set("no_driver")
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", pid, env=nvml.environment())
    daemon.await_metric("source_expected", 0, source="nvml")
    nvml.set(f"gpu {A} {80 * GIB}", f"compute {pid} {GIB}")
    metrics = daemon.await_metric("job_device_memory_bytes", GIB)
    assert metrics.value("job_limit_bytes", signal="device", device=A) == 80 * GIB

    nvml.set(f"gpu {A} {80 * GIB}")
    wait_for(lambda: not children(daemon.process.pid), "the helper to exit")
    assert daemon.metrics().value("source_up", source="nvml") == 1
    assert A not in daemon.metrics().text


def held_gpus(daemon):
    try:
        files = [str(fd.readlink()) for child in children(daemon.process.pid)
                 for fd in pathlib.Path(f"/proc/{child}/fd").iterdir()]
    except FileNotFoundError:
        return None
    return {gpu for gpu in (A, B) if any(gpu in file for file in files)}


def test_idle_gpu_is_let_go_and_looked_at_again(nvml, pid, spawn, tmp_path):
    busy = f"gpu {A} {80 * GIB}", f"compute {pid} {GIB}", f"gpu {B} {80 * GIB}"
    nvml.set(*busy)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", pid, env=nvml.environment())
    daemon.await_metric("process_device_memory_bytes", GIB, device=A)
    wait_for(lambda: held_gpus(daemon) == {A}, "the idle GPU to be let go")
    nvml.set(*busy, f"compute {pid} {2 * GIB}")
    daemon.await_metric("process_device_memory_bytes", 2 * GIB, device=B)
    assert held_gpus(daemon) == {A, B}


def health(daemon):
    try:
        return daemon.get("/healthz").read().decode()
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read().decode()}"


def test_lost_access_fails_the_health_check_once(nvml, pid, spawn, tmp_path):
    """A restart brings a container's devices back. If it does not, another would not either."""
    healthy = f"gpu {A} {80 * GIB}", f"compute {pid} {GIB}"
    nvml.set(*healthy)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", pid, env=nvml.environment())
    daemon.await_metric("source_up", 1, source="nvml")
    nvml.set("denied", *healthy)
    wait_for(lambda: health(daemon).startswith("503 access to the GPUs was lost"), "a failure")

    restarted = Daemon(spawn, tmp_path / "restarted", *QUICK, "--only-pid", pid,
                       env=nvml.environment())
    restarted.await_log("may not be allowed to open the GPUs")
    assert health(restarted) == "ok\n"
    nvml.set(*healthy)
    wait_for(lambda: health(daemon) == "ok\n", "the recovery")


def test_mig_without_rights_says_what_it_needs(nvml):
    nvml.set("no_mig_rights", f"gpu {A} {80 * GIB}", f"mig MIG-1 {10 * GIB}")
    text = " ".join(memcreep("doctor", env=nvml.environment()).stdout.split())
    assert "CAP_SYS_ADMIN" in text and "NVIDIA_MIG_MONITOR_DEVICES=all" in text


def test_a_list_of_no_gpus_is_not_zero_bytes(nvml, pid):
    nvml.set("version 580.178.04")
    sample = json_lines(memcreep("watch", "--json", "--duration", "1s", pid,
                                 env=nvml.environment()).stdout)[-1]
    assert sample["memory"]["device_bytes"] is None and not sample["sources"]["nvml"]
    assert "driver 580.178.04 lists no GPU" in memcreep("doctor", env=nvml.environment()).stdout
