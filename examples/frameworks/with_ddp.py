"""Train with plain DistributedDataParallel.

torchrun --nproc-per-node 2 examples/frameworks/with_ddp.py [CONFIG] [--resume]
"""

import os

import torch
import torch.distributed as dist
from classifier import Classifier, parse_arguments, run
from torch.nn.parallel import DistributedDataParallel

import vidlabel_data as vd


@torch.no_grad()
def evaluate(model, loader, device):
    counts = torch.zeros(2, dtype=torch.int64, device=device)
    for batch in loader:
        batch = batch.to(device)
        is_right = (run(model, batch)["predicted"] == batch["label"])[~batch["is_padding"]]
        counts[0] += is_right.sum()
        counts[1] += len(is_right)
    dist.all_reduce(counts)
    return counts.tolist()


def save(parts, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({name: part.state_dict() for name, part in parts.items()}, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


def main():
    args = parse_arguments(__doc__, "runs/ddp")
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    torch.manual_seed(0)

    config = vd.load_config(args.config)
    train, val = config.loader("train"), config.loader("val")  # each finds its rank
    model = DistributedDataParallel(Classifier(len(train.dataset.class_names)).to(device))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)

    parts, checkpoint = {"model": model, "optimizer": optimizer, "loader": train}, args.output / "last.pt"
    if args.resume:
        for name, state in torch.load(checkpoint, map_location="cpu").items():
            parts[name].load_state_dict(state)

    for epoch in range(train.epoch, args.epochs):
        model.train()
        for batch in train:
            run(model, batch.to(device))["loss"].backward()
            optimizer.step()
            optimizer.zero_grad()
            # The loader's state is the same on every rank, so one rank saves it.
            if dist.get_rank() == 0 and (train.step % args.save_every == 0 or train.step == len(train)):
                save(parts, checkpoint)
        right, clips = evaluate(model.eval(), val, device)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: {right} of {clips} clips right")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
