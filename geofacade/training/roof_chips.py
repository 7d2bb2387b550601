"""Training chips for roof damage: boards of real roofs as a survey sees them, some with implanted damage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from geofacade.arrays import Array
from geofacade.geo.reader import EMPTY_GREY, read_tiles
from geofacade.inference.boards import pack
from geofacade.labels.roofs import GROUND, UNCLEAR, Inspected
from geofacade.roofs.views import RIM_M, alone, outer_rings, upright_frames, warped, windows_around
from geofacade.store.schema import ATRIUM, ROOFING
from geofacade.training.augment import weathered, with_precipitation
from geofacade.training.chips import Chip
from geofacade.training.implants.canvas import Canvas, Stock, one_of
from geofacade.training.implants.lookalikes import add_lookalikes
from geofacade.training.implants.mix import implant
from geofacade.training.implants.shapes import TRAINING
from geofacade.training.roof_painter import House, courtyard_wings, noise, paint_house, random_colour

_SURROUNDINGS_M = 2.5
_STOCK_SIZE = 300
_DAMAGED_SHARE, _GROUND_SHARE = 0.22, 0.04
_IMPLANTED_SHARE = 0.42
_PAINTED_HOUSES = 120


@dataclass(frozen=True)
class Roof:
    """One outline, upright, with its surroundings. Its `numbers` and `classes` are as a canvas has them."""

    rgb: Array
    numbers: Array
    classes: tuple[str, ...]
    rings: Sequence[Array]
    is_ground: bool = False

    @property
    def is_damaged(self) -> bool:
        """Whether it has real damage."""
        return bool(set(self.classes) - {ROOFING, ATRIUM})


def cut_roofs(site: Inspected, resolution_m: float) -> Iterator[Roof]:
    """Yield the outlines of a site that could be judged."""
    chosen = np.flatnonzero(site.kinds != UNCLEAR)
    if not len(chosen):
        return
    grid, rim_px = site.raster.grid.at_resolution(resolution_m), _SURROUNDINGS_M / resolution_m
    shapes, marks = grid.to_pixels(site.outlines[chosen]), grid.to_pixels(site.marks.outlines)
    (matrices, sizes), rings = upright_frames(shapes, rim_px), outer_rings(shapes)
    for tile in read_tiles(site.raster, grid, windows_around(shapes, 2 * rim_px)):
        index, matrix, size = chosen[tile.index], matrices[tile.index].copy(), sizes[tile.index]
        own, is_ground = np.flatnonzero(site.marks.owners == index), site.kinds[index] == GROUND
        drawn = [(shapes[tile.index], int(not is_ground)), *zip(marks[own], range(2, len(own) + 2), strict=True)]
        numbers = rasterize(drawn, size[::-1], transform=Affine(*matrix.ravel()), dtype="uint16")
        corners = [(ring - matrix[:, 2]) @ matrix[:, :2] for ring in rings[tile.index]]
        matrix[:, 2] -= tile.window[:2]
        if tile.valid is not None:
            numbers[warped(tile.valid, matrix, size) < 128] = 0
        rgb = warped(tile.rgb, matrix, size, cv2.INTER_CUBIC)
        yield Roof(rgb, numbers, (ROOFING, *site.marks.classes[own]), corners, is_ground)


def stock_of(roofs: Sequence[Roof], resolution_m: float) -> Stock:
    """Take textures from the open ground, or else from beside the roofs, and from the middles of sound roofs."""
    rng, rim = np.random.default_rng(0), round((_SURROUNDINGS_M + 0.5) / resolution_m)
    some = [roofs[index] for index in rng.permutation(len(roofs))[:_STOCK_SIZE]]
    grounds = [roof.rgb for roof in roofs if roof.is_ground][:_STOCK_SIZE] or [roof.rgb[: rim // 2] for roof in some]
    greens = [rgb for rgb in grounds if np.mean(rgb[..., 1] > 1.08 * rgb[..., ::2].max(axis=2)) > 0.7]
    grass = (np.array([80, 115, 55]) * (1 + 0.15 * noise((64, 64), 3, rng).clip(-3, 3))[..., None]).astype(np.uint8)
    middles = [roof.rgb[rim:-rim, rim:-rim] for roof in some if not roof.is_ground and not roof.is_damaged]
    return Stock(grounds, greens or [grass], [rgb for rgb in middles if rgb.size] or grounds)


class RoofChips:
    """An endless, seeded supply of boards."""

    def __init__(self, sites: Sequence[Inspected], resolution_m: float, folder: Path, *, precipitation: float) -> None:
        self._resolution_m, self._precipitation = resolution_m, precipitation
        groups = [_on_disk(cut_roofs(site, resolution_m), folder / f"roofs{n}") for n, site in enumerate(sites)]
        self._roofs = [roof for group in groups for roof in group]
        self.pixels = sum(roof.numbers.size for roof in self._roofs)
        self._stock = stock_of(self._roofs, resolution_m)
        rng, count = np.random.default_rng(0), min(_PAINTED_HOUSES, len(self._roofs) // 10)
        groups.append([_courtyard_house(self._stock, resolution_m, rng) for _ in range(count)])
        self._roofs += groups[-1]
        # Real damage is rare, so it is shown more often. The root keeps small sites from drowning in large ones.
        kinds = np.array([2 if roof.is_ground else int(roof.is_damaged) for roof in self._roofs])
        site = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        shares = np.bincount(3 * site + kinds)[3 * site + kinds] ** -0.5 * np.where(site == len(sites), 0.25, 1)
        wanted = np.array([1 - _DAMAGED_SHARE - _GROUND_SHARE, _DAMAGED_SHARE, _GROUND_SHARE])
        shares *= wanted[kinds] / np.bincount(kinds, shares)[kinds]
        self._ends = np.cumsum(shares / shares.sum())

    def boards(self, rng: np.random.Generator, count: int, side_px: int) -> list[Chip]:
        """Return the next boards."""
        views: list[tuple[Array, Array, list[str]]] = []
        while sum(view[1].size for view in views) < 0.78 * count * side_px**2:
            views.append(self._view(self._roofs[int(np.searchsorted(self._ends[:-1], rng.random()))], rng, side_px))
        places, boxes = pack([rgb for rgb, _, _ in views], side_px)
        return [
            _board([(*views[i], boxes[i]) for i in np.flatnonzero(places == board)], side_px) for board in range(count)
        ]

    def _view(self, roof: Roof, rng: np.random.Generator, side_px: int) -> tuple[Array, Array, list[str]]:
        rim_px = RIM_M / self._resolution_m
        # Buildings that are too large to be turned upright are seen at any angle.
        turn = 180 * rng.integers(2) + 90 * (rng.random() < 0.15) + rng.normal(0, 1.5 if rng.random() < 0.88 else 25)
        linear = cv2.getRotationMatrix2D((0, 0), float(turn), float(np.exp(rng.uniform(-0.25, 0.2))))[:, :2]
        linear = linear * [[rng.choice([-1, 1])], [rng.uniform(0.9, 1.1)]]
        # An outline from a cadastre, or from the building model, is seldom right on the roof.
        slip = rng.normal(0, rim_px * (0.15 if rng.random() < 0.75 else 0.6), 2)
        rings = [ring @ linear.T + slip for ring in roof.rings]
        low, high = np.vstack(rings).min(axis=0) - rim_px, np.vstack(rings).max(axis=0) + rim_px
        size = np.minimum(np.ceil(high - low), side_px).astype(int)
        low += rng.random(2) * (high - low - size).clip(0)
        matrix = np.linalg.inv(linear) @ np.column_stack([np.eye(2), low])
        rgb = warped(roof.rgb, matrix, size, cv2.INTER_CUBIC if rng.random() < 0.6 else cv2.INTER_LINEAR)
        numbers, classes = warped(roof.numbers, matrix, size, cv2.INTER_NEAREST), list(roof.classes)
        if not roof.is_ground and (not roof.is_damaged or rng.random() < 0.2):
            canvas = Canvas(rgb.astype(np.float32), numbers, classes, self._resolution_m, self._stock, rng)
            add_lookalikes(canvas)
            implant(canvas, TRAINING, damaged=rng.random() < _IMPLANTED_SHARE)
            rgb = canvas.rgb.clip(0, 255).astype(np.uint8)
        rgb = weathered(rgb, rng, keep_hues=True)
        if rng.random() < self._precipitation:
            rgb = with_precipitation(rgb, rng)
        rings = [ring - low for ring in rings]
        numbers[alone(np.zeros(numbers.shape, np.uint8), rings, rim_px) > 0] = 0
        return alone(rgb, rings, rim_px), numbers, classes


def _board(views: Sequence[tuple[Array, Array, list[str], Array]], side_px: int) -> Chip:
    rgb, numbers = np.full((side_px, side_px, 3), EMPTY_GREY, np.uint8), np.zeros((side_px, side_px), np.uint16)
    boxes, classes = [], list[str]()
    for pixels, own, names, (left, top, right, bottom) in views:
        rgb[top:bottom, left:right] = pixels
        numbers[top:bottom, left:right] = (own + len(classes)) * (own > 0)
        for number in range(1, len(names) + 1):
            x, y, width, height = cv2.boundingRect((own > 0 if number == 1 else own == number).view(np.uint8))
            boxes.append((left + x, top + y, left + x + width, top + y + height))
        classes += names
    shapes = shapely.box(*np.array(boxes).reshape(-1, 4).T)
    return Chip(rgb, numbers, shapes, np.array(classes, object), Affine.identity())


class _Mapped:
    """A file as an array. Another process maps it for itself."""

    def __init__(self, path: Path) -> None:
        self.path, self.data = path, np.memmap(path, mode="r")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Mapped, (self.path,)


class _RoofOnDisk(Roof):
    def __init__(self, file: _Mapped, start: int, shape: tuple[int, ...], *rest: Any) -> None:
        rgb: Array = np.ndarray((*shape, 3), np.uint8, file.data, start + 2 * shape[0] * shape[1])
        super().__init__(rgb, np.ndarray(shape, np.uint16, file.data, start), *rest)
        self._arguments = file, start, shape, *rest

    def __reduce__(self) -> tuple[Any, ...]:
        return _RoofOnDisk, self._arguments


def _on_disk(roofs: Iterator[Roof], stem: Path) -> list[Roof]:
    """Keep a site's pixels in one mapped file, so that memory does not grow with the data."""
    entries = []
    with stem.open("wb") as file:
        for roof in roofs:
            entries.append((file.tell(), roof.numbers.shape, roof.classes, roof.rings, roof.is_ground))
            file.write(roof.numbers.tobytes() + roof.rgb.tobytes() + bytes(roof.numbers.size % 2))
    if not entries:
        return []
    mapped = _Mapped(stem)
    return [_RoofOnDisk(mapped, *entry) for entry in entries]


def _courtyard_house(stock: Stock, pixel_m: float, rng: np.random.Generator) -> Roof:
    """Paint a tiled house around a court, which the real sites lack."""
    house = House(courtyard_wings(rng), "tile", random_colour("tile", rng), rng.random() < 0.5, rng.uniform(3, 5))
    side = round(28 / pixel_m)
    ground = one_of(stock.grounds, rng)
    rgb = np.pad(ground, ((0, side), (0, side), (0, 0)), "symmetric")[:side, :side].copy()
    outline = shapely.transform(house.outline(14, 14, 0), lambda xy: xy / pixel_m)
    whole = shapely.Polygon(outline.exterior)
    numbers = rasterize([(whole, 2), (outline, 1)], (side, side), dtype="uint16")
    rgb[numbers == 2] = rgb[numbers == 2] * 0.3 + 0.7 * np.array(random_colour("flat", rng))
    paint_house(rgb, pixel_m, house, (14, 14, 0), rng.normal(0, 0.3, 2), rng)
    return Roof(rgb, numbers, (ROOFING, ATRIUM), [shapely.get_coordinates(whole)])
