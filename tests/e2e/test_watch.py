"""`memcreep watch` as a command: its output, its exit status, and whom it runs things as."""
import os
import pathlib
import re
import signal
import subprocess
import threading

import pytest
from monitoring import QUICK, Watch, json_lines, watch_text
from support import GIB, MEMCREEP, NOBODY, PYTHON, memcreep, memcreep_json, needs_root
from support import wait_for, workload


def test_json_has_the_documented_keys(spawn):
    watch = Watch(spawn, *QUICK, "--limit", "1GiB", "--", *workload("leaker", "heap", 4, 120))
    os.kill(watch.until_growing()["pid"], signal.SIGKILL)
    samples, summary = watch.samples, watch.summary()
    assert samples[0]["state"] == "unknown" and samples[0]["rate_bytes_per_second"] is None
    assert (summary["state"], summary["signal"], summary["cause"]) == (
        "growing", "host", "anonymous")
    assert (summary["rate_low_bytes_per_second"] <= summary["rate_bytes_per_second"]
            <= summary["rate_high_bytes_per_second"])
    footprint = summary["memory"]["footprint_bytes"]
    assert summary["seconds_to_limit"] == pytest.approx(
        (GIB - footprint) / summary["rate_bytes_per_second"], rel=0.05)
    assert [verdict["series"] for verdict in summary["verdicts"]] == ["host"]
    assert summary["memory"]["device_bytes"] is None and summary["sources"]["nvml"] is False
    assert summary["exited"]


def test_pipe_gets_plain_lines_and_a_summary(spawn):
    target = spawn(*workload("leaker", "mapping", 4, 120))
    text = watch_text(spawn, "growing", *QUICK, "--fail-on-growth", target.pid, status=3)
    assert "\033" not in text and max(map(len, text.splitlines())) <= 80
    assert re.search(r"^ +0\.0s  unknown  host", text)
    assert f"Anonymous memory in pid {target.pid}" in text
    assert text.endswith(f"Next: memcreep explain {target.pid}\n")


def test_replay_gives_the_same_verdicts(spawn, tmp_path):
    watch = Watch(spawn, *QUICK, "--", *workload("leaker", "heap", 4, 120))
    os.kill(watch.until_growing()["pid"], signal.SIGSTOP)
    watch.until(lambda sample: sample["state"] == "steady")
    recording, samples = tmp_path / "run.jsonl", watch.samples
    recording.write_text("".join(watch.lines))
    changes = [now["seconds"] for before, now in zip(samples, samples[1:])
               if (before["state"] == "growing") != (now["state"] == "growing")]
    series, = memcreep_json("analyze", *QUICK[2:], recording)["series"]
    assert changes and series["state"] == samples[-1]["state"] == "steady"
    assert changes == [episode[key] for episode in series["episodes"]
                       for key in ("detected_seconds", "ended_seconds")]


def test_summary_is_from_before_the_exit(spawn):
    """The target lets go of half its memory at one line of input, and exits at the next."""
    watch = Watch(spawn, *QUICK, "--interval", "500ms", "--", PYTHON, "-c", """if True:
        import select, time
        kept, start = [], time.monotonic()
        while not select.select([0], [], [], 0.05)[0] and (age := time.monotonic() - start) < 120:
            kept += [b"x" * 2**18 for _ in range(int(age * 20) - len(kept))]
        input()
        del kept[len(kept) // 2:]
        input()
    """, stdin=subprocess.PIPE)
    before = watch.until_growing()["memory"]["footprint_bytes"]
    print(file=watch.process.stdin, flush=True)
    watch.until(lambda sample: sample["memory"]["footprint_bytes"] < 0.9 * max(
        earlier["memory"]["footprint_bytes"] for earlier in watch.samples))
    print(file=watch.process.stdin, flush=True)
    summary = watch.summary()
    assert summary["state"] == "growing" and summary["memory"]["footprint_bytes"] >= before


@pytest.mark.parametrize("command, status", [
    (["true"], 0), (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -9 $$"], 137),
    (["/no/such/program"], 127), (["/etc/passwd"], 126)])
def test_command_status_is_passed_on(command, status):
    done = memcreep("watch", "--", *command, status=status)
    assert ("cannot run" in done.stderr) == (status in (126, 127))


def test_duration_stops_watching_and_waits_for_the_command(spawn):
    watcher = spawn(MEMCREEP, "watch", "--json", "--duration", "1s", "--", "sh", "-c",
                    "read line; echo done; exit 4", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE)
    summary, = json_lines(next(line for line in watcher.stdout if '"summary"' in line))
    assert not summary["exited"] and watcher.poll() is None
    assert watcher.communicate("", timeout=60)[1].endswith("done\n") and watcher.returncode == 4


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_with_a_summary_and_spares_the_target(spawn, number):
    target = spawn("sleep", 120)
    watcher = spawn(MEMCREEP, "watch", "--json", target.pid, stdout=subprocess.PIPE)
    watcher.stdout.readline()
    watcher.send_signal(number)
    assert json_lines(watcher.stdout.read())[-1]["event"] == "summary"
    assert watcher.wait() == 0 and target.poll() is None


def test_sigterm_reaches_a_launched_command(spawn):
    watcher = spawn(MEMCREEP, "watch", "--json", "--", "sleep", 120, stdout=subprocess.PIPE)
    watcher.stdout.readline()
    watcher.terminate()
    assert watcher.wait(30) == 128 + signal.SIGTERM


def test_several_watches_see_a_target_exit(spawn):
    target = spawn("sleep", 120)
    watchers = [spawn(MEMCREEP, "watch", "--json", target.pid, stdout=subprocess.PIPE)
                for _ in range(3)]
    for watcher in watchers:
        watcher.stdout.readline()
    target.kill()
    for watcher in watchers:
        assert json_lines(watcher.stdout.read())[-1]["exited"] and watcher.wait() == 0


@needs_root
@pytest.mark.parametrize("flags, variables", [((), {"SUDO_UID": str(NOBODY)}),
                                              (("--user", "nobody"), {})])
def test_command_runs_as_the_user_with_no_capabilities(flags, variables):
    status = subprocess.run(
        ["setpriv", "--inh-caps", "+chown", "--ambient-caps", "+chown", MEMCREEP, "watch", "--json",
         *flags, "--", "cat", "/proc/self/status"],
        env={**os.environ, **variables}, capture_output=True, text=True, check=True).stderr
    fields = {key: value.split() for key, value in re.findall(r"^(\w+):(.*)", status, re.M)}
    assert set(fields["Uid"] + fields["Gid"] + fields["Groups"]) == {str(NOBODY)}
    assert all(int(fields[key][0], 16) == 0
               for key in ("CapInh", "CapPrm", "CapEff", "CapAmb", "SigBlk"))


@needs_root
def test_without_root_it_judges_from_proc(spawn, public):
    watch = Watch(spawn, *QUICK, "--", "sh", "-c",
                  f"{public}/leaker copy_on_write 4 120 -b 160; true",
                  program=[public / "memcreep"], user=NOBODY, group=NOBODY, stderr=subprocess.PIPE)
    watch.until_growing(cause="copy_on_write", processes=3)
    os.killpg(watch.process.pid, signal.SIGINT)
    summary, errors = watch.summary(), watch.process.stderr.read()
    assert summary["sources"]["bpf"] is False and set(summary["events"].values()) == {None}
    assert summary["oom_killed"] is None
    assert errors.count("\n") == 1 and "sudo" in errors


@needs_root
def test_without_btf_it_says_so():
    done = subprocess.run(["unshare", "--mount", "sh", "-c",
                           'mount -t tmpfs none /sys/kernel/btf && exec "$0" watch -- true',
                           MEMCREEP], capture_output=True, text=True, check=True)
    assert "no BTF" in done.stderr and "unknown without probes" in done.stdout


def refusal(*args, status):
    done = memcreep(*args, status=status)
    assert done.stdout == "" and done.stderr.count("\n") == 1
    return done.stderr


@pytest.mark.parametrize("args, words", [
    ((), "give one PID"), (("abc",), "give one PID"), (("0",), "give one PID"),
    (("1", "2"), "give one PID"), (("--duration", "soon", "1"), "needs a duration"),
    (("--duration", "-5s", "1"), "needs a duration"), (("--interval", "1ms", "1"), "10ms"),
    (("--limit", "1e9", "1"), "needs a size"), (("--frob", "1"), "unknown option"),
    (("--user", "root", "1"), "goes with a command"), (("--limit",), "needs a value")])
def test_bad_usage(args, words):
    assert words in refusal("watch", *args, status=2)


def test_targets_that_are_not_live_processes(spawn):
    assert "no process" in refusal("watch", 2**22 + 1, status=1)
    assert "no user" in refusal("watch", "--user", "no one", "--", "true", status=1)
    assert "cannot write" in refusal("watch", "--html", "/no/where.html", os.getpid(), status=1)

    zombie = spawn("true")
    wait_for(lambda: ") Z" in pathlib.Path(f"/proc/{zombie.pid}/stat").read_text(), "a zombie")
    assert "zombie" in refusal("watch", zombie.pid, status=1)

    done = threading.Event()
    thread = threading.Thread(target=done.wait, daemon=True)
    thread.start()
    assert f"thread of process {os.getpid()}" in refusal("watch", thread.native_id, status=1)
    done.set()


def test_kernel_thread_is_refused():
    comm = pathlib.Path("/proc/2/comm")
    if not comm.exists() or comm.read_text() != "kthreadd\n":
        pytest.skip("no kernel thread is visible in this PID namespace")
    assert "kernel thread" in refusal("watch", 2, status=1)


def test_output_that_cannot_be_written_fails():
    with open("/dev/full", "w") as full:
        done = subprocess.run([MEMCREEP, "watch", str(os.getpid())], stdout=full,
                              stderr=subprocess.PIPE, text=True, timeout=60)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("command", "watch daemon top report doctor analyze explain".split())
def test_help_has_examples(command):
    assert f"memcreep {command}" in memcreep(command, "--help").stdout.partition("Examples:")[2]
