"""Leaks for so many seconds, and then runs into a limit on its data that it has set itself.

doomed.py SECONDS [torch] [start_up] [unlimited] [undumpable]
"""
import ctypes
import re
import resource
import sys
import time

STEP_SECONDS, STEP_BYTES = 0.1, 256 << 10
SECONDS, WORDS = float(sys.argv[1]), sys.argv[2:]
data_set, history = [], []


def start_up():
    for _ in range(100):
        data_set.append(b"d" * STEP_BYTES)
        time.sleep(STEP_SECONDS)


def set_limit():
    with open("/proc/self/status") as status:
        used = int(re.search(r"VmData:\s+(\d+)", status.read())[1]) << 10
    limit = used + int(SECONDS / STEP_SECONDS * STEP_BYTES)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def train(step):
    if "unlimited" not in WORDS:
        set_limit()
    print("ready", flush=True)
    for _ in range(int(2 * SECONDS / STEP_SECONDS)):
        history.append(step())  # site: keep
        time.sleep(STEP_SECONDS)


if "undumpable" in WORDS:
    ctypes.CDLL(None).prctl(4, 0)
if "start_up" in WORDS:
    start_up()
if "torch" in WORDS:
    import torch
    train(lambda: torch.ones(STEP_BYTES // 4))
else:
    train(lambda: b"x" * STEP_BYTES)
