"""The table of BORIS's "aggregated events", in the layouts of versions 7 to 9."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from vidlabel_data.interchange.formats.events.unusable import set_aside
from vidlabel_data.interchange.parsing.fields import Fields
from vidlabel_data.interchange.parsing.text import plain
from vidlabel_data.interchange.reading import Reading

NEEDED = ("Observation id", "Subject", "Behavior", "Start (s)", "Stop (s)")
NOTHING = ("", "na", "nan", "not defined", "no focal subject")
LENGTH = ("media duration (s)", "total length")
RATE = ("fps (frame/s)", "fps")
DISORDER = "no start and stop in order"
_BACKGROUND = "none"
_FIELDS = Fields(
    "columns",
    read="observation id|observation type|source|media file|media file name|time offset (s)|media duration (s)|"
    "total length|fps (frame/s)|fps|subject|behavior|behavioral category|behavior type|start (s)|stop (s)|"
    "image index start|image index stop|image file path start|image file path stop|comment start|comment stop",
    harmless="observation date|description|coding duration|total duration|duration (s)|"
    "observation duration by subject by observation",
)


@dataclass
class Event:
    cells: dict[str, str]  # by plain column name
    start_s: float  # on the player's clock, which runs on across an observation's videos
    stop_s: float
    is_usable: bool = True  # else the times only bound where it may be

    def text(self, *columns: str) -> str:
        """The first of these cells that says something."""
        values = (self.cells.get(column, "") for column in columns)
        return next((value for value in values if plain(value) not in NOTHING), "")

    def numbers(self, *columns: str) -> list[float]:
        """One for each file of the first player: `|` parts the players, and `;` their files."""
        parts = self.text(*columns).split("|")[0].replace(",", ".").split(";")
        return [float(part) for part in parts if re.fullmatch(r" *\d+(\.\d*)? *", part)]

    @property
    def observation(self) -> str:
        return self.cells["observation id"]

    @property
    def is_of_pictures(self) -> bool:
        return plain(self.text("observation type")) == "from pictures"


def _column(name: str) -> str:
    return plain(name).replace("behaviour", "behavior")


def is_header(cells: list[str]) -> bool:
    return set(map(_column, NEEDED)) <= set(map(_column, cells))


def read_observations(
    reading: Reading, header: list[str], rows: Iterable[list[str]], number: Callable[[str], float]
) -> dict[str, list[Event]]:
    names = list(map(_column, header))
    variables = _variables(names)
    places = {name: at for at, name in enumerate(names) if name and at not in variables}
    reading.check_fields(_FIELDS, (name for name in places if not name.startswith("modifier")))
    own = [header[at] for at in variables]
    reading.check_fields(Fields("independent variables", read="", harmless="|".join(own)), own)

    observations: dict[str, list[Event]] = defaultdict(list)
    for row in rows:
        cells = {name: row[at] if at < len(row) else "" for name, at in places.items()}
        offset = number(cells.get("time offset (s)", ""))
        start, stop = (number(cells[end]) - (0 if math.isnan(offset) else offset) for end in ("start (s)", "stop (s)"))
        event = Event(cells, start, start if cells.get("behavior type", "").upper() == "POINT" else stop)
        if cells["behavior"] in ("", _BACKGROUND):
            reading.leave_out("no behaviour")
        elif event.is_of_pictures or -math.inf < event.start_s <= event.stop_s < math.inf:
            observations[event.observation].append(event)
        elif math.isfinite(event.start_s) or math.isfinite(event.stop_s):
            set_aside(reading, DISORDER)
            observations[event.observation].append(_bounded(event))
        else:
            reading.leave_out(DISORDER)
    return observations


def _bounded(event: Event) -> Event:
    """A state that was never stopped may last to the observation's end."""
    start_s = event.start_s if math.isfinite(event.start_s) else -math.inf
    stop_s = event.stop_s if math.isfinite(event.stop_s) else math.inf
    return Event(event.cells, min(start_s, stop_s), max(start_s, stop_s), is_usable=False)


def _variables(names: list[str]) -> range:
    """The project's own variables, which may have any name. Their columns lie between the rate and the subject."""
    last = {name: at for at, name in enumerate(names)}
    rate = next((at for at, name in enumerate(names) if name in RATE), 0)
    is_as_written = {"observation id"} < {*names[:rate]} and bool({"source", "media file"} & {*names[:rate]})
    if is_as_written and rate < last["subject"] < last["behavior"] < last["start (s)"] < last["stop (s)"]:
        return range(rate + 1, last["subject"])
    return range(0)
