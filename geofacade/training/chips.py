"""Training chips: tiles of labelled ground, cut and turned at random, with the maps that a network should give."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize
from shapely import affinity

from geofacade.arrays import Array
from geofacade.geo.reader import EMPTY_GREY, read_tiles
from geofacade.geo.tiles import plan_tiles
from geofacade.training.augment import weathered
from geofacade.training.roof_painter import paint_house, random_house
from geofacade.training.sites import Site

CHIP_PX = 256
_UNKNOWN = 65535
_MERGED = 32768  # added to the number of a shape that may be several buildings
_EDGE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


@dataclass(frozen=True)
class _Block:
    rgb: Array
    numbers: Array
    """Each pixel's building, 0 on open ground."""
    centres: Array
    """Places to cut a chip around, more of them on buildings than on open ground."""


class Chips:
    """An endless, seeded supply of chips."""

    def __init__(self, sites: Sequence[Site], resolution_m: float) -> None:
        self._resolution_m = resolution_m
        self._blocks: list[_Block] = []
        shares = []
        for site in sites:
            blocks = _blocks(site, resolution_m)
            sizes = np.array([len(block.centres) for block in blocks])
            # The root keeps small sites from drowning in large ones, and large ones from being wasted.
            shares.append(sizes / np.sqrt(sizes.sum()) * (0.45 if site.merged else 1))
            self._blocks += blocks
        self._shares = np.concatenate(shares) / np.concatenate(shares).sum()

    def batch(self, size: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Return pictures, and at half their size the roof and edge maps and the weight of each value in them."""
        pictures, targets, weights = zip(*(self._chip(rng) for _ in range(size)), strict=True)
        return np.stack(pictures), np.stack(targets), np.stack(weights)

    def _chip(self, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        block = self._blocks[rng.choice(len(self._blocks), p=self._shares)]
        turn = rng.uniform(0, 360) if rng.random() < 0.8 else 90 * rng.integers(4)
        linear = cv2.getRotationMatrix2D((0, 0), float(turn), float(np.exp(rng.uniform(-0.35, 0.35))))[:, :2]
        linear = linear * [[rng.choice([-1, 1])], [rng.uniform(0.88, 1.14)]]
        centre = block.centres[rng.integers(len(block.centres))]
        matrix, size = np.column_stack([linear, CHIP_PX / 2 - linear @ centre]), (CHIP_PX, CHIP_PX)
        rgb = cv2.warpAffine(block.rgb, matrix, size, borderValue=(EMPTY_GREY,) * 3)
        numbers = cv2.warpAffine(block.numbers, matrix, size, flags=cv2.INTER_NEAREST, borderValue=(0,))
        if rng.random() < 0.3:
            _add_houses(rgb, numbers, self._resolution_m, rng)
        rgb = weathered(rgb, rng)
        if rng.random() < 0.06:
            _add_collar(rgb, numbers, rng)
        return rgb, *_targets(numbers)


def _blocks(site: Site, resolution_m: float) -> list[_Block]:
    grid = site.raster.grid.at_resolution(resolution_m)
    area, buildings = grid.to_pixels(site.area), grid.to_pixels(site.buildings)
    # A small, plain rectangle is one house even among merged labels.
    plain = (shapely.area(buildings) > 0.88 * shapely.area(shapely.oriented_envelope(buildings))) & (
        shapely.area(buildings) * resolution_m**2 < 130
    )
    numbers = np.arange(len(buildings)) % 30_000 + 1 + _MERGED * (site.merged & ~plain)
    tiling = plan_tiles(grid.width, grid.height, tile_px=4 * CHIP_PX, overlap_px=2 * CHIP_PX).touching(area)
    tree, blocks = shapely.STRtree(buildings), []
    for tile in read_tiles(site.raster, grid, tiling.windows):
        (left, top, _, _), shape = tile.window, tile.rgb.shape[:2]
        known = rasterize([affinity.translate(area, -left, -top)], shape, dtype="uint8") > 0
        inside = tree.query(shapely.box(*tile.window))
        inside = inside[np.argsort(-shapely.area(buildings[inside]))]
        shapes = [(affinity.translate(buildings[i], -left, -top), numbers[i]) for i in inside]
        labels = rasterize(shapes, shape, dtype="uint16")
        # Ground outside the labelled area is hidden, so that no pixel of held-out ground is ever trained on.
        labels[~known], tile.rgb[~known] = _UNKNOWN, EMPTY_GREY
        if tile.valid is not None:
            known &= tile.valid > 0
        x0, y0, x1, y1 = tiling.cores[tile.index] - (left, top, left, top)
        y, x = np.mgrid[y0:y1:8, x0:x1:8].reshape(2, -1)
        interior = cv2.blur(known.astype(np.float32), (CHIP_PX // 2,) * 2) > 0.8
        built = cv2.blur(((labels > 0) & known).astype(np.float32), (CHIP_PX // 2,) * 2) > 0.04
        copies = known[y, x] * (1 + 2 * interior[y, x]) * (1 + 3 * built[y, x])
        if copies.any():
            blocks.append(_Block(tile.rgb, labels, np.repeat(np.column_stack([x, y]), copies, axis=0)))
    return blocks


def _add_houses(rgb: Array, numbers: Array, pixel_m: float, rng: np.random.Generator) -> None:
    """Build simulated houses on the chip's open ground: the real labels have few tile roofs and no courtyards."""
    sun, turn = rng.normal(0, 0.4, 2), rng.uniform(0, 90)
    for number in range(30_001, 30_001 + rng.integers(2, 9)):
        house = random_house(rng)
        place = (rng.uniform(0, CHIP_PX * pixel_m), rng.uniform(0, CHIP_PX * pixel_m), turn + rng.normal(0, 8))
        outline = shapely.get_rings(house.outline(*place))
        rings = [np.rint((shapely.get_coordinates(ring) / pixel_m - 0.5) * 16).astype(np.int32) for ring in outline]
        under = cv2.fillPoly(np.zeros(numbers.shape, np.uint8), rings, (1,), shift=4) > 0
        if not numbers[under].any():
            paint_house(rgb, pixel_m, house, place, sun, rng)
            numbers[under] = number


def _add_collar(rgb: Array, numbers: Array, rng: np.random.Generator) -> None:
    y, x = np.mgrid[:CHIP_PX, :CHIP_PX] - CHIP_PX / 2
    turn = rng.uniform(0, 2 * np.pi)
    beyond = x * np.cos(turn) + y * np.sin(turn) > rng.uniform(0, CHIP_PX / 3)
    rgb[beyond], numbers[beyond] = rng.choice([0, EMPTY_GREY, 255]), 0


def _targets(numbers: Array) -> tuple[Array, Array]:
    highest, lowest = cv2.dilate(numbers, _EDGE), cv2.erode(numbers, _EDGE)
    known, edge, roof = highest != _UNKNOWN, highest != lowest, numbers > 0
    # Where two buildings nearly touch, a missed edge joins them, which costs two buildings.
    wide = np.ones((9, 9), np.uint8)
    between = edge & (cv2.dilate(numbers, wide) > cv2.erode(numbers - np.uint16(1), wide).astype(np.int32) + 1)
    edge_weight = known * (edge | (numbers < _MERGED)) * (1 + 1.0 * edge + 1.5 * between)
    maps: Array = np.stack([roof, edge, known * (1 + 1.0 * between), edge_weight], axis=2).astype(np.float32)
    maps = cv2.resize(maps, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    return maps[:2], maps[2:]
