"""How far a loader has come, which of its iterators may move that, and the state in which it is saved."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import NonNegativeInt

from vidlabel_data.config.fingerprint import differences
from vidlabel_data.config.options import Options
from vidlabel_data.errors import ConfigError, warn
from vidlabel_data.loading.indices import ReaderKey
from vidlabel_data.sampling.epoch import ORDER_VERSION
from vidlabel_data.sampling.lanes import EpochPart, Layout

VERSION_KEY = "order version"
_claiming = threading.Lock()


class State(Options):
    """A loader's `state_dict()`. It holds no rank and no path."""

    state_version: Literal[1] = 1
    run: dict[str, Any]
    """What must be the same on resuming: the selection, the seed and the draws. Also this epoch's order version."""
    epoch: NonNegativeInt
    legs: list[EpochPart]
    """The batches of this epoch delivered so far, by layout."""
    finished: bool


@dataclass(frozen=True)
class Position:
    epoch: int = 0
    delivered: tuple[EpochPart, ...] = ()
    finished: bool = False
    # `begun`: iterated since. `loaded`: from a state. `set`: the caller has named this epoch.
    origin: Literal["begun", "loaded", "set"] = "set"
    order_version: int | None = None  # a loaded epoch is finished in its own order, whatever the option says
    is_resumed: bool = False

    @classmethod
    def from_state(cls, values: Mapping[str, Any] | None, run_in: Callable[[int], dict[str, Any]]) -> Self:
        """`run_in` gives the loader's own `run` under an order version."""
        if values is None:
            raise ConfigError(
                "The checkpoint holds no state of the batch sampler: it is from a version whose sampler had none. "
                "Leave it out, and go to its place with the sampler's skip_to(epoch, step)."
            )
        state = State.parse(values, "This is not the state of a loader")
        version = state.run.get(VERSION_KEY)
        if isinstance(version, int) and version > ORDER_VERSION:
            raise ConfigError(
                f"The loader state has order version {version}, but this vidlabel_data knows only up to "
                f"{ORDER_VERSION}. Upgrade it, or start without the state."
            )
        is_known = isinstance(version, int) and version >= 1
        run = run_in(state.run[VERSION_KEY]) | {VERSION_KEY: version} if is_known else run_in(ORDER_VERSION)
        if found := differences(state.run, run):
            raise ConfigError(
                f"The loader state is from another run: {'; '.join(found)}. "
                "Make the dataset and the loader as they were, or start without the state."
            )
        return cls(state.epoch, tuple(state.legs), state.finished, "loaded", version)

    def to_state(self, run: dict[str, Any]) -> dict[str, Any]:
        run = run | {VERSION_KEY: self.order_version or run[VERSION_KEY]}
        state = State(run=run, epoch=self.epoch, legs=list(self.delivered), finished=self.finished)
        return state.model_dump(mode="json")

    @property
    def steps(self) -> int:
        return sum(part.steps for part in self.delivered)

    def named(self, epoch: int) -> "Position":
        """After `set_epoch`. Naming the epoch of a loaded state keeps the place in it."""
        if epoch == self.epoch and self.origin != "begun":
            return replace(self, origin="set")
        if self.origin == "loaded" and (epoch < self.epoch or (self.steps and not self.finished)):
            warn(
                f"The loaded state is {self.steps} batches into epoch {self.epoch}, but the training loop asks for "
                f"epoch {epoch}, so that place is given up. To keep it, go on at `loader.epoch`. In Lightning, resume "
                "from a checkpoint of `every_n_train_steps`: one written when `max_steps` stopped it ends the epoch."
            )
        return Position(epoch)

    def upcoming(self) -> "Position":
        """Where the next iteration starts."""
        is_spent = self.origin == "begun" or (self.origin == "loaded" and self.finished)
        return Position(self.epoch + 1) if is_spent else self

    def begun(self, layout: Layout) -> "Position":
        """At the start of an iteration. The last part of `delivered` is then the one under `layout`."""
        start = self.upcoming()
        goes_on = bool(start.delivered) and start.delivered[-1].layout == layout
        delivered = start.delivered if goes_on else (*start.delivered, EpochPart(layout, 0))
        return replace(start, delivered=delivered, origin="begun", is_resumed=start.steps > 0)

    def advanced(self, finished: bool) -> "Position":
        *earlier, last = self.delivered
        return replace(self, delivered=(*earlier, replace(last, steps=last.steps + 1)), finished=finished)


@dataclass(eq=False)
class Iteration:
    position: Position
    found: Position  # the loader's, when this began
    reader_key: ReaderKey
    steps_left: int = 0


class Iterations:
    """A loader's position, and the iteration that owns it: the oldest that is alive and unfinished.

    Those that begin meanwhile move nothing. They read the epochs after it, so a forgotten iterator repeats no data.
    """

    def __init__(self, position: Position) -> None:
        self.position = position
        self.owner: Iteration | None = None
        self._last_beside = position, position  # the owner's position then, and where that iteration began
        self._batches_beside = 0  # since the owner's last

    def move_to(self, position: Position) -> None:
        """The next iteration owns this, and those under way go on by themselves."""
        self.position, self.owner, self._batches_beside = position, None, 0

    def begin(self, layout: Layout, reader_key: ReaderKey) -> Iteration:
        with _claiming:
            found, (found_then, begun_then) = self.position, self._last_beside
            if self.owner is not None and not found.finished:
                begun = (begun_then if found_then is found else found).begun(layout)
                self._last_beside = found, begun
                return Iteration(begun, found, reader_key)
            self.owner = iteration = Iteration(found.begun(layout), found, reader_key)
            self.position, self._batches_beside = iteration.position, 0
        if found.is_resumed and not found.finished:
            warn(
                f"Epoch {found.epoch} was resumed and then left after {found.steps} batches. Each iteration is a new "
                "epoch, so the rest of it is given up. To look at a batch first, do that before loading the state."
            )
        return iteration

    def count_batch(self, iteration: Iteration) -> None:
        iteration.steps_left -= 1
        iteration.position = iteration.position.advanced(finished=not iteration.steps_left)
        with _claiming:
            # `batches = iter(stock_loader)` starts the new iterator's workers just before it drops the old one.
            if self.owner is None and self.position is iteration.found:
                self.owner = iteration
            if self.owner is iteration:
                self.position, self._batches_beside = iteration.position, 0
            elif self.position is iteration.found:
                self._batches_beside += 1

    def warn_if_left_behind(self) -> None:
        if self._batches_beside > 1:  # more than a peek
            warn(
                f"This state is the place of an older iterator, {self.position.steps} batches into epoch "
                f"{self.position.epoch}. It leaves out the batches that newer ones have given since. If the older one "
                "was only a look at the data, delete it, or call set_epoch before each epoch."
            )

    def end(self, iteration: Iteration) -> None:
        if self.owner is iteration:
            self.owner = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Iterations, (self.position,)
