"""Train with Hugging Face's Trainer, through a subclass that takes loaders in the place of datasets.

torchrun --nproc-per-node 2 examples/frameworks/with_transformers.py [CONFIG] [--resume]
"""

import torch
from classifier import Classifier, parse_arguments
from transformers import TrainingArguments

import vidlabel_data as vd
from vidlabel_data.loading.hugging_face import Trainer


def count_right(results):
    is_right = results.predictions == results.label_ids  # the rows marked is_padding are gone by now
    return {"right": int(is_right.sum()), "clips": len(is_right)}


def main():
    args = parse_arguments(__doc__, "runs/transformers")
    training = TrainingArguments(
        args.output,
        num_train_epochs=args.epochs,
        learning_rate=1e-2,
        gradient_accumulation_steps=2,
        save_steps=args.save_every,
        save_total_limit=2,
        eval_strategy="epoch",
        label_names=["label"],  # a batch's `labels` are those of its objects
        use_cpu=not torch.cuda.is_available(),
        ddp_find_unused_parameters=False,
    )
    torch.manual_seed(0)
    config = vd.load_config(args.config)
    train, val = config.loader("train"), config.loader("val")

    model = Classifier(len(train.dataset.class_names))
    trainer = Trainer(model, training, train_dataset=train, eval_dataset=val, compute_metrics=count_right)
    trainer.train(resume_from_checkpoint=args.resume)
    for entry in trainer.state.log_history:
        if "eval_right" in entry:
            epoch, right, clips = round(entry["epoch"]) - 1, entry["eval_right"], entry["eval_clips"]
            trainer.accelerator.print(f"epoch {epoch}: {right} of {clips} clips right")
    trainer.accelerator.end_training()


if __name__ == "__main__":
    main()
