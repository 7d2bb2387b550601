"""Bricks, tiles and stones, which the public close-ups of walls lack."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.training.roof_painter import noise


def bond(shape: tuple[int, ...], course_px: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return how much of each pixel is joint, and a random level for its brick."""
    down, along = np.mgrid[: shape[0], : shape[1]].astype(np.float32)
    slant, wobble = rng.normal(0, 0.06, 2).tolist(), float(course_px * rng.choice([0, 0.015, 0.05]))
    down, along = down + slant[0] * along, along + slant[1] * down
    if wobble:
        down, along = (each + wobble * noise(shape, course_px / 1.5, rng) for each in (down, along))
    length_px, width_px = course_px * rng.uniform(1, 3.5), max(course_px * rng.uniform(0.02, 0.2), 0.7)
    course = down / course_px + rng.random()
    row = np.floor(course).astype(int)
    shifts = (rng.random(64) if rng.random() < 0.4 else np.arange(64) * rng.choice([0, 0.5])).astype(np.float32)
    brick = along / length_px + shifts[row % 64]
    column = np.floor(brick).astype(int)
    away = np.minimum((0.5 - np.abs(course - row - 0.5)) * course_px, (0.5 - np.abs(brick - column - 0.5)) * length_px)
    levels = rng.standard_normal((64, 64), np.float32)[row % 64, column % 64]
    return (width_px / 2 + 0.5 - away).clip(0, 1).astype(np.float32), levels


def with_masonry(rgb: Array, rng: np.random.Generator) -> Array:
    """Return a photograph of plain wall as one of bricks or stones, with dark or pale joints."""
    joints, levels = bond(rgb.shape, float(np.exp(rng.uniform(2, 4.8))), rng)
    tint = np.array([(1, 1, 1), (1, 0.62, 0.48), (1, 0.9, 0.7), (0.65, 0.67, 0.7)], np.float32)[rng.integers(4)]
    joints *= (0.85 + 0.25 * noise(rgb.shape, 9, rng)).clip(0, 1)
    mortar = np.float32(rng.uniform(0.15, 0.7) if rng.random() < 0.65 else rng.uniform(0.9, 1.3))
    bricks = (1 + np.float32(rng.uniform(0, 0.14)) * levels) * (1 - joints)
    shade = cv2.merge([bricks * share + joints * mortar for share in tint])
    return np.asarray(cv2.multiply(rgb, shade, dtype=cv2.CV_8U))
