"""Real deaths of each kind, and the warnings that come before them."""
import json
from datetime import datetime

import pytest
from guest import run_guest
from guest_cgroups import V1, V2
from monitoring import Metrics, json_lines
from service import bounding_set
from support import MIB

pytestmark = pytest.mark.kernels

# By the limit that each dies of, about 100 s after it starts: what root does first, and the job.
JOBS = {
    "cgroup": ("true", "leaker heap 1.25 300"),
    "dev_shm": ("mount -t tmpfs -o size=64M none /dev/shm", "leaker shm_files 0.64 300"),
    "descriptors": ("ulimit -n 1024", "leaker descriptors 2.5 300"),
    "address_space": ("ulimit -v 524288", "leaker reserve 5 300"),
    "data": ("ulimit -d 524288", "leaker reserve 5 300"),
    "mappings": ("true", "leaker mappings 10 300"),
    "pids": ("true", "leaker threads 0.42 300"),
}


@pytest.mark.parametrize("kernel, cgroups", [("6.12", V2), ("5.10", V1)],
                         ids=["6.12-v2", "5.10-v1"])
def test_each_death_of_another_users_job_is_announced(kernel, cgroups, tmp_path):
    jobs = "".join(f"""
        (inside system.slice/{limit}.service full-unshare --mount sh -c \\
            '{prepare} && exec su trainer -c "exec {job}"' || date +%s >died-{limit}) &
        jobs="$jobs $!"
    """ for limit, (prepare, job) in JOBS.items())
    out = run_guest(tmp_path, kernel, cgroups + f"""
        for limit in {" ".join(JOBS)} calm; do cgroup system.slice/$limit.service; done
        cgroup system.slice/cgroup.service 128M
        cgroup system.slice/calm.service 64M
        limit_pids system.slice/pids.service 170
        echo 4096 >/proc/sys/vm/max_map_count
        chmod 1777 /dev/shm
        ulimit -l 131072
        full-setpriv --bounding-set={bounding_set("memcreep.service")} memcreep daemon \\
            --state-dir /tmp/state --on-risk 'cat >>input-$MEMCREEP_JOB_ID' &
        daemon=$!
        await has_metric 'source_up.*bpf.* 1'
        inside system.slice/calm.service su trainer -c 'exec leaker flat 0 600 -b 58' &
        {jobs}
        wait $jobs
        await sh -c '! memcreep report --json --state-dir /tmp/state | grep -q ongoing'
        scrape >metrics
        kill $daemon
        wait $daemon
        memcreep report --json --state-dir /tmp/state >report
    """, ["leaker"])
    episodes = {e["job_id"]: e for e in json.loads(out["report"])["episodes"]}
    assert set(episodes) == {f"{limit}.service" for limit in JOBS}
    for limit in JOBS:
        warning, = json_lines(out[f"input-{limit}.service"])
        episode = episodes[f"{limit}.service"]
        lead = int(out[f"died-{limit}"]) - datetime.fromisoformat(episode["warned"]).timestamp()
        print(f"{limit}: {lead:.0f} s ahead, and said {warning['seconds_to_limit']:.0f} s")
        assert (warning["limit"], warning["at_risk"], warning["state"], warning["user"]) == (
            limit, True, "unknown", "trainer")
        assert lead >= 20 and lead / 2 <= warning["seconds_to_limit"] <= 2 * lead, limit
        assert (episode["limit"], episode["outcome"]) == (
            limit, "oom_killed" if limit == "cgroup" else "exited")
    assert Metrics(out["metrics"]).value("job_at_risk", job_id="calm.service") == 0


def test_watch_saves_a_job_and_knows_what_stalls_one_or_is_hidden(tmp_path):
    out = run_guest(tmp_path, "6.1", V2 + """
        cgroup killed 100M
        cgroup stalled
        echo 60M >/sys/fs/cgroup/stalled/memory.high
        inside killed su trainer -c 'exec leaker heap 3 300 -c /dev/shm/checkpoint' &
        await grep -q . /sys/fs/cgroup/killed/cgroup.procs
        job=$(cat /sys/fs/cgroup/killed/cgroup.procs)
        await grep -q leaker /proc/$job/comm
        memcreep watch --json --on-risk 'kill -USR1 $MEMCREEP_PID' $job >killed
        cp /dev/shm/checkpoint .

        inside stalled leaker heap 3 300 &
        await grep -q . /sys/fs/cgroup/stalled/cgroup.procs
        job=$(cat /sys/fs/cgroup/stalled/cgroup.procs)
        memcreep watch --json --fail-on-growth $job >stalled &
        stays_full() { [ "$(grep -c '"full": true' stalled)" -ge 3 ]; }
        await stays_full
        kill -INT $!
        wait $! || echo $? >stalled_status

        umount /sys/fs/cgroup
        memcreep watch --json --duration 2s $job >hidden
        memcreep watch --duration 2s $job >hidden.txt
    """, ["leaker"])
    killed = json_lines(out["killed"])[-1]
    assert "checkpoint" in out and killed["oom_killed"] and killed["at_risk"]

    stalled = json_lines(out["stalled"])[-1]
    assert (stalled["full"], stalled["limit"], stalled["limit_bytes"], out["stalled_status"]) == (
        True, "cgroup_high", 60 * MIB, "3\n")

    hidden = json_lines(out["hidden"])[-1]
    assert (hidden["limit"], hidden["at_risk"]) == (None, None)
    assert "cgroup" in hidden["unknown_limits"]
    assert "could not be read: the cgroup's limit" in " ".join(out["hidden.txt"].split())
