"""A sheet as chunks of whole blocks, each decoded once and at once reduced towards the wanted pixel size."""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geofacade.arrays import Array
from geofacade.geo.bands import Stretch
from geofacade.geo.grid import Box, Grid
from geofacade.geo.sheet import Sheet

_CHUNK_SIDE_PX = 1024
_RESERVE_BYTES = 240 * 2**20


class Pixels(NamedTuple):
    """Colours, and how much of each pixel is imagery, from 0 to 255. That is None if all of them wholly are."""

    rgb: Array
    alpha: Array | None

    def halved(self, across: int, down: int) -> Pixels:
        """Return fewer pixels."""
        return Pixels(halved(self.rgb, across, down), None if self.alpha is None else halved(self.alpha, across, down))


@dataclass(frozen=True)
class Chunks:
    """The way to read one sheet for one grid.

    Chunks are halved on their own, which leaves no seams. What remains of the change of scale, less than a factor
    of two, is left for one interpolation of each whole tile.
    """

    sheet: Sheet
    overview: int | None
    halvings: tuple[int, int]
    size: tuple[int, int]
    """The width and height of the reduced sheet."""
    chunk: tuple[int, int]
    """The width and height of a reduced chunk."""
    from_grid: Array
    """The 2 × 3 matrix from the grid's pixel coordinates to the reduced sheet's."""
    striped: bool

    @classmethod
    def plan(cls, sheet: Sheet, grid: Grid) -> Chunks:
        """Choose the coarsest overview that is still sharp enough, and chunks that fit its blocks."""
        own, wanted = (np.array(tuple(g.transform)).reshape(3, 3) for g in (sheet.grid, grid))
        wanted[:2, 2] -= own[:2, 2]  # map coordinates are large: subtract them before they can cost precision
        matrix = np.linalg.solve(own[:2, :2], wanted[:2])
        finest = np.hypot(*matrix[:, :2].T).min()
        usable = [(factor, level) for level, factor in enumerate(sheet.overviews) if factor <= finest * 1.01]
        overview = max(usable)[1] if usable else None
        with sheet.open(overview) as dataset:
            size, block = np.array(dataset.shape[::-1]), np.array(dataset.block_shapes[0][::-1])
        matrix *= (size / (sheet.grid.width, sheet.grid.height))[:, None]
        halvings = np.floor(np.log2(np.hypot(*matrix[:, :2].T) * 1.01)).clip(0).astype(int)
        factor = 2**halvings
        unit = np.lcm(block, factor)
        width = unit[0] * math.ceil(_CHUNK_SIDE_PX / unit[0])
        height = unit[1] * math.ceil(_CHUNK_SIDE_PX**2 / min(width, size[0]) / unit[1])
        return cls(
            sheet,
            overview,
            _pair(halvings),
            _pair(-(-size // factor)),
            _pair(np.array([width, height]) // factor),
            matrix / factor[:, None],
            striped=bool(block[0] >= size[0]),
        )

    def box_under(self, window: Box) -> Box:
        """Return the reduced pixels that interpolating a window of the grid needs. The box may be empty."""
        left, top, right, bottom = window
        corners = self.from_grid @ np.array([[left, right, left, right], [top, top, bottom, bottom], [1, 1, 1, 1]])
        margin = 0 if self.is_aligned else 1
        low = np.clip(np.floor(corners.min(axis=1) + 1e-3) - margin, 0, self.size)
        high = np.clip(np.ceil(corners.max(axis=1) - 1e-3) + margin, 0, self.size)
        return *_pair(low), *_pair(high)

    @cached_property
    def is_aligned(self) -> bool:
        """Whether the reduced pixels are the grid's own, so that nothing is left to interpolate."""
        (a, b, c), (d, e, f) = self.from_grid.tolist()
        return bool(max(abs(a - 1), abs(b), abs(d), abs(e - 1)) < 1e-8 and abs(c - round(c)) + abs(f - round(f)) < 1e-3)

    def origins_in(self, box: Box) -> list[tuple[int, int]]:
        """Return the upper left corner of each chunk that a box touches."""
        (left, top, right, bottom), (width, height) = box, self.chunk
        if left == right or top == bottom:
            return []
        columns = range(left - left % width, right, width)
        return [(x, y) for y in range(top - top % height, bottom, height) for x in columns]

    def read(self, opened: Callable[[int | None], DatasetReader], origin: tuple[int, int], stretch: Stretch) -> Pixels:
        """Decode and reduce one chunk. `opened` gives the sheet, or one of its overviews."""
        dataset, bands = opened(self.overview), self.sheet.bands
        (x, y), (width, height), (across, down) = origin, self.chunk, self.halvings
        window = Window(x << across, y << down, width << across, height << down).crop(*dataset.shape)
        if across and down and bands.halves_itself:
            planes, across, down = bands.read_half(dataset, window), across - 1, down - 1
        else:
            planes = bands.read_planes(dataset, window, stretch, opened(None) if bands.has_mask else None)
        alpha = halved(planes[3], across, down).copy() if len(planes) == 4 and planes[3].min() < 255 else None
        return Pixels(cv2.merge([halved(plane, across, down) for plane in planes[:3]]), alpha)

    def steps_from(self, finer: Chunks) -> tuple[int, int] | None:
        """Return the halvings that make these chunks out of another plan's, if there are any that do."""
        steps = np.subtract(self.halvings, finer.halvings)
        fits = self.overview == finer.overview and steps.min() >= 0 and _pair(self.chunk << steps) == finer.chunk
        return _pair(steps) if fits else None


def halved(pixels: Array, across: int, down: int) -> Array:
    """Average pixels in twos, which is OpenCV's fast path, so many times along each axis."""
    for step in range(max(across, down)):
        rows, columns = int(step < down), int(step < across)
        if any(extra := (pixels.shape[0] & rows, pixels.shape[1] & columns)):
            pixels = cv2.copyMakeBorder(pixels, 0, extra[0], 0, extra[1], cv2.BORDER_REPLICATE)
        pixels = cv2.resize(pixels, (pixels.shape[1] >> columns, pixels.shape[0] >> rows), interpolation=cv2.INTER_AREA)
    return pixels


class Reserve:
    """Chunks that one pass over a raster decoded, kept for a second pass on a finer grid, up to a limit."""

    def __init__(self, sheets: Sequence[Sheet], grid: Grid) -> None:
        self._plans = {sheet.key: Chunks.plan(sheet, grid) for sheet in sheets}
        self._kept: dict[tuple[Hashable, tuple[int, int]], Pixels] = {}
        self._room, self._lock = _RESERVE_BYTES, threading.Lock()

    def chunk(self, plan: Chunks, origin: tuple[int, int], read: Callable[[Chunks, tuple[int, int]], Pixels]) -> Pixels:
        """Return a chunk of any plan. It is the same whether it was kept or is read."""
        finer = self._plans[plan.sheet.key]
        if (steps := plan.steps_from(finer)) is None:
            return read(plan, origin)
        key = plan.sheet.key, (origin[0] << steps[0], origin[1] << steps[1])
        if (pixels := self._kept.pop(key, None)) is None:
            pixels = read(finer, key[1])
            size = sum(part.nbytes for part in pixels if part is not None)
            with self._lock:
                if size <= self._room and (pixels.alpha is None or pixels.alpha.any()):  # no roof lies on empty ground
                    self._kept[key], self._room = pixels, self._room - size
        return pixels.halved(*steps)

    def close(self) -> None:
        """Keep no more. What is kept is still given out, once."""
        self._room = 0


def _pair(values: Array) -> tuple[int, int]:
    return int(values[0]), int(values[1])
