"""Simulated ground that is as square as a roof: car parks and vegetable plots."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.training.roof_painter import noise

_FINE_M = 0.1
_CARS = ((235, 235, 235), (235, 235, 235), (170, 172, 176), (30, 30, 34), (50, 70, 130), (150, 40, 40))


def paint_yard(picture: Array, free: Array, pixel_m: float, rng: np.random.Generator) -> None:
    """Paint a car park or a plot at some place, on the `free` pixels alone. It lies flat, and so has no shadow."""
    height, width = (rng.uniform((6, 8), (22, 30)) / _FINE_M).astype(int).tolist()
    yard = (_car_park if rng.random() < 0.6 else _plot)(height, width, rng)
    if rng.random() < 0.7:
        edging = ((175, 172, 165), (95, 110, 60), (125, 112, 80))[rng.integers(3)]
        cv2.rectangle(yard, (0, 0), (width, height), edging, int(rng.integers(4, 20)))
    yard *= (1 + 0.05 * noise(yard.shape, 25, rng) + 0.05 * noise(yard.shape, 3, rng))[..., None]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), _FINE_M / pixel_m)
    matrix[:, 2] += rng.random(2) * free.shape[::-1] - (width / 2, height / 2)
    solid = cv2.cvtColor(cv2.blur(yard, (2, 2)).clip(0, 255).astype(np.uint8), cv2.COLOR_RGB2RGBA)
    laid = cv2.warpAffine(solid, matrix, free.shape[::-1])
    covered = free & (laid[..., 3] == 255)
    picture[covered] = laid[covered, :3]


def _car_park(height: int, width: int, rng: np.random.Generator) -> Array:
    yard = np.full((height, width, 3), rng.uniform(45, 150) * rng.uniform(0.96, 1.04, 3), np.float32)
    bay, depth, paint = int(rng.integers(23, 28)), 50, (rng.uniform(190, 245),) * 3
    taken = rng.uniform(0, 0.7)
    is_marked = taken < 0.3 or rng.random() < 0.75  # with neither cars nor lines, it might be a flat roof
    for top in (4, height - depth - 4)[: 1 + (height > 2.6 * depth)]:
        for left in range(6, width - 4, bay):
            if is_marked:
                cv2.line(yard, (left, top), (left, top + depth), paint, int(rng.integers(1, 3)))
            if left + bay < width and rng.random() < taken:
                x, y, colour = left + 4, top + int(rng.integers(2, 8)), _CARS[rng.integers(len(_CARS))]
                yard[y - 1 : y + 44, x - 1 : x + 20] *= 0.5
                yard[y : y + 42, x : x + 17] = colour
                yard[y + 9 : y + 16, x + 1 : x + 16] = yard[y + 34 : y + 38, x + 2 : x + 15] = (40, 48, 56)
    return yard


def _plot(height: int, width: int, rng: np.random.Generator) -> Array:
    yard = np.full((height, width, 3), np.array([92, 78, 66]) * rng.uniform(0.55, 1.5), np.float32)
    growth, top = noise(yard.shape, rng.uniform(3, 7), rng), 0
    while top < height:
        bed = np.s_[top : top + int(rng.integers(4, 12)), int(rng.integers(12)) : width - int(rng.integers(width // 3))]
        if rng.random() < 0.7:
            yard[bed][growth[bed] > rng.uniform(-1.2, 0.8)] = np.array([90, 130, 70]) * rng.uniform(0.6, 1.3)
        else:  # bare, or under foil
            yard[bed] *= rng.uniform(0.6, 1.6)
        top = bed[0].stop + int(rng.integers(3, 12))
    return yard
