"""The package's life on one node, from an upgrade to the purge. The tests run in this order."""
import json
import os
import pathlib
import re

import pytest
from monitoring import Metrics
from node import Node
from support import BUILD, MIB

pytestmark = pytest.mark.node

FIRST_PACKAGE = pathlib.Path(os.environ.get("MEMCREEP_FIRST_PACKAGE", "/nonexistent"))
# The history is not in its usual place, so the epilog has to read these options.
QUICK = "--interval 1s --min-span 10s --min-growth 8MiB --explain-duration 12s"
STATE = "--state-dir /var/lib/memcreep/moved"
DROP_INS = "/etc/systemd/system/memcreep.service.d"
CAP_SETGID, CAP_SETUID, CAP_PERFMON, CAP_BPF = (1 << bit for bit in (6, 7, 38, 39))


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    files = {"memcreep.deb": next(BUILD.glob("node/memcreep_*.deb")),
             "leaker": BUILD / "tests/workloads/leaker"}
    if FIRST_PACKAGE.exists():
        files["first.deb"] = FIRST_PACKAGE
    node = Node(tmp_path_factory.mktemp("node"), files)
    try:
        node.await_boot()
        node.run("for user in ada bob; do useradd -m $user; done")
        yield node
    finally:
        node.end()


@pytest.fixture
def node(booted):
    """With the package installed. The journal is shown if the test fails."""
    booted.run("[ -e /usr/bin/memcreep ] || dpkg -i /files/memcreep.deb; date +@%s >/run/began")
    yield booted
    print(booted.run("journalctl -q --since $(cat /run/began) -n 60 -u memcreep -u 'slurm*'"))


def restart(node, *drop_ins, options=""):
    node.run(f"""
        echo 'MEMCREEP_OPTIONS="{QUICK} {STATE} {options}"' >/etc/default/memcreep
        rm -rf {DROP_INS} && mkdir {DROP_INS}
        for name in {" ".join(drop_ins)}; do ln -s /usr/share/memcreep/$name {DROP_INS}; done
        systemctl daemon-reload && systemctl restart memcreep
    """)


def service(node, name):
    return node.run(f"systemctl show --value -p {name} memcreep")


def capabilities(node):
    status = node.run(f"cat /proc/{service(node, 'MainPID')}/status")
    return int(re.search(r"CapEff:\s+(\w+)", status)[1], 16)


def journal(node, *filters):
    """Of the service's present run."""
    return node.run(f"journalctl --sync; journalctl -q -o cat {' '.join(filters)} "
                    f"_SYSTEMD_INVOCATION_ID={service(node, 'InvocationID')}")


def await_metric(node, pattern):
    return Metrics(node.wait(f"curl -sf localhost:10174/metrics >/run/metrics; "
                             f"grep -q '{pattern}' /run/metrics; cat /run/metrics"))


def episodes(node, options, user="root"):
    text = node.run(f"runuser -u {user} -- memcreep report --json {options}")
    return json.loads(text)["episodes"]


def submit(node, user, options, script):
    # Slurm resolves no name on a machine whose only address is 127.0.0.1.
    node.run("ip address replace 127.0.0.2/8 dev lo; systemctl start munge slurmctld slurmd")
    node.wait("sinfo -h -o %t | grep -qx idle")
    return node.run(f"cd ~{user}\n"
                    f"runuser -u {user} -- sbatch --parsable {options} --wrap '{script}'")


def await_end(node, job):
    """Its epilog's too."""
    node.wait(f"scontrol show job {job} | grep -qE 'JobState=(COMPLETED|FAILED|OUT_OF|CANCELLED)'")
    assert node.run("sinfo -h -o %t") == "idle"


def one_line(text):
    return " ".join(text.split())


def test_upgrade_keeps_history_and_options(booted):
    if not FIRST_PACKAGE.exists():
        pytest.skip("the first release is not in this checkout's history")
    node = booted
    node.run("dpkg -i /files/first.deb")
    restart(node)
    node.run("systemd-run --unit old-leak /files/leaker heap 2 100")
    node.wait(f"memcreep report {STATE} | grep -q ongoing; systemctl stop old-leak")
    node.wait(f"memcreep report {STATE} | grep -q exited")
    before, = episodes(node, f"{STATE} --job old-leak.service")
    old_daemon = service(node, "MainPID")

    node.run("dpkg -i --force-confold /files/memcreep.deb")
    assert service(node, "MainPID") not in ("0", old_daemon)
    assert service(node, "UnitFileState") == "enabled"
    # Through the socket, so the daemon has kept its --state-dir.
    after, = episodes(node, "--socket /run/memcreep/socket --job old-leak")
    assert {key: after[key] for key in before} == before


def test_hardened_unit_judges_and_logs_by_severity(node):
    restart(node)
    assert capabilities(node) == CAP_BPF | CAP_PERFMON
    assert journal(node, "-p", "warning") == ""
    node.run("systemd-run --unit leak --uid ada -p MemoryMax=80M /files/leaker heap 2 100")
    metrics = await_metric(node, "^memcreep_job_growth_info.*leak.service")
    assert [metrics.value("source_up", source=name) for name in ("bpf", "history")] == [1, 1]
    assert metrics.value("job_limit_bytes", job_id="leak.service") == 80 * MIB

    await_metric(node, "^memcreep_oom_kills_total.*leak.service")
    node.run("memcreep report --sync --socket /run/memcreep/socket")
    assert [e["outcome"] for e in episodes(node, "--job leak", "ada")] == ["oom_killed"]
    assert episodes(node, "", "bob") == []
    assert "killed for lack of memory" in journal(node, "-p", "warning")
    assert "serving" in journal(node, "PRIORITY=6")


def test_container_is_judged_against_its_dev_shm(node):
    node.run("""
        mkdir -p /srv/root && cd /srv/root
        cp --parents /files/leaker $(ldd /files/leaker | grep -o '/[^ ]*') .
        podman run -d --name trainer --network none --shm-size 96m --rootfs /srv/root \
            /files/leaker shm_kept 1 200
    """)
    metrics = await_metric(node, '^memcreep_job_growth_info.*job_kind="container".*"dev_shm"')
    job = {"job_kind": "container", "job_id": node.run("podman inspect -f {{.Id}} trainer")}
    node.run("podman rm -f -t 0 trainer")
    assert metrics.value("job_growth_info", limit="dev_shm", **job) == 1
    assert metrics.value("job_limit_bytes", **job) == 96 * MIB


def test_slurm_job_is_warned_killed_and_reported_in_its_own_output(node):
    restart(node, "warn-jobs.conf")
    assert capabilities(node) == CAP_BPF | CAP_PERFMON | CAP_SETUID | CAP_SETGID
    job = submit(node, "ada", "--mem 80M -J 'my run' -o %x-%3j-%N.out",
                 "echo began; srun /files/leaker heap 2 100; echo ended")
    await_end(node, job)
    output = one_line(node.run(f"cat '/home/ada/my run-{int(job):03}-node01.out'"))
    assert re.search(rf"^began .*memcreep: .* slurm job {job} Host memory .* full in .* ended .*"
                     r"memcreep: the report on this job from node01 .* The kernel killed pid",
                     output)
    copy = f"/var/spool/memcreep/{job}.node01.txt"
    assert "The kernel killed" in node.run(f"runuser -u ada cat {copy}")
    assert node.attempt(f"runuser -u bob cat {copy}")[0] != 0


def test_reused_job_number_gets_no_earlier_report(node):
    node.run("systemctl stop slurmctld slurmd; rm -r /var/lib/slurm/*/* /var/spool/memcreep/*")
    job = submit(node, "bob", "-o out", "echo done")
    await_end(node, job)
    assert [e["user"] for e in episodes(node, f"{STATE} --job slurm:{job}")] == ["ada"]
    assert node.run("cat ~bob/out; ls /var/spool/memcreep") == "done"


def test_sudden_kill_is_reported_with_only_the_owners_rights(node):
    node.run("echo untouched >/etc/roots-own")
    job = submit(node, "bob", "--mem 30M -o link",
                 "ln -sf /etc/roots-own link; exec /files/leaker flat 0 20 -b 100")
    await_end(node, job)
    assert "The kernel killed" in node.run(f"runuser -u bob cat /var/spool/memcreep/{job}.*")
    assert node.run("cat /etc/roots-own") == "untouched"


def test_drop_in_tells_the_job_its_variable_and_line(node):
    restart(node, "explain.conf", "warn-jobs.conf")
    job = submit(node, "ada", "--mem 600M -o explained", "python3 /usr/local/bin/train.py")
    node.wait("grep -q 'held by' ~ada/explained")
    node.run(f"scancel {job}")
    await_end(node, job)
    while_running, post_mortem = one_line(node.run("cat ~ada/explained")).split("the report on")
    for text in while_running, post_mortem:
        assert re.search(r"held by `batches`.* train.py:6 in <module> \| batches.append\(", text)


def test_daemon_outlives_the_oom_kill_of_its_helper(node):
    restart(node, "explain.conf")
    daemon = service(node, "MainPID")
    node.run("systemd-run --unit explained --uid ada /files/leaker heap 1 200")
    limits = node.wait(f"grep 'Max data' /proc/$(pgrep -P {daemon} -f explain-helper)/limits |"
                       " grep '[0-9]' && echo f >/proc/sysrq-trigger")
    assert int(limits.split()[3]) < int(service(node, "MemoryMax"))
    node.wait("journalctl -q -u memcreep | grep -q 'killed by the OOM killer'")
    node.run("systemctl stop explained; curl -sf localhost:10174/healthz")
    assert (service(node, "MainPID"), service(node, "ActiveState")) == (daemon, "active")


def test_reload_takes_a_new_token_and_certificate(node):
    def renew(name):
        node.run(f"""
            mkdir -p /srv/keys && cd /srv/keys && echo {name} >token
            openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
                -subj /CN=localhost -keyout key -out cert && cp cert {name}
        """)

    def scrape(name):
        return (f"curl -sf --cacert /srv/keys/{name} -H 'Authorization: Bearer {name}' "
                "https://localhost:10174/metrics")
    renew("first")
    restart(node, options="--token-file /srv/keys/token --tls-cert /srv/keys/cert "
                          "--tls-key /srv/keys/key")
    node.run(scrape("first"))
    daemon = service(node, "MainPID")
    renew("second")
    node.run("systemctl reload memcreep")
    node.wait(scrape("second"))
    assert node.attempt(scrape("first"))[0] != 0 and service(node, "MainPID") == daemon


@pytest.mark.parametrize("options", ["--tls-cert /srv/none --tls-key /srv/none", "--intervl 1s"])
def test_bad_configuration_is_not_retried(node, options):
    with pytest.raises(AssertionError, match="memcreep.service failed"):
        restart(node, options=options)
    # One that is to be retried is "activating" meanwhile.
    assert service(node, "ActiveState") == "failed"


def test_removal_drains_no_node_and_purge_leaves_nothing(node):
    restart(node, "explain.conf", "warn-jobs.conf")
    node.run("dpkg -r memcreep")
    assert service(node, "ActiveState") == "inactive"
    await_end(node, submit(node, "ada", "-o /dev/null", "true"))
    node.run("test -s /var/lib/memcreep/moved/history.db")

    leftovers = "find /etc /usr /var /run -xdev -iname '*memcreep*' -prune"
    assert "an empty script stays" in node.run("dpkg -P memcreep")
    await_end(node, submit(node, "ada", "-o /dev/null", "true"))
    assert node.run(f"{leftovers}; ls /usr/share/memcreep") == "/usr/share/memcreep\nslurm-epilog"

    node.run("dpkg -i /files/memcreep.deb; sed -i 's/^Epilog/#&/' /etc/slurm/slurm.conf")
    assert service(node, "ActiveState") == "active"
    node.run("dpkg -P memcreep")
    assert node.run(leftovers) == ""
