"""Which frames are known to be fully labelled, and which are known not to be."""

from functools import cached_property
from itertools import compress

from vidlabel_data.interchange.export.items import Item, VideoItems
from vidlabel_data.interchange.export.source import Source
from vidlabel_data.interchange.merging.labelled_views import frames_in
from vidlabel_data.spec.labelled import Labelled


class Searched:
    """`labels` are those of the export's objects."""

    def __init__(self, source: Source, labels: set[str]) -> None:
        self._source, self._labels = source, labels

    def frames(self, video: VideoItems) -> tuple[set[int], set[int]]:
        """The frames that are true negatives if they have no row, and those that lost an object on import.

        An import lists the frames that it read in full. Where all its stills are such, it lists none.
        """
        if (view := self._source.labelled_view(video.id)) is None:
            if video.metadata.frame_count != 1:
                return set(), set()
            if video.items:
                return set(), {0} if any(_file_of(item) in self._files_with_losses for item in video.items) else set()
            return set() if self._files_with_losses else {0}, set()
        labelled = Labelled.of(view)
        searches = list(labelled.searches("objects"))
        listed = frames_in(view.windows or [])
        lost = {item.frame for item in video.items if _file_of(item) in labelled.labelled_by} - listed
        for covering in {tuple(x.labels is None or label in x.labels for x in searches) for label in self._labels}:
            listed &= frames_in([each for x in compress(searches, covering) for each in x.frames])
        return listed.difference(*map(frames_in, (labelled.left_out or {}).get("objects", {}).values())), lost

    @cached_property
    def _files_with_losses(self) -> set[str]:
        """The imported files that vouch for some stills by name, and so not for the others."""
        stills = (x for x in self._source.videos_with_labelled_views() if self._source.metadata(x).frame_count == 1)
        views = filter(None, map(self._source.labelled_view, stills))
        return {file for view in views for file in Labelled.of(view).labelled_by}


def _file_of(item: Item) -> str | None:
    """The file that a label was imported from. A model's frames are not listed as searched, so they say nothing."""
    source = item.ours.get("source")
    return source.rsplit("#", 1)[0] if isinstance(source, str) and not item.is_predicted else None
