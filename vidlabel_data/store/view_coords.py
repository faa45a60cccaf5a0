"""Mapping rows that were labelled in a view's pixels to the source pixels in which they are stored."""

import json
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from vidlabel_data.errors import DatasetError
from vidlabel_data.spec.masks import decode_mask, encode_mask, nearest_indices
from vidlabel_data.spec.table import BOX_COLUMNS, EXTRA_KEY
from vidlabel_data.spec.view import View
from vidlabel_data.store.new_rows import extra_text


def to_source_pixels(table: pa.Table, views: Mapping[str, View], frame_size: tuple[int, int]) -> pa.Table:
    """Map the boxes, masks and keypoints of one video's rows. `views` holds every view that they name."""
    if table["view_id"].null_count:
        raise DatasetError("With coords='view', every row needs a view_id.")
    encoded = table["view_id"].combine_chunks().dictionary_encode()
    used, codes = [views[view_id] for view_id in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()
    origins, scales = np.array([view.origin_and_scale() for view in used]).transpose(1, 2, 0)

    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, origin, scale in zip(BOX_COLUMNS, origins, scales, strict=True):
        mapped = origin[codes] + table[name].to_numpy() / scale[codes]
        columns[name] = pa.array(mapped, mask=table[name].is_null().to_numpy())
    masks = zip(table["mask"].to_pylist(), codes, strict=True)
    columns["mask"] = pa.array([x and _pasted(x, used[code], frame_size) for x, code in masks], pa.large_binary())
    extras = zip(table["extra"].to_pylist(), codes, strict=True)
    columns["extra"] = pa.array([x and _moved_keypoints(x, used[code]) for x, code in extras], pa.string())
    return pa.table(columns)


def _pasted(data: bytes, view: View, frame_size: tuple[int, int]) -> bytes:
    if (region := view.region) is None:
        return data
    mask = decode_mask(data)
    (height, width), size = mask.shape, view.output_size or (region.width, region.height)
    if (width, height) not in (size, (region.width, region.height)):
        raise DatasetError(f"A mask is {width}x{height}, but the view {view.view_id!r} is {size[0]}x{size[1]}.")
    resized = mask[np.ix_(nearest_indices(height, region.height), nearest_indices(width, region.width))]
    return encode_mask(resized, origin=(region.x, region.y), frame_size=frame_size)


def _moved_keypoints(text: str, view: View) -> str:
    try:
        extra = json.loads(text)
        points = extra[EXTRA_KEY]["keypoints"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return text  # no keypoints; validation judges the rest
    try:
        extra[EXTRA_KEY]["keypoints"] = [
            [*view.to_source_box((x, y, x, y))[:2], visibility] if visibility else [0, 0, 0]
            for x, y, visibility in points
        ]
        return extra_text(extra)
    except (ValueError, TypeError):
        raise DatasetError(f"Keypoints must be a list of [x, y, visibility], not {points!r:.80}.") from None
