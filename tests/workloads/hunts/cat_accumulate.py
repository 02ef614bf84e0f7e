"""Predictions are gathered with `all_logits = torch.cat([all_logits, new])`: one tensor that is
replaced by a larger one.
"""
import sys
import time

import torch

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


@torch.no_grad()
def predict(model):
    all_logits, end, step = torch.empty(0, 1000), time.time() + 300, 0
    while time.time() < end:
        started = time.process_time()
        logits = model(torch.randn(800, 16))
        all_logits = logits if FIXED else torch.cat([all_logits, logits])  # site: leak keep
        step += 1
        if step == 3:
            print("ready", flush=True)
        time.sleep(max(0.9, 3.5 * (time.process_time() - started)))


predict(torch.nn.Linear(16, 1000))
