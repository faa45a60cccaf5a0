"""Which boxes, found in overlapping tiles, are one object.

Plain IoU cannot tell: the halves of a cut object hardly overlap. But where both tiles show the frame, they agree.

    tile A  |-----------------|
    tile B              |-----------------|
    box in A      [===========]
    box in B            [===========]
    compared            [=====]
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vidlabel_data.intervals import Ints
from vidlabel_data.spec.boxes import Boxes, area, common, shared_area

_REACH = np.array([-2.0, -2, 2, 2])  # everything grows by this, so that tiles which only touch share a strip
_NEARLY_ALL = 0.8


def same_objects(boxes: Boxes, regions: Boxes, images: Ints, animals: Ints, min_iou: float) -> list[list[int]]:
    """Group positions, best matches first. `regions` are the boxes' images; a group takes one box of each at most.

    Boxes with different numbers in `animals` are known to be different objects. A negative number says nothing.
    """
    groups = [[at] for at in range(len(boxes))]
    for _, one, other in sorted(_matches(boxes + _REACH, regions + _REACH, images, min_iou)):
        joined = sorted(groups[one] + groups[other])
        is_one_animal = len({animal for animal in animals[joined].tolist() if animal >= 0}) < 2
        if is_one_animal and set(images[groups[one]].tolist()).isdisjoint(images[groups[other]].tolist()):
            for member in joined:
                groups[member] = joined
    return [group for at, group in enumerate(groups) if group[0] == at]


def merged_box(boxes: Boxes, regions: Boxes) -> tuple[Boxes, list[int]]:
    """The first box whose tile shows the whole object, or else the bounds of the pieces; and the boxes used."""
    bounds = np.append(boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0))
    is_large = area(boxes) >= _NEARLY_ALL**2 * area(bounds)
    for shown in (regions + _REACH / 100, regions + _REACH):  # one that misses a pixel or two is only the second best
        if whole := np.flatnonzero(is_large & (common(shown, bounds) == bounds).all(axis=1)).tolist():
            return boxes[whole[0]], whole[:1]
    return bounds, list(range(len(boxes)))


def _matches(boxes: Boxes, regions: Boxes, images: Ints, min_iou: float) -> Iterator[tuple[float, int, int]]:
    """Pairs of boxes that may be one object, each after its negated IoU."""
    for image in np.unique(images):
        own = np.flatnonzero(images == image)
        near = np.flatnonzero((images > image) & (shared_area(boxes, regions[own[0]]) > 0))
        rows, columns = np.nonzero(shared_area(boxes[own, None], boxes[near]))
        one, other = own[rows], near[columns]
        shared = common(regions[one], regions[other])
        both = shared_area(common(boxes[one], boxes[other]), shared)
        areas = shared_area(boxes[one], shared), shared_area(boxes[other], shared)
        iou = both / np.maximum(areas[0] + areas[1] - both, 1e-9)
        # The tip of a slanted or round object has a narrower box than the whole. It lies inside it, at a tile's edge.
        is_tip = _is_tip(boxes[one], regions[one], boxes[other]) | _is_tip(boxes[other], regions[other], boxes[one])
        keep = (iou >= min_iou) | is_tip
        yield from zip((-iou[keep]).tolist(), one[keep].tolist(), other[keep].tolist(), strict=True)


def _is_tip(piece: Boxes, region: Boxes, whole: Boxes) -> NDArray[np.bool_]:
    outwards = np.sign(_REACH)
    is_cut = ((region - piece) * outwards <= abs(_REACH)) & ((whole - region) * outwards > abs(_REACH))
    return np.asarray(is_cut.any(axis=-1) & (shared_area(piece, whole) >= _NEARLY_ALL * area(piece)))
