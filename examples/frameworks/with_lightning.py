"""Train with Lightning. Its checkpoints hold the loader's state, and no Trainer option needs changing.

torchrun --nproc-per-node 2 examples/frameworks/with_lightning.py [CONFIG] [--resume]
"""

import os

import lightning
import torch
from classifier import Classifier, parse_arguments, run
from lightning.pytorch.callbacks import ModelCheckpoint
from torchmetrics import SumMetric

import vidlabel_data as vd


class Task(lightning.LightningModule):
    def __init__(self, classes):
        super().__init__()
        self.model = Classifier(classes)
        self.right, self.clips = SumMetric(), SumMetric()

    def training_step(self, batch):
        return run(self.model, batch)["loss"]

    def validation_step(self, batch):
        is_right = (run(self.model, batch)["predicted"] == batch["label"])[~batch["is_padding"]]
        self.right.update(is_right.sum())
        self.clips.update(len(is_right))

    def on_validation_epoch_end(self):
        right, clips = int(self.right.compute()), int(self.clips.compute())  # summed over the ranks
        self.right.reset()
        self.clips.reset()
        if not self.trainer.sanity_checking:
            self.print(f"epoch {self.current_epoch}: {right} of {clips} clips right")

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-2)


def main():
    args = parse_arguments(__doc__, "runs/lightning")
    lightning.seed_everything(0)
    config = vd.load_config(args.config)
    train, val = config.loader("train"), config.loader("val")

    trainer = lightning.Trainer(
        max_epochs=args.epochs,
        devices=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        default_root_dir=args.output,
        callbacks=ModelCheckpoint(args.output, every_n_train_steps=args.save_every, save_last=True),
    )
    task = Task(len(train.dataset.class_names))
    trainer.fit(task, train, val, ckpt_path=args.output / "last.ckpt" if args.resume else None)


if __name__ == "__main__":
    main()
