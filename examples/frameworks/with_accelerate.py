"""Train with Accelerate, accumulating gradients. `save_state` and `load_state` include the loader's place.

torchrun --nproc-per-node 2 examples/frameworks/with_accelerate.py [CONFIG] [--resume]
"""

import torch
from accelerate import Accelerator
from classifier import Classifier, parse_arguments, run

import vidlabel_data as vd

ACCUMULATED = 2


@torch.no_grad()
def evaluate(model, loader, accelerator):
    results = []
    for batch in loader:
        is_right = run(model, batch)["predicted"] == batch["label"]
        is_right, is_padding = accelerator.gather((is_right, batch["is_padding"]))
        results += is_right[~is_padding].tolist()
    return sum(results), len(results)


def main():
    args = parse_arguments(__doc__, "runs/accelerate")
    accelerator = Accelerator(gradient_accumulation_steps=ACCUMULATED, cpu=not torch.cuda.is_available())
    torch.manual_seed(0)

    config = vd.load_config(args.config)
    train, val = config.loader("train"), config.loader("val")
    model = Classifier(len(train.dataset.class_names))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    model, optimizer, train, val = accelerator.prepare(model, optimizer, train, val)
    if args.resume:
        accelerator.load_state(args.output)  # no skip_first_batches: the loader is in its place

    for epoch in range(train.epoch, args.epochs):
        model.train()
        for batch in train:
            with accelerator.accumulate(model):
                accelerator.backward(run(model, batch)["loss"])
                optimizer.step()
                optimizer.zero_grad()
            if train.step % (args.save_every * ACCUMULATED) == 0 or train.step == len(train):
                accelerator.save_state(args.output)
        right, clips = evaluate(model.eval(), val, accelerator)
        accelerator.print(f"epoch {epoch}: {right} of {clips} clips right")
    accelerator.end_training()


if __name__ == "__main__":
    main()
