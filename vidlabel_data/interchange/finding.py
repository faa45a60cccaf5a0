"""From the names in a label file to the dataset's videos."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from vidlabel_data.errors import LabelFileError, some
from vidlabel_data.files.locations import local_path
from vidlabel_data.interchange.source_file import SourceFile


class Finding(SourceFile):
    def video(self, *names: str, size: Sequence[int] | None = None) -> str:
        """The video of a file that labels one: `--video`, else by `names` or the file's own name."""
        video_id = self.options.video or self.videos.find(*names) or self.videos.find_for(self.path)
        if video_id is None:
            raise self._unmatched([next(filter(None, names), self.path.stem)], "Name it with --video ID")
        self.cover(video_id, size)
        return video_id

    def several_videos(self, names: Sequence[Sequence[str]]) -> list[str | None]:
        """A video for each part of a file, by its possible names. With `--video`, other parts get None."""
        if len(names) <= 1:
            return [self.video(*candidates) for candidates in names]
        found = [self.videos.find(*candidates) for candidates in names]
        if (chosen := self.options.video) is not None:
            if chosen not in found:
                listed = some(candidates[0] for candidates in names)
                raise self.error(f"it labels several videos ({listed}), and none has the name of {chosen!r}.")
            found = [video_id if video_id == chosen else None for video_id in found]
        elif unknown := [part[0] for part, video_id in zip(names, found, strict=True) if video_id is None]:
            raise self._unmatched(unknown, "Pass --video ID to import one video's labels only")
        for video_id, count in Counter(filter(None, found)).items():
            if count > 1:
                parts = [part[0] for part, match in zip(names, found, strict=True) if match == video_id]
                raise self.error(f"{some(parts)} all match the video {video_id!r}. Register each with add-video.")
            self.cover(video_id)
        return found

    def register(self, names: Sequence[str], folders: Sequence[Path]) -> list[str]:
        """A video for each named file, registered if need be. A still image is a video of one frame.

        Relative names start at `--root`, else at one of `folders`. A name that leads to no file may still
        be that of a video in the dataset.
        """
        folders = [self.options.root] if self.options.root else folders
        paths = {name: _located(name, folders) for name in dict.fromkeys(names)}
        known = {name: self.videos.find_file(name) for name, path in paths.items() if path is None}
        if missing := [name for name, video_id in known.items() if video_id is None]:
            raise self.error(
                f"it names {some(missing, 3)}, which cannot be found in {some(map(str, folders))} "
                "or among the dataset's videos. Give the folder that its paths start from with --root."
            )
        if len(set(known.values())) < len(known):
            raise self.error("several of its files are missing and share a name. Give their folder with --root.")
        files = {name: path for name, path in paths.items() if path}
        video_of = known | dict(zip(files, self.videos.register(list(files.values())), strict=True))
        video_ids = [str(video_of[name]) for name in names]
        for video_id in dict.fromkeys(video_ids):
            self.cover(video_id)
        return video_ids

    def _unmatched(self, names: Sequence[str], advice: str) -> LabelFileError:
        return self.error(
            f"no video of the dataset matches {some(names)}. {advice}, or register it with add-video. "
            f"The dataset has {some(self.videos.ids)}."
        )


def _located(name: str, folders: Sequence[Path]) -> Path | None:
    written = PureWindowsPath(name)  # this kind of path takes both slashes
    paths = [folder / local_path(form) for folder in folders for form in (name, written.as_posix())]
    if written.anchor:  # an absolute path from another machine
        paths += [folder / written.name for folder in folders]
    return next((path for path in paths if path.is_file()), None)
