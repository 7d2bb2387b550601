"""Simulated buildings seen from above: plans made of wings, lit by one sun, with their true outlines."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import shapely
from shapely import affinity

from geofacade.arrays import Array

Cover = Literal["tile", "sheet", "flat"]
Wing = tuple[float, float, float, float]
"""A rectangle under one ridge: left, top, right and bottom, in metres."""

_COLOURS: dict[Cover, list[tuple[int, int, int]]] = {
    "tile": [(176, 92, 62), (160, 84, 62), (190, 112, 78), (128, 82, 66), (78, 80, 86), (112, 114, 120), (58, 58, 62)],
    "sheet": [(66, 118, 178), (186, 190, 194), (140, 62, 56), (84, 130, 112), (222, 224, 226), (120, 124, 130)],
    "flat": [(170, 168, 162), (196, 192, 184), (140, 140, 138), (182, 170, 154)],
}


@dataclass(frozen=True)
class House:
    """A building around its own origin."""

    wings: tuple[Wing, ...]
    cover: Cover
    colour: tuple[int, int, int]
    hipped: bool
    height_m: float

    def outline(self, x_m: float, y_m: float, turn_deg: float) -> shapely.Polygon:
        """Return the roof's outline once the house is turned and moved."""
        plan = shapely.union_all(shapely.box(*np.transpose(self.wings))).simplify(1e-6)
        return affinity.translate(affinity.rotate(plan, turn_deg, origin=(0, 0)), x_m, y_m)


def courtyard_wings(rng: np.random.Generator) -> tuple[Wing, ...]:
    """Return two halls joined by side wings, around an open court or, without the front hall, a U."""
    x, y, hall, side = rng.uniform(7.5, 10.5), rng.uniform(8.5, 11), rng.uniform(5.8, 7), rng.uniform(3.8, 4.8)
    closed = rng.random() < 0.7
    end = y - 2 if closed else y - 4
    wings = [(-x, -y, x, hall - y), (-x, 2 - y, side - x, end), (x - side, 2 - y, x, end)]
    return (*wings, (-x, y - hall + 1, x, y)) if closed else tuple(wings)


def plain_wings(rng: np.random.Generator) -> tuple[Wing, ...]:
    """Return a main range with up to two cross wings."""
    x, y = rng.uniform(4, 9), rng.uniform(2.8, 5)
    wings = [(-x, -y, x, y)]
    for side in rng.permutation([-1, 1])[: rng.choice(3, p=[0.45, 0.4, 0.15])]:
        width = rng.uniform(3.5, min(2 * y, 1.3 * x))
        left = float(rng.choice([-x, x - width, rng.uniform(-x, x - width)]))
        reach = side * (y + rng.uniform(2, 6))
        wings.append((left, min(0, reach), left + width, max(0, reach)))
    return tuple(wings)


def random_house(rng: np.random.Generator) -> House:
    """Return a house of any plan and cover, most often under pitched tiles."""
    covers: list[Cover] = ["tile", "tile", "tile", "tile", "sheet", "flat"]
    cover = covers[rng.integers(len(covers))]
    wings = courtyard_wings(rng) if rng.random() < 0.25 else plain_wings(rng)
    if rng.random() < 0.15:  # a temple, a school or a barn
        x, y = rng.uniform(10, 32), rng.uniform(5, 16)
        wings = ((-x, -y, x, y),)
    return House(wings, cover, random_colour(cover, rng), rng.random() < 0.5, rng.uniform(3, 8))


def random_colour(cover: Cover, rng: np.random.Generator) -> tuple[int, int, int]:
    """Return a usual colour for a cover."""
    return _COLOURS[cover][rng.integers(len(_COLOURS[cover]))]


def noise(shape: tuple[int, ...], grain_px: float, rng: np.random.Generator) -> Array:
    """Return smooth noise with a spread near one."""
    coarse = rng.standard_normal((int(shape[0] / grain_px) + 2, int(shape[1] / grain_px) + 2), dtype=np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def paint_house(
    picture: Array,
    pixel_m: float,
    house: House,
    place: tuple[float, float, float],
    sun: Array,
    rng: np.random.Generator,
) -> None:
    """Paint a house and its shadow on an RGB picture.

    `place` is x and y in metres from the picture's corner, and the turn in degrees. `sun` is the shadow of a post one
    metre high, in metres.
    """
    outline, cast = house.outline(*place), sun * house.height_m
    bounds = np.array(outline.buffer(math.hypot(*cast) + 1).bounds) / pixel_m
    left, top, right, bottom = np.clip(bounds.astype(int), 0, picture.shape[1::-1] * 2)
    if min(right - left, bottom - top) < 2:
        return
    y, x = (np.mgrid[top:bottom, left:right].astype(np.float32) + 0.5) * pixel_m
    turn = math.radians(place[2])
    cos, sin = math.cos(turn), math.sin(turn)
    u, v = (x - place[0]) * cos + (y - place[1]) * sin, (y - place[1]) * cos - (x - place[0]) * sin
    light = -np.array([sun[0] * cos + sun[1] * sin, sun[1] * cos - sun[0] * sin])
    colours, depth = _roof(house, u, v, light, pixel_m, rng)
    cover = np.clip(depth / pixel_m + 0.5, 0, 1).astype(np.float32)
    shadow = cover.copy()
    for part in np.linspace(0, 1, 9)[1:]:
        shift = np.column_stack([np.eye(2), cast * part / pixel_m])
        np.maximum(shadow, cv2.warpAffine(cover, shift, cover.shape[::-1]), out=shadow)
    shadow = 0.42 * cv2.GaussianBlur(shadow, (0, 0), 0.15 / pixel_m) + 0.2 * cv2.GaussianBlur(
        cover, (0, 0), 0.5 / pixel_m
    )
    ground = picture[top:bottom, left:right] * (1 - shadow[..., None] * np.array([1.05, 1, 0.88], np.float32))
    picture[top:bottom, left:right] = np.clip(ground + (colours - ground) * cover[..., None], 0, 255)


def _roof(
    house: House, u: Array, v: Array, light: Array, pixel_m: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the roof's colours, and each pixel's depth inside the outline in metres."""
    heights, depths = [], []
    for left, top, right, bottom in house.wings:
        in_u, in_v = np.minimum(u - left, right - u), np.minimum(v - top, bottom - v)
        depths.append(np.minimum(in_u, in_v))
        gabled = in_v if right - left >= bottom - top else in_u
        heights.append(np.where(depths[-1] > -2 * pixel_m, depths[-1] if house.hipped else gabled, -1))
    depth, height = np.max(depths, axis=0), np.max(heights, axis=0).astype(np.float32)
    weather = 0.04 * noise(u.shape, 2.5 / pixel_m, rng) + 0.03 * noise(u.shape, 0.6 / pixel_m, rng)
    tone = 1 + weather * rng.uniform(0.4, 1.6) + 0.025 * noise(u.shape, 1, rng)
    colour = np.array(house.colour) * rng.uniform(0.88, 1.12) * rng.uniform(0.96, 1.04, 3)
    if house.cover == "flat":
        tone *= np.where(depth < 0.3, 1.18, np.where(depth < 0.65, 0.8, 1))  # the parapet and its shade
        return _with_fittings(tone[..., None] * colour, u, v, house.wings[0], int(rng.integers(1, 4)), rng), depth
    # The chain rule takes the slope from the picture's axes to the house's own.
    (dh_dy, dh_dx), (du_dy, du_dx) = np.gradient(height, pixel_m), np.gradient(u, pixel_m)
    rise_u = np.clip(dh_dx * du_dx + dh_dy * du_dy, -1, 1)
    rise_v = np.clip(dh_dy * du_dx - dh_dx * du_dy, -1, 1)
    tone *= 1 - rng.uniform(0.15, 0.4) * (rise_u * light[0] + rise_v * light[1])
    along_eaves = np.where(np.abs(rise_u) > np.abs(rise_v), v, u)
    tone *= 1 + rng.uniform(0.03, 0.09) * np.sin(along_eaves * math.tau / (0.36 if house.cover == "tile" else 0.8))
    bend = -cv2.Laplacian(cv2.GaussianBlur(height, (0, 0), 0.09 / pixel_m), cv2.CV_32F) / pixel_m**2
    ridge = (np.clip(bend / 7, 0, 1) * rng.uniform(0.2, 0.8) * (house.cover == "tile"))[..., None]
    colours = (tone * (1 - 0.3 * np.clip(-bend / 7, 0, 1)))[..., None] * colour * (1 - ridge) + ridge * 205
    return _with_fittings(colours, u, v, house.wings[0], int(len(house.wings) < 3 and rng.random() < 0.25), rng), depth


def _with_fittings(colours: Array, u: Array, v: Array, wing: Wing, count: int, rng: np.random.Generator) -> Array:
    """Add solar panels, tanks and stair heads."""
    left, top, right, bottom = wing
    for _ in range(count):
        half_u, half_v = rng.uniform(0.08, 0.25) * (right - left), rng.uniform(0.08, 0.17) * (bottom - top)
        at_u, at_v = (
            rng.uniform(left + half_u + 0.5, right - half_u - 0.5),
            rng.uniform(top + half_v + 0.5, bottom - half_v - 0.5),
        )
        reach = np.maximum(np.abs(u - at_u) - half_u, np.abs(v - at_v) - half_v)
        colours[reach < 0.15] *= 0.7
        colours[reach < 0] = [(44, 54, 84), (60, 70, 96), (206, 206, 202)][rng.integers(3)]
        colours[(reach < 0) & ((u - at_u) % 1.0 < 0.1)] *= 1.15
    return colours
