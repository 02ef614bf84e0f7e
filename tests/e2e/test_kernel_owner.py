"""An owner without root under Yama and a cgroup's limit, and cgroups that are delegated."""
import pytest
from guest import run_guest
from guest_cgroups import V2
from monitoring import Metrics
from support import PYTHON, ROOT

pytestmark = pytest.mark.kernels

SLOT = "system.slice/htcondor/condor_var_lib_condor_execute_slot1_2@node"


@pytest.mark.slow
def test_launch_to_post_mortem_under_yama(tmp_path):
    out = run_guest(tmp_path, "6.1", V2 + f"""
        echo 1 >/proc/sys/kernel/yama/ptrace_scope
        chmod 777 /out
        cgroup job 200M
        export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
        # Until the job's pages are free, a fault of watch's own could have it killed next.
        echo -1000 >/proc/self/oom_score_adj
        cat >/tmp/job <<'END'
echo 0 >/proc/self/oom_score_adj
{PYTHON} /doomed.py 60 torch unlimited
exit $?
END
        inside job su trainer -c 'memcreep watch --explain --html page -- sh /tmp/job >watch' ||
            echo $? >watch_status
        su trainer -c 'leaker heap 3 100 & memcreep explain $! 2>refusal
                       memcreep watch --interval 200ms --min-span 4s --duration 9s $! >attached'
    """, ["leaker"],
        {"doomed.py": ROOT / "tests/workloads/doomed.py"}, seconds=900, counting=True, pytorch=True)
    assert out["watch_status"] == "137\n"
    for text in " ".join(out["watch"].split()), out["page"]:
        assert "`history`" in text and "history.append(step())" in text
        assert "killed a process for lack of memory" in text and "s limit (200 MiB)" in text
    assert "PyTorch" in out["page"] and "class=death" in out["page"]
    assert "Launching it works: memcreep watch --explain --" in out["refusal"]
    assert "Next: memcreep watch --explain -- COMMAND" in out["attached"]


def test_schedulers_and_hubs_have_jobs_that_no_delegated_cgroup_joins(tmp_path):
    places = ["system.slice", "system.slice/hub.service", "given.slice"]
    out = run_guest(tmp_path, "6.12", V2 + f"""
        for place in {" ".join(places)}; do
            cgroup $place/slurmstepd.scope/job_77
            inside $place/slurmstepd.scope/job_77 leaker flat 0 600 -b 100 &
        done
        for path in pbs_jobs.service/jobs/77.4 lsf/cluster/job.77.100.200 {SLOT} \\
                given.slice/pbs_jobs.service/jobs/78.1; do
            cgroup $path
            inside $path su trainer -c 'exec leaker flat 0 600 -b 20 -n batch' &
        done
        cgroup system.slice/logins.service
        login='setsid su trainer -c "exec leaker flat 0 600 -b 20 -n guest"'
        root='setsid -c sh -c "leaker flat 0 600 -b 20 -n guest; :" </dev/tty2'
        own='setsid sh -c "leaker flat 0 600 -b 20 -n own; :"'
        inside system.slice/logins.service sh -c "$login & $login & $root & $own & wait" &
        chown -R trainer /sys/fs/cgroup/given.slice
        memcreep daemon --interval 500ms --state-dir /tmp/state &
        has_all() {{
            [ $(scrape | grep -Ec '^memcreep_process_info.*"(leaker|batch|guest|own)"') = 11 ]
        }}
        await has_all
        scrape >metrics
    """, ["leaker"])

    def jobs_of(comm):
        return sorted({(labels["job_kind"], labels["job_id"])
                       for labels, _ in Metrics(out["metrics"]).find("process_info", comm=comm)})

    condor, lsf, pbs, imitation = jobs_of("batch")
    assert (lsf, pbs, imitation[0]) == (("lsf", "77"), ("pbs", "77[3]"), "tree")
    assert condor[0] == "condor" and condor[1].startswith("slot1_2.")
    assert [kind for kind, _ in jobs_of("guest")] == ["tree"] * 3
    assert jobs_of("own") == [("unit", "logins.service")]
    assert [kind for kind, _ in jobs_of("leaker")] == ["slurm", "tree", "unit"]
