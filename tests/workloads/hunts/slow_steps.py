"""A large-model cadence: one step takes 12 s, and each keeps its 48 MB of logits."""
import sys
import time

import torch

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


def train():
    history, end = [], time.time() + 300
    while time.time() < end:
        logits = torch.ones(12, 1 << 20)  # site: leak
        history.append(logits.mean().item() if FIXED else logits)  # site: keep
        if len(history) == 1:
            print("ready", flush=True)
        time.sleep(12)


train()
