"""What Accelerate expects of a loader that it has not wrapped. Nothing here acts unless the user runs Accelerate."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import accelerate.checkpointing
import accelerate.data_loader
from accelerate.state import AcceleratorState, GradientState, is_initialized
from accelerate.utils import send_to_device

from vidlabel_data.errors import ConfigError, warn
from vidlabel_data.integrations.tested import require_inner_parts
from vidlabel_data.loading.sampler import BatchSampler


class ActiveLoader:
    """One iteration of a loader. `accumulate` and `gather_for_metrics` read `end_of_dataloader` and `remainder`."""

    def __init__(self, device: Any, is_padded: bool) -> None:
        self._device, self._is_padded = device, is_padded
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

    def take(self, batch: Any, is_last: bool, has_skipped: bool) -> Any:
        self.end_of_dataloader, self.has_padding = is_last, is_last and (has_skipped or self._is_padded)
        return batch if self._device is None else send_to_device(batch, self._device)


@contextmanager
def iterating(order: BatchSampler, is_prepared: bool) -> Iterator[ActiveLoader | None]:
    """Be Accelerate's active loader meanwhile."""
    if not is_initialized():
        yield None
        return
    _check_inner_parts()
    state, gradients = AcceleratorState(), GradientState()
    found_ranks = None if order.given_rank else order.layout.ranks
    mesh = getattr(state, "parallelism_config", None)
    replicas = state.num_processes // (mesh.tp_size * mesh.cp_size if mesh else 1)
    if found_ranks not in (None, replicas):
        raise ConfigError(
            f"The loader would share each epoch among {found_ranks} ranks, but Accelerate runs {replicas} replicas of "
            "the model. On CPUs, give Accelerator(cpu=True) or TrainingArguments(use_cpu=True). With tensor or context "
            "parallelism, give make_loader the data-parallel `rank` and `world_size`."
        )
    active = ActiveLoader(state.device if is_prepared else None, order.has_padding)
    gradients._add_dataloader(active)
    try:
        yield active
    finally:
        if gradients.initialized:
            gradients._remove_dataloader(active)


def refuse_wrapping(frame: FrameType | None, ranks: int) -> None:
    """Stop if the batch sampler that runs in `frame` is read by a wrapper that would lose samples or the place.

    These wrappers tell a batch sampler nothing, so the caller's name is the only sign of them.
    """
    caller = frame.f_back if frame else None
    if caller is None or caller.f_globals.get("__name__") != accelerate.data_loader.__name__:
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


def _check_inner_parts() -> None:
    probes = {
        "_is_accelerate_prepared": accelerate.Accelerator.prepare_data_loader,
        "use_stateful_dataloader": accelerate.checkpointing.save_accelerator_state,
    }
    found = {name: name in inspect.unwrap(function).__code__.co_consts for name, function in probes.items()}
    found |= {name: hasattr(GradientState, name) for name in ("_add_dataloader", "_remove_dataloader")}
    found |= {name: hasattr(accelerate.data_loader, name) for name in ("SkipBatchSampler", "BatchSamplerShard")}
    require_inner_parts("accelerate", found)
