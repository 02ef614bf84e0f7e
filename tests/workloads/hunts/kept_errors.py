"""Bad batches are skipped and their exceptions saved for a summary. Each traceback keeps its
frames, and so the batch.

After https://github.com/pytorch/pytorch/issues/10348 and
https://github.com/facebookexperimental/triton/pull/727. --fixed saves the message only. Needs
torch.
"""
import sys
import time

import torch

FIXED = "--fixed" in sys.argv
model = torch.nn.Linear(784, 10)
skipped = []


def train_step(n):
    batch = torch.rand(256, 784)  # site: leak
    loss = model(batch).square().mean()
    if n % 2:
        raise FloatingPointError("the loss is not finite")
    loss.backward()


def guarded(n):
    try:
        train_step(n)
    except FloatingPointError as error:
        skipped.append(str(error) if FIXED else error)  # site: keep


def rss():
    with open("/proc/self/statm") as f:
        return int(f.read().split()[1]) * 4096


def main():
    end = time.monotonic() + 300
    n = 0
    while time.monotonic() < end and rss() < 1800 << 20:
        began = time.monotonic()
        guarded(n)
        n += 1
        if n == 10:
            print("ready", flush=True)
        busy = time.monotonic() - began
        time.sleep(max(0.1 - busy, 0.005))


if __name__ == "__main__":
    main()
