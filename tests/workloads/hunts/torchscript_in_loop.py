"""PyTorch 1.2: an SSIM loss that is a ScriptModule is constructed in every step."""
import sys

import torch
from pacing import run_paced
from torch.nn import functional

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


class Similarity(torch.jit.ScriptModule):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.ones(3, 1, 7, 7) / 49)

    @torch.jit.script_method
    def blur(self, image):
        return functional.conv2d(image, self.window, groups=3)

    @torch.jit.script_method
    def forward(self, a, b):
        mean_a, mean_b = self.blur(a), self.blur(b)
        spread = self.blur(a * a) - mean_a * mean_a + self.blur(b * b) - mean_b * mean_b
        joint = self.blur(a * b) - mean_a * mean_b
        light = (2 * mean_a * mean_b + 1e-4) / (mean_a * mean_a + mean_b * mean_b + 1e-4)
        return (light * (2 * joint + 9e-4) / (spread + 9e-4)).mean()


net = torch.nn.Conv2d(3, 3, 3, padding=1)
optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
built_once = Similarity()


def step(_):
    image = torch.rand(2, 3, 24, 24)
    similarity = built_once if FIXED else Similarity()  # site: leak
    loss = 1 - similarity(net(image), image)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


run_paced(step, 0.15)
