"""A LightningModule collects step outputs for an epoch-end hook and never clears them."""
import logging
import sys
import time
import warnings

import lightning as L
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

FIXED = "--fixed" in sys.argv
warnings.filterwarnings("ignore")
logging.disable(logging.INFO)
torch.set_num_threads(1)


class Classifier(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1200))
        self.step_outputs = []

    def forward(self, x):
        return self.net(x)  # site: leak

    def training_step(self, batch, batch_idx):
        x, y = batch
        logits = self(x)
        loss = nn.functional.cross_entropy(logits, y)
        self.log("loss", loss)
        self.step_outputs.append({"logits": logits.detach(), "y": y})  # site: keep
        if self.global_step == 20:
            print("ready", flush=True)
        time.sleep(0.055)
        return loss

    def on_train_epoch_end(self):
        recent = self.step_outputs[-40:]
        self.log("acc", torch.cat([o["logits"].argmax(1) == o["y"] for o in recent]).float().mean())
        if FIXED:
            self.step_outputs.clear()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


def main():
    data = TensorDataset(torch.randn(2560, 32), torch.randint(1000, (2560,)))
    trainer = L.Trainer(max_time="00:00:05:00", max_epochs=-1, logger=False,
                        enable_checkpointing=False, enable_progress_bar=False,
                        enable_model_summary=False, accelerator="cpu")
    trainer.fit(Classifier(), DataLoader(data, batch_size=64))


main()
