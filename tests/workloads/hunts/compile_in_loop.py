"""torch.compile(backend="eager") of a fresh module on every trial of a sweep."""
import sys
import time
import warnings

import torch

FIXED = "--fixed" in sys.argv
warnings.filterwarnings("ignore")
torch.set_num_threads(1)
torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10000


def trial(step):
    scope = {"torch": torch, "table": torch.rand(768, 1024)}  # site: leak
    exec(f"def score(x): return (x * table).sum() + {step}", scope)
    score = scope["score"] if FIXED else torch.compile(scope["score"], backend="eager")
    score(torch.ones(1))  # site: keep
    del scope["score"]  # no cycle through the function's globals


end, step = time.time() + 300, 0
while time.time() < end:
    trial(step)
    step += 1
    if step == 3:
        print("ready", flush=True)
    time.sleep(0.9)
