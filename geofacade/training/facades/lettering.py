"""Signs and painted slogans, whose strokes a network would otherwise take for cracks or for spalling."""

import contextlib
import functools
import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from geofacade.arrays import Array
from geofacade.training.facades.drawn import between
from geofacade.training.implants.canvas import one_of

# Those that Linux, Windows and macOS come with.
_CHINESE_FONTS = (
    *(f"Noto{kind}CJK-{weight}.ttc" for kind in ("Sans", "Serif") for weight in ("Regular", "Bold")),
    *("wqy-zenhei.ttc", "msyh.ttc", "simsun.ttc", "simkai.ttf", "Hiragino Sans GB.ttc", "Songti.ttc"),
)
_CHARACTERS = (0x4E00, 0x9FA6)
_LETTERS = list(string.ascii_letters + string.digits + "   ")
_GLYPH_PX = 64


@functools.cache
def _fonts() -> list[ImageFont.FreeTypeFont]:
    fonts = []
    for name in _CHINESE_FONTS:
        with contextlib.suppress(OSError):
            fonts.append(ImageFont.truetype(name, _GLYPH_PX))
    return fonts


def letter(rgb: Array, rng: np.random.Generator) -> Array:
    """Write on a picture, in Chinese too if the computer has a font for that. Returns a mask of the ink."""
    side, size = len(rgb), between(14, 110, rng)
    start, ink = rng.uniform(-0.1 * side, max(0.9 * side - size, 0), 2), np.zeros(rgb.shape[:2], np.uint8)
    if _fonts() and rng.random() < 0.75:
        font, bold = one_of(_fonts(), rng), int(rng.choice([0, 0, 1]))
        step = rng.uniform(1.05, 2.5) * size * np.eye(2)[rng.integers(2)]
        for corner in start + step * np.arange(-rng.integers(2), rng.integers(1, 4))[:, None]:
            glyph = Image.new("L", (_GLYPH_PX + 8,) * 2)
            middle = (glyph.width / 2,) * 2
            ImageDraw.Draw(glyph).text(middle, chr(rng.integers(*_CHARACTERS)), 255, font, "mm", stroke_width=bold)
            small = np.asarray(glyph.resize((round(size),) * 2, Image.Resampling.BILINEAR))
            placing = np.column_stack([np.eye(2) + rng.normal(0, 0.03, (2, 2)), corner])
            ink = np.maximum(ink, cv2.warpAffine(small, placing, ink.shape[::-1]))
    else:
        word, corner = "".join(rng.choice(_LETTERS, 12)), (start + (0, size)).astype(int).tolist()
        width = max(round(size * rng.uniform(0.04, 0.12)), 1)
        cv2.putText(ink, word, corner, int(rng.integers(8)), size / 40, (255,), width)
    colour = rng.uniform(0, 60) + rng.uniform(0, 15, 3) if rng.random() < 0.65 else rng.uniform(0, 255, 3)
    rgb[...] = rgb + cv2.GaussianBlur(ink, (0, 0), 0.5)[..., None] / 255 * (colour - rgb)
    return np.asarray(ink > 0)
