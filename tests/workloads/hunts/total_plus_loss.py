"""`total += loss` in a validation loop without no_grad: one scalar holds every step's graph."""
import sys
import time

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(16, 1024), nn.Linear(1024, 4)

    def forward(self, x):
        h = torch.relu(self.up(x))  # site: leak
        return self.down(h)


def validate(model):
    total, end, step = 0, time.time() + 300, 0
    while time.time() < end:
        x, y = torch.randn(64, 16), torch.randint(4, (64,))
        loss = nn.functional.cross_entropy(model(x), y)
        total += loss.item() if FIXED else loss  # site: keep
        step += 1
        if step == 20:
            print("ready", flush=True)
        time.sleep(0.11)
    return total / step


validate(Net().eval())
