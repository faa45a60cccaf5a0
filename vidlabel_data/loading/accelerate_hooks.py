"""What Accelerate expects of a loader that it has not wrapped. Nothing here acts unless the user runs Accelerate."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from vidlabel_data.errors import ConfigError, warn


class Iteration:
    """One pass over a loader. `accumulate` and `gather_for_metrics` read `end_of_dataloader` and `remainder`."""

    def __init__(self, device: Any = None) -> None:
        self._device = device
        self.end_of_dataloader = self.has_padding = False

    @property
    def remainder(self) -> int:
        """`gather_for_metrics` can only cut the end off the last batch, and our padding may be in any batch."""
        if self.has_padding:
            warn(
                "gather_for_metrics cannot drop this epoch's padding, so some samples count twice. Use "
                "`accelerator.gather`, also on batch['is_padding'], and leave those rows out. In place of "
                "transformers.Trainer, use vidlabel_data.loading.hugging_face.Trainer, which does that."
            )
        return 0

    def to_device(self, batch: Any) -> Any:
        if self._device is None:
            return batch
        return sys.modules["accelerate"].utils.send_to_device(batch, self._device)


@contextmanager
def iterating(found_ranks: int | None) -> Iterator[Iteration]:
    """Be Accelerate's active loader meanwhile. `found_ranks` is the loader's world size, unless the user gave it."""
    states = sys.modules.get("accelerate.state")
    if states is None or not states.is_initialized():
        yield Iteration()
        return
    state, gradients = states.AcceleratorState(), states.GradientState()
    mesh = getattr(state, "parallelism_config", None)
    replicas = state.num_processes // (mesh.tp_size * mesh.cp_size if mesh else 1)
    if found_ranks not in (None, replicas):
        raise ConfigError(
            f"The loader would share each epoch among {found_ranks} ranks, but Accelerate runs {replicas} replicas of "
            "the model. On CPUs, give Accelerator(cpu=True) or TrainingArguments(use_cpu=True). With tensor or context "
            "parallelism, give make_loader the data-parallel `rank` and `world_size`."
        )
    iteration = Iteration(state.device)
    gradients._add_dataloader(iteration)
    try:
        yield iteration
    finally:
        if gradients.initialized:
            gradients._remove_dataloader(iteration)


def refuse_wrapping(frame: FrameType | None, ranks: int) -> None:
    """Stop if the batch sampler that runs in `frame` is read by a wrapper that would lose samples or the place.

    These wrappers tell a batch sampler nothing, so the caller's name is the only sign of them.
    """
    caller = frame.f_back if frame else None
    if caller is None or caller.f_globals.get("__name__") != "accelerate.data_loader":
        return
    wrapper = caller.f_code.co_qualname.partition(".")[0]
    if wrapper == "SkipBatchSampler":
        raise ConfigError(
            "skip_first_batches makes a plain DataLoader, which keeps neither the fast order nor the place in the "
            "epoch. Leave it out: `accelerator.load_state` restores the place, and so does `loader.skip_to(epoch, "
            "step)`. In place of transformers.Trainer, use vidlabel_data.loading.hugging_face.Trainer."
        )
    if wrapper == "BatchSamplerShard" and ranks > 1:
        raise ConfigError(
            "Accelerate would share this rank's batches among the ranks again, and so lose most samples. "
            "Give `accelerator.prepare` a loader from vd.make_loader, or do not prepare this one."
        )
