"""What a batch sampler sends to a worker."""

from typing import NamedTuple

from vidlabel_data.selection.intervals import Ints


class Pass(NamedTuple):
    """One iteration over the data. Frames held for another will never be asked for."""

    id: int
    memory: int


class Later(NamedTuple):
    """The samples that share a key's decode, and whose frames the worker should hold for them."""

    indices: Ints
    starts: Ints


class Key(int):
    """A sample's index, with all that a worker needs to know of this draw of it.

    It is an `int`, so code that expects plain indices takes it. Any key on any worker gives the same sample.
    """

    of_pass: Pass
    start: int  # the frame key at which the sample starts in this epoch
    seed: int  # of its random transforms
    is_padding: bool
    is_named: bool  # an earlier key listed this draw in `later`
    later: Later | None = None


class Request(list[Key]):
    """A batch of keys from `Loader`, which wants a `Delivery` back."""

    skip_errors: bool
    wants_samples: bool  # the user's own collate function follows
