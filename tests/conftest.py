"""What every test shares: processes that end with their test, and the closing line."""
import contextlib
import fcntl
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile

import pytest

pytest.register_assert_rewrite("explaining", "guest", "monitoring", "node", "pools",
                               "prometheus", "support")

from support import BUILD, MEMCREEP, ROOT  # noqa: E402 (after the line above, which it needs)
from terminal import Terminal  # noqa: E402


@pytest.fixture
def spawn():
    """Starts a process in a process group of its own, which is killed when the test ends."""
    started = []

    def start(*argv, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("text", True)
        started.append(subprocess.Popen([str(a) for a in argv], start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def public():
    """A folder that any user can write to, with memcreep and some workloads in it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o1777)
        for program in (MEMCREEP, BUILD / "tests/workloads/leaker",
                        ROOT / "tests/workloads/doomed.py"):
            shutil.copy(program, folder)
        yield pathlib.Path(folder)


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture(autouse=True)
def no_sanitizer_reports(tmp_path_factory, monkeypatch):
    """Fails a test in which any instrumented process complained, even one that was killed."""
    folder = tmp_path_factory.mktemp("sanitizers")
    for name in "ASAN", "UBSAN", "TSAN":
        monkeypatch.setenv(f"{name}_OPTIONS", f"log_path={folder}/report")
    yield
    if reports := "".join(report.read_text() for report in folder.iterdir()):
        pytest.fail(reports)


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    """A test that is marked `alone` waits until no other worker is in a test."""
    is_alone = request.node.get_closest_marker("alone")
    with open(tmp_path_factory.getbasetemp().parent / "turn", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        yield


def pytest_configure():
    """A shell's background job ignores SIGINT, and so would every process that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (not item.get_closest_marker("slow"),
                                 bool(item.get_closest_marker("alone"))))


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(outcome, []))
                                       for outcome in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + f", {skipped} skipped" * bool(skipped))
