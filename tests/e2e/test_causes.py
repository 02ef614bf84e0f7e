"""Each cause is named, and its look-alikes raise no verdict."""
import resource

import pytest
from monitoring import QUICK, watch
from support import BUILD, MIB, needs_root, workload

pytestmark = needs_root


@pytest.mark.parametrize("how, cause, evidence", [
    ("heap", "anonymous", "through brk"),
    ("mapping", "anonymous", "through mmap"),
    ("shm_kept", "shared_memory", "Shared memory rose"),
    ("copy_on_write", "copy_on_write", "no RSS shows"),
    ("processes", "processes", "processes in"),
    ("threads", "threads", "threads in"),
])
def test_cause(how, cause, evidence):
    _, summary = watch(*QUICK, "--", *workload("leaker", how, 3, 14, "-b", 64))
    assert (summary["state"], summary["cause"]) == ("growing", cause)
    assert summary["rate_bytes_per_second"] == pytest.approx(3 * MIB, rel=0.25)
    assert evidence in summary["evidence"]


@pytest.mark.parametrize("how", ["reserve", "page_cache", "rewrite", "empty_faults"])
def test_look_alike(how):
    samples, summary = watch(*QUICK, "--", *workload("leaker", how, 3, 14, "-b", 64, "-f", BUILD))
    assert summary["state"] == "steady" and "growing" not in {s["state"] for s in samples}


@pytest.mark.parametrize("how, state", [("copy_on_write", "growing"), ("empty_faults", "steady")])
def test_sharing_is_estimated_in_a_huge_job(how, state):
    _, summary = watch(*QUICK, "--", *workload("leaker", how, 3, 16, "-b", 100, "-f", BUILD, "-m"))
    assert summary["state"] == state and "footprint_bytes" in summary["memory"]["partial"]
    if state == "growing":
        assert summary["cause"] == "copy_on_write"
        assert summary["rate_bytes_per_second"] == pytest.approx(3 * MIB, rel=0.25)


def test_descriptor_limit_comes_first():
    _, summary = watch(*QUICK, "--", *workload("leaker", "shm_kept", 2, 14),
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400)))
    assert summary["limit"] == "descriptors"
    assert summary["seconds_to_limit"] == pytest.approx(400 / 8 - 14, rel=0.25)


def test_size_of_dev_shm_comes_first():
    _, summary = watch(*QUICK, "--", "unshare", "--mount", "sh", "-c",
                       'mount -t tmpfs -o size=100M none /dev/shm && exec "$@"', "sh",
                       *workload("leaker", "shm_kept", 2, 14))
    assert (summary["limit"], summary["limit_bytes"]) == ("dev_shm", 100 * MIB)
    assert summary["seconds_to_limit"] == pytest.approx(100 / 2 - 14, rel=0.25)
