"""transformers.Trainer.evaluate keeps the logits of the whole evaluation set for compute_metrics:
by concatenation, which is the default, or with --lists as lists. --fixed keeps only the best token
of each. With --lists it also evaluates in short pieces, or those small arrays fragment the heap.
"""
import os
import sys
import tempfile
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments

FIXED, LISTS = "--fixed" in sys.argv, "--lists" in sys.argv
torch.set_num_threads(1)


class Tokens(torch.utils.data.Dataset):
    def __len__(self):
        return 8 if FIXED and LISTS else 100000

    def __getitem__(self, i):
        ids = torch.randint(8000, (32,))
        return {"input_ids": ids, "labels": ids}


class Pace(TrainerCallback):
    steps, cpu, end = 0, 0.0, time.time() + 300

    def on_prediction_step(self, *a, **k):
        self.steps += 1
        if self.steps == 5:
            print("ready", flush=True)
        if time.time() > self.end:
            os._exit(0)
        time.sleep(max(0.25, 3.5 * (time.process_time() - self.cpu) if self.cpu else 0))
        self.cpu = time.process_time()


model = GPT2LMHeadModel(GPT2Config(vocab_size=8000, n_positions=32, n_embd=16, n_layer=1, n_head=2,
                                   bos_token_id=0, eos_token_id=0))
args = TrainingArguments(tempfile.gettempdir(), per_device_eval_batch_size=1, use_cpu=True,
                         eval_accumulation_steps=8, report_to=[], disable_tqdm=True,
                         eval_do_concat_batches=not LISTS)
trainer = Trainer(
    model, args, eval_dataset=Tokens(), callbacks=[Pace()], compute_metrics=lambda p: {},
    preprocess_logits_for_metrics=(lambda logits, _: logits.argmax(-1)) if FIXED else None)
while True:
    trainer.evaluate()  # site: leak keep
