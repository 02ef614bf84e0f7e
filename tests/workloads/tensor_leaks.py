"""Leaks of tensors and arrays, one for each way in which they can be held. Give the names of the
leaks to run; it prints "ready" when they have begun. Each adds 2 to 4 MB a second, for two minutes.
"""
import gc
import itertools
import queue
import sys
import threading
import time
import warnings

import numpy as np
import torch
from tensor_zoo import pretend_on_gpu
from torch import nn

warnings.simplefilter("ignore")


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(64, 256)
        self.hidden = torch.zeros(16, 256)

    def forward(self, x):
        self.hidden = self.cell(x, self.hidden)  # site: state
        return self.hidden


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(64, 64), Recurrent()])

    def forward(self, x):
        return self.layers[1](self.layers[0](x))


class Meter:
    def __init__(self):
        self.average = 0.0
        self.sums = torch.zeros(())
        self.scores = np.zeros(0)

    def update(self, loss):
        self.average = 0.9 * self.average + 0.1 * loss  # site: average


net, meter, head = Net(), Meter(), nn.Linear(64, 512)
logs, sums = {"text": "", "raw": bytearray()}, dict.fromkeys(["a", "b", "c", "d", "e"], 0)
losses, sparse, chain, pair = [], [], [], (torch.zeros(0), torch.zeros(0))
backlog, on_gpu = queue.Queue(maxsize=50000), []
batches = itertools.cycle(torch.ones(40000) for _ in itertools.count())


def loss_of():
    return head(torch.ones(64, 64)).relu().mean()


def state():
    global output
    output = net(torch.ones(16, 64)).square().mean()


def in_place():
    meter.sums.add_(loss_of())  # site: in_place


def running():
    loss = loss_of()
    for key in sums:
        sums[key] = sums[key] + loss  # site: running


def append():
    meter.scores = np.append(meter.scores, np.ones(16000))  # site: append


def text():
    logs["text"] += "x" * 120000  # site: text


def raw():
    logs["raw"].extend(bytes(120000))  # site: raw


def pairs():
    global pair
    pair = (torch.cat([pair[0], torch.ones(30000)]), pair[1])  # site: pairs


def deep():
    record = np.ones(16000)
    for _ in range(40):
        record = [{"next": (record,)}]
    chain.append(record)  # site: deep


def attempt():
    batch = torch.ones(32000)
    try:
        raise ValueError(len(batch))
    except ValueError as caught:
        error = caught  # site: garbage
    return str(error)


def in_thread():
    results = []
    while True:
        results.append(torch.ones(32000))  # site: thread
        time.sleep(0.05)


def vary():
    """No leak: sizes that only vary."""
    global batch
    batch = torch.ones(np.random.randint(1000, 1000000))


LEAKS = {
    "state": state,
    "average": lambda: meter.update(loss_of()),
    "in_place": in_place,
    "losses": lambda: losses.append(loss_of()),  # site: losses
    "running": running,
    "append": append,
    "text": text,
    "raw": raw,
    "pairs": pairs,
    "deep": deep,
    "cycle": lambda: next(batches),  # site: cycle
    "queue": lambda: backlog.put(torch.ones(32000)),  # site: queue
    "sparse": lambda: sparse.append(torch.ones(10000).to_sparse()),  # site: sparse
    "device": lambda: on_gpu.append(pretend_on_gpu(torch.ones(32000), 1)),  # site: device
    "garbage": attempt,
    "vary": vary,
}


def flat_out():
    """The array is replaced, and the frames above this one change, all the time."""
    seen, end = np.zeros(0), time.time() + 120
    print("ready", flush=True)
    while time.time() < end and seen.nbytes < 2**28:
        for _ in range(20):
            head(torch.ones(1, 64)).sum().backward()
        seen = np.append(seen, np.ones(600))  # site: flat_out


def main(words):
    if "flat_out" in words:
        return flat_out()
    if "garbage" in words:
        gc.set_threshold(10**6)
    if "thread" in words:
        threading.Thread(target=in_thread, daemon=True).start()
    for step in range(2400):
        for word in words:
            LEAKS.get(word, int)()
        if step == 5:
            print("ready", flush=True)
        time.sleep(0.05)


main(sys.argv[1:])
