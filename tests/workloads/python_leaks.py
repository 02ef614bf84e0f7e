"""Leaks in plain Python, one for each way in which memory can be held. It needs no packages, so it
runs on every CPython. Give the names of the leaks to run; it prints "ready" when they have begun.
"""
import array
import collections
import ctypes
import functools
import gc
import os
import random
import sys
import threading
import time

SECRET = "the_users_own_data"
HEADER = ",".join(f"field{i:03d}" for i in range(500))


def payload():
    return bytes(4000)  # site: payload


class Recorder:
    def __init__(self):
        self.name = "recorder"
        self.outputs = []


class Trainer:
    def __init__(self):
        self.epoch = 0
        self.callbacks = [Recorder()]


class Registry:
    instances = []


class Slotted:
    __slots__ = ("first", "queue")

    def __init__(self):
        self.queue = collections.deque()


def make_logger():
    seen = []

    def log():
        seen.append(payload())
    return log


@functools.lru_cache(maxsize=None)
def decode(index):
    return payload()


def remember(value, memo=[]):
    memo.append(value)


def read_ahead():
    staged = {}
    while True:
        staged[len(staged)] = payload()
        yield


def in_thread():
    backlog = []
    while True:
        backlog.append(bytes(4000))  # site: thread
        time.sleep(0.02)


def in_worker():
    batches = []
    while True:
        batches.append(bytes(4000))  # site: worker
        time.sleep(0.02)


def small_objects(step):
    numbers.extend([step + i / 7 for i in range(400)])  # site: small


def in_c_library(step):
    libc.malloc(40000)  # site: library
    losses.append(step / 7)


def add_text(step):
    global transcript
    transcript = transcript + "x" * 20000  # site: text


def fail():
    batch = bytes(20000)
    raise ValueError(len(batch))


def keep_error(step):
    try:
        fail()
    except ValueError as error:
        errors.append(error)  # site: errors


class Step:
    def __init__(self, step):
        self.batch = bytes(20000)
        self.done = self.finish  # site: cycles

    def finish(self):
        pass


@functools.lru_cache(maxsize=50000)
def lookup(index):
    return bytes(20000)


def nest(step):
    record = bytes(20000)
    for _ in range(20):
        record = {"inner": record}
    nested.append(record)  # site: nested


def join(step):
    global joined, past
    joined = joined + [bytes(20000)]  # site: joined
    past += (bytes(20000),)  # site: past
    ranked.append(bytes(20000))  # site: ranked
    ranked.sort(key=len)


class Sample:
    """In a cycle, but no garbage."""

    def __init__(self):
        self.batch = bytes(20000)
        self.first, self.second = lambda: self.batch, lambda: self.batch


class Sessions:
    def __init__(self):
        self._buffers = {"".join(SECRET): []}


def split_rows(step):
    """An innocent line touches the pages first."""
    for i in range(20):
        len(HEADER.split(","))
        row = HEADER[:500].split(",")
        rows[step, i] = row  # site: rows


def churn(step):
    """Containers of every size come and go, in cycles, and the collector runs all the time."""
    for _ in range(20):
        node = {"items": [[i] for i in range(random.randrange(200))]}
        node["self"] = node
        recent.append(node)
    if step % 50 == 0:
        gc.collect()


trainer, slotted, log, reader = Trainer(), Slotted(), make_logger(), read_ahead()
untracked, members, numbers, losses, history = {}, set(), [], [], []
by_name = {"train": [], "".join(SECRET): []}
by_class = collections.defaultdict(list)
recent, ring = collections.deque(maxlen=300), collections.deque(maxlen=100)
hidden = threading.local()
hidden.rows = [None] * 20
transcript, errors, samples, nested, rows = "", [], array.array("d"), [], {}
joined, past, ranked, alive, sessions = [], (), [], [], Sessions()
libc = ctypes.CDLL(None)

LEAKS = {
    "attribute": lambda step: trainer.callbacks[0].outputs.append(payload()),
    "closure": lambda step: log(),
    "class": lambda step: Registry.instances.append(payload()),
    "lru_cache": decode,
    "slot": lambda step: slotted.queue.append(payload()),
    "default": lambda step: remember(payload()),
    "generator": lambda step: next(reader),
    "untracked": lambda step: untracked.update({step: SECRET * 200 + str(step)}),
    "set": lambda step: members.add(payload() + str(step).encode()),
    "keys": lambda step: [kept.append(payload()) for kept in by_name.values()],
    "classes": lambda step: [by_class[i].append(bytes(600)) for i in range(30)],
    "nameless": lambda step: hidden.rows.append(payload()),
    "history": lambda step: history.append(payload()),
    "ring": lambda step: ring.append(payload()),
    "small": small_objects,
    "library": in_c_library,
    "text": add_text,
    "errors": keep_error,
    "cycles": Step,
    "samples": lambda step: samples.frombytes(bytes(20000)),  # site: samples
    "bounded": lambda step: lookup(step),  # site: bounded
    "nested": nest,
    "rows": split_rows,
    "join": join,
    "alive": lambda step: alive.append(Sample()),
    "sessions": lambda step: sessions._buffers[SECRET].append(bytes(20000)),
    "churn": churn,
}


def main(words):
    ring.extend(payload() for _ in range(ring.maxlen))
    ballast = [[] for word in words if word.isdigit() for _ in range(int(word))]
    if "freeze" in words and sys.version_info >= (3, 7):
        gc.freeze()
    if "cycles" in words:
        gc.disable()
    if "worker" in words and os.fork() == 0:
        in_worker()
    for _ in range(words.count("thread")):
        threading.Thread(target=in_thread, daemon=True).start()
    if "exit" in words:
        print("ready", flush=True)
        libc.pthread_exit(None)
    leaks = [LEAKS[word] for word in words if word in LEAKS]
    for step in range(10**9):
        for leak in leaks:
            leak(step)
        if step == 3:
            print("ready", len(ballast), flush=True)
        if "churn" not in words:
            time.sleep(0.02)


main(sys.argv[1:])
