"""Draw skills and history as an image, and read the policy's choice of compression."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from math import ceil, sqrt
from pathlib import Path

import matplotlib
from fontTools.ttLib import TTFont, TTLibError
from PIL import Image, ImageDraw, ImageFont

from langchain_dsr.errors import DSRError
from langchain_dsr.training.config import Rendering
from langchain_dsr.training.conversation import Line

MAX_COMPRESSION = 5
COMPRESSION_REQUEST = (
    f"End your reply with how much to shrink the next image, from 1 to {MAX_COMPRESSION}, "
    "in <compression></compression> tags."
)

_DEFAULT_FONT = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSansMono.ttf"
_COLOURS = {"skill": "black", "user": "blue", "assistant": "red"}
_MARGIN = 2
_MAX_CHARACTERS = 100_000
_TAG = re.compile(r"\s*<compression>(.*?)</compression>", re.DOTALL | re.IGNORECASE)


def render_context(
    lines: Sequence[Line], compression: float = 1.0, style: Rendering | None = None
) -> Image.Image:
    """An RGB image of all the text: skills black, observations blue and actions red.

    The image is as tall as the text needs. A character that the font lacks is written as its
    escape, such as `\\u4e2d`. Compression divides the area, so each side shrinks by its root.
    """
    style = style or Rendering()
    if (length := sum(len(line.text) for line in lines)) > _MAX_CHARACTERS:
        raise DSRError(
            f"The context has {length:,} characters, and an image holds {_MAX_CHARACTERS:,}. "
            "Shorten the skills, or lower max_steps."
        )
    font, known = _load_font(style.font or str(_DEFAULT_FONT), style.font_size)
    rows = [
        (row, _COLOURS[line.role])
        for line in lines
        for paragraph in line.text.expandtabs(4).splitlines()
        for row in _wrap(_drawable(paragraph, known), font, style.width - 2 * _MARGIN)
    ]
    pitch = sum(font.getmetrics())
    image = Image.new("RGB", (style.width, len(rows) * pitch + 2 * _MARGIN), "white")
    pen = ImageDraw.Draw(image)
    for number, (row, colour) in enumerate(rows):
        pen.text((_MARGIN, _MARGIN + number * pitch), row, fill=colour, font=font)
    width, height = (ceil(side / sqrt(compression)) for side in image.size)
    return image.resize((width, height), Image.Resampling.LANCZOS)


def split_compression(reply: str) -> tuple[str, float | None]:
    """The action in a reply, and the factor that it chose: None if the tag is missing or bad."""
    tags = _TAG.findall(reply)
    number = re.fullmatch(r"\s*(\d+\.?\d*)\s*", tags[-1]) if tags else None
    factor = min(max(float(number[1]), 1), MAX_COMPRESSION) if number else None
    return _TAG.sub("", reply).strip(), factor


def with_compression(action: str, factor: float) -> str:
    """The reply that `split_compression` would take apart."""
    return f"{action} <compression>{factor:g}</compression>"


@cache
def _load_font(path: str, size: int) -> tuple[ImageFont.FreeTypeFont, frozenset[int]]:
    try:
        with TTFont(path, fontNumber=0) as file:
            return ImageFont.truetype(path, size), frozenset(file.getBestCmap() or ())
    except (OSError, TTLibError) as error:
        raise DSRError(f"The font {path} would not load: {error}. Pass a .ttf or .otf.") from error


def _drawable(text: str, known: frozenset[int]) -> str:
    return "".join(c if ord(c) in known else ascii(c)[1:-1] for c in text)


def _wrap(text: str, font: ImageFont.FreeTypeFont, width: int) -> Iterator[str]:
    """Break between words, or inside one that is wider than a row."""
    row = ""
    for word in re.findall(r"\S+|\s", text):
        for piece in [word] if font.getlength(word) <= width else word:
            if font.getlength(row + piece) > width:
                yield row
                row, piece = "", piece.lstrip()
            row += piece
    yield row
