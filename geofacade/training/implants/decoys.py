"""Painters of things that are no damage, so that a network gains nothing by spotting that a roof was edited."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.training.implants.canvas import Canvas, box, rim, stripes
from geofacade.training.implants.damage import foliage
from geofacade.training.implants.shapes import Family

_PAINTS = [
    (45, 115, 190),
    (60, 145, 205),
    (35, 80, 150),
    (95, 165, 205),
    (85, 120, 170),
    (70, 150, 125),
    (120, 200, 185),
    (190, 80, 80),
    (200, 110, 70),
]
_PANELS = [(44, 54, 84), (70, 80, 115), (105, 110, 135), (35, 38, 48), (90, 110, 170)]
_TANKS = [(30, 30, 34), (40, 150, 115), (40, 100, 185), (225, 225, 225), (215, 180, 60), (170, 172, 176)]


def graft(canvas: Canvas, shapes: Family) -> None:
    """The roof's own surface, pasted a little to one side."""
    shape = (shapes.ragged, shapes.draped, shapes.square)[canvas.rng.integers(3)]
    by = canvas.rng.integers(-3, 4, 2)
    mask = shape(canvas, canvas.px(1.5, 6)) & canvas.bare & canvas.shifted(canvas.bare, by)
    canvas.lay(mask, np.roll(canvas.rgb, by[::-1], (0, 1)) * canvas.rng.uniform(0.93, 1.07))


def shadow(canvas: Canvas, shapes: Family) -> None:
    """Of a tree or of a taller neighbour, and so reaching in from beyond the eaves."""
    rng, (height, width) = canvas.rng, canvas.shape
    edge = np.array(
        [rng.uniform(0, width), rng.choice([0, height])]
        if rng.random() < 0.6
        else [rng.choice([0, width]), rng.uniform(0, height)]
    )
    rectangle = (tuple(edge), (canvas.px(4, 14), canvas.px(4, 14)), rng.uniform(0, 90))
    mask = cv2.fillPoly(canvas.blank(), [cv2.boxPoints(rectangle).astype(np.int32)], (1,))
    if rng.random() < 0.5:
        mask = (cv2.blur(mask.astype(np.float32), (21, 21)) + 0.2 * canvas.noise(0.7).clip(-2, 2) > 0.55).view(np.uint8)
    canvas.shade(mask, rng.uniform(0.35, 0.75), rng.uniform(0.6, 1.6))


def stain(canvas: Canvas, shapes: Family) -> None:
    """Damp, soot or rust, through which the roof's texture still shows."""
    mask = shapes.ragged(canvas, canvas.px(2, 8)) & canvas.bare
    cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), canvas.px(0.1, 0.7))[..., None]
    tint = canvas.colour([(185, 185, 185), (215, 175, 145), (200, 185, 150), (290, 290, 290)]) / 255
    canvas.rgb *= 1 + (tint - 1) * cover


def paint(canvas: Canvas, _: Family) -> None:
    """A coat of paint on the whole roof, most often blue."""
    mask = canvas.bare
    canvas.lay(mask, canvas.colour(_PAINTS) * canvas.light(0, mask)[..., None] ** canvas.rng.uniform(0.5, 1))


def panels(canvas: Canvas, _: Family) -> None:
    """Solar panels in their frames."""
    rng, middle, pitch = canvas.rng, canvas.spot(), (canvas.px(0.8, 1.1), canvas.px(1.2, 1.8))
    size = np.array(pitch) * (rng.integers(2, 8), rng.integers(1, 3))
    mask = box(canvas, middle, *size) & cv2.erode(canvas.bare, np.ones((5, 5), np.uint8))
    frames = np.maximum(stripes(canvas, pitch[0], 0.8, 1), stripes(canvas, pitch[1], 0.8, 0))
    frames = np.maximum(frames, rim(mask, 1, 0))[..., None] * rng.uniform(0.3, 0.9)
    colour = canvas.colour(_PANELS)
    canvas.lay(mask, colour + (210 - colour) * frames, height_m=0.15)


def skylights(canvas: Canvas, _: Family) -> None:
    """A row of like windows."""
    middle, step, size = canvas.spot(), np.array([canvas.px(2, 3.5), 0]), (canvas.px(0.6, 1), canvas.px(0.8, 1.4))
    glass, frame = canvas.colour(_PANELS + [(170, 190, 205)]), canvas.colour([(205, 205, 205), (60, 60, 62)])
    for grown, colour in ((2.5, frame), (0, glass)):
        row = np.bitwise_or.reduce(
            [box(canvas, middle + step * n, size[0] + grown, size[1] + grown) for n in (-1, 0, 1)]
        )
        canvas.lay(row & canvas.bare, colour, height_m=grown / 20)


def tanks(canvas: Canvas, _: Family) -> None:
    """Round water tanks, with a lid and a shadow."""
    middle, radius, colour = canvas.spot(), canvas.px(0.45, 0.8), canvas.colour(_TANKS)
    for number in range(canvas.rng.integers(1, 4)):
        centre = np.rint(middle + (2.2 * radius * number, 0)).astype(int).tolist()
        canvas.lay(cv2.circle(canvas.blank(), centre, round(radius), (1,), -1) & canvas.bare, colour, height_m=1)
        canvas.lay(cv2.circle(canvas.blank(), centre, round(radius / 3), (1,), -1) & canvas.bare, colour * 0.7 + 50)


def pots(canvas: Canvas, _: Family) -> None:
    """Plants in pots along the edge of a terrace."""
    inner = cv2.erode(canvas.bare, np.ones((9, 9), np.uint8))
    edge = rim(inner, 1, 0) & (canvas.noise(5) > 0)
    dots: Array = edge & (canvas.rng.random(canvas.shape) < 0.15)
    foliage(canvas, cv2.dilate(dots, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (4, 4))), 0.3)


def tree(canvas: Canvas, _: Family) -> None:
    """A crown that hangs over the eaves from outside, and hides what is under it."""
    rng, (height, width) = canvas.rng, canvas.shape
    centre = (
        [rng.uniform(0, width), rng.choice([0, height])]
        if rng.random() < 0.6
        else [rng.choice([0, width]), rng.uniform(0, height)]
    )
    y, x = np.ogrid[:height, :width]
    reach = (
        np.hypot(x - centre[0], y - centre[1]) / canvas.px(2.2, 6) + 0.1 * canvas.noise(1.2) + 0.06 * canvas.noise(0.3)
    )
    mask = (reach < 1).view(np.uint8)
    foliage(canvas, mask, rng.uniform(0.3, 2))
    canvas.numbers[mask > 0] = 0
