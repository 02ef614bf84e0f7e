"""`explain` on PyTorch jobs that leak, on their mended twins, and on a healthy look-alike."""
import pathlib
import re
import subprocess
import time

import pytest
from explaining import explain, places, summary
from support import MIB, needs_root, wait_for, workload

pytestmark = [needs_root, pytest.mark.long]

# The lines that allocate, the first holder, and a word of the hint.
LEAKS = {
    "recompile": ((26, 24), None, "compile"),
    "graph_kept": ((25,), None, "autograd"),
    "loader_keeps": ((29,), "staged", None),
    "view_cache": ((24,), "cache", None),
    "module_in_loop": ((40, 38), None, "compile"),
    "shm_kept": ((31,), "probes", "Shared memory"),
    "cow_workers": ((29,), None, "Forked workers"),
    "slow_drip": ((28,), "history", None),
    "fragmentation": ((23,), "kept", "fragmentation"),
}


def start_training(spawn, name, *args):
    """Returns once the job has paused after a step, and has had time for a few more."""
    job = spawn(*workload(name, "--seconds", 600, *args), stdout=subprocess.DEVNULL)
    wchan = pathlib.Path(f"/proc/{job.pid}/wchan")
    wait_for(lambda: "nanosleep" in wchan.read_text(), "the first step", seconds=240)
    time.sleep(2)
    return job


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak(spawn, name):
    lines, holder, hint = LEAKS[name]
    answer = explain(start_training(spawn, name), seconds=30)
    assert places(answer)[:1] in [[(f"{name}.py", line)] for line in lines], summary(answer)
    assert [holder["name"] for holder in answer["holders"]][:1] == [holder] * bool(holder)
    assert [hint in text for text in answer["hints"]] == [True] * bool(hint), answer["hints"]


@pytest.mark.parametrize("name", LEAKS)
def test_its_mended_twin(spawn, name):
    answer = explain(start_training(spawn, name, "--fixed"), seconds=30)
    assert (answer["sites"], answer["holders"]) == ([], []), summary(answer)


def test_a_full_bounded_cache(spawn):
    """At this pace an entry outlives the run."""
    job = start_training(spawn, "bounded_cache", "--pace", 0.06)
    levels = []

    def is_full():
        status = pathlib.Path(f"/proc/{job.pid}/status").read_text()
        levels.append(1024 * int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
        return levels[-1] - levels[0] > 100 * MIB and levels[-1] - levels[-30:][0] < MIB / 4

    wait_for(is_full, "the cache to fill", seconds=240)
    answer = explain(job, seconds=30)
    assert (answer["sites"], answer["holders"]) == ([], []), summary(answer)
