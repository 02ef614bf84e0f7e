"""many_ranks.py RANKS WORKERS: each rank has that many DataLoader workers. The last rank keeps
every batch, or with --workers every worker does. It prints "ready" once all are at work.
"""
import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset

RANKS, WORKERS = map(int, sys.argv[1:3])


class Images(Dataset):
    def __init__(self):
        self.seen = []

    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        image = torch.rand(3, 128, 128)
        if "--workers" in sys.argv:
            self.seen.append(image)  # site: worker
        return image


def train(rank, started):
    previews, end = [], time.time() + 300
    loader = DataLoader(Images(), num_workers=WORKERS, multiprocessing_context="fork")
    for step, batch in enumerate(loader):
        if rank == RANKS - 1 and "--workers" not in sys.argv:
            previews.append(batch.clone())  # site: rank
        if step == 2 * WORKERS and started.wait() == 0:
            print("ready", flush=True)
        if time.time() > end:
            break
        time.sleep(0.1)


if __name__ == "__main__":
    barrier = torch.multiprocessing.get_context("spawn").Barrier(RANKS)
    torch.multiprocessing.spawn(train, (barrier,), nprocs=RANKS)
