"""`explain` and `watch --explain` for a job's owner, who has no root and no daemon."""
import json
import os
import re
import signal
import socket
import subprocess

import pytest
from explaining import assert_kept_at, start_ready
from monitoring import QUICK, Watch, json_lines, watch_text
from support import MIB, NOBODY, PYTHON, as_user, memcreep, needs_root, wait_for, workload

pytestmark = needs_root


@pytest.fixture
def owner(public):
    return {"program": [public / "memcreep"], **as_user(NOBODY)}


def summary_of(*args, **options):
    return json_lines(memcreep("watch", "--json", *args, **options).stdout)[-1]


def words_of(text):
    return " ".join(text.split())


def test_explain_names_the_holder_and_what_root_would_add(spawn, public, owner):
    job = start_ready(spawn, PYTHON, public / "doomed.py", 100, **as_user(NOBODY))
    answer = json.loads(memcreep("explain", "--json", "--duration", 9, job.pid, **owner).stdout)
    holder, = answer["holders"]
    assert holder["name"] == "history" and holder["kept_at"]["from_source"]
    assert holder["bytes"] / holder["items"] == pytest.approx(MIB / 4, rel=0.02)
    assert_kept_at(holder, "doomed.py", "keep")
    assert (answer["probes"], answer["sites"], answer["script"]) == (False, [], "doomed.py")
    assert answer["notes"] == ["Root would add the lines that allocate, and native code."]


def test_imports_are_recognised_and_are_not_the_answer(spawn, owner):
    imports = """if True:
        import sys, time, types
        print("ready", flush=True)
        for number in range(200):
            module = sys.modules[f"part{number}"] = types.ModuleType("part")
            module.table = b"x" * 500000
            time.sleep(0.1)"""
    job = start_ready(spawn, PYTHON, "-c", imports, **as_user(NOBODY))
    assert "still importing" in memcreep("explain", "--duration", 8, job.pid, **owner).stdout
    summary = summary_of("--explain", "--", PYTHON, "-c", imports, **owner)
    assert summary["explanation"] is None and "importing" in summary["explain_problem"]


def test_explain_says_what_it_cannot_see(spawn, public, owner):
    ours = spawn(public / "leaker", "heap", 3, 100, **as_user(NOBODY))
    theirs = spawn(public / "leaker", "heap", 3, 100)
    assert "only Python's variables" in words_of(
        memcreep("explain", "--duration", 2, ours.pid, **owner).stdout)
    assert "another user's" in memcreep("explain", theirs.pid, status=1, **owner).stderr


@pytest.mark.parametrize("uid, last_words", [(NOBODY, "Next: memcreep explain"),
                                             (0, "You cannot explain pid")])
def test_the_next_step_is_one_that_this_user_can_take(spawn, public, uid, last_words):
    job = spawn(public / "leaker", "heap", 3, 100, **as_user(uid))
    text = watch_text(spawn, "growing", *QUICK, job.pid, executable=public / "memcreep",
                      **as_user(NOBODY))
    assert f"{last_words} {job.pid}" in text and text.count("Next") == (uid == NOBODY)


@pytest.mark.slow
def test_from_launch_to_post_mortem(public, owner):
    page = public / "page.html"
    done = memcreep("watch", "--explain", "--html", page, "--", "sh", "-c",
                    f"{PYTHON} {public}/doomed.py 40 torch; exit $?", status=1, **owner)
    for text in words_of(done.stdout), page.read_text():
        assert "`history`" in text and "history.append(step())" in text
        assert "failed with status 1" in text and "the limit on data size" in text
        assert "Next" not in text and "full in about" not in text
    answer, chart = page.read_text().partition("</style>")[2].split("<figure>")
    assert re.search(rf"doomed.py on {socket.gethostname()}, with Python 3\.\S+, PyTorch \d.*"
                     "Held by.*Kept at.*Try.*How it ended", answer, re.S)
    assert all(f"class={mark}" in chart for mark in ("death", "warned", "limit"))
    assert "class=forecast" not in chart


@pytest.mark.slow
@pytest.mark.parametrize("uid", [0, NOBODY])
def test_the_start_up_is_not_the_answer(public, uid):
    summary = summary_of("--explain", "--", PYTHON, public / "doomed.py", 45, "start_up", status=1,
                         program=[public / "memcreep"], **as_user(uid))
    holder, = summary["explanation"]["holders"]
    assert holder["name"] == "history" and holder["kept_at"]["from_source"] == bool(uid)
    assert (summary["exit_status"], summary["exit_signal"], summary["limit"]) == (1, None, "data")


def test_the_page_outlives_a_watch_that_is_killed_with_its_job(spawn, public):
    page = public / "page.html"
    watch = spawn(public / "memcreep", "watch", "--explain", "--html", page, "--", PYTHON,
                  public / "doomed.py", 100, stdout=subprocess.DEVNULL, **as_user(NOBODY))
    wait_for(lambda: page.exists() and "`history`" in page.read_text(), "an answer", 120)
    os.killpg(watch.pid, signal.SIGKILL)
    assert "At the last look" in page.read_text() and page.read_text().endswith("</html>\n")


def test_a_job_that_does_not_grow_gets_no_explanation(spawn):
    watch = Watch(spawn, *QUICK, "--explain", "--", *workload("leaker", "flat", 0, 100, "-b", 50))
    watch.until(lambda sample: sample["state"] == "steady")
    os.kill(watch.samples[-1]["pid"], signal.SIGTERM)
    summary = watch.summary()
    assert summary["explanation"] is None and "not seen to rise" in summary["explain_problem"]
    assert (summary["exit_status"], summary["exit_signal"]) == (None, signal.SIGTERM)
    assert summary["peak_bytes"] == pytest.approx(50 * MIB, rel=0.1)


@pytest.mark.parametrize("ending, status, words", [
    ("pass", 0, "It exited with status 0"), ("exit(7)", 7, "It failed with status 7"),
    ("os.kill(os.getpid(), 9)", 137, "It was ended by signal 9 (Killed)")])
def test_the_shortest_life_has_a_summary(owner, ending, status, words):
    text = words_of(memcreep("watch", "--interval", "1m", "--", PYTHON, "-c",
                             f"import os; kept = b'x' * (200 << 20); {ending}", status=status,
                             **owner).stdout)
    assert words in text and re.search(r"had reached 2\d\d MiB, or \S+ .iB a second", text)
    assert "watch for longer" not in text and "lack of memory" not in text


def test_the_status_of_a_process_that_we_did_not_start(spawn):
    job = spawn("sh", "-c", "read line; exit 5", stdin=subprocess.PIPE)
    watch = Watch(spawn, *QUICK, job.pid)
    watch.until(lambda sample: True)
    job.stdin.close()
    assert watch.summary()["exit_status"] == 5
