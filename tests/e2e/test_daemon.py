"""The daemon: which series it has, and how it serves them."""
import gzip
import os
import pathlib
import shutil
import signal
import socket
import ssl
import subprocess
import urllib.error
import urllib.request

import pytest
from monitoring import QUICK, Daemon, Metrics, Shell, json_lines
from support import memcreep, needs_root, wait_for, workload

pytestmark = needs_root


def status_of(daemon, path, **headers):
    try:
        return daemon.get(path, **headers).status
    except urllib.error.HTTPError as error:
        return error.code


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
    assert "the process map is full" in daemon.log()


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


def test_healthz_fails_when_ticks_stop(spawn, tmp_path):
    # The tick that has something to log blocks on a full pipe, and the server runs on.
    shell = Shell(spawn)
    reader, writer = os.pipe()
    daemon = Daemon(spawn, tmp_path, *QUICK, "--only-pid", shell.pid, log_pipe=(reader, writer))
    assert status_of(daemon, "/healthz") == 200
    filler = os.open(f"/proc/self/fd/{writer}", os.O_WRONLY | os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(filler, b".")
    shell.start(workload("leaker", "heap", 4, 200))
    wait_for(lambda: status_of(daemon, "/healthz") == 503, "/healthz to fail")
    assert status_of(daemon, "/metrics") == 200
    os.read(reader, 2**20)
    wait_for(lambda: status_of(daemon, "/healthz") == 200, "/healthz to recover")
    for fd in reader, writer, filler:
        os.close(fd)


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
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert],
                   check=True, capture_output=True)
    token.write_text("open-sesame\n")
    daemon = Daemon(spawn, tmp_path, "--only-pid", os.getpid(), "--tls-cert", cert,
                    "--tls-key", key, "--token-file", token)
    daemon.opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=cert)))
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


@pytest.mark.parametrize("args, status, words", [
    (("--listen", "10174"), 2, "HOST:PORT"),
    (("--listen", "127.0.0.1:70000"), 2, "HOST:PORT"),
    (("--listen", "::1:80"), 2, "HOST:PORT"),
    (("--explain", "on"), 2, "off, passive or full"),
    (("--tls-cert", "cert"), 2, "go together"),
    (("--interval", "0"), 2, "above zero"),
    (("extra",), 2, "unexpected argument"),
    (("--only-pid", 2**22 + 1), 1, "no process"),
    (("--textfile", "/no/such/folder.prom"), 1, "No such file"),
    (("--textfile", "."), 1, "Is a directory"),
    (("--token-file", "/dev/null"), 1, "empty"),
])
def test_bad_input(tmp_path, args, status, words):
    done = memcreep("daemon", "--listen", "127.0.0.1:0", "--state-dir", "state", *args,
                    status=status, cwd=tmp_path)
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = memcreep("daemon", "--listen", f"127.0.0.1:{taken.getsockname()[1]}",
                        "--state-dir", tmp_path, status=1)
    assert "already in use" in done.stderr and done.stderr.count("\n") == 1
