"""Text in pictures, in any script that this machine has a font for."""

from contextlib import suppress
from functools import cache, lru_cache

from PIL import ImageDraw, ImageFont

Colour = tuple[int, int, int]
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

SIZE = 13
LINE = 18  # the height of a line of text, and of a tag
TAG_MARGIN = 4
_LONGEST = 300
# Pillow's own font has little more than ASCII. It finds these by name on Linux, macOS and Windows.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "NotoSansDevanagari-Regular.ttf",
    "NotoSansThai-Regular.ttf",
    "Arial Unicode.ttf",
    "segoeui.ttf",
    "msyh.ttc",
    "malgun.ttf",
)


def width_of(text: str) -> int:
    font, text = _typeset(text)
    return round(font.getlength(text))


def shortened(text: str, width: float) -> str:
    """`text`, without its middle if it is wider than `width`: ids tend to differ at either end."""
    keep, fitted = min(len(text), _LONGEST), text
    while keep and (len(fitted) > _LONGEST or width_of(fitted) > width):
        keep = keep * 15 // 16
        fitted = f"{text[: (keep + 1) // 2]}…{text[len(text) - keep // 2 :]}" if keep else ""
    return fitted


def write(pen: ImageDraw.ImageDraw, x: float, y: float, text: str, colour: Colour) -> None:
    """Write one line, given its top left corner."""
    font, text = _typeset(text)
    pen.text((x, y + SIZE), text, colour, font, anchor="ls")


def tag_width(text: str) -> int:
    return width_of(text) + 2 * TAG_MARGIN


def write_tag(pen: ImageDraw.ImageDraw, x: float, y: float, text: str, colour: Colour) -> None:
    """Write dark text on a patch of a light colour."""
    pen.rounded_rectangle((x, y, x + tag_width(text) - 1, y + LINE - 1), 2, colour)
    write(pen, x + TAG_MARGIN, y, text, (12, 12, 16))


@lru_cache(4096)
def _typeset(text: str) -> tuple[Font, str]:
    """The font that lacks the fewest of the characters. Those are escaped: empty squares would all look alike."""
    font = min(_fonts(), key=lambda font: sum(not _has_glyph(font, x) for x in text))
    return font, "".join(x if _has_glyph(font, x) else ascii(x)[1:-1] for x in text)


@cache
def _fonts() -> list[Font]:
    fonts: list[Font] = []
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            fonts.append(ImageFont.truetype(name, SIZE))
    return [*fonts, ImageFont.load_default(SIZE)]


@cache
def _has_glyph(font: Font, character: str) -> bool:
    return character.isprintable() and bytes(font.getmask(character)) != bytes(font.getmask("\U0010ffff"))
