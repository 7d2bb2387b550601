"""Painters of damage, and of courts. Each leaves the roof as it is if there is no room."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.store.schema import ATRIUM
from geofacade.training.implants.canvas import Canvas, box, largest_part, rim, stripes
from geofacade.training.implants.shapes import Family

_BLUES = [
    (48, 160, 250),
    (70, 170, 250),
    (110, 185, 248),
    (155, 205, 248),
    (40, 120, 225),
    (30, 90, 190),
    (85, 140, 205),
]
_CLOTHS = [
    (215, 215, 215),
    (190, 192, 196),
    (235, 235, 230),
    (60, 170, 135),
    (235, 130, 60),
    (38, 38, 44),
    (200, 190, 90),
]
_SHEETS = [
    (205, 208, 212),
    (235, 236, 236),
    (165, 168, 165),
    (110, 165, 200),
    (60, 115, 180),
    (135, 75, 55),
    (150, 190, 185),
    (200, 180, 135),
    (165, 70, 65),
]
_UNDERLAYS = [(150, 115, 85), (175, 135, 95), (120, 100, 85), (185, 165, 140), (45, 40, 36), (25, 24, 24), (75, 60, 48)]
_TIMBERS = [(150, 120, 88), (120, 105, 90), (175, 160, 135), (95, 72, 52), (170, 168, 160)]
_WALLS = [(215, 212, 195), (185, 182, 170), (225, 225, 215), (160, 155, 140), (190, 150, 115), (165, 105, 80)]
_LEAVES = [(70, 105, 45), (95, 130, 55), (55, 85, 45), (125, 145, 65), (110, 115, 60)]
_MIN_AREA_M2 = 0.7


def _fitted(canvas: Canvas, mask: Array) -> Array | None:
    mask = largest_part(mask & canvas.bare)
    return mask if cv2.countNonZero(mask) * canvas.pixel_m**2 >= _MIN_AREA_M2 else None


def _unlike(canvas: Canvas, mask: Array, choices: list[tuple[int, int, int]], least: float) -> Array:
    """Return a colour that can be told from the roof's."""
    own, colours = canvas.mean(mask), [canvas.colour(choices) for _ in range(6)]
    return max(colours, key=lambda colour: min(float(np.linalg.norm(colour - own)), least))


def _scatter(canvas: Canvas, where: Array, per_m2: float, radius_px: int = 0) -> Array:
    dots = (canvas.rng.random(canvas.shape, np.float32) < per_m2 * canvas.pixel_m**2).view(np.uint8) & where
    return cv2.dilate(dots, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (radius_px + 2,) * 2))


def tarpaulin(canvas: Canvas, shapes: Family) -> None:
    """Cloth with folds and seams, most often blue and held down by sandbags."""
    rng = canvas.rng
    whole = rng.random() < 0.1
    if (mask := _fitted(canvas, canvas.bare if whole else shapes.draped(canvas, canvas.px(1.3, 9)))) is None:
        return
    is_blue = rng.random() < (0.9 if whole else 0.7)
    colour = _unlike(canvas, mask, _BLUES if is_blue else _CLOTHS, 60)
    streaks = canvas.noise(0.35)
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1) * [[rng.uniform(0.1, 0.3)], [1]]
    streaks = cv2.warpAffine(
        streaks, turn, canvas.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REFLECT
    )
    folds = (
        (streaks * rng.uniform(0.3, 1) + canvas.noise(1.5) * 0.6) * rng.uniform(0.025, 0.08) * (1 if is_blue else 1.4)
    )
    seams = stripes(canvas, canvas.px(1.7, 3.6), canvas.px(0.1, 1.8), int(rng.integers(2))) * rng.normal(0, 0.05)
    tone = (canvas.light(0.3, mask) ** rng.uniform(0.1, 0.5) + folds + seams)[..., None]
    cloth = colour * np.minimum(tone, 1) + (255 - colour) * (tone - 1).clip(0) * 2.2  # creases catch the sky
    canvas.lay(mask, cloth, height_m=0.1)
    if whole or not is_blue or rng.random() < 0.55:
        bags = _scatter(canvas, rim(mask, 3, 0), rng.uniform(0.4, 1.3), 1) | _scatter(
            canvas, mask, rng.uniform(0.05, 0.5), 1
        )
        canvas.lay(bags, canvas.colour([(235, 235, 235), (215, 215, 210), (45, 55, 75), (30, 30, 34)]), height_m=0.15)
    canvas.mark(mask, "addition")


def patch(canvas: Canvas, shapes: Family) -> None:
    """Sheets of another age or colour, laid square to the roof."""
    rng = canvas.rng
    for _ in range(rng.choice([1, 1, 2, 3])):
        if (mask := _fitted(canvas, shapes.square(canvas, canvas.px(0.9, 3.2)))) is None:
            continue
        colour, axis = _unlike(canvas, mask, _SHEETS, 75), int(rng.integers(2))
        grain = canvas.texture(canvas.stock.roofs).mean(axis=2)
        tone = (grain / max(cv2.mean(grain, mask)[0], 1)).clip(0.7, 1.3) ** rng.uniform(0.1, 0.6)
        tone = tone * canvas.light(0.3, mask) ** 0.25 - stripes(canvas, canvas.px(0.6, 0.9), 1, axis) * rng.uniform(
            0, 0.1
        )
        canvas.lay(mask, colour * tone[..., None], height_m=0.05)
        canvas.mark(mask, "addition")


def missing_tiles(canvas: Canvas, shapes: Family) -> None:
    """Earth, boards or darkness where tiles were, among tiles that have slipped."""
    rng, cell = canvas.rng, max(round(canvas.px(0.22, 0.36)), 1)
    shape = shapes.ragged(canvas, canvas.px(1.1, 4.5))
    stepped = shape[::cell, ::cell].repeat(cell, 0).repeat(cell, 1)[: len(shape), : shape.shape[1]]
    if (mask := _fitted(canvas, stepped)) is None:
        return
    own, slipped = canvas.mean(mask), rng.random() < 0.35
    bared = mask & (canvas.noise(0.6) > 0.5) if slipped else mask
    battens = stripes(canvas, canvas.px(0.3, 0.5), 1, int(rng.integers(2))) * rng.uniform(0, 0.6)
    under = (
        _unlike(canvas, mask, _UNDERLAYS, 55) * (1 + 0.12 * canvas.noise(0.5) + 0.08 * canvas.noise(0.15))[..., None]
    )
    canvas.lay(bared, under + (canvas.colour(_TIMBERS) - under) * battens[..., None])
    loose = mask if slipped else rim(mask, 1, 1) & canvas.bare
    density = rng.uniform(3, 6) if slipped else rng.uniform(0.5, 3)
    canvas.lay(_scatter(canvas, loose, density), own * rng.uniform(0.25, 0.55))
    canvas.lay(_scatter(canvas, loose, density), own * rng.uniform(1, 1.3) + rng.uniform(10, 50), height_m=0.1)
    canvas.mark(mask, "deficiency")


def _sunk(canvas: Canvas, mask: Array, floor: Array, depth_m: float, darkness: float) -> None:
    canvas.lay(mask, floor)
    lit = mask & canvas.shifted(mask, canvas.sun * depth_m / 2) & canvas.shifted(mask, canvas.sun * depth_m)
    canvas.shade(mask & ~lit, darkness)


def hole(canvas: Canvas, shapes: Family) -> None:
    """A fallen part of the roof: rafters and rubble over a dark room."""
    rng = canvas.rng
    if (mask := _fitted(canvas, shapes.ragged(canvas, canvas.px(2.4, 9)))) is None:
        return
    own = canvas.mean(mask)
    floor = (canvas.texture(canvas.stock.grounds) + canvas.colour(_TIMBERS)) * rng.uniform(0.1, 0.38)
    _sunk(canvas, mask, floor * (1 + 0.25 * canvas.noise(0.6))[..., None], 2, rng.uniform(0.35, 0.7))
    heaps = mask & (canvas.noise(1.5) > rng.uniform(-0.6, 0.8))
    for colour in (own * rng.uniform(0.6, 1.1), canvas.colour(_WALLS) * 0.8):
        canvas.lay(_scatter(canvas, heaps, rng.uniform(0.5, 3), int(rng.integers(2))) & mask, colour, height_m=0.2)
    axis = int(rng.integers(2))
    timbers: Array = (stripes(canvas, canvas.px(0.5, 1.2), 1.2, axis) > 0.5) & (canvas.noise(2) > rng.uniform(-1.5, 1))
    timbers = (timbers | (stripes(canvas, canvas.px(1.5, 4), 1.6, 1 - axis) > 0.5)).view(np.uint8)
    points = cv2.findNonZero(mask).reshape(-1, 2)
    for first, last in points[rng.integers(len(points), size=(rng.integers(6), 2))].tolist():
        cv2.line(timbers, first, last, (1,))
    canvas.lay(timbers & mask, canvas.colour(_TIMBERS), height_m=0.4)
    canvas.lay(_scatter(canvas, rim(mask, 1, 1) & canvas.bare, 2), own * rng.uniform(0.6, 1.35))
    canvas.mark(mask, "collapse")


def roofless(canvas: Canvas, _: Family) -> None:
    """Bare walls around rooms of earth and weeds, in the whole building or at one end of it."""
    rng, mask = canvas.rng, canvas.bare.copy()
    if rng.random() < 0.45:
        axis = int(rng.random() < 0.7)
        np.moveaxis(mask, axis, 0)[:: rng.choice([-1, 1])][: int(mask.shape[axis] * rng.uniform(0.3, 0.65))] = 0
    if (
        (fitted := _fitted(canvas, mask)) is None
        or cv2.countNonZero(fitted) * canvas.pixel_m**2 < 9
        or canvas.numbers.max() > 1
    ):
        return
    mask, thickness = fitted, int(rng.integers(1, 4))
    walls, rooms = rim(mask, thickness, 0), [cv2.boundingRect(mask)]
    while rooms:
        x, y, width, height = rooms.pop()
        cut = int(max(width, height) * rng.uniform(0.33, 0.67))
        if max(width, height) < canvas.px(3.5, 8):
            continue
        if width > height:
            walls[y : y + height, x + cut : x + cut + thickness] = 1
            rooms += [(x, y, cut, height), (x + cut, y, width - cut, height)]
        else:
            walls[y + cut : y + cut + thickness, x : x + width] = 1
            rooms += [(x, y, width, cut), (x, y + cut, width, height - cut)]
    walls &= mask
    floor, weeds = canvas.texture(canvas.stock.grounds), canvas.noise(3) > rng.normal(0, 1)
    floor[weeds] = canvas.texture(canvas.stock.greens)[weeds]
    canvas.lay(mask, floor * rng.uniform(0.65, 1.1))
    if rng.random() < 0.6:
        depth = canvas.sun * rng.uniform(0.8, 2.5)
        cast = np.bitwise_or.reduce([canvas.shifted(walls, depth * part) for part in (0.2, 0.4, 0.6, 0.8, 1)])
        canvas.shade(cast, rng.uniform(0.35, 0.8))
    standing = walls & (canvas.noise(1.5) > rng.uniform(-3, -0.5))
    top = canvas.colour(_WALLS) * (1 + 0.08 * canvas.noise(0.4))[..., None]
    canvas.lay(standing, canvas.rgb + (top - canvas.rgb) * rng.uniform(0.4, 1.3))
    canvas.mark(mask, "collapse")


def foliage(canvas: Canvas, mask: Array, height_m: float) -> None:
    """Paint leaves under a mask."""
    leaves = canvas.texture(canvas.stock.greens)
    leaves += (canvas.colour(_LEAVES) - leaves) * canvas.rng.uniform(0, 0.6)
    tone = 1 + canvas.rng.uniform(0.06, 0.2) * (canvas.noise(0.3) + 0.7 * canvas.noise(0.8))
    canvas.lay(mask, leaves * tone[..., None], height_m=height_m)


def growth(canvas: Canvas, shapes: Family) -> None:
    """Creepers, grass or shrubs that are rooted on the roof."""
    if (mask := _fitted(canvas, shapes.ragged(canvas, canvas.px(1.5, 7)))) is None:
        return
    tufts = _scatter(canvas, rim(mask, 0, 2) & canvas.bare, 1.5)
    foliage(canvas, (mask & (canvas.noise(0.4) > canvas.rng.uniform(-3, -1))) | tufts, canvas.rng.uniform(0.05, 0.4))
    canvas.mark(mask, "plant")


def court(canvas: Canvas, _: Family) -> None:
    """A paved light well with clean eaves, near the middle of the roof."""
    rng = canvas.rng
    x, y, width, height = cv2.boundingRect(canvas.bare)
    size = np.array([width, height]) * rng.uniform(0.17, 0.42, 2)
    mask = box(canvas, np.array([x, y]) + np.array([width, height]) * rng.uniform(0.38, 0.62, 2), *size)
    if size.min() * canvas.pixel_m < 1.5 or (cv2.dilate(mask, np.ones((13, 13), np.uint8)) > canvas.bare).any():
        return
    canvas.shade(
        rim(mask, 0, int(canvas.px(0.6, 1.6))) & canvas.shifted(mask, canvas.sun * 3) & canvas.bare,
        rng.uniform(0.75, 1),
    )
    floor = canvas.texture(canvas.stock.grounds)
    floor += (canvas.colour(_WALLS) * rng.uniform(0.5, 0.95) - floor) * rng.uniform(0.3, 0.9)
    _sunk(canvas, mask, floor, rng.uniform(1.5, 3), rng.uniform(0.3, 0.7))
    canvas.shade(rim(mask, 2, 0), rng.uniform(0.45, 0.8))
    canvas.lay(_scatter(canvas, mask, 0.15, 2) & mask, canvas.colour(_LEAVES + _SHEETS))
    canvas.mark(mask, ATRIUM)
