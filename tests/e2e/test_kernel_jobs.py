"""Jobs in real cgroups, their limits, and real OOM kills."""
import json
import re

import pytest
from guest import run_guest
from guest_cgroups import V1, V2
from guest_kills import KILLS, check_kills
from monitoring import Metrics, json_lines
from support import MIB

pytestmark = pytest.mark.kernels

DAEMON = """
    $within memcreep daemon --interval 500ms --min-span 8s --min-growth 8M --state-dir /tmp/state &
    daemon=$!
    await scrape
"""
SCOPE = "system.slice/slurmstepd.scope"
POD = "0a1b2c3d-1111-2222-3333-444455556666"


@pytest.mark.parametrize("kernel, cgroups, job, task", [
    ("6.12", V2, f"{SCOPE}/job_77314", "step_0/user/task_0"),
    ("6.1", V1, "slurm/uid_1000/job_77314", "step_0/task_0"),
    ("5.10", V2, f"{SCOPE}/sEKNKTV3WPV500", "step_0/user/task_0"),
], ids=["6.12-v2", "6.1-v1", "5.10-v2-sluid"])
def test_slurm_job_is_forecast_and_its_kill_recorded(kernel, cgroups, job, task, tmp_path):
    out = run_guest(tmp_path, kernel, cgroups + f"""
        cgroup {job} 200M
        cgroup {job}/{task} 600M
        cgroup {job}/step_0/slurm
        cgroup docker/{"c" * 64} 40M
        ln -s leaker "/bin/slurmstepd: [77314.0]"
        inside {job}/step_0/slurm "slurmstepd: [77314.0]" flat 0 600 &
    """ + DAEMON + f"""
        (inside {job}/{task} su trainer -c 'exec leaker heap 4 600 -b 20' || uptime >killed) &
        await has_metric 'job_time_to_limit.*77314'
        sleep 4
        scrape >forecast
        uptime >forecast_at
        wait $!
        # And one that is dead before any verdict.
        inside docker/{"c" * 64} leaker mapping 30 600 -n greedy || true
        await has_metric 'oom_kills_total.*container'
        scrape >after
        kill $daemon
        wait $daemon
        memcreep report --json --state-dir /tmp/state >report
        memcreep report --state-dir /tmp/state --job 77314 >report.txt
        sudden={re.sub("job_77314|sEK.*", "job_5", job)}
    """ + KILLS, ["leaker"])
    check_kills(out)
    slurm = {"job_kind": "slurm", "job_id": 77314}
    forecast = Metrics(out["forecast"])
    assert forecast.value("job_info", user="trainer", name="leaker", **slurm) == 1
    assert forecast.value("job_limit_bytes", **slurm) == 200 * MIB
    assert forecast.value("job_growth_info", limit="cgroup", cause="anonymous", **slurm) == 1
    assert forecast.value("job_time_to_limit_seconds", **slurm) == pytest.approx(
        float(out["killed"]) - float(out["forecast_at"]), rel=0.2)
    assert Metrics(out["after"]).value("oom_kills_total", **slurm) == 1

    episodes = [e for e in json.loads(out["report"])["episodes"] if e["job_kind"] != "node"]
    assert [(e["job_id"], e["comm"], e["state"], e["outcome"]) for e in episodes] == [
        ("77314", "leaker", "growing", "oom_killed"), ("c" * 64, "greedy", "unknown", "oom_killed")]
    assert "killed" in out["report.txt"] and "200 MiB" in out["report.txt"]


def test_causes_that_only_cgroups_and_the_node_show(tmp_path):
    pod = f"kubepods/burstable/pod{POD}/{'a' * 64}"
    out = run_guest(tmp_path, "6.12", V2 + f"""
        mkdir -p /var/log/pods/research_bert-0_{POD} /ramfs
        mount -o remount,size=200M /dev/shm
        mount -t ramfs none /ramfs
        for path in {pod} system.slice/loader.service system.slice/reader.service; do
            cgroup $path
        done
        # As in a DaemonSet: the node's hierarchy, seen from a cgroup namespace.
        cgroup kubepods/besteffort/monitor/container
        within="inside kubepods/besteffort/monitor/container full-unshare --cgroup"
    """ + DAEMON + f"""
        inside {pod} leaker shm_files 2 600 &
        inside system.slice/loader.service leaker copy_on_write 2 600 -b 160 &
        inside system.slice/reader.service leaker page_cache 1 600 -b 20 -f /ramfs &
        await has_metric 'job_growth_info.*loader.service.*copy_on_write'
        await has_metric 'job_growth_info.*limit="dev_shm"'
        sleep 5
        scrape >jobs
        # Files that a process in no cgroup job leaves behind are the node's.
        leaker shm_files 3 600 -f /tmp &
        await has_metric 'node_growing.* 1'
        sleep 2
        scrape >node

        memcreep watch --duration 8s $! >files
        cgroup watched 60M
        # Until the job's pages are free, a fault of watch's own could have it killed next.
        echo -1000 >/proc/self/oom_score_adj
        inside watched memcreep watch --json --interval 300ms -- \\
            sh -c 'echo 0 >/proc/self/oom_score_adj; exec leaker mapping 15 600' >watch ||
            echo $? >watch_status
    """, ["leaker"])
    jobs = Metrics(out["jobs"])
    assert jobs.value("job_info", job_id=POD, pod_name="bert-0", pod_namespace="research") == 1
    assert {labels["job_id"]: labels["cause"] for labels, _ in jobs.find("job_growth_info")} == {
        POD: "shared_memory", "loader.service": "copy_on_write"}
    assert jobs.value("job_limit_bytes", job_id=POD) == 200 * MIB
    assert jobs.value("job_growing", job_id="reader.service") == 0
    assert not any(value for _, value in jobs.find("process_growing") + jobs.find("node_growing"))
    assert Metrics(out["node"]).value("node_growth_info", cause="shared_memory") == 1
    assert json_lines(out["watch"])[-1]["oom_killed"] and out["watch_status"] == "137\n"
    assert "leave files in /dev/shm" in " ".join(out["files"].split())
