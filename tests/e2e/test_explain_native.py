"""`explain` on C and C++ programs: every way of allocating, each allocator, and doing no harm."""
import json
import os
import platform
import re
import shutil
import signal
import subprocess

import pytest
from explaining import LIBRARIES, assert_first_site, explain, marked_line, start_ready, summary
from support import (KIB, MEMCREEP, MIB, PYTHON, ROOT, children, memcreep, needs_root,
                     status_number, wait_for, workload)

pytestmark = needs_root

ALLOCATORS = {"glibc": "", "jemalloc": LIBRARIES / "libjemalloc.so.2",
              "tcmalloc": LIBRARIES / "libtcmalloc_minimal.so.4"}


def using(allocator):
    return {"env": {"LD_PRELOAD": str(ALLOCATORS[allocator])}}


def leaking(spawn, *args, **options):
    return start_ready(spawn, *workload("native_leak", *args), **options)


@pytest.mark.parametrize("leak, churn", [(256 * KIB, 256 * KIB), (64, 64), (4 * KIB, 64 * KIB)])
def test_the_leak_is_first_where_the_churn_touches_every_page(spawn, leak, churn):
    answer = explain(leaking(spawn, "malloc", leak, churn))
    site = assert_first_site(answer, "native_leak.c", "malloc")
    assert (site["evidence"], site["function"], site["share"]) == ("allocated", "leak", 1)
    assert [frame["function"] for frame in site["stack"]][:3] == ["leak", "run", "main"]
    blocks_per_second = 50 * (8 if leak < KIB else 1)
    with_header = leak + 16
    assert site["bytes_per_second"] == pytest.approx(with_header * blocks_per_second, rel=0.3)


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("how", ["malloc", "calloc", "aligned_alloc", "posix_memalign"])
def test_the_malloc_family(spawn, allocator, how):
    answer = explain(leaking(spawn, how, 8 * KIB, 8 * KIB, **using(allocator)))
    assert assert_first_site(answer, "native_leak.c", how)["evidence"] == "allocated"
    assert len(answer["sites"]) == 1


@pytest.mark.parametrize("how, evidence", [
    ("realloc", "allocated"), ("thread", "allocated"), ("seccomp", None), ("mmap", "allocated"),
    ("mremap", "allocated"), ("move", "allocated"), ("touch", "first_touched")])
def test_other_ways_to_grow(spawn, how, evidence):
    job = leaking(spawn, how, 16 * KIB, 4 * KIB)
    answer = explain(job)
    assert job.poll() is None
    if not any("seccomp" in note for note in answer["notes"]):
        assert evidence in (None, assert_first_site(answer, "native_leak.c", how)["evidence"])


def test_callers_of_one_wrapper_are_told_apart(spawn):
    site = explain(leaking(spawn, "wrapped", 4 * KIB, 4 * KIB))["sites"][0]
    for stack in [site] + site["other_stacks"]:
        assert stack["stack"][1]["line"] == marked_line("native_leak.c", "wrapped")


@pytest.mark.parametrize("allocator, how", [*((name, "malloc") for name in ALLOCATORS),
                                            ("glibc", "mmap")])
def test_a_full_ring_is_no_leak(spawn, allocator, how):
    """Its blocks outlive the run, but as many old ones are freed."""
    answer = explain(leaking(spawn, how, 16 * KIB, 4 * KIB, 1000, **using(allocator)))
    assert answer["sites"] == [], summary(answer)


def test_without_uprobe_multi(spawn):
    answer = explain(leaking(spawn, "thread", 4 * KIB, 4 * KIB),
                     env={**os.environ, "MEMCREEP_SKIP_HOOKS": "uprobe_multi"})
    assert_first_site(answer, "native_leak.c", "thread")


def test_passive_uses_no_allocator_probes_and_owns_up(spawn):
    answer = explain(leaking(spawn, "malloc", 64 * KIB, 4 * KIB), "--passive")
    assert answer["burst_seconds"] == 0
    assert assert_first_site(answer, "native_leak.c", "touch")["evidence"] == "first_touched"
    assert any("temporary" in note for note in answer["notes"])


def test_go_gets_no_return_probes(spawn, tmp_path):
    (tmp_path / "info").write_bytes(b"go")
    subprocess.run(["objcopy", "--add-section", f".go.buildinfo={tmp_path}/info",
                    *workload("native_leak"), tmp_path / "program"], check=True)
    answer = explain(start_ready(spawn, tmp_path / "program", "mmap", 16 * KIB, 64))
    assert answer["burst_seconds"] == 0 and "Go program" in answer["notes"][0]
    assert_first_site(answer, "native_leak.c", "mmap")


def test_a_filtered_target_gets_no_return_probes_unless_they_are_known_to_pass(spawn):
    """memcreep finds out by trying a filter of its own, which here it may not."""
    job = leaking(spawn, "seccomp", 64 * KIB, 4 * KIB)
    answer = json.loads(subprocess.check_output(
        [PYTHON, ROOT / "tests/fakes/no_more_filters.py", MEMCREEP, "explain", "--json",
         "--duration", "9s", str(job.pid)], timeout=300))
    version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    makes_a_call = platform.machine() == "x86_64" and (
        version >= (6, 11) or ".el" in platform.release())
    assert any("seccomp" in note for note in answer["notes"]) == makes_a_call
    assert (answer["burst_seconds"] == 0) == makes_a_call
    assert answer["sites"] and job.poll() is None


def finish(job):
    assert job.communicate("", timeout=60)[0] == "correct\n" and job.returncode == 0


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_exceptions_pass_the_probes(spawn, allocator):
    job = start_ready(spawn, *workload("throwing"), stdin=subprocess.PIPE, **using(allocator))
    answer = explain(job)
    finish(job)
    assert answer["burst_seconds"] > 0
    if allocator == "glibc":
        site = assert_first_site(answer, "throwing.cpp", "record")
        assert site["function"] == "training::Journal::record"
        assert site["stack"][0]["function"] == "operator new"
    else:
        assert any("operator new" in note for note in answer["notes"])


def probed_pages(pid):
    """How many pages of libc's code in the process differ from the file."""
    with open(f"/proc/{pid}/maps") as maps:
        span, _, offset, _, _, path = next(line.split() for line in maps
                                           if "libc.so" in line and " r-xp " in line)
    start, end = (int(address, 16) for address in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
        live = os.pread(memory.fileno(), end - start, start)
        stored = os.pread(file.fileno(), end - start, int(offset, 16))
    return sum(live[at:at + 4096] != stored[at:at + 4096] for at in range(0, len(live), 4096))


@pytest.mark.parametrize("victim", ["memcreep", "helper"])
def test_a_kill_in_mid_burst_leaves_nothing_behind(spawn, victim):
    job = start_ready(spawn, *workload("throwing"), stdin=subprocess.PIPE)
    run = spawn(MEMCREEP, "explain", "--duration", "5m", job.pid, stderr=subprocess.PIPE)
    wait_for(lambda: probed_pages(job.pid), "the probes")
    pauses = status_number(job.pid, "voluntary_ctxt_switches")
    wait_for(lambda: status_number(job.pid, "voluntary_ctxt_switches") > pauses + 20, "more steps")
    helper, = children(run.pid)
    os.kill(run.pid if victim == "memcreep" else helper, signal.SIGKILL)
    wait_for(lambda: not probed_pages(job.pid), "the probes to go")
    finish(job)
    if victim == "helper":
        assert "helper" in run.communicate(timeout=60)[1] and run.returncode == 1


def test_a_fork_ends_a_burst(spawn):
    """An idle job would otherwise keep the probes on free until the run ends."""
    job = start_ready(spawn, PYTHON, "-uc", "import os; input('ready\\n'); os.fork(); input()",
                      stdin=subprocess.PIPE)
    run = spawn(MEMCREEP, "explain", "--duration", "10m", job.pid, stderr=subprocess.PIPE)
    wait_for(lambda: probed_pages(job.pid), "the probes")
    print(file=job.stdin, flush=True)
    wait_for(lambda: not probed_pages(job.pid), "the probes to go")
    assert run.poll() is None and job.poll() is None


def test_a_failed_run_adds_no_file_and_spoils_none(spawn, tmp_path):
    job = leaking(spawn, "malloc", 4 * KIB, 64)
    (tmp_path / "old").write_text("earlier stacks")
    run = spawn(MEMCREEP, "explain", "--duration", "5m", "--folded", tmp_path / "old", "--pprof",
                tmp_path / "new", job.pid)
    os.kill(wait_for(lambda: children(run.pid), "the helper")[0], signal.SIGKILL)
    assert run.wait(60) == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "earlier stacks"}


def test_an_interrupt_gives_the_answer_so_far(spawn):
    job = leaking(spawn, "mmap", 16 * KIB, 64)
    run = spawn(MEMCREEP, "explain", "--duration", "30s", job.pid,
                stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_for(lambda: probed_pages(job.pid), "the probes")
    before = status_number(job.pid, "RssAnon")
    wait_for(lambda: status_number(job.pid, "RssAnon") > before + 4 * MIB, "it to leak some more")
    os.killpg(run.pid, signal.SIGINT)
    text, errors = run.communicate(timeout=60)
    assert (run.returncode, errors) == (0, "")
    assert "Stopped after" in text and "site: mmap" in text


def test_a_target_that_exits(spawn):
    job = leaking(spawn, "malloc", 4 * KIB, 64)
    run = spawn(MEMCREEP, "explain", "--duration", "5m", job.pid, stdout=subprocess.PIPE)
    wait_for(lambda: probed_pages(job.pid), "the probes")
    job.kill()
    text = run.communicate(timeout=60)[0]
    assert run.returncode == 0 and "The job ended" in text


def test_a_target_that_calls_exec(spawn):
    command = " ".join(workload("native_leak", "mmap", 16 * KIB, 64))
    job = start_ready(spawn, "sh", "-c", f"echo ready; read line; exec {command}",
                      stdin=subprocess.PIPE)
    run = spawn(MEMCREEP, "explain", "--duration", "12s", job.pid, stdout=subprocess.PIPE)
    wait_for(lambda: probed_pages(job.pid), "the probes")
    job.stdin.close()
    assert "site: mmap" in run.communicate(timeout=60)[0]


def test_a_deleted_program_in_a_container(spawn, tmp_path):
    """The program is on a file system that only its own mount namespace has, and is PID 1."""
    script = (f"mount -t tmpfs none {tmp_path} && cp {workload('native_leak')[0]} {tmp_path}/a && "
              f"exec {tmp_path}/a malloc 4096 4096")
    job = start_ready(spawn, "unshare", "--mount", "--pid", "--fork", "sh", "-c", script)
    inner, = children(job.pid)
    assert not (tmp_path / "a").exists()
    assert assert_first_site(explain(job), "native_leak.c", "malloc")["pid"] == inner
    os.unlink(f"/proc/{inner}/root{tmp_path}/a")
    assert_first_site(explain(job), "native_leak.c", "malloc")


def test_memcreep_in_a_pid_namespace():
    command = " ".join(workload("native_leak", "malloc", 4096, 4096))
    script = f"{command} >/dev/null & {MEMCREEP} explain --duration 9s $!"
    done = subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script],
                          capture_output=True, text=True, timeout=120)
    assert "site: malloc" in done.stdout, done.stderr


def test_a_stripped_program_is_named_by_its_file(spawn, tmp_path):
    program = shutil.copy(workload("native_leak")[0], tmp_path / "stripped")
    subprocess.run(["strip", program], check=True)
    site = explain(start_ready(spawn, program, "malloc", 4096, 64))["sites"][0]
    assert (site["module"], site["line"]) == (str(program), None)


def test_bad_usage(tmp_path):
    assert "one process" in memcreep("explain", status=2).stderr
    assert "one process" in memcreep("explain", "12x", status=2).stderr
    assert "--duration" in memcreep("explain", "--duration", "5ms", 1, status=2).stderr
    for command in "daemon", "top":
        assert "1s to 24h" in memcreep(command, "--explain-duration", "5ms", status=2).stderr
    assert "no process" in memcreep("explain", "--pprof", tmp_path / "no/such", 2**31 - 1,
                                    status=1).stderr
    assert "cannot write" in memcreep("explain", "--pprof", tmp_path / "no/such", os.getpid(),
                                      status=1).stderr


@pytest.mark.parametrize("step_microseconds", [0, 300_000])
def test_slices_find_a_busy_jobs_leak_beside_its_temporaries_and_a_ring(spawn, step_microseconds):
    """A slice sees many of the short steps, and a part of a long one."""
    job = start_ready(spawn, *workload("busy_leak", step_microseconds, "leak", "ring"))
    answer = explain(job, seconds=30)
    site = assert_first_site(answer, "busy_leak.c", "leak")
    assert site["evidence"] == "allocated" and site["share"] > 0.7, summary(answer)


def test_a_busy_job_that_does_not_grow_is_spared_the_burst(spawn):
    """Its heap is never trimmed: a footprint that swings can seem to rise, and gets a slice."""
    job = start_ready(spawn, *workload("busy_leak", 0), env={"MALLOC_TRIM_THRESHOLD_": "99000000"})
    answer = explain(job, seconds=6)
    assert (answer["burst_seconds"], answer["sites"]) == (0, []), summary(answer)
