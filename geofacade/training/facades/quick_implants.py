"""Defects for training chips: a few solved patterns, stretched and turned, since solving each would take too long."""

import functools

import cv2
import numpy as np
from shapely import affinity

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import blurred, grown
from geofacade.training.facades.drawn import between
from geofacade.training.roof_painter import noise
from geofacade.training.walls.defects import LOADS, pattern, random_build
from geofacade.training.walls.implants import LENS_BLUR_PX
from geofacade.training.walls.shapes import TRAINING

_PATTERNS = 40
_SIDE_PX, _PIXEL_M = 288, 0.0085
_TRIES = 6
_LEAST_PX = 20


@functools.cache
def _solved(kind: str, number: int) -> Array:
    """Return a pattern with a peak of one, at half of a frame's size."""
    rng = np.random.default_rng([number, len(kind)])
    shape = TRAINING.crack(rng).buffer(rng.uniform(0.008, 0.022)) if kind == "crack" else TRAINING.patch(rng)
    place = affinity.affine_transform(shape, [1 / _PIXEL_M, 0, 0, 1 / _PIXEL_M, _SIDE_PX / 2, _SIDE_PX / 2])
    load = LOADS["heating" if kind in ("crack", "seepage") and number % 2 else "sunlit"]
    added = blurred(pattern(kind, place, random_build(rng), load, (_SIDE_PX, _SIDE_PX), _PIXEL_M), LENS_BLUR_PX)
    return np.asarray(cv2.resize(added / np.abs(added).max(), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def defect(kind: str, free: Array, rng: np.random.Generator) -> Array | None:
    """Return a pattern with a peak of one that lies on some `free` wall, if there is room."""
    places = np.flatnonzero(free)
    for _ in range(_TRIES if len(places) else 0):
        solved, (y, x) = _solved(kind, int(rng.integers(_PATTERNS))), divmod(rng.choice(places), free.shape[1])
        if kind in ("hollow", "seepage") and rng.random() < 0.25:  # deeper in the wall, and so softer
            solved = blurred(solved, between(1, 3, rng))
            solved /= np.abs(solved).max()
        stretch, zoom = between(0.65, 1.5, rng), between(0.6, 1.5, rng)
        first, second = (cv2.getRotationMatrix2D((0, 0), turn, 1)[:, :2] for turn in rng.uniform(0, 360, 2))
        linear = first @ np.diag([zoom * stretch**0.5, zoom / stretch**0.5 * rng.choice([-1, 1])]) @ second
        matrix = np.column_stack([linear, (x, y) - linear @ (len(solved) / 2, len(solved) / 2)])
        added: Array = cv2.warpAffine(solved, matrix, free.shape[::-1])
        core = np.abs(added) >= 0.5
        if np.count_nonzero(core & free) >= max(0.9 * np.count_nonzero(core), _LEAST_PX):
            return added
    return None


def broad(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return a large, plain patch, or damp along the foot. Most have the soft edge that conduction gives."""
    added, middle = np.zeros(shape, np.float32), rng.uniform(0.15, 0.85, 2) * shape[0]
    axes, luck = between(8, 70, rng) * np.array([1, between(0.6, 1.6, rng)]), rng.random()
    if luck < 0.6:
        cv2.ellipse(
            added, middle.astype(int).tolist(), axes.astype(int).tolist(), rng.uniform(0, 180), 0, 360, (1,), -1
        )
    elif luck < 0.8:
        cv2.rectangle(added, (middle - axes).astype(int).tolist(), (middle + axes).astype(int).tolist(), (1,), -1)
    else:
        tide = shape[0] - axes[1] * (1 + rng.choice([0, 0.2]) * noise(shape, 40, rng)[0])
        added[np.arange(shape[0])[:, None] > tide] = 1
    return blurred(added, between(1.2, 7, rng) if luck > 0.8 or rng.random() < 0.9 else 0.4)


def bridge(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return one soft band, or two that cross."""
    added, middle, turn = np.zeros(shape, np.float32), rng.uniform(0, shape[0], 2), rng.normal(0, 0.06)
    width = between(5, 20, rng)
    for way in rng.permutation(2)[: rng.integers(1, 3)]:
        reach = np.array([np.cos(turn + way * np.pi / 2), np.sin(turn + way * np.pi / 2)]) * rng.uniform(40, 260)
        ends = np.array([middle - reach * rng.random(), middle + reach], np.int32)
        cv2.polylines(added, [ends], False, (1,), round(width))
    return blurred(added, width * rng.uniform(0.08, 0.45))


def leak(openings: Array, rng: np.random.Generator) -> Array:
    """Return warmth along some stretches of the edges of windows and doors."""
    width = int(rng.integers(2, 8))
    shift = [(0, width), (0, -width), (-width, 0), (-width, width), (-width, -width)][rng.integers(5)]
    beside = np.roll(openings, shift, axis=(0, 1)) if rng.random() < 0.7 else grown(openings, width)
    gaps = beside & (noise(openings.shape, between(50, 120, rng), rng) > rng.uniform(-0.5, 0.5))
    return blurred(np.roll(gaps, -int(rng.integers(4)), axis=0).astype(np.float32), between(0.8, 2.5, rng))
