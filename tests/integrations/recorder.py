"""Runs under torchrun: runs the scripts that a JSON file lists, and records what this rank's loaders deliver.

Each script gets a fork of this process, so it starts afresh, yet the frameworks are imported only once.
"""

import gc
import json
import multiprocessing
import os
import runpy
import sys
from pathlib import Path

import lightning  # noqa: F401
import torch

import vidlabel_data as vd
import vidlabel_data.loading.hugging_face
from tests.datasets import visited


class Stopped(BaseException):
    """Stands for a lost machine."""


def run(job):
    record = {"train": [], "val": [], "weights": None}
    deliver = vd.Loader.__iter__

    def recording(loader):
        batches = record["train" if loader.options.shuffle else "val"]
        for batch in deliver(loader):
            if loader.options.shuffle and len(batches) == job["stop_after"]:
                raise Stopped
            decoded = loader.report()["measured"]["frames_decoded"]
            batches.append({"epoch": loader.epoch, "samples": visited([batch]), "decoded": decoded})
            yield batch

    def note_weights(module, inputs, output):
        if isinstance(module, torch.nn.Linear):
            record["weights"] = module.weight.flatten().tolist()

    vd.Loader.__iter__ = recording
    torch.nn.modules.module.register_module_forward_hook(note_weights)
    os.environ.update(MASTER_PORT=str(job["port"]), TORCHELASTIC_USE_AGENT_STORE="False")
    sys.argv = job["command"]
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    result = Path(f"{job['result']}-{os.environ['RANK']}")
    with result.with_suffix(".txt").open("w", encoding="utf-8") as sys.stdout:
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
        except Stopped:
            torch.distributed.barrier()  # the other rank may still be writing its checkpoint
    sys.stdout = sys.__stdout__
    result.with_suffix(".json").write_text(json.dumps(record))


if __name__ == "__main__":
    gc.freeze()  # or each collection in a fork would copy the pages of all that is imported
    for job in json.loads(Path(sys.argv[1]).read_text()):
        process = multiprocessing.get_context("fork").Process(target=run, args=(job,))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"{job['command']} failed")
