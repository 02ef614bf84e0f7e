"""A real Prometheus scrapes the daemon, and runs the shipped rules and dashboard."""
import json
import re
import subprocess

import pytest
from fake_nvml import FakeNvml
from monitoring import QUICK, Daemon, Shell
from prometheus import Prometheus
from support import GIB, ROOT, needs_root, workload


def test_rules():
    done = subprocess.run(["promtool", "test", "rules", ROOT / "tests/fixtures/alerts_test.yml"],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_root
@pytest.mark.slow
def test_it_sees_the_leaking_pytorch_job_alone(spawn, tmp_path):
    shell = Shell(spawn)
    daemon = Daemon(spawn, tmp_path, "--interval", "1s", "--min-span", "30s", "--min-growth",
                    "8MiB", "--only-pid", shell.pid)
    prometheus = Prometheus(spawn, tmp_path, [daemon])
    leaking = shell.start(workload("graph_kept", "--seconds", 300))
    healthy = shell.start(workload("graph_kept", "--seconds", 300, "--fixed"))
    prometheus.await_query(f'memcreep_process_growing{{pid="{leaking}"}} == 1 and on () '
                           f'memcreep_process_growing{{pid="{healthy}"}} == 0', 200)
    assert [series["pid"] for series in prometheus.query("memcreep_process_growing == 1")] == [
        str(leaking)]


@needs_root
def test_every_dashboard_query_gets_data(spawn, tmp_path):
    leakers = [spawn(*workload("leaker", "heap", 1, 200, "-b", 20)).pid for _ in range(2)]
    nvml = FakeNvml(tmp_path)
    nvml.set(f"gpu GPU-a {80 * GIB}", f"compute {leakers[0]} {GIB}")
    daemons = [Daemon(spawn, tmp_path / str(pid), *QUICK, "--only-pid", pid, env=nvml.environment())
               for pid in leakers]
    prometheus = Prometheus(spawn, tmp_path, daemons)
    prometheus.await_query("count(memcreep_job_growing == 1) == 2")
    job, = prometheus.query(f'memcreep_process_info{{pid="{leakers[0]}"}}')

    dashboard = json.loads((ROOT / "tools/deploy/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"]
               for target in panel.get("targets", [])]
    queries += [re.sub(r"label_values\((.*), (\w+)\)", r"count by (\2) (\1)", variable["query"])
                for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    assert len(queries) > 12
    for query in queries:
        prometheus.await_query(query.replace("$instance", ".*").replace("$job_id", job["job_id"])
                               .replace("$__rate_interval", "1m"), 20)
