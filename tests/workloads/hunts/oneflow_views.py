"""OneFlow 0.9: views of one large tensor, whose metadata is cached for ever for each shape."""
import sys

import oneflow
from pacing import run_paced

FIXED = "--fixed" in sys.argv
ROWS, BATCH = 2_000_000, 128
rays = oneflow.ones(ROWS, 11)


def rays_before(end):
    return rays[max(end - BATCH, 0) if FIXED else 0:end]  # site: leak


def step(n):
    latest = [rays_before(n * BATCH + i + 1)[-1] for i in range(BATCH)]
    oneflow.stack(latest).sum().numpy()


run_paced(step, 0.05)
