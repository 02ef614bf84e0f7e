"""The out-of-memory errors of PyTorch's real GPU allocator."""
import os
import re
import signal
import subprocess

import pytest
from explaining import marked_line
from monitoring import QUICK, Daemon, Watch
from pools import GPU_0, GPU_1, PoolJob, current_torch, every_torch, pool_helper
from support import GIB, MEMCREEP, memcreep, needs_root, wait_for

pytestmark = [pytest.mark.pool, needs_root]


def assert_line(oom, name):
    assert (oom["file"].rpartition("/")[2], oom["line"]) == (
        "gpu_pool.py", marked_line("gpu_pool.py", name)), oom
    assert oom["source"].endswith(f"site: {name}")


def await_probe(spawn, job):
    watch = Watch(spawn, *QUICK, job.pid)
    watch.until(lambda sample: sample["sees_gpu_ooms"])
    return watch


@every_torch
def test_death_is_recorded(spawn, python):
    job = PoolJob(spawn, python, "leak_on_second")
    watch = await_probe(spawn, job)
    allocated, reserved = job.pause()[1]
    job.tell("die")
    summary = watch.summary()
    assert job.process.wait(60) == 1 and "OutOfMemoryError" in job.process.stderr.read()
    oom = summary["gpu_oom"]
    assert_line(oom, "too_much")
    assert {key: oom[key] for key in oom if key not in ("file", "line", "source", "time")} == {
        "count": 1, "pid": job.pid, "device": GPU_1, "device_index": 1, "asked_bytes": 2**40,
        "allocated_bytes": allocated, "reserved_bytes": reserved, "function": "ask_too_much",
        "fate": "died"}
    assert summary["oom_killed"] is False


@every_torch
def test_error_in_the_backward_pass_has_its_line(spawn, python):
    job = PoolJob(spawn, python, "log")
    watch = await_probe(spawn, job)
    job.tell("backward")
    oom = watch.summary()["gpu_oom"]
    assert_line(oom, "backward")
    assert (oom["device"], oom["asked_bytes"], oom["fate"]) == (GPU_0, 3 * GIB, "died")


@current_torch
def test_error_in_another_threads_backward_pass_does_not_get_the_main_threads_line(spawn, python):
    job = PoolJob(spawn, python, "log")
    watch = await_probe(spawn, job)
    job.tell("thread")
    oom = watch.summary()["gpu_oom"]
    assert (oom["asked_bytes"], oom["line"]) == (3 * GIB, None)


@current_torch
def test_slow_death_between_rare_samples_is_a_death(spawn, python):
    job = PoolJob(spawn, python, "log")
    watch = Watch(spawn, "--interval", "5s", job.pid)
    watch.until(lambda sample: sample["sees_gpu_ooms"])
    job.tell("die_slowly")
    assert watch.summary()["gpu_oom"]["fate"] == "died"


@every_torch
def test_job_that_catches_it_has_not_died(spawn, python):
    job = PoolJob(spawn, python, "train")
    watch = await_probe(spawn, job)
    job.tell("catch")
    watch.until(lambda sample: (sample["gpu_oom"] or {}).get("fate") == "survived")
    job.tell("catch_and_exit")
    summary = watch.summary()
    assert (summary["gpu_oom"]["count"], summary["gpu_oom"]["fate"]) == (2, "survived")
    assert not any(sample["at_risk"] for sample in watch.samples) and not summary["episodes"]


@current_torch
def test_summary_waits_for_a_helper_that_is_late(spawn, python):
    job = PoolJob(spawn, python, "log")
    watch = await_probe(spawn, job)
    helper = pool_helper(watch)
    os.kill(helper, signal.SIGSTOP)
    job.tell("die")
    job.process.wait(60)
    os.kill(helper, signal.SIGCONT)
    oom = watch.summary()["gpu_oom"]
    assert (oom["asked_bytes"], oom["fate"]) == (2**40, "died")


@current_torch
def test_leak_to_its_death_in_words(spawn, tmp_path, python):
    job = PoolJob(spawn, python, "leak", folder=tmp_path, gpu_mib=1024)
    watcher = spawn(MEMCREEP, "watch", *QUICK, job.pid, stdout=subprocess.PIPE, env=job.environment)
    lines, summary = watcher.communicate(timeout=240)[0].split("\n\n")
    assert "at risk (device)" in lines
    assert max(map(len, summary.splitlines())) <= 80
    assert re.search(r"Tensor memory on gpu aa000000 had reached \d+ MiB, growing by .* It ended "
                     r"while at risk.* the GPU's memory.*"
                     r"ran out of memory on cuda:0 at gpu_pool.py:\d+ in leak, and died of it. It "
                     r"asked for 2.0 MiB, with 9\d\d MiB allocated and 9\d\d MiB reserved",
                     " ".join(summary.split())), summary


@current_torch
@pytest.mark.parametrize("way, ending, outcome, fate", [
    ("leak", "die", "exited", "died"), ("train", "die", "exited", "died"),
    ("train", "catch", "stopped", "survived")])
def test_episode_has_the_error(spawn, tmp_path, python, way, ending, outcome, fate):
    job = PoolJob(spawn, python, way)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", job.pid, "--explain", "full",
                    "--explain-duration", "5s")
    wait_for(lambda: daemon.metrics().find("process_device_pool_bytes"), "the pool")
    if way == "leak":
        daemon.await_log("saved the explanation")
    job.tell(ending)
    daemon.await_log(f"saved episode .*: {outcome}")
    episode, = daemon.episodes()
    assert (episode["outcome"], episode["pid"], episode["name"]) == (
        outcome, job.pid, "gpu_pool.py")
    assert episode["signal"] == ("device_pool" if way == "leak" else None)
    assert (episode["gpu_oom"]["fate"], episode["gpu_oom"]["asked_bytes"]) == (fate, 2**40)
    assert_line(episode["gpu_oom"], "too_much")
    assert daemon.metrics().value("gpu_ooms_total") == 1
    assert not daemon.metrics().find("oom_kills_total")
    text = " ".join(memcreep("report", "--state-dir", daemon.state, episode["id"]).stdout.split())
    assert ("and died of it" if fate == "died" else "and carried on") in text
    daemon.await_log("ran out of memory on cuda:1 at gpu_pool.py")
