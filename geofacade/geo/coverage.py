"""The ground that a raster really shows: what it marks as valid, less any unmarked black or white collar."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import Box
from geofacade.geo.outlines import multipolygons, trace, without_specks
from geofacade.geo.reader import Tile

_BLANKS = (((0, 0, 0), (2, 2, 2)), ((253, 253, 253), (255, 255, 255)))
_BLANK_KERNEL = np.ones((5, 5), np.uint8)
_SPECK_PX = 100

# A sunlit metal roof can be pure white too. A blank patch is missing imagery only if it is larger than such a roof,
# runs along the edge of the imagery for longer, or fills a corner of the raster.
_COLLAR_AREA_M2 = 1500
_COLLAR_EDGE_M = 50


@dataclass(frozen=True)
class Cover:
    """What the core of one tile shows."""

    valid: shapely.Geometry
    blanks: tuple[shapely.Geometry | None, ...]
    """The pure black and the pure white."""
    is_empty: bool
    """Whether the whole tile has nothing for a model to look at."""


def tile_cover(tile: Tile, core: Box) -> Cover:
    """Look at a tile. One that is all imagery costs next to nothing."""
    shown = tile.rgb.shape[0] * tile.rgb.shape[1] if tile.valid is None else cv2.countNonZero(tile.valid)
    valid = shapely.box(*core) if tile.valid is None else _outline(tile.valid, tile, core)
    sparse = np.ascontiguousarray(tile.rgb[::4, ::4])
    blanks, is_empty = [], not shown
    for low, high in _BLANKS:
        blank = None
        if cv2.erode(cv2.inRange(sparse, low, high), np.ones((2, 2), np.uint8)).any():
            mask = cv2.inRange(tile.rgb, low, high)
            is_empty |= cv2.countNonZero(mask) == shown
            blank = _outline(cv2.morphologyEx(mask, cv2.MORPH_OPEN, _BLANK_KERNEL), tile, core)
        blanks.append(blank)
    return Cover(valid, tuple(blanks), is_empty)


def _outline(mask: Array, tile: Tile, core: Box) -> shapely.Geometry:
    (x, y, _, _), (left, top, right, bottom) = tile.window, core
    return trace([(mask[top - y : bottom - y, left - x : right - x], left, top)], simplify=False)[0]


def seen_ground(covers: Sequence[Cover], extent: shapely.Geometry, pixel_m: float) -> shapely.MultiPolygon:
    """Join the tiles' covers, in pixels, within the raster's exact extent."""
    valid = shapely.union_all([cover.valid for cover in covers])
    rim, corners = shapely.boundary(multipolygons(np.array([valid]))[0]), shapely.extract_unique_points(extent.envelope)
    collars: list[Geometries] = []
    for blanks in zip(*(cover.blanks for cover in covers), strict=True):
        patches = shapely.get_parts(shapely.union_all(blanks))
        shapely.prepare(rim)
        on_rim = shapely.intersects(rim, patches)
        along = np.zeros(len(patches))
        along[on_rim] = shapely.length(shapely.intersection(patches[on_rim], rim))
        is_collar = (shapely.area(patches) * pixel_m**2 > _COLLAR_AREA_M2) | (along * pixel_m > _COLLAR_EDGE_M)
        collars.append(patches[is_collar | shapely.dwithin(corners, patches, 1)])
    seen = valid.difference(shapely.union_all(np.concatenate([np.empty(0, object), *collars]))).intersection(extent)
    return without_specks(np.array([shapely.simplify(seen, 0)]), _SPECK_PX)[0]


def clip_to(outlines: Geometries, ground: shapely.Geometry) -> Geometries:
    """Return the part of each outline that lies on some ground."""
    shapely.prepare(ground)
    clipped = outlines.copy()
    for index in np.flatnonzero(~shapely.covers(ground, outlines) & ~shapely.is_empty(outlines)):
        # The ground's edge may have a great many vertices, and a rectangle cuts them away fastest.
        near = shapely.clip_by_rect(ground, *shapely.buffer(outlines[index].envelope, outlines[index].length).bounds)
        clipped[index] = shapely.intersection(outlines[index], shapely.make_valid(near))
    return multipolygons(clipped)
