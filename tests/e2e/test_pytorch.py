"""Real PyTorch programs under `watch`, at its defaults."""
import pathlib
import re
import statistics
import time

import pytest
from monitoring import HELD, Watch, has_held, verdicts
from support import MIB, needs_root, start_training

pytestmark = [needs_root, pytest.mark.slow]


def true_bytes(pid):
    """Pss_Anon + Pss_Shmem of a tree, read without memcreep."""
    proc = pathlib.Path(f"/proc/{pid}")
    try:
        sizes = re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", (proc / "smaps_rollup").read_text())
        children = [child for path in proc.glob("task/*/children")
                    for child in path.read_text().split()]
    except OSError:
        return 0
    return 1024 * sum(map(int, sizes)) + sum(map(true_bytes, children))


@pytest.mark.parametrize("name, cause", [
    ("recompile", "anonymous"),
    ("graph_kept", "anonymous"),
    ("loader_keeps", "anonymous"),
    ("view_cache", "anonymous"),
    ("module_in_loop", "anonymous"),
    pytest.param("cow_workers", "copy_on_write", marks=pytest.mark.long),
    pytest.param("shm_kept", "shared_memory", marks=pytest.mark.long),
    pytest.param("worker_pileup", "processes", marks=pytest.mark.long),
])
def test_a_leak_is_reported_once_and_its_mended_twin_never(spawn, name, cause):
    twin = Watch(spawn, start_training(spawn, name, "--fixed").pid)
    job = start_training(spawn, name)
    watch = Watch(spawn, job.pid)
    truth = []

    def is_confirmed(sample):
        """The job's pace follows the machine's load, so the two rates may take time to agree."""
        truth.append((time.monotonic(), true_bytes(job.pid)))
        twin.until(lambda _: True)
        return has_held(watch, "growing") and sample["rate_bytes_per_second"] == pytest.approx(
            statistics.linear_regression(*zip(*truth)).slope, rel=0.2)
    watch.until(is_confirmed, seconds=400)
    twin.until(lambda _: has_held(twin, "steady"))

    assert verdicts(watch) in (["unknown", "growing"], ["unknown", "steady", "growing"])
    assert {sample["cause"] for sample in watch.samples[-HELD:]} == {cause}
    assert verdicts(twin) == ["unknown", "steady"]


def test_reading_a_mapped_file_is_never_reported(spawn):
    watch = Watch(spawn, start_training(spawn, "mmap_reader").pid)
    first = watch.until(lambda _: True)["memory"]["file_bytes"]
    watch.until(lambda sample: sample["memory"]["file_bytes"] > first + 32 * MIB
                and has_held(watch, "steady"), seconds=400)
    assert verdicts(watch) == ["unknown", "steady"]


@pytest.mark.long
def test_a_cache_is_reported_while_it_fills_and_not_once_it_is_full(spawn):
    watch = Watch(spawn, start_training(spawn, "bounded_cache", "--pace", 0.1).pid)
    watch.until(lambda _: "growing" in verdicts(watch) and has_held(watch, "steady"), seconds=400)
    assert verdicts(watch).count("growing") == 1


@pytest.mark.long
def test_a_sawtooth_is_reported_for_its_first_tooth_at_most(spawn):
    watch = Watch(spawn, start_training(spawn, "sawtooth", "--pace", 0.12).pid)

    def await_fall():
        low = watch.until(lambda _: True)["memory"]["footprint_bytes"]
        watch.until(lambda sample: sample["memory"]["footprint_bytes"] > low + 60 * MIB, 200)
        watch.until(lambda sample: sample["memory"]["footprint_bytes"] < low + 40 * MIB, 200)
    await_fall()
    await_fall()
    seen = len(watch.samples)
    for _ in range(3):
        await_fall()
    assert {sample["state"] for sample in watch.samples[seen:]} == {"steady"}
    assert verdicts(watch).count("growing") <= 1
