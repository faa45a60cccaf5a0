"""Choosing by a lock. A config with a lock runs from the lock."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from vidlabel_data.config.lock import FullLock, Lock, Members, SmallLock, file_notes, read_lock, require_fit
from vidlabel_data.config.names import matching
from vidlabel_data.config.options import DatasetOptions
from vidlabel_data.config.text import ConfigText, Split
from vidlabel_data.errors import ConfigError, DatasetError
from vidlabel_data.files.hashing import hash_bytes
from vidlabel_data.selection.attributes import with_attributes
from vidlabel_data.selection.choice import Choice, Pinned, choose, in_fraction, named_videos, whole_release
from vidlabel_data.selection.texts import Texts
from vidlabel_data.selection.videos import NO_LONGER_VALID, changed_views
from vidlabel_data.spec.view import View
from vidlabel_data.store import Compiled, Dataset
from vidlabel_data.store.labelled.freezing import Hindsight
from vidlabel_data.store.video_table.edits import edits_since


def choose_for(config: ConfigText, name: str, split: Split) -> Choice:
    """The split's release, videos and views: from the lock if there is one, else from the dataset."""
    dataset, path = Dataset.open(config.dataset_location), config.lock_path
    if not path.exists():
        return choose(dataset, split.options)
    lock = read_lock(path)
    require_fit(lock, config, name, split)
    release = dataset.release(lock.release, vocab=lock.vocabulary)
    _require_same_release(release, lock, path)
    moved_on = _changed_vocabulary(dataset, release)
    dataset = (whole := whole_release(dataset, release)).dataset
    if isinstance(lock, FullLock):
        listed = lock.splits[name]
        views = None if listed.views is None else [lock.views[view_id] for view_id in listed.views]
        views = views and Hindsight(dataset, release).of_locked(views)
        choice = Choice(dataset, release, Texts(listed.videos), views)
    else:
        edits = edits_since(dataset, release.release_id)
        choice = replace(_derived(whole, lock, name, split.options), edited=edits.videos)
        _require_members(choice, lock, name, path)
        moved_on += changed_views(dataset, [view for view in choice.views or [] if view.view_id in edits.views])
    pinned = Pinned(path, lock.videos, file_notes(path, lock), moved_on, isinstance(lock, FullLock))
    return replace(choice, pinned=pinned)


def by_table(whole: Choice, options: DatasetOptions) -> tuple[Choice, dict[str, str]]:
    """What the options choose if only the release's table is asked: videos, and each view's JSON by id."""
    named = with_attributes(whole, named_videos(whole, options), options)
    choice = whole.take(in_fraction(whole, named, options))
    if options.views is None or choice.stored is None:
        return choice, {}
    views = choice.stored.views(choice.rows)
    return choice, {x: views[x] for x in matching(options.views, list(views), "views", "view", must_match=False)}


def _derived(whole: Choice, lock: SmallLock, name: str, options: DatasetOptions) -> Choice:
    split, (choice, texts) = lock.splits[name], by_table(whole, options)
    if split.views is not None:
        kept = texts.keys() - {*split.views.dropped, *split.views.added}
        views = [*(View.model_validate_json(texts[x]) for x in kept), *(lock.views[x] for x in split.views.added)]
        return whole.with_views(views)
    if not split.videos.added and not split.videos.dropped:
        return choice
    added, dropped = map(whole.video_ids.positions_of, (split.videos.added, split.videos.dropped))
    return whole.take(np.setdiff1d(np.union1d(choice.rows, added), dropped))


def _require_members(choice: Choice, lock: SmallLock, name: str, path: Path) -> None:
    def holds(members: Members | None, ids: Texts) -> bool:
        return members is None or (members.count, members.digest) == (len(ids), ids.digest())

    split, view_ids = lock.splits[name], Texts([view.view_id for view in choice.views or []])
    if not (holds(split.videos, choice.video_ids) and holds(split.views, view_ids)):
        raise ConfigError(f"Split {name!r} has other videos or views than {path} records. Restore the lock.")


def _require_same_release(release: Compiled, lock: Lock, path: Path) -> None:
    def differs(what: str, file: str, now: str, then: str) -> ConfigError:
        return ConfigError(
            f"Release {lock.release} holds other {what} than {path} records: its {file} has the hash "
            f"{now}, not {then}. Restore the release, or pin again."
        )

    if release.table_hash != lock.table_hash:
        raise differs("rows", "table", release.table_hash, lock.table_hash)
    if isinstance(lock, FullLock):
        return
    if release.videos is None:
        raise ConfigError(
            f"{path} refers to the table of videos of release {lock.release}, which {release.location} lacks or "
            "cannot give. Restore its videos.parquet, or pin again."
        )
    if release.videos.hash != lock.video_table_hash:
        raise differs("videos or views", "table of videos", release.videos.hash, lock.video_table_hash)
    if (now := hash_bytes(release.vocab.to_json())) != lock.vocabulary_hash:
        raise differs("labels", "vocabulary", now, lock.vocabulary_hash)


def _changed_vocabulary(dataset: Dataset, release: Compiled) -> list[str]:
    try:
        return ["the vocabulary"] * (dataset.vocab.names[: len(release.class_names)] != release.class_names)
    except DatasetError:
        return [NO_LONGER_VALID]
