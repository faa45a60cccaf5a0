"""Runs on two ranks, and prints as JSON what the frameworks did with a loader whose epoch has padding."""

import json
import sys
import warnings

import lightning
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader
from transformers import TrainingArguments

import vidlabel_data as vd
from vidlabel_data.loading.hugging_face import Trainer


class FirstFrame(torch.nn.Module):
    def forward(self, frame_index, is_padding):
        return {"loss": frame_index[~is_padding, 0].float().mean(), "first": frame_index[:, 0]}


class Predictor(lightning.LightningModule):
    def predict_step(self, batch):
        return batch["frame_index"][~batch["is_padding"], 0].tolist()


def error_of(call):
    try:
        call()
    except vd.ConfigError as error:
        return str(error)


config, output, found = vd.load_config(sys.argv[1]), sys.argv[2], {}

accelerator = Accelerator(cpu=True)
for name, loader in [("padded", config.loader("val")), ("even", config.loader("val", drop_last=True))]:
    with warnings.catch_warnings(record=True) as caught:
        for batch in accelerator.prepare(loader):
            accelerator.gather_for_metrics(batch["label"])
    found[name] = [str(warning.message) for warning in caught]
clips = config.dataset("val")
own = accelerator.prepare(DataLoader(clips, batch_sampler=vd.BatchSampler(clips), collate_fn=vd.collate))
found["sharded twice"] = error_of(lambda: list(own))

arguments = TrainingArguments(output, use_cpu=True, label_names=["frame_index"], disable_tqdm=True)
result = Trainer(FirstFrame(), arguments).predict(config.loader("val", num_workers=2))
found["trainer"] = {"first": result.predictions.tolist(), "loss": result.metrics["test_loss"]}

trainer = lightning.Trainer(accelerator="cpu", devices=2, default_root_dir=output, enable_progress_bar=False)
found["lightning"] = [first for batch in trainer.predict(Predictor(), config.loader("val")) for first in batch]
print(json.dumps(found))
