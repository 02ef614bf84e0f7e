"""`explain` on PyTorch jobs that leak, on their mended twins, and on a healthy look-alike."""
import pytest
from explaining import assert_first_site, assert_nothing_found, explain
from support import MIB, needs_root, start_training, status_number, wait_for

pytestmark = [needs_root, pytest.mark.long]

# The first holder, and a word of the hint. The lines that allocate are marked in each workload.
LEAKS = {
    "recompile": (None, "Compile"),
    "graph_kept": ("total", "autograd"),
    "loader_keeps": ("staged", None),
    "view_cache": ("cache", None),
    "module_in_loop": (None, "Compile"),
    "shm_kept": ("probes", "Shared memory"),
    "cow_workers": (None, "Forked workers"),
    "slow_drip": ("history", None),
    "fragmentation": ("kept", "fragmentation"),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak(spawn, name):
    holder, hint = LEAKS[name]
    answer = explain(start_training(spawn, name), seconds=30)
    assert_first_site(answer, f"{name}.py", "leak")
    assert [holder["name"] for holder in answer["holders"]][:1] == [holder] * bool(holder)
    assert [hint in text for text in answer["hints"]] == [True] * bool(hint), answer["hints"]


@pytest.mark.parametrize("name", LEAKS)
def test_its_mended_twin(spawn, name):
    answer = explain(start_training(spawn, name, "--fixed"), seconds=30)
    assert_nothing_found(answer)


def test_a_full_bounded_cache(spawn):
    """At this pace an entry outlives the run."""
    job = start_training(spawn, "bounded_cache", "--pace", 0.06)
    levels = []

    def is_full():
        levels.append(status_number(job.pid, "RssAnon"))
        return levels[-1] - levels[0] > 100 * MIB and levels[-1] - levels[-30:][0] < MIB / 4

    wait_for(is_full, "the cache to fill", seconds=240)
    answer = explain(job, seconds=30)
    assert_nothing_found(answer)
