"""The kernel's real figures lead to each cause and limit. The logic has unit tests of its own."""
import resource

import pytest
from monitoring import QUICK, Watch
from support import BUILD, MIB, needs_root, workload

pytestmark = needs_root

PAGE = resource.getpagesize()


def watch_leaker(spawn, how, *args, **options):
    return Watch(spawn, *QUICK, "--", *workload("leaker", how, 3, 120, *args), **options)


@pytest.mark.parametrize("how, cause, evidence", [
    ("heap", "anonymous", "through brk"),
    ("mapping", "anonymous", "through mmap"),
    ("shm_kept", "shared_memory", "Shared memory rose"),
    ("copy_on_write", "copy_on_write", "no RSS shows"),
    ("processes", "processes", "processes in"),
    ("threads", "threads", "threads in"),
])
def test_cause(spawn, how, cause, evidence):
    watch = watch_leaker(spawn, how, "-b", 100)
    watch.until_growing(3 * MIB, cause=cause)
    watch.until(lambda sample: sample["cause"] == cause and evidence in sample["evidence"])


def check_flat(watch, section, key, amount):
    """From its first verdict until that figure has risen by `amount`, the footprint does not."""
    first = watch.until(lambda sample: sample["state"] == "steady"
                        and sample["memory"]["footprint_bytes"] > 100 * MIB)
    seen = len(watch.samples)
    last = watch.until(lambda sample: sample[section][key] >= first[section][key] + amount)
    assert {sample["state"] for sample in watch.samples[seen:]} == {"steady"}
    assert last["memory"]["footprint_bytes"] < first["memory"]["footprint_bytes"] + 4 * MIB
    return last


@pytest.mark.parametrize("how, progress", [
    ("reserve", ("events", "mmap_bytes", 16 * MIB)),
    ("page_cache", ("memory", "file_bytes", 16 * MIB)),
    ("rewrite", ("events", "page_faults", 16 * MIB / PAGE)),
    ("empty_faults", ("events", "munmap_bytes", 16 * MIB)),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_only_resembles_growth(spawn, how, progress):
    check_flat(watch_leaker(spawn, how, "-b", 100, "-f", BUILD), *progress)


def test_copies_are_estimated_in_a_huge_job(spawn):
    watch = watch_leaker(spawn, "copy_on_write", "-b", 100, "-f", BUILD, "-m")
    sample = watch.until_growing(3 * MIB, cause="copy_on_write")
    assert "footprint_bytes" in sample["memory"]["partial"]


def test_other_faults_are_not_taken_for_copies_in_a_huge_job(spawn):
    watch = watch_leaker(spawn, "empty_faults", "-b", 100, "-f", BUILD, "-m")
    sample = check_flat(watch, "events", "munmap_bytes", 16 * MIB)
    assert "footprint_bytes" in sample["memory"]["partial"]


def check_room(watch, limit, limit_bytes):
    """Until the time left is that in which the leaker fills the rest of `limit_bytes`."""
    def agrees(sample):
        left = (limit_bytes - sample["memory"]["shmem_bytes"]) / (3 * MIB)
        return sample["limit"] == limit and sample["seconds_to_limit"] == pytest.approx(left, 0.1)
    return watch.until(agrees)


def test_descriptor_limit_comes_first(spawn):
    watch = watch_leaker(spawn, "shm_kept", preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_NOFILE, (800, 800)))
    assert check_room(watch, "descriptors", 800 * MIB / 4)["limit_bytes"] is None


def test_size_of_dev_shm_comes_first(spawn):
    watch = Watch(spawn, *QUICK, "--", "unshare", "--mount", "sh", "-c",
                  'mount -t tmpfs -o size=200M none /dev/shm && exec "$@"', "sh",
                  *workload("leaker", "shm_kept", 3, 120))
    assert check_room(watch, "dev_shm", 200 * MIB)["limit_bytes"] == 200 * MIB
