"""What a tenant must not be able to make root do."""
import os
import pathlib
import re
import subprocess

import pytest
from explaining import explain, start_ready
from monitoring import restore_history
from support import (MEMCREEP, NOBODY, PYTHON, ROOT, children, memcreep, needs_root, wait_for,
                     workload)

pytestmark = needs_root

CLAIMS = """import os, sys, time
kept, leak = [], compile("kept.append(bytes(4000))", sys.argv[1], "exec")
print("ready", flush=True)
for step in range(9000):
    exec(leak)
    time.sleep(0.02)
    if step == 100 and sys.argv[2:]:
        os.setuid(int(sys.argv[2]))
"""


@pytest.mark.parametrize("prefix, later_uid, quoted", [
    ([], [], "secret"), (["setpriv", "--bounding-set=-all", "--inh-caps=-all"], [], None),
    (["unshare", "--map-root-user"], [], None), ([], [NOBODY], None),
], ids=["root", "no-capabilities", "user-namespace", "drops-its-rights"])
def test_a_file_is_quoted_only_if_the_target_can_read_it(spawn, public, prefix, later_uid, quoted):
    secret = public / "secret"
    secret.write_text("secret\n")
    secret.chmod(0o600)
    os.chown(secret, 1234, 1234)
    job = start_ready(spawn, *prefix, PYTHON, "-c", CLAIMS, secret, *later_uid)
    if later_uid:
        run = spawn(MEMCREEP, "explain", "--json", "--duration", 12, job.pid,
                    stdout=subprocess.PIPE)
        assert f'"file": "{secret}"' in (text := run.stdout.read()) and '"secret"' not in text
    else:
        assert [(s["file"], s["source"]) for s in explain(job)["sites"]] == [(str(secret), quoted)]


@pytest.fixture
def leaker(spawn):
    return spawn(*workload("leaker", "heap", 3, 200))


@pytest.mark.parametrize("option", ["--folded", "--pprof", "--html"])
@pytest.mark.parametrize("link_to, path", [("precious", "link"), ("new", "link"),
                                           (".", "link/precious"), ("precious", "ours")])
def test_no_output_follows_another_users_link(leaker, tmp_path, option, link_to, path):
    (tmp_path / "precious").write_text("precious")
    (tmp_path / "link").symlink_to(link_to)
    (tmp_path / "ours").symlink_to("link")
    os.lchown(tmp_path / "link", NOBODY, NOBODY)
    done = memcreep("explain", "--duration", 1, option, tmp_path / path, leaker.pid, status=1)
    assert "another user's symbolic link" in done.stderr
    assert (tmp_path / "precious").read_text() == "precious" and not (tmp_path / "new").exists()


def test_our_own_links_and_descriptors_are_written_to(leaker, tmp_path):
    (tmp_path / "link").symlink_to("page.html")
    (tmp_path / "page.html").touch(0o600)
    done = memcreep("explain", "--duration", 9, "--html", tmp_path / "link", "--pprof", os.devnull,
                    "--folded", "/dev/stderr", leaker.pid)
    assert re.search(r"heap.* \d+$", done.stderr, re.M)
    assert (tmp_path / "link").is_symlink() and "</html>" in (tmp_path / "page.html").read_text()
    assert (tmp_path / "page.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("redirection", [">&-", ">&- 2>&-", "| true"])
def test_files_outlive_a_closed_output(leaker, tmp_path, redirection):
    subprocess.run(f"""
        {MEMCREEP} explain --duration 9 --folded folded --html explain {leaker.pid} {redirection}
        {MEMCREEP} watch --duration 2 --html watch {leaker.pid} {redirection}
        {MEMCREEP} analyze --html analyze {ROOT}/tests/fixtures/logs/plain.csv {redirection}
        {MEMCREEP} report --html report --state-dir {restore_history(tmp_path / "s")} {redirection}
    """, shell=True, cwd=tmp_path, timeout=200)
    assert re.fullmatch(r"(.* \d+\n)+", (tmp_path / "folded").read_text())
    for name in "explain", "watch", "analyze", "report":
        assert re.fullmatch(r"<!doctype.*</html>\n", (tmp_path / name).read_text(), re.S)


def test_a_tenants_files_are_parsed_with_no_rights(spawn, leaker):
    run = spawn(MEMCREEP, "explain", "--duration", 120, leaker.pid, stdout=subprocess.DEVNULL)

    def descendants(pid):
        return [below for child in children(pid) for below in (child, *descendants(child))]

    def parsers():
        try:
            return [pid for pid in descendants(run.pid)
                    if "/leaker" in pathlib.Path(f"/proc/{pid}/maps").read_text()]
        except OSError:
            return []
    parser, = wait_for(parsers, "the program's file to be mapped")
    status = dict(re.findall(r"(\w+):\s+(.*)", pathlib.Path(f"/proc/{parser}/status").read_text()))
    assert [int(status[key], 16) for key in ("CapEff", "CapPrm", "CapAmb")] == [0, 0, 0]
    assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
    assert status["Uid"].split()[1:] == [str(NOBODY)] * 3


def test_a_parser_that_dies_costs_only_the_native_frames(spawn):
    job = start_ready(spawn, *workload("doomed", 100))
    run = spawn(MEMCREEP, "explain", "--duration", 9, job.pid, stdout=subprocess.PIPE)

    def parser_at_work():
        return [pid for helper in children(run.pid) for pid in children(helper)
                if "anon_inode:[perf_event]" in subprocess.getoutput(f"ls -l /proc/{helper}/fd")]
    os.kill(wait_for(parser_at_work, "a watchpoint")[0], 9)
    text = run.stdout.read()
    assert run.wait() == 0 and "`history`" in text and "crashed or hung" in text


def test_capabilities_without_root_outlast_a_look_at_roots_process(leaker, public):
    names = "+bpf,+perfmon,+sys_ptrace,+dac_read_search,+setuid,+setgid,+sys_admin"
    answer = explain(leaker, program=["setpriv", f"--reuid={NOBODY}", f"--inh-caps={names}",
                                      f"--ambient-caps={names}", public / "memcreep"])
    assert answer["sites"][0]["evidence"] == "allocated"
