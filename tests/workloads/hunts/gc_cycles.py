"""The collector is off for speed, as large training scripts have it, and each step's record refers
to itself.
"""
import gc
import sys
import time

import torch

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


class Step:
    def __init__(self, batch):
        self.batch = batch
        if not FIXED:
            self.on_done = self.summary  # site: keep

    def summary(self):
        return self.batch.mean().item()


def train():
    gc.disable()
    end, step = time.time() + 300, 0
    while time.time() < end:
        batch = torch.randn(100, 1024)  # site: leak
        Step(batch).summary()
        step += 1
        if step == 10:
            print("ready", flush=True)
        time.sleep(0.1)


train()
