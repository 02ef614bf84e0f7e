"""`explain` on plain Python: stacks, holders, the other formats, and a hostile target."""
import gzip
import json
import os
import re
import shutil
import subprocess
import tempfile

import pytest
from explaining import (WORKLOADS, assert_first_site, check_holders, check_stacks, explain, holders,
                        start_ready, summary)
from support import MEMCREEP, PYTHON, ROOT, memcreep, memcreep_json, needs_root, workload

pytestmark = needs_root

NOBODY = 65534


def leaking(spawn, *words):
    return start_ready(spawn, *workload("python_leaks", *words))


def test_stacks(spawn):
    check_stacks(spawn, PYTHON)


def test_holders_even_when_frozen(spawn):
    check_holders(spawn, PYTHON, "freeze")


def test_a_holder_without_a_name_is_shown_by_type(spawn):
    answer = explain(leaking(spawn, "nameless", "freeze"))
    assert holders(answer) == {(None, None, "list")}, summary(answer)


def test_many_small_lists_are_one_holder(spawn):
    assert holders(explain(leaking(spawn, "classes"))) == {("by_class[*]", None, "list")}


def test_the_users_strings_are_not_shown(spawn):
    answer = explain(leaking(spawn, "keys", "untracked"))
    assert {name for name, _, _ in holders(answer)} == {
        "by_name['train']", "by_name[...]", "untracked"}
    assert "the_users_own_data" not in json.dumps(answer)


def test_a_growing_list_is_not_blamed_for_a_c_library(spawn):
    job = leaking(spawn, "library")
    text = memcreep("explain", "--duration", 9, job.pid).stdout
    assert "libc.malloc(40000)" in text and "no Python container" in text
    assert "losses" not in text


def test_a_full_ring_has_no_sites_and_no_holders(spawn):
    answer = explain(leaking(spawn, "ring"))
    assert (answer["sites"], answer["holders"]) == ([], []), summary(answer)


def test_small_objects_are_seen_passively(spawn):
    answer = explain(leaking(spawn, "small"), "--passive")
    assert_first_site(answer, "python_leaks.py", "small")
    assert answer["holders"][0]["name"] == "numbers"
    assert answer["explained_share"] > 0.5


def test_an_unknown_interpreter_gets_native_frames_and_a_note(spawn, tmp_path):
    shutil.copy(workload("native_leak")[0], tmp_path / "python2.7")
    answer = explain(start_ready(spawn, tmp_path / "python2.7", "malloc", 4096, 64))
    assert_first_site(answer, "native_leak.c", "malloc")
    assert "stacks are native" in answer["notes"][0]


def test_missing_source_lines_are_noted_where_openat2_is_refused(spawn):
    answer = explain(leaking(spawn, "small"), "--passive",
                     program=[PYTHON, ROOT / "tests/fakes/no_openat2.py", MEMCREEP])
    assert answer["holders"][0]["name"] == "numbers"
    assert any("RestrictSUIDSGID=no" in note for note in answer["notes"])


@pytest.mark.parametrize("launcher", ["console script", "spawned worker"])
def test_a_launcher_is_not_blamed_for_a_package(spawn, tmp_path, launcher):
    packages, script = tmp_path / "site-packages", tmp_path / "bin/serve"
    packages.mkdir()
    script.parent.mkdir()
    shutil.copy(WORKLOADS / "python_leaks.py", packages)
    script.write_text("import runpy; runpy.run_module('python_leaks', run_name='__main__')")
    how = [script] if launcher == "console script" else ["-c", script.read_text()]
    job = start_ready(spawn, PYTHON, *how, "history", env={"PYTHONPATH": str(packages)})
    assert_first_site(explain(job), "python_leaks.py", "payload")


def test_the_profile_and_the_folded_stacks(spawn, tmp_path):
    answer = explain(leaking(spawn, "history"),
                     "--pprof", tmp_path / "profile", "--folded", tmp_path / "folded")
    total = sum(site["bytes_per_second"] for site in answer["sites"]) * answer["seconds"]
    lines = (tmp_path / "folded").read_text().splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in lines) == pytest.approx(total, rel=0.01)
    assert re.match(r"pid \d+;<module> \(.*python_leaks.py:\d+\);main .*;payload ", lines[0])

    decoded = subprocess.run(
        ["protoc", "--decode=Profile", "-I", ROOT / "tests/e2e", "profile.proto"], check=True,
        input=gzip.decompress((tmp_path / "profile").read_bytes()), capture_output=True,
    ).stdout.decode()
    strings = re.findall(r'^string_table: "(.*)"', decoded, re.M)
    names = dict(re.findall(r"function {\s+id: (\d+)\s+name: (\d+)", decoded))
    functions = dict(re.findall(r"location {\s+id: (\d+)\s+line {\s+function_id: (\d+)", decoded))
    first = re.search(r"^sample {(.*?)value:", decoded, re.M | re.S)[1]
    assert strings[:3] == ["", "inuse_space", "bytes"]
    assert [strings[int(names[functions[n]])] for n in re.findall(r"\d+", first)][-4:] == [
        "payload", "<lambda>", "main", "<module>"]
    assert sum(map(int, re.findall(r"value: (\d+)", decoded))) == pytest.approx(total, rel=0.01)


def test_progress_is_shown_only_on_a_terminal(spawn):
    job = leaking(spawn, "history")
    ours, theirs = os.openpty()
    subprocess.run([MEMCREEP, "explain", "--duration", "1s", str(job.pid)], stderr=theirs,
                   stdout=subprocess.DEVNULL, env={"TERM": "xterm"}, check=True)
    assert b"Watching pid" in os.read(ours, 4096)
    assert memcreep("explain", "--duration", 1, job.pid).stderr == ""


def test_code_that_claims_another_file_shows_only_what_its_owner_may_read(spawn):
    claims = """import sys, time
kept = []
leaks = [compile("kept.append(bytes(4000))", name, "exec") for name in sys.argv[1:]]
print("ready", flush=True)
while not time.sleep(0.02):
    for leak in leaks:
        exec(leak)"""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for name, mode in (("private", 0o640), ("public", 0o644)):
            with open(os.open(f"{folder}/{name}", os.O_CREAT | os.O_WRONLY, mode), "w") as file:
                file.write(f"{name} \x1b[2J text\n")
        os.mkfifo(f"{folder}/fifo", 0o666)
        os.symlink("private", f"{folder}/link")
        names = ["private", "public", "fifo", "link", "/dev/zero", "/proc/version",
                 "new\nline\x1b[2J"]
        job = start_ready(spawn, PYTHON, "-c", claims, *names, cwd=folder, user=NOBODY,
                          group=NOBODY, extra_groups=[])
        answer = explain(job)
    assert {site["file"]: site["source"] for site in answer["sites"]} == {
        "private": None, "public": r"public \x1b[2J text", "fifo": None, "link": None,
        "/dev/zero": None, "/proc/version": None, r"new\x0aline\x1b[2J": None}


def test_walking_a_forked_worker_copies_none_of_its_pages(spawn):
    def private_bytes(pid):
        with open(f"/proc/{pid}/smaps_rollup") as rollup:
            return 1024 * int(re.search(r"Private_Dirty: +(\d+)", rollup.read())[1])

    job = leaking(spawn, "worker", "freeze", 500_000)
    answer = explain(job, "--passive")
    assert ("batches", "in_worker", "list") in holders(answer)
    assert private_bytes(job.pid) + private_bytes(answer["holders"][0]["pid"]) < 16 * 2**20


@pytest.mark.long
@pytest.mark.parametrize("group", range(2))
def test_a_hundred_walks_of_a_heap_that_churns_flat_out(spawn, group):
    """A run walks the whole heap twice."""
    job = start_ready(spawn, PYTHON, WORKLOADS / "python_leaks.py", "churn", "history")
    for _ in range(25):
        answer = explain(job, "--passive", seconds=4)
        assert [holder["name"] for holder in answer["holders"]][:1] == ["history"], summary(answer)


@pytest.mark.long
def test_the_temporaries_of_a_long_busy_step_are_no_leak(spawn):
    """The probes' budget runs out well within one step."""
    steps = """import time
print("ready", flush=True)
while True:
    batch, end = [], time.monotonic() + 2
    while time.monotonic() < end:
        for _ in range(100):
            bytes(600)
        if len(batch) < 5000 * (2 + time.monotonic() - end):
            batch.append(b"x" * (2000 + len(batch) % 2))"""
    answer = explain(start_ready(spawn, PYTHON, "-c", steps), seconds=24)
    assert (answer["sites"], answer["holders"]) == ([], []), summary(answer)


def test_only_a_run_with_no_duration_ends_once_its_answer_is_settled(spawn):
    steps = """import time
kept, began = [], time.monotonic()
while time.monotonic() < began + 120:
    while len(kept) < 100 * (time.monotonic() - began):
        kept.append(b"x" * (30000 + len(kept) % 2))
        if len(kept) == 100:
            print("ready", flush=True)
    time.sleep(0.01)"""
    job = start_ready(spawn, PYTHON, "-c", steps)
    timed = spawn(MEMCREEP, "explain", "--json", "--passive", "--duration", "16s", job.pid,
                  stdout=subprocess.PIPE)
    answer = memcreep_json("explain", job.pid)
    holder, = answer["holders"]
    assert (holder["name"], holder["kept_at"]["line"]) == ("kept", 5)
    assert (answer["sites"][0]["line"], answer["sites"][0]["evidence"]) == (5, "allocated")
    assert any("settled" in note for note in answer["notes"]), summary(answer)
    assert not answer["cut_short"]
    assert not any("settled" in note for note in json.load(timed.stdout)["notes"])
