"""SpikingJelly: a converted model is evaluated over 16 time steps, with no no_grad()."""
import sys

import torch
from pacing import run_paced
from spikingjelly.activation_based import ann2snn, functional
from torch import nn

FIXED = "--fixed" in sys.argv
TIME_STEPS = 16
torch.set_num_threads(1)

ann = nn.Sequential(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2),
                    nn.Conv2d(16, 16, 3, padding=1), nn.ReLU(), nn.Flatten(),
                    nn.Linear(16 * 14 * 14, 10))
images, labels = torch.rand(64, 1, 28, 28), torch.randint(10, (64,))
snn = ann2snn.Converter(mode="max", dataloader=[(images, labels)])(ann).eval()
spikes = None


def step(_):
    global spikes
    functional.reset_net(snn)
    with torch.set_grad_enabled(not FIXED):
        spikes = functional.multi_step_forward(images.expand(TIME_STEPS, -1, -1, -1, -1), snn)
    (spikes.mean(0).argmax(1) == labels).sum().item()


run_paced(step, 1)
