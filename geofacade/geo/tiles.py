"""The only tiler: overlapping windows over a grid, each with a core that it alone answers for."""

from dataclasses import dataclass

import numpy as np
import shapely

from geofacade.arrays import Array


@dataclass(frozen=True)
class Tiling:
    """Tiles as rows of left, top, right and bottom, in the pixels of a grid.

    The cores meet in the middle of the overlaps, and cover the grid exactly once.
    """

    windows: Array
    cores: Array
    width: int
    height: int

    def __len__(self) -> int:
        return len(self.windows)

    def select(self, which: Array) -> Tiling:
        """Return the chosen tiles, in the chosen order."""
        return Tiling(self.windows[which], self.cores[which], self.width, self.height)

    def touching(self, area: shapely.Geometry) -> Tiling:
        """Return the tiles whose cores touch an area."""
        shapely.prepare(area)
        return self.select(shapely.intersects(area, shapely.box(*self.cores.T)))

    @property
    def views(self) -> Array:
        """The windows, left open (infinite) on the sides where the grid ends and no object can be cut."""
        at_end = self.windows == [0, 0, self.width, self.height]
        return np.where(at_end, [-np.inf, -np.inf, np.inf, np.inf], self.windows)


def plan_tiles(width: int, height: int, *, tile_px: int, overlap_px: int) -> Tiling:
    """Cover a grid row by row. The last tile moves inward, so only a grid smaller than a tile gives smaller windows.

    >>> tiling = plan_tiles(1000, 300, tile_px=640, overlap_px=128)
    >>> tiling.windows.tolist(), tiling.cores.tolist()
    ([[0, 0, 640, 300], [360, 0, 1000, 300]], [[0, 0, 500, 300], [500, 0, 1000, 300]])
    """
    columns, rows = _spans(width, tile_px, overlap_px), _spans(height, tile_px, overlap_px)
    spans = np.stack([np.tile(columns, (len(rows), 1)), np.repeat(rows, len(columns), axis=0)], axis=2)
    return Tiling(spans[:, :2].reshape(-1, 4), spans[:, 2:].reshape(-1, 4), width, height)


def _spans(length: int, tile_px: int, overlap_px: int) -> Array:
    """Return the start and end of each window, and of its core, along one axis."""
    last = max(length - tile_px, 0)
    starts = np.append(np.arange(0, last, max(tile_px - overlap_px, 1)), last)
    ends = np.minimum(starts + tile_px, length)
    seams = (starts[1:] + ends[:-1]) // 2
    return np.stack([starts, ends, np.append(0, seams), np.append(seams, length)], axis=1)
