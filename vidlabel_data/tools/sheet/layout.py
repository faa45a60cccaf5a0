"""Scenes as cards with captions, and cards as a sheet."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from vidlabel_data.tools.sheet.lettering import LINE, shortened, tag_width, width_of, write, write_tag
from vidlabel_data.tools.sheet.painter import GREY, Painter, Size, colour_of
from vidlabel_data.tools.sheet.scene import KEPT_SIDE, Frame, Scene

_PAGE, _CARD, _TEXT, _FAINT = (22, 24, 29), (37, 40, 48), (236, 238, 242), (150, 156, 168)
_WIDTH = 1600  # of the pictures in one row of a sheet
_NARROWEST_CARD, _NARROWEST_SHEET = 220, 640
_GAP, _INSET, _SEAM = 12, 6, 3  # between cards, inside one, and between the frames of a strip
_MAP = (44, LINE + 2)
_LEGEND_LINES = 4


def contact_sheet(scenes: Sequence[Scene], painter: Painter, title: str) -> Image.Image:
    """Frames in a grid; clips as strips of some of their frames."""
    aspect = float(np.median([scene.size[0] / scene.size[1] for scene in scenes]))
    across = 8 if aspect < 1.25 else 6
    strip = min(max(len(scene.frames) for scene in scenes), across)
    columns = min(across // strip if strip > 1 else _grid_columns(len(scenes), aspect), len(scenes))
    room = min(_WIDTH // (columns * strip), KEPT_SIDE)
    cards = [card(x, painter, x.strip(strip), fitted(x.size, (room, min(2 * room, 540)))) for x in scenes]

    pitch = max(x.width for x in cards) + _GAP
    rows = [cards[at : at + columns] for at in range(0, len(cards), columns)]
    heights = [max(x.height for x in row) + _GAP for row in rows]
    header = _header(scenes, painter, title, max(columns * pitch + _GAP, _NARROWEST_SHEET))
    sheet = Image.new("RGB", (header.width, header.height + sum(heights)), _PAGE)
    sheet.paste(header)
    for at, row in enumerate(rows):
        for column, picture in enumerate(row):
            left, top = _GAP + column * pitch, header.height + sum(heights[:at])
            sheet.paste(_CARD, (left, top, left + pitch - _GAP, top + heights[at] - _GAP))
            sheet.paste(picture, (left + (pitch - _GAP - picture.width) // 2, top))
    return sheet


def fitted(size: Size, room: Size) -> Size:
    """The size at which to draw a picture. A small one grows by a whole factor, to about 400 pixels at most."""
    scale = min(room[0] / size[0], room[1] / size[1], max(400 / max(size), 1))
    scale = math.floor(scale) if scale >= 2 else scale
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def card(scene: Scene, painter: Painter, positions: Sequence[int], size: Size) -> Image.Image:
    """The frames at `positions` side by side, under a line that says where they are from."""
    pitch = max(size[0], _NARROWEST_CARD // len(positions), 110) + _SEAM
    width, top = len(positions) * pitch - _SEAM + 2 * _INSET, LINE + 2 * _INSET
    image = Image.new("RGB", (width, top + size[1] + LINE + 2 * _INSET), _CARD)
    pen, right = ImageDraw.Draw(image), width - _INSET
    right -= _draw_map(image, scene, right)
    if scene.label >= 0:
        text = shortened(painter.name_of(scene.label), width * 0.4)
        right -= tag_width(text)
        write_tag(pen, right, _INSET, text, colour_of(scene.label))
    number = f"[{scene.index}] "
    write(pen, _INSET, _INSET, number, _FAINT)
    left = _INSET + width_of(number)
    write(pen, left, _INSET, shortened(scene.source, right - left - _INSET), _TEXT)

    for at, position in enumerate(positions):
        frame, left = scene.frames[position], _INSET + at * pitch
        image.paste(painter.paint(scene, frame, size), (left + (pitch - _SEAM - size[0]) // 2, top))
        _write_caption(pen, left, top + size[1] + _INSET, pitch - 2 * _SEAM, frame, painter)
    return image


def _grid_columns(count: int, aspect: float) -> int:
    """Few enough for large pictures, and so that the last row is as full as can be."""
    best = min(math.sqrt(3 * count / aspect), 4 if aspect > 1.25 else 6)
    choices = range(max(math.floor(best), 1), math.ceil(best) + 2)
    return min(choices, key=lambda columns: abs(columns - best) + 2 * (-count % columns) / columns + (columns > 6))


def _write_caption(pen: ImageDraw.ImageDraw, left: int, top: int, width: int, frame: Frame, painter: Painter) -> None:
    """The frame's number and its markers, and its time if there is room."""
    tags = [(painter.name_of(marker), colour_of(marker)) for marker in frame.markers]
    if frame.is_padding or not (frame.is_annotated or tags):
        tags = [("padding" if frame.is_padding else "unlabelled", GREY)]
    if len(tags) > 3:
        tags[2:] = [(f"+{len(tags) - 2}", GREY)]
    room = width - sum(tag_width(text) + _SEAM for text, _ in tags)
    texts = f"frame {frame.number} · {frame.time_s:.2f} s", f"frame {frame.number}"
    caption = next((text for text in texts if width_of(text) <= room), str(frame.number))
    write(pen, left, top, caption, _FAINT)
    right, room = left + width, width - width_of(caption) - _SEAM
    for at, (text, colour) in enumerate(sorted(tags, key=lambda tag: tag_width(tag[0]))):
        text = shortened(text, room / (len(tags) - at) - tag_width("") - _SEAM)
        write_tag(pen, right - tag_width(text), top, text, colour)
        right, room = right - tag_width(text) - _SEAM, room - tag_width(text) - _SEAM


def _draw_map(image: Image.Image, scene: Scene, right: int) -> int:
    """Show which part of the source picture the scene is, unless it is all of it. Returns the width used."""
    if scene.outline is None or scene.source_size is None:
        return 0
    source = np.array(scene.source_size)
    if (scene.outline.min(axis=0) < 1).all() and (scene.outline.max(axis=0) > source - 1).all():
        return 0
    scale = 4 * min(_MAP / source)
    width, height = np.maximum(np.rint(source * scale), 4).astype(int).tolist()
    small = Image.new("RGB", (width, height), (78, 84, 98))
    ImageDraw.Draw(small).polygon((scene.outline * scale).ravel().tolist(), _TEXT, _TEXT)
    small = small.reduce(4)
    image.paste(small, (right - small.width, _INSET + (LINE - small.height) // 2))
    return small.width + _INSET


def _header(scenes: Sequence[Scene], painter: Painter, title: str, width: int) -> Image.Image:
    """The title, and the colours of the classes that are on the sheet."""
    image = Image.new("RGB", (width, 2 * _GAP + (_LEGEND_LINES + 1) * (LINE + _INSET)), _PAGE)
    pen = ImageDraw.Draw(image)
    write(pen, _GAP, _GAP, shortened(title, width - 2 * _GAP), _TEXT)
    classes = sorted(set().union(*(scene.classes for scene in scenes)))
    left, top, line = width, _GAP, 0
    for at, label in enumerate(classes):
        text = shortened(painter.name_of(label), 300)
        if line == _LEGEND_LINES and left + tag_width(text) > width - 130:
            write(pen, left, top, f"and {len(classes) - at} more", _FAINT)
            break
        if left + tag_width(text) > width - 130:
            left, top, line = _GAP, top + LINE + _INSET, line + 1
        write_tag(pen, left, top, text, colour_of(label))
        left += tag_width(text) + _INSET
    return image.crop((0, 0, width, top + LINE + _GAP))
