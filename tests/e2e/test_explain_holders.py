"""`explain` on holders that are hard to see or to name, and on what can go wrong meanwhile."""
import ctypes
import os
import pathlib
import signal
import subprocess

import pytest
from explaining import (WORKLOADS, assert_first_site, assert_kept_at, check_other_holders, explain,
                        holders, start_ready, summary)
from support import MEMCREEP, PYTHON, children, memcreep, needs_root, wait_for, workload

pytestmark = needs_root

# It computes until its input ends, or for as many steps as it is told.
DIGEST = """import hashlib, itertools, select, sys
kept, digest = [], hashlib.sha256()
print("ready", flush=True)
for step in itertools.count():
    kept.append(hashlib.sha256(str(step).encode()).digest() * 200)
    digest.update(kept[step // 2] + str(len(kept)).encode())
    if step == int(sys.argv[1]) or int(sys.argv[1]) < 0 and select.select([0], [], [], 0.02)[0]:
        break
print(step, digest.hexdigest())"""

# Takes every watchpoint that its main thread can have, as a debugger might.
TAKE_WATCHPOINTS = """import ctypes, platform, runpy, struct, sys
word, call = ctypes.c_uint64(), {"x86_64": 298, "aarch64": 241}[platform.machine()]
event = struct.pack("IIQQQQQIIQQ", 5, 72, 0, 0, 0, 0, 0x60, 0, 2, ctypes.addressof(word), 8)
while ctypes.CDLL(None).syscall(call, event, 0, -1, -1, 0) >= 0:
    pass
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")"""


def leaking(spawn, *words):
    return start_ready(spawn, *workload("python_leaks", *words))


def test_values_frames_cycles_and_bounds(spawn):
    check_other_holders(spawn, PYTHON)


def test_containers_that_are_replaced_sorted_or_in_cycles(spawn):
    answer = explain(leaking(spawn, "join", "alive", "sessions"))
    found = {holder["name"]: holder for holder in answer["holders"]}
    assert set(found) == {"joined", "past", "ranked", "alive", "sessions._buffers[...]"}
    for name in "joined", "past", "ranked":
        assert_kept_at(found[name], "python_leaks.py", name)
    assert answer["hints"] == []


def test_threads_that_leak_alike_are_one_holder(spawn):
    backlog, history = explain(leaking(spawn, "history", *["thread"] * 3))["holders"]
    assert (backlog["name"], history["name"]) == ("backlog", "history")
    assert backlog["items"] > 2 * history["items"]


def test_the_holder_is_believed_over_first_touches(spawn):
    answer = explain(leaking(spawn, "rows"))
    assert_kept_at(answer["holders"][0], "python_leaks.py", "rows")
    assert not any("len(HEADER" in site["source"] for site in answer["sites"]), summary(answer)
    assert answer["explained_share"] > 0.3


def test_the_text_begins_with_the_holder_and_the_line_that_keeps(spawn):
    text = memcreep("explain", "--duration", 9, leaking(spawn, "bounded").pid).stdout
    labels = [line[:14].strip() for line in text.partition("\n\n")[2].splitlines()]
    assert [label for label in labels if label][:3] == ["held by", "kept at", "allocated at"]
    assert "bounded at 50.0k items, and will be full in about" in " ".join(text.split())


def test_the_parts_of_the_growth_add_up(spawn):
    answer = explain(leaking(spawn, "nested"))
    held, free, unexplained = (answer[f"{part}_bytes_per_second"]
                               for part in ("held", "free", "unexplained"))
    assert held + free + unexplained == pytest.approx(answer["growth_bytes_per_second"])
    assert held > free + unexplained >= 0


def test_a_process_whose_main_thread_has_exited(spawn):
    job = leaking(spawn, "thread", "exit")
    wait_for(lambda: ") Z " in pathlib.Path(f"/proc/{job.pid}/stat").read_text(), "the exit")
    answer = explain(job)
    assert assert_first_site(answer, "python_leaks.py", "thread")["evidence"] == "allocated"
    assert answer["sites"][0]["worker_thread"]
    assert_kept_at(answer["holders"][0], "python_leaks.py", "thread")


def test_without_watchpoints_it_says_so_and_gives_the_rest(spawn):
    job = start_ready(spawn, PYTHON, "-c", TAKE_WATCHPOINTS, WORKLOADS / "python_leaks.py",
                      "history")
    answer = explain(job)
    assert_first_site(answer, "python_leaks.py", "payload")
    assert [(holder["name"], holder["kept_at"]) for holder in answer["holders"]] == [
        ("history", None)]
    assert any("watchpoints were refused" in note for note in answer["notes"])


def has_watchpoint(pid):
    try:
        return any("perf_event" in os.readlink(fd)
                   for fd in pathlib.Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("killed", [False, True])
def test_the_job_computes_the_same(spawn, killed):
    job = start_ready(spawn, PYTHON, "-c", DIGEST, -1, stdin=subprocess.PIPE)
    # With no allocator probes, every perf event is a watchpoint.
    explaining = spawn(MEMCREEP, "explain", "--passive", "--duration", 20, job.pid,
                       stdout=subprocess.PIPE)
    helper, = wait_for(lambda: children(explaining.pid), "the helper")
    wait_for(lambda: has_watchpoint(helper), "a watchpoint")
    if killed:
        os.kill(helper, signal.SIGKILL)
        explaining.kill()
        wait_for(lambda: not has_watchpoint(helper), "the helper's end")
    assert ("kept at" in explaining.communicate()[0]) != killed
    steps, digest = job.communicate("")[0].split()
    assert subprocess.check_output([PYTHON, "-c", DIGEST, steps], text=True).split() == [
        "ready", steps, digest]


@pytest.mark.parametrize("start, newline", [("\ufeff", "\r\n"), ("", "\r")])
def test_lines_are_quoted_however_the_file_was_saved(spawn, tmp_path, start, newline):
    script = tmp_path / "saved.py"
    script.write_text(start + (WORKLOADS / "python_leaks.py").read_text().replace("    ", "\t"),
                      newline=newline)
    answer = explain(start_ready(spawn, PYTHON, script, "nested"))
    assert answer["holders"][0]["kept_at"]["source"] == "nested.append(record)  # site: nested"


def test_a_stalled_file_costs_only_its_quoted_line(spawn, tmp_path):
    """Each open of the file waits for a permission that is never given."""
    class_content, open_permission, add_mark, working_folder = 4, 0x10000, 1, -100
    script = tmp_path / "stalled.py"
    script.write_text((WORKLOADS / "python_leaks.py").read_text())
    job = start_ready(spawn, PYTHON, script, "history")
    libc = ctypes.CDLL(None, use_errno=True)
    with open(libc.fanotify_init(class_content | 1, 0)) as gate:
        assert libc.fanotify_mark(gate.fileno(), add_mark, ctypes.c_uint64(open_permission),
                                  working_folder, bytes(script)) == 0, ctypes.get_errno()
        answer = explain(job, timeout=100)
    assert holders(answer) == {("history", None, "list")}
    assert answer["holders"][0]["kept_at"]["source"] is answer["sites"][0]["source"] is None
    assert any("stalled.py is not quoted" in note for note in answer["notes"])
