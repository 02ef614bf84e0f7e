"""The totals of PyTorch's real GPU allocator, and the verdicts on them."""
import os
import signal
import subprocess

import pytest
from monitoring import QUICK, Daemon, Watch, watch_text
from pools import (
    CONTEXT_BYTES,
    GPU_0,
    GPU_1,
    PoolJob,
    current_torch,
    every_torch,
    pool_helper,
    series,
)
from support import GIB, MEMCREEP, MIB, children, needs_root

pytestmark = [pytest.mark.pool, needs_root]


def totals(sample):
    pools = series(sample, "device_pool")
    return [[pools[gpu]["bytes"], pools[gpu]["reserved_bytes"]] for gpu in sorted(pools)]


def is_steady(sample):
    return bool(series(sample, "device_pool")) and all(
        verdict["state"] == "steady" and not verdict["at_risk"] for verdict in sample["verdicts"])


@every_torch
def test_totals_are_the_allocators_own(spawn, tmp_path, python):
    """Forked workers have a copy of the allocator, which must not be counted."""
    job = PoolJob(spawn, python, "train", "log", "leak", "leak_on_second", "workers")
    watch = Watch(spawn, *QUICK, job.pid)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", job.pid, "--explain", "passive")
    watch.until(lambda sample: sample["seconds"] > 3 and totals(sample))
    own = job.pause()
    sample = watch.until(lambda sample: totals(sample) == own)
    assert sample["processes"] == 3 and sorted(series(sample, "device_pool")) == [GPU_0, GPU_1]
    memory = sample["memory"]
    assert [memory["pool_allocated_bytes"], memory["pool_reserved_bytes"]] == [
        sum(figures) for figures in zip(*own)]
    assert memory["device_bytes"] is None and sample["pool_unknown"] is None
    for gpu, figures in zip((GPU_0, GPU_1), own):
        for kind, figure in zip(("allocated", "reserved"), figures):
            metrics = daemon.await_metric("process_device_pool_bytes", figure, device=gpu,
                                          kind=kind)
    assert len(metrics.find("process_device_pool_bytes")) == 4
    assert not metrics.find("process_device_memory_bytes")


@current_torch
def test_rank_that_was_forked_has_its_own_pool(spawn, python):
    job = PoolJob(spawn, python, "fork_rank", "leak")
    assert Watch(spawn, *QUICK, job.pid).until_growing()["verdicts"][-1]["series"] == "device_pool"


@every_torch
def test_leak_inside_the_pool(spawn, tmp_path, python):
    job = PoolJob(spawn, python, "reserve", "train", "leak", folder=tmp_path)
    watch = Watch(spawn, *QUICK, job.pid, env=job.environment)
    sample = watch.until_growing(signal="device_pool", cause="device")
    pool, device = series(sample, "device_pool")[GPU_0], series(sample, "device")[GPU_0]
    assert device["state"] != "growing" and pool["reserved_bytes"] <= 6002 * MIB
    assert (pool["limit"], pool["limit_bytes"]) == ("device", 8 * GIB - CONTEXT_BYTES)
    assert sample["seconds_to_limit"] == pytest.approx(
        (pool["limit_bytes"] - pool["bytes"]) / sample["rate_bytes_per_second"], rel=0.1)
    assert "in tensors that PyTorch has allocated" in sample["evidence"]


@every_torch
def test_only_the_leaking_gpu_is_named(spawn, tmp_path, python):
    job = PoolJob(spawn, python, "train", "leak_on_second", folder=tmp_path)
    watch = Watch(spawn, *QUICK, job.pid, env=job.environment)
    watch.until(lambda sample: {gpu: verdict["state"] for gpu, verdict in series(
        sample, "device_pool").items()} == {GPU_0: "steady", GPU_1: "growing"})
    assert not any(verdict["state"] == "growing" or verdict["cause"] == "fragmentation"
                   for sample in watch.samples for verdict in sample["verdicts"]
                   if verdict["device"] == GPU_0 or verdict["cause"] == "fragmentation")


@every_torch
def test_pool_that_fills_and_stays(spawn, tmp_path, python):
    job = PoolJob(spawn, python, "bounded", "fill", folder=tmp_path)
    watch = Watch(spawn, *QUICK, job.pid, env=job.environment)
    watch.until(lambda sample: (sample["memory"]["device_bytes"] or 0) > 0.97 * 8 * GIB
                and is_steady(sample))
    assert not any(sample["at_risk"] for sample in watch.samples)


@every_torch
def test_fragmentation_by_split_blocks(spawn, tmp_path, python):
    """A sample that falls on the short-lived fillers leaves the cause open for some seconds."""
    job = PoolJob(spawn, python, "split", folder=tmp_path, gpu_mib=65536)
    sample = Watch(spawn, *QUICK, job.pid, env=job.environment).until_growing(cause="fragmentation")
    assert "PyTorch's pool grows, and its tensors do not" in sample["evidence"]


@every_torch
def test_fragmentation_by_varying_sizes_in_words(spawn, python):
    job = PoolJob(spawn, python, "vary", gpu_mib=65536)
    text = " ".join(watch_text(spawn, r"(growing.*){10}", *QUICK, job.pid).split())
    assert "PyTorch's pool grows, and its tensors do not. Set PYTORCH_CUDA_ALLOC_CONF=" in text


@current_torch
def test_leak_outside_the_pool(spawn, tmp_path, python):
    job = PoolJob(spawn, python, "train", "outside", folder=tmp_path)
    watch = Watch(spawn, *QUICK, job.pid, env=job.environment)
    sample = watch.until(lambda sample: "outside PyTorch's pool" in (sample["evidence"] or ""))
    assert (sample["state"], sample["signal"], sample["cause"]) == ("growing", "device", "device")
    assert not any("in tensors" in (earlier["evidence"] or "") for earlier in watch.samples)


@every_torch
def test_another_backend_is_unknown_and_says_why(spawn, python):
    job = PoolJob(spawn, python, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    sample = Watch(spawn, *QUICK, job.pid).until(lambda sample: sample["pool_unknown"])
    assert "cudaMallocAsync" in sample["pool_unknown"]
    assert sample["memory"]["pool_allocated_bytes"] is None and not series(sample, "device_pool")


@current_torch
def test_pluggable_allocator_is_unknown_and_says_why(spawn, python):
    job = PoolJob(spawn, python, "pluggable")
    sample = Watch(spawn, *QUICK, job.pid).until(lambda sample: sample["pool_unknown"])
    assert "pluggable allocator" in sample["pool_unknown"]


@current_torch
def test_daemon_reads_no_pool_without_consent(spawn, tmp_path, python):
    job = PoolJob(spawn, python, "leak", folder=tmp_path)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", job.pid, env=job.environment)
    metrics = daemon.await_metric("job_growing", 1, signal="device")
    assert "device_pool" not in metrics.text
    assert len(children(daemon.process.pid)) == 1


@current_torch
def test_totals_need_no_privilege(spawn, python):
    powerless = "setpriv", "--bounding-set=-all", "--inh-caps=-all"
    job = PoolJob(spawn, python, "reserve", "leak", launcher=powerless)
    watch = Watch(spawn, *QUICK, job.pid, program=(*powerless, MEMCREEP), stderr=subprocess.DEVNULL)
    sample = watch.until_growing(signal="device_pool")
    assert not sample["sources"]["bpf"] and not sample["sees_gpu_ooms"]


@current_torch
def test_stuck_or_killed_helper_stops_no_tick(spawn, python):
    job = PoolJob(spawn, python, "bounded")
    watch = Watch(spawn, *QUICK, job.pid, stderr=subprocess.DEVNULL)
    watch.until(lambda sample: sample["memory"]["pool_allocated_bytes"])
    helper = pool_helper(watch)
    os.kill(helper, signal.SIGSTOP)
    watch.until(lambda sample: sample["memory"]["pool_allocated_bytes"] is None)
    os.kill(helper, signal.SIGCONT)
    watch.until(lambda sample: sample["memory"]["pool_allocated_bytes"])
    os.kill(helper, signal.SIGKILL)
    watch.until(lambda sample: sample["memory"]["pool_allocated_bytes"] is None)
    watch.until(lambda sample: sample["memory"]["pool_allocated_bytes"] and sample["sees_gpu_ooms"])
