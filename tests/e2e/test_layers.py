"""tools/check-layers passes on this tree, and fails on each kind of wrong include."""
import shutil
import subprocess

import pytest
from support import ROOT


def check(checkout):
    return subprocess.run([ROOT / "tools/check-layers", checkout], capture_output=True, text=True)


def test_this_tree_passes():
    done = check(ROOT)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("file, header, words", [
    ("user/monitor/tick.h", "monitor/monitor.h", "modules include each other"),
    ("user/growth/history.c", "growth/detector.h", "growth/history"),
    ("user/explain/target/regions.c", "explain/launcher.h", "folders include each other"),
    ("user/host/proc.c", "monitor/tick.h", "host/ must not include monitor/"),
    ("user/store/reader.c", "output/json.h", "store/ must not include output/"),
    ("user/new/file.c", "base/log.h", "has no level"),
    ("bpf/monitor/faults.bpf.h", "bpf/explain/records.h", "only its own folder"),
])
def test_a_wrong_include_fails(tmp_path, file, header, words):
    for folder in "user", "bpf":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    with (tmp_path / file).open("a") as source:
        print(f'#include "{header}"', file=source)
    done = check(tmp_path)
    assert done.returncode == 1 and words in done.stderr
