"""Training chips: tiles of labelled ground, from the one tiler, cut and turned at random."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from geofacade.arrays import Array, Geometries
from geofacade.geo.coverage import clip_to
from geofacade.geo.grid import transformed
from geofacade.geo.measure import area_m2
from geofacade.geo.reader import EMPTY_GREY, read_tiles
from geofacade.geo.tiles import plan_tiles
from geofacade.labels.sites import Site
from geofacade.training.augment import weathered, with_precipitation
from geofacade.training.implants import damage
from geofacade.training.implants.canvas import Canvas, Stock, one_of
from geofacade.training.implants.shapes import TRAINING
from geofacade.training.roof_painter import paint_house, random_house
from geofacade.training.yard_painter import paint_yard

UNKNOWN = 65535
MERGED = 32768
"""Added to the number of a shape that may be several buildings."""


@dataclass(frozen=True, kw_only=True)
class Cutting:
    """How chips are cut."""

    resolution_m: float
    side_px: int
    from_above: bool
    """If not, pictures have a top and a bottom, and are only mirrored."""
    square_turns: bool = False
    """Boxes stay true only under right angles."""
    precipitation: float = 0.0
    """The share of chips under rain or snow."""
    simulate: bool = False
    """Whether to add simulated yards, houses, damage and collars, which only the numbers show."""


@dataclass(frozen=True)
class _Block:
    path: Path
    """Its pixels and numbers, which stay on disk so that memory does not grow with the data."""
    shapes: Geometries
    classes: Array
    centres: Array
    """Places to cut a chip around, more of them on objects than on open ground."""


@dataclass(frozen=True)
class Chip:
    """A picture, and for each pixel the number of its object: 0 on open ground, and n on `shapes[n - 1]`.

    For a network that gives each pixel a class, there are no shapes, and the numbers are the codes of a legend.
    """

    rgb: Array
    numbers: Array
    shapes: Geometries = field(default_factory=lambda: np.empty(0, object))
    classes: Array = field(default_factory=lambda: np.empty(0, object))
    placement: Affine = field(default_factory=Affine.identity)
    """From the coordinates of `shapes` to the chip's."""


class Chips:
    """An endless, seeded supply of chips."""

    def __init__(self, sites: Sequence[Site], cutting: Cutting, folder: Path) -> None:
        self._cutting = cutting
        self._blocks: list[_Block] = []
        shares = []
        for number, site in enumerate(sites):
            if blocks := list(_blocks(site, cutting, folder / f"site{number}")):
                sizes = np.array([len(block.centres) for block in blocks])
                # The root keeps small sites from drowning in large ones, and large ones from being wasted.
                shares.append(sizes / np.sqrt(sizes.sum()) * (0.45 if site.merged else 1))
                self._blocks += blocks
        self._shares = np.concatenate(shares) / np.concatenate(shares).sum()
        ground_m2 = sum(float(area_m2(np.array([site.area]), site.raster.grid.crs)[0]) for site in sites)
        self.per_epoch = max(round(ground_m2 / (cutting.resolution_m * cutting.side_px) ** 2), 1)

    def cut(self, rng: np.random.Generator) -> Chip:
        """Return the next chip."""
        block, how = self._blocks[rng.choice(len(self._blocks), p=self._shares)], self._cutting
        turn = rng.uniform(0, 360) if rng.random() < 0.8 and not how.square_turns else 90 * rng.integers(4)
        linear = cv2.getRotationMatrix2D((0, 0), float(turn * how.from_above), float(np.exp(rng.uniform(-0.35, 0.35))))
        linear = linear[:, :2] * [[rng.choice([-1, 1])], [rng.uniform(0.88, 1.14)]]
        pixels, numbers = (
            np.load(block.path.with_suffix(f".{part}.npy"), mmap_mode="r") for part in ("rgb", "numbers")
        )
        centre = block.centres[rng.integers(len(block.centres))]
        if max(numbers.shape) <= how.side_px:  # keep most of a small picture in view
            centre = 0.3 * centre + 0.35 * np.array(numbers.shape[::-1])
        matrix, size = np.column_stack([linear, how.side_px / 2 - linear @ centre]), (how.side_px, how.side_px)
        rgb = cv2.warpAffine(pixels, matrix, size, borderValue=(EMPTY_GREY,) * 3)
        numbers = cv2.warpAffine(numbers, matrix, size, flags=cv2.INTER_NEAREST, borderValue=(0,))
        if how.simulate and rng.random() < 0.2:
            for _ in range(rng.integers(1, 4)):
                paint_yard(rgb, numbers == 0, how.resolution_m, rng)
        if how.simulate and rng.random() < 0.3:
            _add_houses(rgb, numbers, how.resolution_m, rng)
        if how.simulate and rng.random() < 0.45:
            _add_damage(rgb, numbers, how.resolution_m, rng)
        rgb = weathered(rgb, rng)
        if how.precipitation and rng.random() < how.precipitation:
            rgb = with_precipitation(rgb, rng)
        if how.simulate and rng.random() < 0.06:
            _add_collar(rgb, numbers, rng)
        matrix[:, 2] += 0.5 - linear @ (0.5, 0.5)  # outlines count from the corners of pixels
        return Chip(rgb, numbers, block.shapes, block.classes, Affine(*matrix.ravel()))


def _blocks(site: Site, cutting: Cutting, stem: Path) -> Iterator[_Block]:
    grid, side = site.raster.grid.at_resolution(cutting.resolution_m), cutting.side_px
    area, outlines = grid.to_pixels(site.area), grid.to_pixels(site.labels.shapes)
    areas = shapely.area(outlines)
    # A small, plain rectangle is one house even among merged labels.
    plain = (areas > 0.88 * shapely.area(shapely.oriented_envelope(outlines))) & (areas * cutting.resolution_m**2 < 130)
    tiling = plan_tiles(grid.width, grid.height, tile_px=4 * side, overlap_px=2 * side).touching(area)
    tree = shapely.STRtree(outlines)
    for tile in read_tiles(site.raster, grid, tiling.windows):
        (left, top, _, _), shape = tile.window, tile.rgb.shape[:2]
        inside = tree.query(shapely.box(*tile.window))
        inside = inside[np.argsort(-areas[inside])]  # small objects are drawn over large ones
        ground, *shapes = transformed(np.array([area, *outlines[inside]]), Affine.translation(-left, -top))
        values = np.arange(1, len(inside) + 1) + MERGED * (site.merged & ~plain[inside])
        known = rasterize([ground], shape, dtype="uint8") > 0
        numbers = rasterize(list(zip(shapes, values, strict=True)), shape, dtype="uint16")
        # Ground outside the labelled area is hidden, so that no pixel of held-out ground is ever trained on.
        numbers[~known], tile.rgb[~known] = UNKNOWN, EMPTY_GREY
        if tile.valid is not None:
            known &= tile.valid > 0
        x0, y0, x1, y1 = tiling.cores[tile.index] - (left, top, left, top)
        y, x = np.mgrid[y0:y1:8, x0:x1:8].reshape(2, -1)
        interior = cv2.blur(known.astype(np.float32), (side // 2,) * 2) > 0.8
        built = cv2.blur(((numbers > 0) & known).astype(np.float32), (side // 2,) * 2) > 0.04
        copies = known[y, x] * (1 + 2 * interior[y, x]) * (1 + 3 * built[y, x])
        if copies.any():
            path = stem.with_name(f"{stem.name}-{tile.index}")
            np.save(path.with_suffix(".rgb.npy"), tile.rgb)
            np.save(path.with_suffix(".numbers.npy"), numbers)
            centres = np.repeat(np.column_stack([x, y]).astype(np.int16), copies, axis=0)
            yield _Block(path, clip_to(np.array(shapes, object), ground), site.labels.classes[inside], centres)


def _add_houses(rgb: Array, numbers: Array, pixel_m: float, rng: np.random.Generator) -> None:
    """Build simulated houses on the chip's open ground: the real labels have few tile roofs and no courtyards."""
    sun, turn = rng.normal(0, 0.4, 2), rng.uniform(0, 90)
    for number in range(30_001, 30_001 + rng.integers(2, 9)):
        house = random_house(rng)
        place = (rng.uniform(0, len(rgb) * pixel_m), rng.uniform(0, len(rgb) * pixel_m), turn + rng.normal(0, 8))
        outline = shapely.get_rings(house.outline(*place))
        rings = [np.rint((shapely.get_coordinates(ring) / pixel_m - 0.5) * 16).astype(np.int32) for ring in outline]
        under = cv2.fillPoly(np.zeros(numbers.shape, np.uint8), rings, (1,), shift=4) > 0
        if not numbers[under].any():
            paint_house(rgb, pixel_m, house, place, sun, rng)
            numbers[under] = number


def _add_damage(rgb: Array, numbers: Array, pixel_m: float, rng: np.random.Generator) -> None:
    """Damage some roofs. Left to sound ones, the network would cut a fallen or overgrown part out of the outline."""
    counts = np.bincount(numbers[(numbers > 0) & (numbers < MERGED)], minlength=1)
    roomy = np.flatnonzero(counts * pixel_m**2 > 40)
    stock = Stock(grounds=[rgb[:64, :64].copy()], greens=[np.full((1, 1, 3), (75, 105, 50), np.uint8)], roofs=[])
    for number in roomy[np.argsort(-counts[roomy] * rng.random(len(roomy)))[:3]]:
        roof = cv2.erode((numbers == number).view(np.uint8), np.ones((2, 2), np.uint8))
        x, y, width, height = cv2.boundingRect(roof)
        near = np.s_[max(y - 4, 0) : y + height + 4, max(x - 4, 0) : x + width + 4]
        size = pixel_m * rng.uniform(0.7, 1.1)
        canvas = Canvas(rgb[near].astype(np.float32), roof[near].astype(np.uint16), [""], size, stock, rng)
        for _ in range(rng.integers(1, 3)):
            one_of([damage.hole, damage.hole, damage.growth, damage.tarpaulin], rng)(canvas, TRAINING)
        rgb[near] = canvas.rgb.clip(0, 255)


def _add_collar(rgb: Array, numbers: Array, rng: np.random.Generator) -> None:
    y, x = np.mgrid[: len(rgb), : len(rgb)] - len(rgb) / 2
    turn = rng.uniform(0, 2 * np.pi)
    beyond = x * np.cos(turn) + y * np.sin(turn) > rng.uniform(0, len(rgb) / 3)
    rgb[beyond], numbers[beyond] = rng.choice([0, EMPTY_GREY, 255]), 0
