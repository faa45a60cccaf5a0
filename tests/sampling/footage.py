import numpy as np

from vidlabel_data.config.options import Clip, DatasetOptions
from vidlabel_data.frame_keys import crop_key, video_key
from vidlabel_data.intervals import Intervals
from vidlabel_data.sampling.anchors import Anchors
from vidlabel_data.sampling.samples import Footage
from vidlabel_data.sampling.spacing import Stride


def place(
    lengths, gop=10, views=1, frame_bytes=1, pixels=1280 * 720, windows=None, annotated=None, spacing=None, **options
):
    """The samples of videos with these lengths. `windows` and `annotated` are frames of the first crop."""
    clip = Clip(**{"length": 1} | {key: options.pop(key) for key in Clip.model_fields if key in options})
    video = np.repeat(np.arange(len(lengths)), views)
    runs = np.concatenate([video_key(code, np.arange(0, length, gop)) for code, length in enumerate(lengths)])
    crops = np.arange(len(video))
    whole = Intervals(crop_key(crops, 0), crop_key(crops, np.array(lengths)[video] - 1))
    marked = np.array(annotated or [], np.int64)
    return Anchors(
        DatasetOptions(release="r", frames="all" if annotated is None else "annotated", **options),
        clip,
        spacing or Stride(clip.stride),
        whole if windows is None else Intervals(*np.array(windows).T),
        Intervals.union(marked, marked),
        marker_spans=None,
    ).samples(Footage(video, np.full(len(video), frame_bytes), runs, np.full(len(lengths), pixels)))
