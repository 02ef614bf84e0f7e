"""The wiring of at_risk: from real limits to each output, and to --on-risk."""
import http.server
import json
import os
import pathlib
import re
import resource
import subprocess

import pytest
from fake_nvml import FakeNvml
from monitoring import QUICK, Daemon, Shell, Watch, json_lines, watch_text
from support import GIB, MIB, NOBODY, ROOT, memcreep, memcreep_json, needs_root, wait_for
from support import workload

# With this, no state is known before the job has died.
PATIENT = ("--interval", "200ms", "--min-span", "10m")


def doomed(*args, mib=120):
    """A job that runs out of address space after about 20 s."""
    return ["prlimit", f"--as={mib * MIB}", *workload("leaker", "mapping", 6, 100, *args)]


def is_alive(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_analyze_does_not_take_a_full_memory_for_recovery(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("seconds,bytes\n" + "".join(
        f"{t},{min(GIB + t * 10 * MIB, 62 * GIB)}\n" for t in range(0, 14400, 30)))
    series, = memcreep_json("analyze", "--limit", "64GiB", "--fail-on-growth", log,
                            status=3)["series"]
    assert (series["state"], series["at_risk"], series["full"], series["signal"]) == (
        "steady", True, True, "host")
    warning, = series["warnings"]
    assert (warning["ended_seconds"], warning["full"]) == (None, True)
    assert warning["seconds_to_limit"] == pytest.approx(
        63 * GIB / (10 * MIB) - warning["detected_seconds"], rel=0.01)
    assert "stopped only for lack of room" in memcreep("analyze", "--limit", "64GiB", log).stdout
    page = tmp_path / "page.html"
    memcreep("analyze", "--limit", "64GiB", "--html", page, log)
    assert ">full</span>" in page.read_text() and ">steady<" not in page.read_text()

    series, = memcreep_json("analyze", "--limit", "80GiB", "--fail-on-growth", log)["series"]
    assert series["at_risk"] is False and series["warnings"][0]["ended_seconds"] < 14400
    series, = memcreep_json("analyze", log)["series"]
    assert (series["at_risk"], series["warnings"]) == (None, [])


def test_analyze_counts_the_time_left_in_steps(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("step,rss_mib\n" + "".join(f"{100 * row},{60 * row}\n" for row in range(15)))
    series, = memcreep_json("analyze", "--limit", "960MiB", "--fail-on-growth", log)["series"]
    assert (series["state"], series["at_risk"]) == ("unknown", True)
    assert series["seconds_to_limit"] == pytest.approx(200)


@needs_root
def test_job_saves_a_checkpoint_before_it_dies(tmp_path):
    checkpoint, given = tmp_path / "checkpoint", tmp_path / "input"
    done = memcreep("watch", "--json", *PATIENT, "--on-risk",
                    f"cat /dev/stdin >>{given}; echo said; kill -USR1 $MEMCREEP_PID", "--",
                    *doomed("-c", checkpoint, "-n", "$(exit 9)'"), status=1)
    summary = json_lines(done.stdout)[-1]
    assert checkpoint.exists() and "said" in done.stderr and "Cannot allocate" in done.stderr
    warning, = json_lines(given.read_text())
    assert {key: warning[key] for key in ("pid", "job_kind", "at_risk", "state", "signal", "limit",
                                          "limit_bytes")} == {
        "pid": summary["pid"], "job_kind": "tree", "at_risk": True, "state": "unknown",
        "signal": "host", "limit": "address_space", "limit_bytes": 120 * MIB}
    assert summary["at_risk"] and summary["episodes"][0]["warned_seconds"] > 0


@needs_root
def test_under_sudo_the_command_runs_as_the_jobs_user(spawn, public):
    job = spawn(*doomed()[:2], public / "leaker", "mapping", 6, 100, user=NOBODY, group=NOBODY)
    done = memcreep("watch", *PATIENT, "--on-risk", "id -u; id -G; grep CapEff /proc/self/status",
                    job.pid, env={**os.environ, "SUDO_UID": "12345"})
    assert f"{NOBODY}\n{NOBODY}\nCapEff:\t{0:016}\n" in done.stderr
    assert "at risk (address_space)" in done.stdout and "It ended while at risk" in done.stdout


@needs_root
def test_without_root_the_limits_come_from_proc(spawn, public):
    watch = Watch(spawn, *PATIENT, "--", "prlimit", "--nofile=400", public / "leaker",
                  "descriptors", 5, 100, program=[public / "memcreep"], user=NOBODY, group=NOBODY,
                  stderr=subprocess.DEVNULL)
    sample = watch.until(lambda sample: sample["at_risk"])
    assert (sample["limit"], sample["sources"]["bpf"]) == ("descriptors", False)
    assert "open files, of 400 allowed" in sample["evidence"]


@needs_root
def test_probes_count_a_large_table_of_descriptors(spawn):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 20000:
        pytest.skip("the hard limit on open files is below 20,000")
    watch = Watch(spawn, *PATIENT, "--", "prlimit", "--nofile=20000",
                  *workload("leaker", "descriptors", 250, 100, "-g", 18))
    watch.until(lambda sample: "has 17984 open files, of 20000" in (sample["evidence"] or ""))


@needs_root
def test_command_that_hangs_delays_neither_samples_nor_the_exit(spawn, tmp_path):
    noted = tmp_path / "pid"
    watch = Watch(spawn, *PATIENT, "--on-risk-timeout", "1h", "--on-risk",
                  f"sleep 600 & echo $! >{noted}; wait", "--", *doomed(), stderr=subprocess.PIPE)
    watch.until(lambda _: noted.exists() and noted.read_text())
    for _ in range(5):
        watch.until(lambda sample: sample["at_risk"])
    assert is_alive(int(noted.read_text()))
    assert watch.summary()["exited"] and watch.process.wait(60) == 1
    assert "was killed, since memcreep is exiting" in watch.process.stderr.read()
    wait_for(lambda: not is_alive(int(noted.read_text())), "the command's child to go")


@needs_root
def test_daemon_warns_records_explains_and_outlives_its_commands(spawn, tmp_path):
    shell = Shell(spawn)
    daemon = Daemon(spawn, tmp_path, *PATIENT, "--only-pid", shell.pid, "--explain", "passive",
                    "--max-series", 1, "--on-risk-timeout", "2s", "--on-risk",
                    "grep -qx hangs /proc/$MEMCREEP_PID/comm && sleep 600; exit 7")
    hangs = shell.start(doomed("-n", "hangs", mib=240))
    fails = shell.start(doomed("-n", "fails", mib=240))
    metrics = daemon.await_metric("job_at_risk", 1, signal="host")
    assert metrics.find("job_growth_info", limit="address_space", cause="anonymous")
    assert metrics.find("job_time_to_limit_seconds") and not metrics.find("job_growing")
    daemon.await_log(rf"command for tree {hangs}-\d+ was killed, since it took longer")
    daemon.await_log(rf"command for tree {fails}-\d+ failed with status 7")
    daemon.await_log("saved the explanation")
    wait_for(lambda: [e["outcome"] for e in daemon.episodes()] == ["exited"] * 2, "both deaths")
    assert daemon.log().count("--on-risk command") == 2

    episode, = daemon.episodes("--pid", fails)
    assert (episode["at_risk"], episode["limit"], episode["warned"]) == (
        True, "address_space", episode["detected"])
    report = memcreep("report", "--state-dir", daemon.state, "--pid", fails).stdout
    assert "still at risk" in report and "address space (240 MiB)" in " ".join(report.split())


class Webhook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()


@needs_root
def test_the_manuals_examples_work(spawn, tmp_path):
    signal_job, scancel, webhook = re.findall(r"^memcreep \w+ --on-risk '(.*)'",
                                              (ROOT / "docs/risk.md").read_text(), re.M)
    (tmp_path / "scancel").write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/cancelled\n')
    (tmp_path / "scancel").chmod(0o755)
    as_slurm_job = "export MEMCREEP_JOB_KIND=slurm MEMCREEP_JOB_ID=77"
    with http.server.HTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.posts, server.timeout = [], 90
        watch = Watch(spawn, *PATIENT, "--on-risk",
                      f"{signal_job}; {scancel}; {as_slurm_job}; {scancel}; {webhook}", "--",
                      *doomed("-c", tmp_path / "checkpoint"),
                      env={"PATH": f"{tmp_path}:{os.environ['PATH']}",
                           "WEBHOOK": f"http://127.0.0.1:{server.server_port}/"})
        watch.until(lambda sample: sample["at_risk"])
        server.handle_request()
    post, = server.posts
    assert "At risk" in post["text"] and "address space" in post["text"]
    assert (tmp_path / "cancelled").read_text() == "--signal=USR1 77\n"
    wait_for((tmp_path / "checkpoint").exists, "the checkpoint")


@needs_root
def test_gpu_that_shares_the_nodes_memory_has_its_limit(spawn, tmp_path):
    pid = spawn(*workload("leaker", "flat", 0, 200)).pid
    nvml = FakeNvml(tmp_path)
    nvml.set("gpu GPU-a 0", f"compute {pid} {GIB}")
    sample = Watch(spawn, pid, env=nvml.environment()).until(lambda s: len(s["verdicts"]) > 1)
    assert (sample["verdicts"][1]["limit"], sample["verdicts"][1]["at_risk"]) == ("node", False)


@needs_root
def test_summary_tells_of_growth_that_came_and_went(spawn):
    pid = spawn(*workload("leaker", "heap", 3, 200, "-g", 15)).pid
    watch = Watch(spawn, *QUICK, pid, pipesize=MIB)  # Nothing reads it meanwhile
    text = watch_text(spawn, "growing.*steady", *QUICK, pid)
    assert "not growing at the end" in text and "Host memory grew by" in text
    watch.until_growing()
    watch.until(lambda sample: sample["state"] == "steady")
    watch.process.terminate()
    summary = watch.summary()
    episode = summary["episodes"][0]
    assert summary["state"] == "steady" and episode["state"] == "growing"
    assert episode["since_seconds"] < episode["detected_seconds"] < episode["ended_seconds"]
