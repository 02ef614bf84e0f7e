"""An ordinary DataLoader with 16 workers; the main process keeps one sample of every batch."""
import sys
import time

import torch

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        return torch.rand(3, 128, 128)


previews, end = [], time.time() + 300
for step, batch in enumerate(torch.utils.data.DataLoader(Images(), batch_size=4, num_workers=16)):
    previews.append(batch[0].mean().item() if FIXED else batch[0].clone())  # site: leak keep
    if step == 40:
        print("ready", flush=True)
    if time.time() > end:
        break
    time.sleep(0.05)
