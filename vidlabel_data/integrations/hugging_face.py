"""Hugging Face's `Trainer`, for loaders from `make_loader`. Importing this imports transformers."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import torch
import transformers
from accelerate.utils import gather, gather_object

from vidlabel_data.errors import ConfigError
from vidlabel_data.integrations.tested import require_inner_parts
from vidlabel_data.loading.loader import Loader

_STATE_KEY = "vidlabel_data.Loader"
_INNER_METHODS = ("_prepare_inputs", "_set_signature_columns_if_needed", "get_resumed_dataloader")
_INNER_ATTRIBUTES = ("_signature_columns", "_train_batch_size", "gather_function")


class Trainer(transformers.Trainer):
    """A `Trainer` that takes loaders in the place of datasets: `Trainer(model, args, train_dataset=loader)`.

    Batch size, workers and order are then the loader's, not those in `args`. Checkpoints hold the training loader's
    state, and `evaluate` and `predict` leave out the rows marked `is_padding`.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        found = {name: hasattr(transformers.Trainer, name) for name in _INNER_METHODS}
        found |= {name: hasattr(self, name) for name in _INNER_ATTRIBUTES}
        require_inner_parts("transformers", found)
        self.add_callback(_KeepPlace())
        self._drops_padding = False

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, Loader):
            return super().get_train_dataloader()
        self._train_batch_size = self.train_dataset.options.batch_size
        return self.train_dataset

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if isinstance(dataloader, Loader):
            return dataloader  # `_KeepPlace` has moved it there
        return super().get_resumed_dataloader(dataloader, num_batches)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        chosen = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(chosen, str) and isinstance(self.eval_dataset, dict):
            chosen = self.eval_dataset[chosen]
        return chosen if isinstance(chosen, Loader) else super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        return test_dataset if isinstance(test_dataset, Loader) else super().get_test_dataloader(test_dataset)

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        self._drops_padding = isinstance(dataloader, Loader)
        if self._drops_padding:
            dataloader.set_epoch(0)  # each evaluation sees the same samples, also after a resume
        return super().evaluation_loop(dataloader, *args, **kwargs)

    def prediction_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        loss, logits, labels = super().prediction_step(model, inputs, *args, **kwargs)
        if self._drops_padding:
            if "is_padding" not in inputs:
                raise ConfigError(
                    "Evaluation needs `is_padding` in each batch, to count each sample once. "
                    "Let your collate_fn call vd.collate, and keep that key."
                )
            is_padding = inputs["is_padding"].to(self.args.device)
            self.gather_function = _GatherReal(is_padding, loss is not None, self.args.eval_use_gather_object)
        return loss, logits, labels

    def _prepare_inputs(self, inputs: Any) -> Any:
        # Trainer removes unused columns in a collate function of its own, which a loader does not have.
        if self.args.remove_unused_columns and "is_padding" in inputs:
            self._set_signature_columns_if_needed()
            # Trainer always lists `label`, which its own collate function would rename. Ours does not.
            used = set(self._signature_columns or ()) - {"label"} | {*self.label_names}
            inputs = {key: value for key, value in inputs.items() if key in used}
        return super()._prepare_inputs(inputs)


class _KeepPlace(transformers.TrainerCallback):
    """Puts the training loader's state into `trainer_state.json`, and goes on from there."""

    def on_step_end(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if isinstance(loader := parts["train_dataloader"], Loader):
            state.stateful_callbacks[_STATE_KEY] = loader.state_dict()

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        loader, accumulated = parts["train_dataloader"], args.gradient_accumulation_steps
        if not isinstance(loader, Loader) or not state.global_step or args.ignore_data_skip:
            return
        # Trainer works out its place like this, whatever the loader knows.
        epoch, updates = divmod(state.global_step, -(-len(loader) // accumulated))
        if _STATE_KEY not in state.stateful_callbacks:
            loader.skip_to(epoch, updates * accumulated)
            return
        loader.load_state_dict(state.stateful_callbacks[_STATE_KEY])
        then, now = loader.batch_sampler.iterations.position.delivered[-1].layout, loader.batch_sampler.layout
        same_steps = (then.ranks, then.batch_size, then.drop_last) == (now.ranks, now.batch_size, now.drop_last)
        if (loader.epoch, loader.step) != (epoch, updates * accumulated) or (loader.step and not same_steps):
            raise ConfigError(
                f"The checkpoint is {loader.step} batches into epoch {loader.epoch}, with {then.ranks} ranks and "
                f"batch_size {then.batch_size}. Trainer would go on {updates * accumulated} batches into epoch "
                f"{epoch}, with {now.ranks} and {now.batch_size}, and so lose or repeat samples. Keep the ranks, "
                "batch_size, drop_last and gradient_accumulation_steps, or set ignore_data_skip=True to start that "
                "epoch anew."
            )


class _GatherReal:
    """Gathers one evaluation step from all ranks, without its padding."""

    def __init__(self, is_padding: torch.Tensor, has_loss: bool, as_objects: bool) -> None:
        self._batch_size, self._is_real = len(is_padding), ~gather(is_padding)
        self._loss_is_next, self._as_objects = has_loss, as_objects

    def __call__(self, values: Any) -> Any:
        if self._loss_is_next:  # it comes first, repeated by the batch size in `args`, which need not be ours
            self._loss_is_next = False
            return gather(values[:1].repeat(self._batch_size))[self._is_real]
        gathered = gather_object(values) if self._as_objects else gather(values)
        return gathered if self._is_real.all() else self._real(gathered)

    def _real(self, values: Any) -> Any:
        if isinstance(values, Mapping):
            return {key: self._real(value) for key, value in values.items()}
        if isinstance(values, tuple):
            return tuple(self._real(value) for value in values)
        if len(values) != len(self._is_real):
            raise ConfigError(
                f"Padding cannot be left out of an output or label of {len(values)} rows for {len(self._is_real)} "
                "samples. Give each one row for each sample."
            )
        return values[self._is_real] if torch.is_tensor(values) else list(compress(values, self._is_real.tolist()))
