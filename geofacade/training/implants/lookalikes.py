"""Sound things that a first model took for damage on real roofs. Only training paints them."""

import cv2
import numpy as np

from geofacade.training.implants.canvas import Canvas, box, rim, stripes
from geofacade.training.implants.decoys import paint
from geofacade.training.implants.shapes import TRAINING

_GLASS = [(120, 125, 135), (150, 155, 170), (75, 80, 95), (175, 185, 205), (150, 175, 205), (200, 200, 210)]
_CELLS = [(85, 90, 105), (120, 125, 140), (60, 64, 78), (135, 135, 150)]


def add_lookalikes(canvas: Canvas) -> None:
    """Paint one on about a third of the roofs that have no marks."""
    chance = canvas.rng.random()
    painters = {0.11: _water_heater, 0.16: _staggered_panels, 0.2: _faded_sheets, 0.32: _plain_fittings}
    if len(canvas.classes) == 1 and canvas.bare.any() and chance < max(painters):
        painters[min(limit for limit in painters if chance < limit)](canvas)


def _plain_fittings(canvas: Canvas) -> None:
    """Frameless dark panels, pale tanks and stair heads. Unlike a patch, each is of one tone and has a dark rim."""
    rng = canvas.rng
    for _ in range(rng.integers(1, 4)):
        size = rng.permutation([canvas.px(1.3, 5.5), canvas.px(1, 2.5)])
        mask = box(canvas, canvas.spot(), *size) & cv2.erode(canvas.bare, np.ones((5, 5), np.uint8))
        canvas.shade(cv2.dilate(mask, np.ones((3, 3), np.uint8)), rng.uniform(0.6, 0.8), 0.5)
        cells = stripes(canvas, canvas.px(0.5, 1.1), 1, int(rng.integers(2)))[..., None] * rng.uniform(-0.15, 0.25)
        canvas.lay(mask, canvas.colour([(44, 54, 84), (60, 70, 96), (206, 206, 202)]) * (1 + cells))


def _water_heater(canvas: Canvas) -> None:
    """A glazed collector in a pale frame, with a bright tank along its upper edge."""
    rng, middle, (width, height) = canvas.rng, canvas.spot(), (canvas.px(1.8, 3), canvas.px(1.1, 2))
    axis, side = int(rng.integers(2)), rng.choice([-1, 1])
    size, tank_size = np.roll([width, height], axis), np.roll([width + 1, canvas.px(0.35, 0.6)], axis)
    glass, metal = canvas.colour(_GLASS), canvas.colour([(235, 235, 238), (205, 207, 212)])
    collector = box(canvas, middle, *size) & canvas.bare
    frames = np.maximum(stripes(canvas, canvas.px(0.9, 1.1), 1, 1 - axis), rim(collector, 1, 0))[
        ..., None
    ] * rng.uniform(0.2, 0.8)
    canvas.lay(collector, glass + (metal - glass) * frames, height_m=0.25)
    tank = box(canvas, middle + np.roll([0, side * height / 2], axis), *tank_size)
    canvas.lay(tank & canvas.bare, metal, height_m=0.6)


def _staggered_panels(canvas: Canvas) -> None:
    """Small solar panels, set off row by row to fill a hip."""
    rng, middle, (width, height) = canvas.rng, canvas.spot(), (canvas.px(1, 1.4), canvas.px(0.45, 1))
    axis, count, colour = int(rng.integers(2)), int(rng.integers(3, 8)), canvas.colour(_CELLS)
    mask, frames = canvas.blank(), canvas.blank()
    for row in range(rng.integers(2, count + 1)):
        for column in np.arange(count - row) - (count - row - 1) / 2:
            at = middle + np.roll([column * width, (row - 1) * height], axis)
            mask |= box(canvas, at, *np.roll([width + 1, height + 1], axis))
            frames |= box(canvas, at + np.roll([width / 2, 0], axis), *np.roll([1.5, height], axis))
    mask &= cv2.erode(canvas.bare, np.ones((5, 5), np.uint8))
    canvas.lay(mask, colour + (225 - colour) * frames[..., None] * rng.uniform(0.3, 0.9), height_m=0.1)


def _faded_sheets(canvas: Canvas) -> None:
    """A painted metal roof, of which each sheet has faded in its own way."""
    paint(canvas, TRAINING)
    rng, (height, width) = canvas.rng, canvas.shape
    across, down = rng.permutation([canvas.px(0.6, 1), canvas.px(2, 5)])
    tones = rng.normal(0, rng.uniform(0.02, 0.1), (int(height / down) + 1, int(width / across) + 1)).astype(np.float32)
    fading = cv2.resize(tones, (width, height), interpolation=cv2.INTER_NEAREST)[..., None]
    canvas.lay(canvas.bare, canvas.rgb + (230 - canvas.rgb) * fading)
