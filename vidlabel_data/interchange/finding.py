"""From the names in a label file to the dataset's videos."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from vidlabel_data.errors import LabelFileError, VideoError, some
from vidlabel_data.files.locations import local_path
from vidlabel_data.interchange.source_file import SourceFile

_OR_SKIP = ", or import the rest with --skip-unreadable"


class Finding(SourceFile):
    def root_or(self, *usual: Path) -> list[Path]:
        """The folders at which the file's paths start: `--root`, else those where its format has them."""
        return [self.options.root] if self.options.root else list(usual)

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
            if not (self.options.corrects and any(found)):
                raise self._unmatched(unknown, "Pass --video ID to import one video's labels only")
            self.pass_over(unknown)
        for video_id, count in Counter(filter(None, found)).items():
            if count > 1:
                parts = [part[0] for part, match in zip(names, found, strict=True) if match == video_id]
                raise self.error(f"{some(parts)} all match the video {video_id!r}. Register each with add-video.")
            self.cover(video_id)
        return found

    def pass_over(self, names: Sequence[str]) -> None:
        """A video may have been removed since it was exported. The rest of the review still counts."""
        self.doubt("videos that are gone", f"the dataset has no video {some(names)}, so those labels are left out.")

    def register(self, names: Sequence[str], folders: Sequence[Path]) -> list[str]:
        """A video for each named file, registered if need be. A still image is a video of one frame.

        Relative names start at `--root`, else at one of `folders`. A name that leads to no file may still
        be that of a video in the dataset.
        """
        return [str(video_id) for video_id in self._register(names, folders, may_skip=False)]

    def register_available(self, names: Sequence[str], folders: Sequence[Path]) -> list[str | None]:
        """`register`, but under `--skip-unreadable` a missing or damaged file gets None, and is counted."""
        return self._register(names, folders, may_skip=True)

    def skip_missing(self, names: Sequence[str], folders: Sequence[Path]) -> None:
        """Count these videos, which are in none of `folders`. Without `--skip-unreadable`, refuse the file."""
        if names and not self.options.skip_unreadable:
            raise self._not_found(names, folders, _OR_SKIP)
        self.skip(names, "missing", [f"{some(names, 3)} cannot be found in {some(map(str, folders))}."])

    def _register(self, names: Sequence[str], folders: Sequence[Path], *, may_skip: bool) -> list[str | None]:
        folders = self.root_or(*folders)
        paths = {name: _located(name, folders) for name in dict.fromkeys(names)}
        files = {name: path for name, path in paths.items() if path}
        video_of = {name: self.videos.find_file(name) for name in paths if name not in files}
        # If the list's own videos are here, one of the same name from elsewhere may be another.
        elsewhere = [x for x in video_of if files and may_skip and video_of[x] and not self._registered_at(x, folders)]
        if may_skip and self.options.skip_unreadable and files:
            video_of = {name: video_id and self._registered_at(name, folders) for name, video_id in video_of.items()}
        self._check_absent(names, video_of, folders, may_skip=may_skip)
        for name in filter(video_of.get, elsewhere):
            self.doubt("files taken by name", f"{name!r} is not with the others, and was taken for {video_of[name]!r}.")
        found = self._register_readable(names, files) if may_skip else self.videos.register(list(files.values()))
        video_of |= zip(files, found, strict=True)
        for video_id in dict.fromkeys(filter(None, map(video_of.get, names))):
            self.cover(video_id)
        return [video_of[name] for name in names]

    def _check_absent(
        self, names: Sequence[str], video_of: Mapping[str, str | None], folders: Sequence[Path], *, may_skip: bool
    ) -> None:
        """`video_of` has the names that lead to no file. Each must be that of another of the dataset's videos."""
        missing = [name for name in names if name in video_of and video_of[name] is None]
        if may_skip:
            self.skip_missing(missing, folders)
        elif missing:
            raise self._not_found(missing, folders, "")
        matched = list(filter(None, video_of.values()))
        if len(set(matched)) < len(matched):
            raise self.error("several of its files are missing and share a name. Give their folder with --root.")

    def _register_readable(self, names: Sequence[str], files: Mapping[str, Path]) -> Sequence[str | None]:
        if not self.options.skip_unreadable:
            try:
                return self.videos.register(list(files.values()))
            except VideoError as error:
                raise with_advice_to_skip(error) from None
        found, problems = self.videos.register_readable(list(files.values()))
        damaged = {name for name, video_id in zip(files, found, strict=True) if video_id is None}
        self.skip([name for name in names if name in damaged], "damaged", problems)
        return found

    def _registered_at(self, name: str, folders: Sequence[Path]) -> str | None:
        return next(filter(None, map(self.videos.at, _places(name, folders))), None)

    def skip(self, names: Sequence[str], reason: str, problems: Sequence[str]) -> None:
        """Count and list videos that are left out, and warn of the first few problems."""
        if not names:
            return
        self.leave_out(f"video is {reason}", len(names))
        self.summary.skipped_videos |= dict.fromkeys(names, reason)
        self.summary.note("With --json, the summary names each video that was left out, under skipped_videos.")
        for problem in problems:
            self.doubt(f"videos that are {reason}", f"left out: {problem}")

    def _not_found(self, names: Sequence[str], folders: Sequence[Path], advice: str) -> LabelFileError:
        return self.error(
            f"it names {some(dict.fromkeys(names), 3)}, which cannot be found in {some(map(str, folders))} "
            f"or among the dataset's videos. Give the folder that its paths start from with --root{advice}."
        )

    def _unmatched(self, names: Sequence[str], advice: str) -> LabelFileError:
        return self.error(
            f"no video of the dataset matches {some(names)}. {advice}, or register it with add-video. "
            f"The dataset has {some(self.videos.ids)}."
        )


def with_advice_to_skip(error: VideoError) -> VideoError:
    return type(error)(f"{error}\nTo import the rest, pass --skip-unreadable.")


def _places(name: str, folders: Sequence[Path]) -> list[Path]:
    written = PureWindowsPath(name)  # this kind of path takes both slashes
    paths = [folder / local_path(form) for folder in folders for form in dict.fromkeys((name, written.as_posix()))]
    if written.anchor:  # an absolute path from another machine
        paths += [folder / written.name for folder in folders]
    return paths


def _located(name: str, folders: Sequence[Path]) -> Path | None:
    return next((path for path in _places(name, folders) if path.is_file()), None)
