"""The outlines of implanted damage. Training and testing draw from families that share no shape."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.training.implants.canvas import Canvas, box, polygon

Shape = Callable[[Canvas, float], Array]
"""From a rough width in pixels to a mask."""


@dataclass(frozen=True)
class Family:
    """A shape for what has broken or grown, one for cloth, and one for what is built square."""

    ragged: Shape
    draped: Shape
    square: Shape


def _turned(points: Array, angle: float) -> Array:
    return np.asarray(points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]))


def _blob(canvas: Canvas, width: float) -> Array:
    """Noise, cut off by the distance from a line."""
    rng, middle = canvas.rng, canvas.spot()
    length = width * (rng.uniform(0.5, 1.5) if rng.random() < 0.4 else 0.1)
    width *= 0.55 if length > 0.4 * width else 1
    reach = _turned(np.array([length, 0]), rng.integers(4) * np.pi / 4 + rng.normal(0, 0.1))
    first, last = np.rint([middle - reach, middle + reach]).astype(int).tolist()
    distance = cv2.distanceTransform(1 - cv2.line(canvas.blank(), first, last, (1,)), cv2.DIST_L2, 3)
    rough = 0.13 * canvas.noise(0.4 * width * canvas.pixel_m) + 0.05 * canvas.noise(0.4)
    return np.asarray(distance / width + rough < 0.5).view(np.uint8)


def _sheets(canvas: Canvas, width: float) -> Array:
    """Quadrangles that overlap, or long strips over ridges and hips."""
    rng, middle, mask = canvas.rng, canvas.spot(), canvas.blank()
    on_ridges = rng.random() < 0.25
    for _ in range(rng.choice([1, 1, 2, 3])):
        half = np.array([width, canvas.px(0.3, 1)] if on_ridges else width * rng.uniform(0.3, 0.7, 2))
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half * (1 + rng.normal(0, 0.08, (4, 2)))
        angle = rng.integers(4) * np.pi / 4 if on_ridges else rng.normal(0, rng.choice([0.02, 0.4]))
        mask |= polygon(canvas, middle + _turned(corners, angle))
        middle = middle + rng.normal(0, 0.35 * width, 2)
    frayed = cv2.blur(mask.astype(np.float32), (5, 5)) + rng.uniform(0, 0.2) * canvas.noise(0.5).clip(-2, 2)
    return np.asarray(frayed > 0.5).view(np.uint8)


def _rectangles(canvas: Canvas, width: float) -> Array:
    rng, middle = canvas.rng, canvas.spot()
    mask = box(canvas, middle, *(width * np.exp(rng.normal(0, 0.35, 2))).clip(5))
    if rng.random() < 0.3:
        mask |= box(canvas, middle + rng.normal(0, 0.3 * width, 2), *(width * rng.uniform(0.4, 1, 2)).clip(5))
    return mask


def _star(canvas: Canvas, width: float) -> Array:
    angles = np.linspace(0, 2 * np.pi, canvas.rng.integers(9, 18), endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * canvas.rng.uniform(0.33, 0.68, (len(angles), 1))
    return polygon(canvas, canvas.spot() + _turned(points * width * (1.2, 0.85), canvas.rng.uniform(0, np.pi)))


def _kite(canvas: Canvas, width: float) -> Array:
    """A triangle, a pentagon or a hexagon."""
    angles = np.linspace(0, 2 * np.pi, canvas.rng.choice([3, 5, 6]), endpoint=False) + canvas.rng.uniform(0, 7)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * canvas.rng.uniform(0.55, 0.8, (len(angles), 1))
    return polygon(canvas, canvas.spot() + points * width)


def _trapezium(canvas: Canvas, width: float) -> Array:
    top, depth = canvas.rng.uniform(0.3, 0.45), canvas.rng.uniform(0.35, 0.6)
    corners = np.array([[-top, -depth], [top, -depth], [0.6, depth], [-0.6, depth]]) * max(width, 7)
    return polygon(canvas, canvas.spot() + _turned(corners, canvas.rng.integers(4) * np.pi / 2))


TRAINING = Family(_blob, _sheets, _rectangles)
TESTING = Family(_star, _kite, _trapezium)
