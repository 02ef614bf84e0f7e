"""Two gloo ranks, of which only rank 1 keeps its hard examples, as views of whole batches."""
import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


def start_ranks():
    """They meet through a file, since torchrun's store listens on every interface."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, (f"file://{folder}/store",), nprocs=2)


def main(rank, store):
    dist.init_process_group("gloo", store, rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(nn.Linear(1024, 4))
    opt = torch.optim.SGD(model.parameters(), 0.01)
    hard = {}
    for step in range(3600):
        x = torch.randn(96, 1024)  # site: leak
        loss = model(x).square().mean(1)
        opt.zero_grad()
        loss.mean().backward()
        opt.step()
        if dist.get_rank() == 1:
            worst = x[int(loss.argmax())]
            hard[step] = worst[:8].tolist() if FIXED else worst[:8]  # site: keep
        if step == 20 and dist.get_rank() == 0:
            print("ready", flush=True)
        time.sleep(0.075)
    dist.destroy_process_group()


if __name__ == "__main__":
    start_ranks()
