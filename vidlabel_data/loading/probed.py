"""What training frameworks look for on a loader and its sampler. It imports none of them."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from torch.utils.data import DataLoader, DistributedSampler

from vidlabel_data.batches.collation import Sample


def accelerate_hooks() -> ModuleType | None:
    """Accelerate has no way to plug into a loader that it does not wrap, so the loader asks whether it is in use."""
    if "accelerate" not in sys.modules:
        return None
    from vidlabel_data.integrations import accelerate

    return accelerate


class ProbedLoader(DataLoader[Sample]):
    use_stateful_dataloader = True  # so Accelerate's `save_state` and `load_state` include this loader's state
    _moves_to_device = False

    def _show(self, sampler: "EpochRelay", batch_size: int, drop_last: bool) -> None:
        """DataLoader refuses these beside a batch sampler, yet frameworks read them."""
        vars(self).update(sampler=sampler, batch_size=batch_size, drop_last=drop_last)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate's `prepare` asks this, and then returns the loader as it is, where it would shard it again.

        The question is all that the loader hears of `prepare`, whose caller expects batches on the device.
        """
        self._moves_to_device = True
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, prepared: bool) -> None:
        self._moves_to_device = prepared


class EpochRelay(DistributedSampler[int]):
    """Stands where frameworks look for a sampler: they call `set_epoch` on it, and leave its kind unsharded."""

    def __init__(self, order: Any) -> None:
        self.order = order
        self.shuffle = bool(order.options.shuffle)

    def set_epoch(self, epoch: int) -> None:
        self.order.set_epoch(epoch)

    def __iter__(self) -> Iterator[int]:
        return (index for batch in self.order for index in batch)

    def __len__(self) -> int:
        return int(self.order.layout.samples_per_rank(self.order.samples_per_epoch))
