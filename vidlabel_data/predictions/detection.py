"""Detection models' conventions: batches to their inputs, and their outputs back to the source video."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, Literal

import torch
from torch import Tensor

from vidlabel_data.batches.collation import Batch
from vidlabel_data.errors import ConfigError, suggest, warn

Style = Literal["torchvision", "detr"]
_FIRST_CLASS = {"torchvision": 1, "detr": 0}  # torchvision keeps 0 for the background
_MOST_SHARE = 2  # a box may overhang the image, but a larger number is in pixels


def to_detection(
    batch: Mapping[str, Any], style: Style = "torchvision", *, unlabelled: Literal["keep", "drop"] | None = None
) -> tuple[Any, list[dict[str, Tensor]]]:
    """`(images, targets)` with float pixels from 0 to 1 and one target per image. A clip gives its T images.

    - `torchvision`: a list of images; `boxes` as x0, y0, x1, y1 in pixels; `labels` from 1.
    - `detr`: one (B, 3, H, W) tensor; `boxes` as centre x, centre y, width, height from 0 to 1; `labels`
      (also as `class_labels`) from 0.

    Boxes are cut to the image, and one that has no area there is left out. `masks`, `keypoints` and
    `track_labels` come along. With `ignored=True`, the ignored objects are only in `ignored_boxes`.

    A frame that is not `annotated` is not known to be empty. To train, pass `unlabelled="drop"`, which leaves those
    out. `"keep"` gives all, as `to_source` needs; in a batch that has any, each target then has `annotated`.
    The default keeps them too, and warns if they stand among labelled ones.
    """
    if unlabelled not in (None, "keep", "drop"):
        raise ConfigError(f"unlabelled is {unlabelled!r}, but must be 'keep' or 'drop'.")
    first_class, pixels = _first_class(style), _images(batch)
    batch = Batch(batch).to(pixels.device)  # decoded on a GPU, the pixels may be there without their labels
    is_ignored = batch.get("is_ignored", torch.zeros_like(batch["labels"], dtype=torch.bool))
    if (batch["labels"][~is_ignored] < 0).any():
        raise ConfigError(
            "An object that `follow` or `track_labels` has kept has no class, so it is no detection target. "
            "Add its label to the classes."
        )
    images = pixels / torch.iinfo(pixels.dtype).max if pixels.dtype in (torch.uint8, torch.uint16) else pixels
    size = _size(images).repeat(2)
    boxes = batch["boxes"].clamp(min=torch.zeros_like(size), max=size)
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(dim=1)
    fields = {"boxes": boxes, "labels": batch["labels"] + first_class}
    if style == "detr":
        centred = torch.cat([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], dim=1)
        fields |= {"boxes": centred / size, "class_labels": fields["labels"]}
    fields |= {key: batch[key] for key in ("masks", "keypoints", "track_labels") if key in batch}

    image = batch["sample_index"]
    if "video" in batch:
        image = image * batch["video"].shape[1] + batch["clip_position"]
    targets = []
    for own in (has_area & (image == at) for at in range(len(images))):
        keep = own & ~is_ignored
        targets.append({key: value[keep] for key, value in fields.items()})
        if "is_ignored" in batch:
            targets[-1]["ignored_boxes"] = fields["boxes"][own & is_ignored]
    if "annotated" in batch and not (is_known := batch["annotated"].flatten()).all():
        if unlabelled == "drop":
            images, targets = images[is_known], list(compress(targets, is_known.tolist()))
        else:
            targets = [target | {"annotated": known} for target, known in zip(targets, is_known, strict=True)]
        if unlabelled is None and is_known.any():
            warn(
                "Nobody labelled some frames of this batch, and a detector would learn their objects as background. "
                'Pass unlabelled="drop" to to_detection for training, or "keep" for predicting.'
            )
    return images if style == "detr" else list(images), targets


def to_source(
    batch: Mapping[str, Any], predictions: Sequence[Mapping[str, Tensor]], style: Style = "torchvision"
) -> list[dict[str, Any]]:
    """Predictions in the conventions of `to_detection`, one per image, in source pixels and with label names.

    Each result has `video_id`, `view_id`, `frame_index`, `is_padding`, `boxes` (cut to the picture) and `labels`
    (names). `masks` become bool (N, height, width) over the whole picture, `keypoints` are mapped, with
    symmetric ones swapped back after a flip, and other keys such as `scores` come along. All tensors are on the CPU.
    `shown` is the box around the image in the source, and under `follow` there is `followed_track`.
    """
    first_class, images = _first_class(style), _images(batch)
    if len(predictions) != len(images):
        raise ConfigError(f"The batch has {len(images)} images, but there are {len(predictions)} predictions.")
    length, size = len(images) // len(batch["video_id"]), _size(images).cpu()
    matrices = batch["source_matrix"].reshape(-1, 3, 3).cpu().double()
    frames, source_sizes = batch["frame_index"].flatten().tolist(), batch["source_size"].cpu()
    is_padding = batch["is_padding"].cpu().repeat_interleave(length)
    if "valid" in batch:
        is_padding = is_padding | ~batch["valid"].cpu().flatten()

    results = []
    for at, (prediction, matrix) in enumerate(zip(predictions, matrices, strict=True)):
        result = _checked(prediction, tuple(images.shape[-2:]))
        boxes, source_size = result["boxes"].reshape(len(result["labels"]), 4).float(), source_sizes[at // length]
        if style == "detr":
            if (boxes.abs() > _MOST_SHARE).any():
                raise ConfigError(
                    f"In the style 'detr', boxes are shares of the image, but one has the value {boxes.abs().max():g}. "
                    "For corners in pixels, as from post_process_object_detection, pass style='torchvision' and add 1 "
                    "to the labels."
                )
            centres, half = boxes[:, :2], boxes[:, 2:] / 2
            boxes = torch.cat([centres - half, centres + half], dim=1) * size.repeat(2)
        result["boxes"] = torch.minimum(_mapped_boxes(boxes, matrix).clamp(min=0), source_size.repeat(2))
        labels = result["labels"].long()
        result["labels"] = _names(labels, batch["class_names"], first_class, style)
        if (points := result.get("keypoints")) is not None:
            if len(points) and matrix.det() < 0:
                points = _with_sides_swapped(points, batch, at // length, labels - first_class)
            is_absent = (points == 0).all(dim=-1, keepdim=True)
            result["keypoints"] = torch.cat([_mapped(points[..., :2], matrix), points[..., 2:]], dim=-1) * ~is_absent
        if "masks" in result:
            result["masks"] = _source_masks(result["masks"], matrix, source_size.tolist())
        where = {key: batch[key][at // length] for key in ("video_id", "view_id")}
        where["shown"] = _mapped_boxes(torch.cat([torch.zeros(2), size])[None], matrix)[0]
        if "track_id" in batch:
            where["followed_track"] = int(batch["track_id"][at // length])
        results.append(where | {"frame_index": frames[at], "is_padding": bool(is_padding[at])} | result)
    return results


def _checked(prediction: Mapping[str, Tensor], image_shape: tuple[int, ...]) -> dict[str, Any]:
    """One image's prediction as tensors on the CPU, with its classes under `labels`."""
    keys = set(prediction) if isinstance(prediction, Mapping) else set()
    if "boxes" not in keys or not keys & {"labels", "class_labels"}:
        found = f"has the keys {sorted(keys)}" if keys else f"is {prediction!r:.60}"
        raise ConfigError(f"to_source takes a dict with `boxes` and `labels` for each image, but one {found}.")
    result = {key: torch.as_tensor(value).detach().cpu() for key, value in prediction.items()}
    if "class_labels" in result:
        result.setdefault("labels", result.pop("class_labels"))
    if result["boxes"].numel() != 4 * len(result["labels"]):
        raise ConfigError(
            f"A prediction has {len(result['labels'])} labels and boxes of the shape {tuple(result['boxes'].shape)}. "
            "Give four numbers for each label."
        )
    if "masks" in result and (shape := tuple(result["masks"].shape[-2:])) != image_shape:
        raise ConfigError(f"A prediction's masks are {shape}, but its image is {image_shape}. Resize them to it.")
    return result


def _first_class(style: str) -> int:
    if style not in _FIRST_CLASS:
        raise ConfigError(f"style is {style!r}. {suggest(style, _FIRST_CLASS)}")
    return _FIRST_CLASS[style]


def _images(batch: Mapping[str, Any]) -> Tensor:
    if "sample_index" not in batch:
        raise ConfigError("This needs a batch. For one sample, pass vd.collate([sample]).")
    if "video" not in batch and "image" not in batch:
        raise ConfigError("This needs the batch's images, and it has none. Remove the option `pixels: none`.")
    images: Tensor = batch["video"].flatten(0, 1) if "video" in batch else batch["image"]
    return images


def _size(images: Tensor) -> Tensor:
    return torch.tensor([images.shape[-1], images.shape[-2]], dtype=torch.float32, device=images.device)


def _names(labels: Tensor, class_names: Sequence[str], first_class: int, style: str) -> list[str]:
    if wrong := [label for label in labels.tolist() if not 0 <= label - first_class < len(class_names)]:
        raise ConfigError(
            f"A prediction has the label {wrong[0]}, but in the style {style!r} the {len(class_names)} classes "
            f"count from {first_class}. Pass the style that `to_detection` was given."
        )
    return [class_names[label - first_class] for label in labels.tolist()]


def _with_sides_swapped(points: Tensor, batch: Mapping[str, Any], sample: int, classes: Tensor) -> Tensor:
    """Undo a flip's exchange of left and right. A model may give fewer points than the longest skeleton has."""
    orders, count = batch.get("class_keypoint_flip"), points.shape[1]
    order = None if orders is None else orders[sample].cpu()[classes, :count]
    if order is None or order.shape[1] < count or order.max() >= count:
        raise ConfigError(
            f"The image is mirrored, and the batch does not say which of a prediction's {count} keypoints are "
            "symmetric. Load with keypoints=True and predict the labels' keypoints, or do not flip."
        )
    return points.take_along_dim(order[..., None], dim=1)


def _mapped(points: Tensor, matrix: Tensor) -> Tensor:
    moved = points.double() @ matrix[:, :2].T + matrix[:, 2]
    return (moved[..., :2] / moved[..., 2:]).float()


def _mapped_boxes(boxes: Tensor, matrix: Tensor) -> Tensor:
    corners = _mapped(boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2), matrix)
    return torch.cat([corners.amin(dim=1), corners.amax(dim=1)], dim=1)


def _source_masks(masks: Tensor, matrix: Tensor, source_size: list[int]) -> Tensor:
    """Each source pixel takes the mask pixel under its centre. Probabilities are cut at a half."""
    masks = (masks.flatten(1, 2) if masks.ndim == 4 else masks) > 0.5
    width, height = source_size
    centres = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), dim=-1) + 0.5
    x, y = _mapped(centres, matrix.inverse()).floor().long().unbind(-1)
    rows, columns = masks.shape[-2:]
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    return masks[:, y.clamp(0, rows - 1), x.clamp(0, columns - 1)] & inside
