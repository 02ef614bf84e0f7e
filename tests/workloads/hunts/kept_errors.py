"""Bad batches are skipped and their exceptions saved for a summary. Each traceback keeps its
frames, and so the batch.

After https://github.com/pytorch/pytorch/issues/10348 and
https://github.com/facebookexperimental/triton/pull/727. --fixed saves the message only. Needs
torch.
"""
import sys

import torch
from pacing import run_paced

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


run_paced(guarded, 0.1)
