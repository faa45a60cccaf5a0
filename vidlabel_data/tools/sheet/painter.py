"""One frame with its objects drawn on it."""

import colorsys
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from vidlabel_data.tools.sheet.lettering import LINE, Colour, shortened, tag_width, write_tag
from vidlabel_data.tools.sheet.scene import Frame, Scene, Thing

Size = tuple[int, int]
Rectangle = tuple[float, float, float, float]

GREY = (190, 194, 202)
_PALETTE = (
    (255, 196, 0),
    (64, 200, 255),
    (255, 110, 170),
    (110, 230, 110),
    (255, 135, 70),
    (185, 150, 255),
    (60, 230, 205),
    (255, 105, 105),
    (215, 240, 90),
    (130, 165, 255),
)
_SIDES = ((255, 255, 255), (0, 225, 255), (255, 70, 70))  # keypoints: without a twin, a pair's first, its second
_SHADOW = (0, 0, 0, 150)
_FINE = 3  # Pillow's shapes have hard edges, so they are drawn this much larger and reduced
_TAGGED_SHARE = 0.12  # of the picture; past it, tags would hide what they name


def colour_of(label: int) -> Colour:
    if label < len(_PALETTE):
        return _PALETTE[label] if label >= 0 else GREY
    red, green, blue = colorsys.hls_to_rgb(label * 0.618 % 1, 0.68 + 0.06 * (label % 3), 0.9)
    return round(255 * red), round(255 * green), round(255 * blue)


def _colour(thing: Thing) -> Colour:
    return GREY if thing.is_ignored else colour_of(thing.label)


class Painter:
    """Draws the frames of some scenes, all with one range of values, so that a dark sample looks dark."""

    def __init__(self, scenes: Sequence[Scene], class_names: Sequence[str]) -> None:
        self._class_names = class_names
        pixels = [frame.pixels for scene in scenes for frame in scene.frames]
        extremes = torch.tensor([[float(x) for x in image.float().nan_to_num(0, 0, 0).aminmax()] for image in pixels])
        low, high = float(extremes.min()), float(extremes.max())
        self.pixel_note = str(pixels[0].dtype).removeprefix("torch.")
        self._black, self._white = 0.0, 255.0
        if pixels[0].dtype != torch.uint8:
            self.pixel_note += f" from {low:.3g} to {high:.3g}"
            self._black, self._white = min(low, 0), max(high, 1)

    def name_of(self, label: int) -> str:
        """An object that is no class has the label -1, and no name."""
        if label < 0:
            return ""
        return self._class_names[label] if label < len(self._class_names) else f"class {label}"

    def paint(self, scene: Scene, frame: Frame, size: Size) -> Image.Image:
        """Enlarged pixels stay square, to show how little the model has to go by."""
        levels = (frame.pixels.float().nan_to_num(0, 0, 0) - self._black) * (255 / (self._white - self._black))
        image = Image.fromarray(levels.round().clamp(0, 255).byte().permute(1, 2, 0).numpy())
        image = image.resize(size, Image.Resampling.NEAREST if size[0] >= 2 * image.width else Image.Resampling.LANCZOS)
        scale = np.array(size) / scene.size
        for thing in frame.things:
            if thing.mask is not None:
                _tint(image, thing.mask, _colour(thing))
        shapes = Image.new("RGBA", (size[0] * _FINE, size[1] * _FINE))
        pen, is_crowded = ImageDraw.Draw(shapes), len(frame.things) > 15
        for thing in frame.things:
            _outline(pen, thing, scale * _FINE, _FINE * (1 if is_crowded or thing.mask else 2))
        for thing in frame.things:
            _pose(pen, thing, scale * _FINE)
        shapes = shapes.reduce(_FINE)
        image.paste(shapes, mask=shapes)
        self._tag(image, frame.things, np.tile(scale, 2))
        return image.point(lambda level: level // 3) if frame.is_padding else image

    def _words_for(self, thing: Thing) -> str:
        names = ", ".join(filter(None, map(self.name_of, (thing.label, *thing.actions))))
        return f"ignored {names}".strip() if thing.is_ignored else names

    def _tag(self, image: Image.Image, things: list[Thing], scale: np.ndarray) -> None:
        """Name the largest objects first. Where a name has no room the track id stands alone, or the colour."""
        pen, (width, height) = ImageDraw.Draw(image), image.size
        room = max(_TAGGED_SHARE * width * height / LINE, 0.9 * width)
        names = [shortened(self._words_for(thing), min(0.55 * width, 170)) for thing in things]
        tracks = [f"#{thing.track}" if thing.track >= 0 else "" for thing in things]
        texts = [f"{name} {track}".strip() for name, track in zip(names, tracks, strict=True)]
        if sum(map(tag_width, texts)) > room:
            texts = [track or name for name, track in zip(names, tracks, strict=True)]
        if sum(map(tag_width, texts)) > 2 * room:
            room /= 4  # in a crowd, a few examples
        taken: list[Rectangle] = []
        for thing, text in sorted(zip(things, texts, strict=True), key=lambda x: -np.prod(x[0].box[2:] - x[0].box[:2])):
            x0, y0, _, y1 = (thing.box * scale).tolist()
            length = tag_width(text)
            left = round(max(min(x0, width - length), 0))
            places = [
                (left, top, left + length, top + LINE) for top in (round(y0) - LINE, round(y1), max(round(y0), 0))
            ]
            free = [x for x in places if x[1] >= 0 and x[3] <= height and not any(_meet(x, y) for y in taken)]
            if text and free and length <= min(room, width):
                write_tag(pen, *free[0][:2], text, _colour(thing))
                taken.append(free[0])
                room -= length


def _meet(one: Rectangle, other: Rectangle) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _tint(image: Image.Image, mask: Image.Image, colour: Colour) -> None:
    inside = mask.resize(image.size, Image.Resampling.NEAREST).convert("L")
    if bounds := inside.getbbox():
        left, top, right, bottom = bounds
        inside = inside.crop((left - 1, top - 1, right + 1, bottom + 1))
        rim = ImageChops.subtract(inside, inside.filter(ImageFilter.MinFilter(3)))
        image.paste(colour, (left - 1, top - 1), ImageChops.lighter(rim, inside.point(lambda level: level * 2 // 5)))


def _outline(pen: ImageDraw.ImageDraw, thing: Thing, scale: np.ndarray, width: int) -> None:
    corners = thing.box.reshape(2, 2) * scale
    (x0, y0), (x1, y1) = corners.min(axis=0), np.maximum(corners.max(axis=0) - 1, corners.min(axis=0))
    pen.rectangle((x0 - _FINE, y0 - _FINE, x1 + _FINE, y1 + _FINE), outline=_SHADOW, width=_FINE)
    pen.rectangle((x0, y0, x1, y1), outline=_colour(thing), width=width)
    if thing.is_ignored:
        pen.line((x0, y0, x1, y1), GREY, _FINE)
        pen.line((x0, y1, x1, y0), GREY, _FINE)


def _pose(pen: ImageDraw.ImageDraw, thing: Thing, scale: np.ndarray) -> None:
    """Left and right differ in colour, so that a wrong flip shows. An occluded point is a ring."""
    if thing.keypoints is None:
        return
    points, visibility = (thing.keypoints[:, :2] * scale).tolist(), thing.keypoints[:, -1].tolist()
    radius = float(np.clip(np.max((thing.box[2:] - thing.box[:2]) * scale) / 40, 1.5 * _FINE, 3.5 * _FINE))
    skeleton = thing.skeleton
    for one, other in skeleton.edges if skeleton else ():
        if max(one, other) < len(points) and visibility[one] > 0 and visibility[other] > 0:
            pen.line([*points[one], *points[other]], _colour(thing), round(radius * 0.6))
    sides = {point: side for pair in (skeleton.symmetries if skeleton else ()) for side, point in enumerate(pair, 1)}
    for at, ((x, y), seen) in enumerate(zip(points, visibility, strict=True)):
        if seen > 0:
            colour = _SIDES[sides.get(at, 0)]
            pen.ellipse((x - radius - 2, y - radius - 2, x + radius + 2, y + radius + 2), (0, 0, 0))
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), None if seen == 1 else colour, colour, _FINE)
