"""What a list's names stand for: video files, with or without their suffix, or folders of pictures."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from vidlabel_data.interchange.footage.picture_folders import register_available_pictures
from vidlabel_data.interchange.footage.video_names import MEDIA_SUFFIXES
from vidlabel_data.interchange.parsing.folder_walk import children
from vidlabel_data.interchange.reading import Reading


def register_named(reading: Reading, names: Sequence[str], folders: Sequence[Path]) -> list[str | None]:
    """`Reading.register_available`, also for names without a suffix and for folders of pictures."""
    starts = reading.root_or(*folders)
    listings: dict[tuple[Path, str], dict[str, Path]] = {}

    def find(name: str) -> Path | None:
        inner, _, last = PureWindowsPath(name).as_posix().rpartition("/")
        for start in starts:
            if (start, inner) not in listings:
                listings[start, inner] = _by_name(start / inner)
            if found := listings[start, inner].get(last):
                return found
        return None

    places = {name: find(name) for name in names if not name.lower().endswith(MEDIA_SUFFIXES)}
    pictures = {name: path for name, path in places.items() if path and path.is_dir()}
    video_of = dict(zip(pictures, register_available_pictures(reading, list(pictures.values())), strict=True))
    files = [name for name in names if name not in pictures]
    whole_names = [str(path.absolute()) if (path := places.get(name)) else name for name in files]
    video_of |= zip(files, reading.register_available(whole_names, folders), strict=True)
    return [video_of[name] for name in names]


def _by_name(folder: Path) -> dict[str, Path]:
    """Everything inside by its name, and media files by their stem too. A video goes before its extracted frames."""
    inside = children(folder)
    stems = {path.stem: path for path in reversed(inside) if path.suffix.lower() in MEDIA_SUFFIXES}
    return {path.name: path for path in inside} | stems
