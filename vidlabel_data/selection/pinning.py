"""Writing a config's lock, and choosing by it. A config with a lock runs from the lock."""

from vidlabel_data.config.fingerprint import selecting_options
from vidlabel_data.config.lock import Lock, LockedSplit, read_lock, require_fit
from vidlabel_data.config.text import ConfigText, Split
from vidlabel_data.config.yaml_text import with_value
from vidlabel_data.errors import ConfigError, DatasetError, StorageError, VideoError, some, warn
from vidlabel_data.files.atomic import write_atomically
from vidlabel_data.files.hashing import remembered_hash
from vidlabel_data.files.urls import file_name, is_url
from vidlabel_data.selection.choice import Choice, choose
from vidlabel_data.selection.classes import resolve_classes
from vidlabel_data.spec.documents import VideoMetadata, VideoSource
from vidlabel_data.store import Dataset, VideoLocator, verify_video
from vidlabel_data.store.ingest import in_parallel
from vidlabel_data.store.verification import require_hash, with_file_noted


def pin(config: ConfigText, release: str | None = None) -> Lock:
    """Lock the config to the dataset as it is now, and put the release's id in the place of `latest`."""
    dataset = Dataset.open(config.dataset_location)
    compiled = dataset.release(release or config.release)
    lock = Lock(
        release=compiled.release_id,
        table_hash=compiled.table_hash,
        vocabulary=compiled.vocab,
        splits={},
        videos={},
        views={},
    )
    for name in config.splits:
        split = config.split(name, release=lock.release)
        choice = choose(dataset, split.options)
        locator = VideoLocator(dataset.root, split.options.roots, split.options.allow_urls)
        # What another split noted of a video is kept: each may have its own `roots`.
        videos = [x.model_copy(update={"extra": lock.videos.get(x.video_id, x).extra}) for x in choice.videos]
        videos = _checked(videos, locator) if split.options.verify else videos
        lock.videos |= {video.video_id: _portable(video, locator) for video in videos}
        lock.views |= {view.view_id: view for view in choice.views or []}
        lock.splits[name] = LockedSplit(
            options=selecting_options(split.options, split.clip),
            class_names=list(resolve_classes(compiled, split.options).names),
            videos=[video.video_id for video in choice.videos],
            views=choice.views and [view.view_id for view in choice.views],
        )
    text = config.text if config.release == lock.release else with_value(config.text, "release", lock.release)
    write_atomically(config.lock_path, lock.to_json() + b"\n")
    if text != config.text:
        write_atomically(config.path.resolve(), text.encode())
    return lock


def choose_for(config: ConfigText, name: str, split: Split) -> Choice:
    """The split's release, videos and views: from the lock if there is one, else from the dataset."""
    dataset = Dataset.open(config.dataset_location)
    if not config.lock_path.exists():
        return choose(dataset, split.options)
    lock = read_lock(config.lock_path)
    locked = require_fit(lock, config, name, split)
    release = dataset.release(lock.release, vocab=lock.vocabulary)
    if release.table_hash != lock.table_hash:
        raise ConfigError(
            f"Release {lock.release} holds other rows than {config.lock_path} records: its table has the hash "
            f"{release.table_hash}, not {lock.table_hash}. Restore the release, or pin again."
        )
    locator = VideoLocator(dataset.root, split.options.roots, split.options.allow_urls)
    moved_on: list[str] = []
    videos = [_restored(lock.videos[video_id], dataset, locator, moved_on) for video_id in locked.videos]
    views = None if locked.views is None else [lock.views[view_id] for view_id in locked.views]
    try:
        live_views = dataset.views() if views else {}
        moved_on += [f"view {view.view_id}" for view in views or [] if live_views.get(view.view_id) != view]
        if dataset.vocab.names[: len(lock.vocabulary.labels)] != lock.vocabulary.names:
            moved_on.append("the vocabulary")
    except DatasetError:
        moved_on.append("a view or the vocabulary is no longer valid")
    if moved_on:
        warn(f"The dataset has changed since {config.lock_path} was written ({some(moved_on)}); using the lock.")
    return Choice(dataset, release, videos, views)


def _checked(videos: list[VideoMetadata], locator: VideoLocator) -> list[VideoMetadata]:
    """Warn of files that the run would refuse, and note the stamps of remote ones. Pinning needs no file."""

    def check(video: VideoMetadata) -> VideoMetadata:
        try:
            file = locator.find(video)
        except VideoError:
            return video
        verify_video(file, video)
        return with_file_noted(video, file, is_hashed=False) if is_url(file) else video

    try:
        results = in_parallel(check, videos, None, None)
    except StorageError as error:
        warn(f"The videos' files were not checked. {error}")
        return videos
    if errors := {
        x.video_id: result for x, result in zip(videos, results, strict=True) if isinstance(result, VideoError)
    }:
        warn(f"A run will stop at the videos {some(errors)}. {next(iter(errors.values()))}")
    return [x if isinstance(result, VideoError) else result for x, result in zip(videos, results, strict=True)]


def _portable(video: VideoMetadata, locator: VideoLocator) -> VideoMetadata:
    """The metadata with a hash, and with file names in the place of paths."""
    return video.model_copy(
        update={
            "content_hash": video.content_hash or remembered_hash(locator.locate(video)),
            "sources": [VideoSource(uri=file_name(source.uri)) for source in video.sources],
            "ingested_at": None,
        }
    )


def _restored(locked: VideoMetadata, dataset: Dataset, locator: VideoLocator, moved_on: list[str]) -> VideoMetadata:
    """The locked metadata with today's paths. Adds to `moved_on` if the dataset now says otherwise."""
    try:
        live = dataset.metadata(locked.video_id)
    except DatasetError:
        moved_on.append(f"video {locked.video_id}")
        return locked
    video = locked.model_copy(update={"sources": live.sources or locked.sources})
    if is_replaced := live.content_hash not in (None, locked.content_hash):
        video.sources = [*live.sources, *locked.sources]
        try:
            verify_video(file := locator.find(video), video)
            require_hash(file, video, remembered_hash(file))  # here there is cause to fetch a remote one
        except VideoError as error:
            raise VideoError(f"The dataset now holds another video file than the lock. {error}") from None
    facts = {"width", "height", "rotation", "frame_count"}
    if live.model_dump(include=facts) != locked.model_dump(include=facts) or is_replaced:
        moved_on.append(f"video {locked.video_id}")
    return video
