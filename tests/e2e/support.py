"""Paths and small helpers for the end-to-end tests."""
import json
import os
import pathlib
import re
import subprocess
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("MEMCREEP_BUILD", ROOT / "build"))
MEMCREEP = pathlib.Path(os.environ.get("MEMCREEP_BINARY", BUILD / "memcreep"))
PYTHON = "/usr/bin/python3"
NOBODY = 65534
KIB, MIB, GIB = 2**10, 2**20, 2**30

# Workloads run side by side, so each keeps to one compute thread.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# Under sudo, watch would run them as a user who may not be able to read the build.
os.environ.pop("SUDO_UID", None)

needs_root = pytest.mark.skipif(os.geteuid() != 0 and not os.environ.get("CI"),
                                reason="loading probes needs root: run sudo make test")


def workload(name, *args):
    """The command line of tests/workloads/NAME, whether that is Python or compiled."""
    script = ROOT / "tests/workloads" / f"{name}.py"
    program = [PYTHON, script] if script.exists() else [BUILD / "tests/workloads" / name]
    return [str(word) for word in (*program, *args)]


def as_user(uid):
    """Options for subprocess."""
    return {"user": uid, "group": uid, "extra_groups": [], "cwd": "/"}


def memcreep(*args, status=0, timeout=300, program=(MEMCREEP,), **options):
    """Runs memcreep to its end and checks its exit status."""
    done = subprocess.run([*program, *map(str, args)], capture_output=True, text=True,
                          timeout=timeout, **options)
    assert done.returncode == status, done.stderr
    return done


def memcreep_json(command, *args, **options):
    return json.loads(memcreep(command, "--json", *args, **options).stdout)


def children(pid):
    """Those of its first thread."""
    return list(map(int, pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def status_number(pid, key):
    """From /proc/PID/status, with sizes in bytes."""
    text = pathlib.Path(f"/proc/{pid}/status").read_text()
    number, unit = re.search(rf"^{key}:\s+(\d+)( kB)?", text, re.M).groups()
    return int(number) * (KIB if unit else 1)


def wait_for(condition, what, seconds=60):
    """Polls until condition() is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def start_training(spawn, name, *args):
    """Starts a PyTorch workload, and returns once it has been seen to pause after three steps."""
    job = spawn(*workload(name, "--seconds", 600, *args), stdout=subprocess.DEVNULL,
                env={**os.environ, "TMPDIR": str(BUILD)})
    pauses = set()

    def has_paused():
        if "nanosleep" in pathlib.Path(f"/proc/{job.pid}/wchan").read_text():
            pauses.add(status_number(job.pid, "voluntary_ctxt_switches"))
        return len(pauses) >= 3
    wait_for(has_paused, "the first steps", seconds=240)
    return job
