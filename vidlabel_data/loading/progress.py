"""How far a loader has come, and the state in which that is saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import NonNegativeInt

from vidlabel_data.errors import ConfigError, warn
from vidlabel_data.sampling.epoch import ORDER_VERSION, Leg
from vidlabel_data.sampling.lanes import Layout
from vidlabel_data.selection.fingerprint import differences
from vidlabel_data.selection.options import Options


class State(Options):
    """A loader's `state_dict()`. It holds no rank and no path."""

    state_version: Literal[1] = 1
    run: dict[str, Any]
    """What must be the same on resuming: the order's version, the selection, the seed and the draws."""
    epoch: NonNegativeInt
    legs: list[Leg]
    """The batches of this epoch delivered so far, by layout."""
    finished: bool


@dataclass
class Progress:
    epoch: int = 0
    legs: list[Leg] = field(default_factory=list)
    finished: bool = False
    # `begun`: iterated since. `loaded`: from a state. `set`: the caller has named this epoch.
    origin: Literal["begun", "loaded", "set"] = "set"

    @classmethod
    def from_state(cls, values: Mapping[str, Any], run: dict[str, Any]) -> Self:
        state = State.parse(values, "This is not the state of a loader")
        if found := differences(state.run, {"order version": ORDER_VERSION} | run):
            raise ConfigError(
                f"The loader state is from another run: {'; '.join(found)}. "
                "Make the dataset and the loader as they were, or start without the state."
            )
        return cls(state.epoch, state.legs, state.finished, "loaded")

    def to_state(self, run: dict[str, Any]) -> dict[str, Any]:
        run = {"order version": ORDER_VERSION} | run
        return State(run=run, epoch=self.epoch, legs=self.legs, finished=self.finished).model_dump(mode="json")

    @property
    def is_spent(self) -> bool:
        """Whether the next iteration begins a new epoch."""
        return self.origin == "begun" or (self.origin == "loaded" and self.finished)

    @property
    def steps(self) -> int:
        return sum(leg.steps for leg in self.legs)

    def named(self, epoch: int) -> "Progress":
        """After `set_epoch`. Naming the epoch of a loaded state keeps the place in it."""
        if epoch == self.epoch and self.origin != "begun":
            return Progress(epoch, self.legs, self.finished)
        if self.origin == "loaded" and (epoch < self.epoch or (self.steps and not self.finished)):
            warn(
                f"The loaded state is {self.steps} batches into epoch {self.epoch}, but the training loop asks for "
                f"epoch {epoch}, so that place is given up. To keep it, go on at `loader.epoch`. In Lightning, resume "
                "from a checkpoint of `every_n_train_steps`: one written when `max_steps` stopped it ends the epoch."
            )
        return Progress(epoch)

    def begun(self, layout: Layout) -> "Progress":
        """At the start of an iteration. The last leg is then the one under `layout`."""
        start = Progress(self.epoch + 1) if self.is_spent else self
        continues = bool(start.legs) and start.legs[-1].layout == layout
        legs = list(start.legs) if continues else [*start.legs, Leg(layout, 0)]
        return Progress(start.epoch, legs, start.finished, "begun")

    def count_batch(self, steps_in_leg: int) -> None:
        self.legs[-1] = Leg(self.legs[-1].layout, self.legs[-1].steps + 1)
        self.finished = self.legs[-1].steps == steps_in_leg
