"""Real PyTorch programs under `watch`, at its defaults."""
import os
import pathlib
import re
import statistics
import subprocess
import time

import pytest
from monitoring import json_lines
from support import BUILD, MEMCREEP, needs_root, workload

pytestmark = needs_root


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


@pytest.fixture
def run(spawn, tmp_path):
    def watch_workload(name, seconds, *args):
        """The summary, and the true rate after the warm-up. memcreep's own memory is flat."""
        out = tmp_path / "out"
        with out.open("w") as file:
            watcher = spawn(MEMCREEP, "watch", "--json", "--",
                            *workload(name, "--seconds", seconds, *args), stdout=file,
                            stderr=subprocess.DEVNULL, env={**os.environ, "TMPDIR": str(BUILD)})
        truth = []
        while watcher.poll() is None:
            truth.append((time.monotonic(), true_bytes(watcher.pid)))
            time.sleep(1)
        assert watcher.returncode == 0
        summary = json_lines(out.read_text())[-1]
        # However long the exit takes, it ends below the middle level.
        middle = statistics.median(level for _, level in truth)
        last = max(when for when, level in truth if level >= middle) - 4
        steps = [point for point in truth if last - 0.8 * seconds < point[0] < last]
        return summary, statistics.linear_regression(*zip(*steps)).slope
    return watch_workload


@pytest.mark.parametrize("name, cause, seconds, tolerance", [
    ("recompile", "anonymous", 75, 0.2),
    ("graph_kept", "anonymous", 75, 0.2),
    ("loader_keeps", "anonymous", 75, 0.2),
    ("view_cache", "anonymous", 75, 0.2),
    ("module_in_loop", "anonymous", 75, 0.2),
    pytest.param("cow_workers", "copy_on_write", 90, 0.25, marks=pytest.mark.long),
    pytest.param("shm_kept", "shared_memory", 90, 0.25, marks=pytest.mark.long),
    pytest.param("worker_pileup", "processes", 200, 0.25, marks=pytest.mark.long),
])
def test_leak(run, name, cause, seconds, tolerance):
    summary, true_rate = run(name, seconds)
    print(f"{name}: {summary['rate_bytes_per_second']} B/s, truly {true_rate:.0f}")
    assert (summary["state"], summary["cause"]) == ("growing", cause)
    assert summary["rate_bytes_per_second"] == pytest.approx(true_rate, rel=tolerance)


@pytest.mark.parametrize("name, seconds, args", [
    *[(name, 75, ["--fixed"]) for name in
      ("recompile", "graph_kept", "loader_keeps", "view_cache", "module_in_loop", "mmap_reader")],
    *[pytest.param(*case, marks=pytest.mark.long) for case in [
        ("cow_workers", 90, ["--fixed"]), ("shm_kept", 90, ["--fixed"]),
        ("worker_pileup", 120, ["--fixed"]), ("sawtooth", 200, ["--pace", 0.12]),
        ("bounded_cache", 120, ["--pace", 0.08])]],
], ids=lambda value: value if isinstance(value, str) else "")
def test_healthy(run, name, seconds, args):
    summary, _ = run(name, seconds, *args)
    assert summary["state"] == "steady"
