"""The pages that --html writes, as headless Chromium sees them."""
import html.parser
import os
import shutil
import subprocess

from fake_nvml import FakeNvml
from monitoring import QUICK, restore_history, watch_text
from support import GIB, MIB, PYTHON, memcreep, needs_root, workload

HOSTILE = "<img src=x onerror=\"document.title='run'\">"


class Page(html.parser.HTMLParser):
    """The document after the browser has loaded it."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(subprocess.run(
            ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             "--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0),
             f"--user-data-dir={path.parent / 'profile'}", "--dump-dom", path.as_uri()],
            capture_output=True, text=True, check=True, timeout=200).stdout)
        assert not [(tag, attributes) for tag, attributes in self.elements
                    if tag in ("script", "img", "link", "iframe")
                    or {"src", "href"} & attributes.keys()]
        assert "url(" not in self.text and "@import" not in self.text

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, name):
        return sum(attributes.get("class") == name for _, attributes in self.elements)


def test_analyze(tmp_path):
    log, path = tmp_path / "log.csv", tmp_path / "page.html"
    log.write_text("seconds,\"" + HOSTILE.replace('"', '""') + " (bytes)\"\n"
                   + "".join(f"{t},{GIB + t * MIB // 10}\n" for t in range(0, 7200, 10)))
    memcreep("analyze", "--limit", "2GiB", "--html", path, log)
    page = Page(path)
    assert HOSTILE in page.text and "growing by 360 MiB/h" in page.text
    assert [page.count(name) for name in ("series", "episode", "forecast", "limit")] == [1, 1, 1, 1]


def test_risk_before_any_verdict(tmp_path):
    log, path = tmp_path / "log.csv", tmp_path / "page.html"
    log.write_text("seconds,bytes\n" + "".join(f"{t},{t * MIB}\n" for t in range(0, 900, 10)))
    memcreep("analyze", "--limit", "1GiB", "--html", path, log)
    page = Page(path)
    assert "At risk. Host memory is rising by 3.5 GiB/h" in page.text
    assert [page.count(name) for name in ("episode", "warning", "forecast")] == [0, 1, 1]


def test_report(tmp_path):
    path = tmp_path / "page.html"
    memcreep("report", "--state-dir", restore_history(tmp_path / "state"), "--html", path)
    page = Page(path)
    assert all(words in page.text for words in ("slurm job 77314", "killed pid 4182", "train.py:88",
                                                "history.append(loss)", "Held by"))
    assert page.count("death") == 2 and page.text.index("Held by") < page.text.index("How it ended")
    assert page.count("series") == 2 and page.count("own") == 2 and page.count("forecast") == 0


@needs_root
def test_watch(tmp_path, spawn):
    path, nvml = tmp_path / "page.html", FakeNvml(tmp_path)
    leaker = spawn(shutil.copy(workload("leaker")[0], tmp_path / "<img>&"), "heap", 3, 200)
    nvml.set(f"gpu GPU-a {80 * GIB}", f"compute {leaker.pid} {GIB}")
    watch_text(spawn, r"device 1\.0 GiB.*growing", *QUICK, "--html", path, leaker.pid,
               env=nvml.environment())
    page = Page(path)
    assert f"<img>& (pid {leaker.pid})" in page.text and "Anonymous memory" in page.text
    assert [page.count(name) for name in ("series", "episode", "forecast")] == [2, 1, 1]


@needs_root
def test_explain(tmp_path, spawn):
    script, path = tmp_path / "train.py", tmp_path / "page.html"
    script.write_text(f"""import time
def step(): kept.append(b"x" * 200000)  # </code>{HOSTILE}
step.__code__ = step.__code__.replace(co_name={HOSTILE!r})
kept = []
print(flush=True)
for _ in range(4000):
    step()
    time.sleep(0.05)
""")
    target = spawn(PYTHON, script, stdout=subprocess.PIPE)
    target.stdout.readline()
    memcreep("explain", "--duration", "9s", "--html", path, target.pid)
    page = Page(path)
    assert f"</code>{HOSTILE}" in page.text and "train.py:2" in page.text and page.count("own") == 2
    assert page.count("folded") and not page.count("native") and ("details", {}) in page.elements


@needs_root
def test_watch_draws_each_process(tmp_path, spawn):
    path = tmp_path / "page.html"
    leaker = spawn(*workload("leaker", "copy_on_write", 3, 200, "-b", 200))
    watch_text(spawn, "growing", *QUICK, "--html", path, leaker.pid)
    page = Page(path)
    assert page.count("process c0") == page.count("process c1") == 1
    assert f"pid {leaker.pid} leaker" in page.text and "At the last look" in page.text
