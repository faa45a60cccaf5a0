"""A dataset's folder: the one object through which it is read, changed, validated and released."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Self, Unpack

from vidlabel_data.errors import DatasetError, NotSamplesError
from vidlabel_data.files.locations import as_location, writable_path
from vidlabel_data.files.urls import shown
from vidlabel_data.spec.documents import FrameIndex, Label, Manifest, Status, VideoMetadata, Vocabulary
from vidlabel_data.spec.table import ROW_GROUP_SIZE
from vidlabel_data.spec.view import View
from vidlabel_data.store.build import build
from vidlabel_data.store.commit import commit, writing
from vidlabel_data.store.compiled import Compiled, open_release, release_ids
from vidlabel_data.store.filters import RowFilter, RowSelector, Texts
from vidlabel_data.store.folder import MANIFEST, VOCAB, Folder
from vidlabel_data.store.ingest import PathLike, Progress
from vidlabel_data.store.issues import Issue
from vidlabel_data.store.labelled.marking import Frames
from vidlabel_data.store.locator import VideoLocator
from vidlabel_data.store.new_rows import NewRows
from vidlabel_data.store.row_edits import Coords
from vidlabel_data.store.transaction import Transaction, transaction
from vidlabel_data.store.upkeep.diff import ReleaseDiff, built_before, diff
from vidlabel_data.store.upkeep.freezing import add_video_table
from vidlabel_data.store.upkeep.removing import Removal, remove_videos
from vidlabel_data.store.upkeep.renaming import Renaming, rename_label
from vidlabel_data.store.validation.dataset import validate

DEFAULT_STATUSES = ("unreviewed", "approved")


class Dataset(Folder):
    """A folder of labels for videos that live elsewhere. To train on it, use `FrameDataset` or `ClipDataset`.

    Each method that writes is a transaction of one step: see `Transaction` for the details of each.
    """

    def __init__(self, path: PathLike) -> None:
        super().__init__(as_location(path))

    @classmethod
    def create(cls, path: PathLike) -> Self:
        """Make an empty dataset. The folder may already hold other files, such as the videos."""
        dataset = cls(path)
        root = writable_path(dataset.root)
        if root.is_file():
            raise DatasetError(f"{root} is a file, but a dataset is a folder. Choose another path.")
        root.mkdir(parents=True, exist_ok=True)
        with writing(root):
            for name in (MANIFEST, VOCAB):
                if (root / name).exists():
                    raise DatasetError(f"{root} already has a {name}. Open that dataset, or choose another folder.")
            commit(root, {MANIFEST: Manifest().to_json(), VOCAB: Vocabulary().to_json()})
        return dataset

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Point at a dataset by path or URL. Nothing is read yet, so a broken one can still be validated."""
        return cls(path)

    def transaction(
        self, *, dry_run: bool = False, progress: Progress | None = None
    ) -> AbstractContextManager[Transaction]:
        """Make several changes as one, under the lock. An exception, or `dry_run`, writes nothing.

        `progress(done, total)` is called as the files are written, when the block has ended.
        """
        return transaction(self, dry_run=dry_run, progress=progress)

    def add_video(self, path: PathLike, video_id: str | None = None, *, fps: float | None = None) -> VideoMetadata:
        """Register a video with its size, rate, rotation, true frame count, hash and frame index.

        With `fps`, `path` is a folder of numbered pictures, which is one video of that rate.
        """
        with self.transaction() as change:
            return change.add_video(path, video_id, fps=fps)

    def add_videos(
        self,
        paths: Iterable[PathLike],
        *,
        video_ids: Sequence[str] | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
        skip_unreadable: bool = False,
        fps: float | None = None,
    ) -> list[VideoMetadata]:
        """Register many videos in parallel, all or none. A call that was stopped goes on from there when repeated."""
        with self.transaction() as change:
            return change.add_videos(
                paths,
                video_ids=video_ids,
                workers=workers,
                progress=progress,
                skip_unreadable=skip_unreadable,
                fps=fps,
            )

    def index_videos(
        self,
        video_ids: Iterable[str] | None = None,
        *,
        roots: Sequence[str] = (),
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> dict[str, FrameIndex | None]:
        """Make frame indexes anew; by default those that are missing, invalid or stale."""
        with self.transaction() as change:
            return change.index_videos(video_ids, roots=roots, workers=workers, progress=progress)

    def set_video_extra(self, video_id: str, attributes: Mapping[str, Any]) -> None:
        """Set some attributes of a video, such as `{"site": "north"}`. None removes one."""
        with self.transaction() as change:
            change.set_video_extra(video_id, attributes)

    def add_labels(self, labels: Iterable[str | Label]) -> list[str]:
        """Append labels to the vocabulary, and return the names that were new."""
        with self.transaction() as change:
            return change.add_labels(labels)

    def set_label(self, label: Label) -> None:
        """Replace the parent, description and extra of the label of this name."""
        with self.transaction() as change:
            change.set_label(label)

    def mark_labelled(self, video_id: str, frames: Frames, labels: str | Iterable[str] | None = None) -> None:
        """Say that these frames, such as `range(100)`, were searched for these labels; by default all of today's."""
        with self.transaction() as change:
            change.mark_labelled(video_id, frames, labels)

    def add_view(self, view: View, *, replace: bool = False) -> View:
        """Store a crop or time windows of a video."""
        with self.transaction() as change:
            return change.add_view(view, replace=replace)

    def delete_view(self, view_id: str) -> None:
        """Remove a view that no row is tagged with. Locks that hold it keep working."""
        with self.transaction() as change:
            change.delete_view(view_id)

    def add_annotations(
        self,
        rows: NewRows,
        video_id: str | None = None,
        *,
        view_id: str | None = None,
        coords: Coords = "source",
    ) -> list[int]:
        """Append dicts or an Arrow table, all or none, and return the rows' ids in order.

        A row looks like `{"label": "car", "start_frame": 3, "box": (8, 8, 40, 30), "origin": "human"}`.
        """
        with self.transaction() as change:
            return change.add_annotations(rows, video_id, view_id=view_id, coords=coords)

    def delete_annotations(self, **filters: Unpack[RowFilter]) -> int:
        """Delete the rows that meet the filters, and return how many."""
        with self.transaction() as change:
            return change.delete_annotations(**filters)

    def set_status(self, new_status: Status, /, **filters: Unpack[RowFilter]) -> int:
        """Give the rows that meet the filters another status, and return how many."""
        with self.transaction() as change:
            return change.set_status(new_status, **filters)

    def rename_label(self, old: str, new: str, *, keep_negatives: bool = False, dry_run: bool = False) -> Renaming:
        """Rename a label in the vocabulary, the rows and the views. If `new` is a label already, merge the two.

        After a merge, a frame is a true negative if it was searched for both; with `keep_negatives`, for either.
        Releases and locks load as they did.
        """
        return rename_label(self, old, new, keep_negatives, dry_run)

    def remove_video(self, video_id: str | Iterable[str], *, dry_run: bool = False) -> Removal:
        """Take out one video or several, with rows and views. Their files stay; releases and locks load as they did."""
        return remove_videos(self, [video_id] if isinstance(video_id, str) else video_id, dry_run)

    def diff(self, first: str | None = None, second: str = "latest") -> ReleaseDiff:
        """The rows, labels, videos and views that differ between two releases, by default the last two."""
        newer = self.release(second)
        return diff(self.release(built_before(self, newer) if first is None else first), newer)

    def validate(self, *, deep: bool = False, progress: Progress | None = None) -> list[Issue]:
        """Everything that breaks the format's rules. `deep` also decodes every mask."""
        return validate(self, deep=deep, progress=progress)

    def build(
        self,
        *,
        statuses: Texts = None,
        origins: Texts = None,
        kinds: Texts = None,
        video_ids: Texts = None,
        view_ids: Texts = None,
        row_group_size: int = ROW_GROUP_SIZE,
    ) -> Compiled:
        """Freeze the rows that meet the filters, by default all but the rejected, as a release.

        The same rows and videos give the same id. `None` among `view_ids` stands for rows without a view.
        """
        if row_group_size < 1:
            raise DatasetError(f"row_group_size is {row_group_size}, but must be at least 1.")
        filters = {"origin": origins, "kind": kinds, "video_id": video_ids, "view_id": view_ids}
        selector = RowSelector(filters | {"status": DEFAULT_STATUSES if statuses is None else statuses})
        return build(self, selector, row_group_size)

    def add_video_table(self, release_id: str = "latest") -> Compiled:
        """Give an older release, or another tool's, the table of its videos that lets it open quickly."""
        return add_video_table(self, release_id)

    @property
    def release_ids(self) -> list[str]:
        return release_ids(self)

    def release(self, release_id: str = "latest", *, vocab: Vocabulary | None = None) -> Compiled:
        """Open and check a release. `vocab` takes the place of its own label list."""
        return open_release(self, release_id, vocab)

    def resolve_video_path(
        self, video_id: str, roots: Sequence[str] = (), *, allow_urls: Sequence[str] | bool = False
    ) -> str:
        """Where the video's file is now. For many videos, one `VideoLocator` scans the roots only once."""
        return VideoLocator(self.root, roots, allow_urls).locate(self.metadata(video_id))

    def __repr__(self) -> str:
        return f"Dataset({shown(self.root)!r})"

    def __bool__(self) -> bool:
        return True  # or Python would ask __len__

    def _refuse_to_be_samples(self, *_: object) -> NoReturn:
        raise NotSamplesError(
            "Dataset is the folder of labels, not a torch dataset. For samples, use "
            f"vidlabel_data.FrameDataset({self.root!r}, release='latest'), or ClipDataset."
        )

    __len__ = __iter__ = __getitem__ = _refuse_to_be_samples
