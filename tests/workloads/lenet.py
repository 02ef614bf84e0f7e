"""Healthy. A LeNet on random images, which faults heavily: its large buffers come and go."""
import argparse
import time

import torch
from torch import nn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=float, default=60)
parser.add_argument("--pace", type=float, default=0, help="sleep between steps")
parser.add_argument("--fixed", action="store_true", help="no effect: already healthy")
args = parser.parse_args()

model = nn.Sequential(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2),
                      nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(),
                      nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(),
                      nn.Linear(84, 10))
opt = torch.optim.SGD(model.parameters(), lr=0.01)
end = time.monotonic() + args.seconds
while time.monotonic() < end:
    opt.zero_grad()
    x, y = torch.rand(64, 1, 28, 28), torch.randint(10, (64,))
    nn.functional.cross_entropy(model(x), y).backward()
    opt.step()
    time.sleep(args.pace)
