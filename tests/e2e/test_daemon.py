"""The daemon: which series it has, and how it serves them."""
import gzip
import os
import pathlib
import shutil
import signal
import socket
import subprocess

import pytest
from monitoring import QUICK, Daemon, Metrics, Shell, json_lines, make_certificate, status_of
from support import memcreep, needs_root, wait_for, workload

pytestmark = needs_root


def check_with_promtool(text):
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True,
                          text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_series_follow_processes_and_jobs(spawn, tmp_path):
    shell = Shell(spawn)
    older = shell.start(workload("leaker", "flat", 0, 200, "-b", 40))
    outsider = spawn(*workload("leaker", "flat", 0, 200, "-b", 40))
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", shell.pid)
    small = shell.start(["sleep", 200])
    leaker = shell.start(workload("leaker", "heap", 2, 200))

    daemon.await_metric("process_growing", 0, pid=older)
    metrics = daemon.await_metric("process_growing", 1, pid=leaker, comm="leaker", signal="host")
    assert metrics.pids() == {older, leaker} and not {small, outsider.pid} & metrics.pids()
    jobs = {int(labels["pid"]): labels["job_id"] for labels, _ in metrics.find("process_info")}
    assert jobs[older].startswith(f"{older}-") and jobs[leaker].startswith(f"{leaker}-")
    metrics = daemon.await_metric("job_growing", 1, job_id=jobs[leaker])
    assert metrics.value("job_info", job_id=jobs[leaker], user="root", name="leaker") == 1
    assert metrics.value("job_time_to_limit_seconds", job_id=jobs[leaker]) > 0
    check_with_promtool(metrics.text)
    daemon.await_log(rf"pid {leaker} \(leaker\): host is growing by")

    os.kill(leaker, signal.SIGKILL)
    wait_for(lambda: f'"{leaker}' not in daemon.metrics().text, "the series to go")
    daemon.stop()


def test_max_series_caps_what_is_exported(spawn, tmp_path):
    shell = Shell(spawn)
    large, _ = (shell.start(workload("leaker", "flat", 0, 200, "-b", size)) for size in (120, 30))
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", shell.pid, "--max-series", 1)

    def is_capped():
        metrics = daemon.metrics()
        return metrics.pids() == {large} and metrics.value("dropped_total", reason="series_cap")
    wait_for(is_capped, "the smaller to be dropped")


def test_full_map_is_counted_and_growth_still_seen(spawn, tmp_path):
    daemon = Daemon(spawn, tmp_path, *QUICK, "--max-processes", 1)
    leaker = spawn(*workload("leaker", "heap", 2, 200))
    metrics = daemon.await_metric("process_growing", 1, pid=leaker.pid)
    assert metrics.value("dropped_total", reason="process_map_full") > 0
    assert not metrics.find("process_syscalls_total", pid=leaker.pid)
    daemon.await_log("the process map is full")


def test_hostile_name_stays_text(spawn, tmp_path):
    name = b'a"\\\n\x1b[1m\xff) }'
    program = os.fsdecode(bytes(tmp_path) + b"/" + name)
    shutil.copy(workload("leaker")[0], program)
    leaker = spawn(program, "heap", 3, 200)
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", leaker.pid)
    shown = r'a"\\x0a\x1b[1m\xff) }'

    metrics = daemon.await_metric("job_growing", 1)
    check_with_promtool(metrics.text)
    assert metrics.find("process_info", comm=shown.replace("\\", "\\\\").replace('"', '\\"'))
    daemon.await_log("saved episode")
    assert daemon.episodes()[0]["comm"] == shown
    watched = ("watch", "--duration", "1s", leaker.pid)
    assert json_lines(memcreep(*watched, "--json").stdout)[0]["name"] == shown
    for text in (daemon.log(), memcreep(*watched).stdout,
                 memcreep("report", "--state-dir", daemon.state).stdout):
        assert shown[:-2] in text and "\x1b" not in text


def test_routes(spawn, tmp_path):
    daemon = Daemon(spawn, tmp_path, "--only-pid", os.getpid())
    plain = daemon.get("/metrics")
    packed = daemon.get("/metrics", **{"Accept-Encoding": "gzip"})
    assert plain.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert (plain.headers["Content-Encoding"], packed.headers["Content-Encoding"]) == (None, "gzip")
    assert Metrics(gzip.decompress(packed.read()).decode()).value("source_up", source="bpf") == 1
    refused = daemon.get("/metrics", **{"Accept-Encoding": "gzip;q=0"})
    assert Metrics(refused.read().decode()).value("build_info") == 1
    assert b'href="metrics"' in daemon.get("/").read()
    assert [status_of(daemon, path) for path in ("/healthz", "/history", "/../etc/passwd")] == [
        200, 404, 404]
    with socket.create_connection(("127.0.0.1", daemon.address.rpartition(":")[2])) as client:
        client.sendall(b"POST /metrics HTTP/1.1\r\nHost: x\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 405")


def test_textfile(spawn, tmp_path):
    folder = tmp_path / "collector"
    folder.mkdir()
    path = folder / "memcreep.prom"
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", os.getpid(), "--textfile", path)
    check_with_promtool(wait_for(path.read_text, "the textfile"))
    assert path.stat().st_mode & 0o777 == 0o644

    folder.rename(tmp_path / "away")
    daemon.await_metric("source_up", 0, source="textfile")
    folder.mkdir()
    daemon.await_metric("source_up", 1, source="textfile")
    daemon.stop()
    assert list(folder.iterdir()) == [path] and daemon.log().count("cannot write") == 1


def test_tls_and_token(spawn, tmp_path):
    cert, key, token = (tmp_path / name for name in ("cert", "key", "token"))
    make_certificate(cert, key)
    token.write_text(" open-sesame\r\n", encoding="utf-8-sig")
    daemon = Daemon(spawn, tmp_path, "--only-pid", os.getpid(), "--tls-cert", cert,
                    "--tls-key", key, "--token-file", token)
    daemon.trust(cert)
    offers = ["", "Bearer ", "Bearer open", "Bearer open-sesameopen-sesame", "Bearer open-sesame"]
    assert daemon.url.startswith("https:") and status_of(daemon, "/healthz") == 200
    assert [status_of(daemon, "/metrics", Authorization=offer) for offer in offers] == [
        401, 401, 401, 401, 200]

    failed = memcreep("daemon", "--listen", "127.0.0.1:0", "--state-dir", tmp_path / "other",
                      "--tls-cert", cert, "--tls-key", token, status=1)
    assert "matching pair" in failed.stderr


def test_ipv6(spawn, tmp_path):
    addresses = pathlib.Path("/proc/net/if_inet6")
    if not addresses.exists() or "0" * 31 + "1" not in addresses.read_text():
        pytest.skip("this machine has no IPv6 loopback address")
    daemon = Daemon(spawn, tmp_path, "--only-pid", os.getpid(), "--listen", "[::1]:0")
    assert daemon.url.startswith("http://[::1]:") and status_of(daemon, "/metrics") == 200


LASTING = "1, but 2 to a service manager"


def under_manager(tmp_path):
    return {**os.environ, "NOTIFY_SOCKET": str(tmp_path / "notify")}


@pytest.mark.parametrize("args, status, words", [
    (("--listen", "10174"), 2, "HOST:PORT"),
    (("--listen", "127.0.0.1:70000"), 2, "HOST:PORT"),
    (("--listen", "::1:80"), 2, "HOST:PORT"),
    (("--explain", "on"), 2, "off, passive or full"),
    (("--tls-cert", "cert"), 2, "go together"),
    (("--interval", "0"), 2, "above zero"),
    (("extra",), 2, "unexpected argument"),
    (("--only-pid", 2**22 + 1), LASTING, "no process"),
    (("--textfile", "/no/such/folder.prom"), LASTING, "No such file"),
    (("--textfile", "."), LASTING, "Is a directory"),
    (("--token-file", "/dev/null"), LASTING, "empty"),
    (("--token-file", "/dev/zero"), LASTING, "larger than"),
    (("--token-file", __file__), LASTING, "one line"),
    (("--token-file", "missing"), LASTING, "No such file"),
    (("--tls-cert", __file__, "--tls-key", "."), LASTING, "Is a directory"),
    (("--tls-cert", __file__, "--tls-key", __file__), LASTING, "matching pair"),
])
def test_bad_input(tmp_path, args, status, words):
    for env, lasting in (None, 1), (under_manager(tmp_path), 2):
        done = memcreep("daemon", "--listen", "127.0.0.1:0", "--state-dir", "state", *args,
                        status=lasting if status == LASTING else status, cwd=tmp_path, env=env)
        assert words in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_what_is_taken_may_be_tried_again(tmp_path):
    def fails(*args, status):
        return memcreep("daemon", "--listen", "127.0.0.1:0", "--state-dir", tmp_path, *args,
                        "--only-pid", os.getpid(), status=status,
                        env=under_manager(tmp_path)).stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = fails("--listen", f"127.0.0.1:{taken.getsockname()[1]}", status=1)
    assert "already in use" in said and said.count("\n") == 1
    with socket.create_server(str(tmp_path / "socket"), family=socket.AF_UNIX):
        assert "already in use" in fails("--socket", tmp_path / "socket", status=1)
    assert "--socket" in fails("--socket", tmp_path / "no/such/socket", status=2)
