"""How a roof model sees a building: upright, with a rim of its surroundings, and grey beyond that."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array, Geometries, groups_of
from geofacade.geo.outlines import filled
from geofacade.geo.reader import EMPTY_GREY
from geofacade.geo.tiles import Tiling, plan_tiles

RIM_M = 1.0


@dataclass(frozen=True)
class Views:
    """One view of each building that fits a tile, and overlapping ones of each that does not."""

    roofs: Array
    """The building of each view."""
    windows: Array
    """The pixels of the grid that each view needs."""
    matrices: Array
    """2 × 3, from a view's pixels to the grid's."""
    sizes: Array
    tilings: dict[int, tuple[int, Tiling]]
    """For each large building, the index of its first view, and its tiles from that view's corner."""


def windows_around(outlines: Geometries, rim_px: float) -> Array:
    """Return the whole pixels that hold each outline and its rim."""
    return np.asarray(np.rint(shapely.bounds(outlines) + rim_px * np.array([-1, -1, 1, 1])), int)


def least_rectangles(outlines: Geometries) -> tuple[Array, Array, Array]:
    """Return the middle of the least rectangle around each outline, its long side as a vector, and both its lengths."""
    rings = shapely.get_exterior_ring(shapely.oriented_envelope(outlines))
    corners = shapely.get_coordinates(rings).reshape(-1, 5, 2)[:, :4]
    sides = corners[:, [1, 3]] - corners[:, :1]
    lengths = np.hypot(sides[..., 0], sides[..., 1])
    return corners.mean(axis=1), sides[np.arange(len(sides)), lengths.argmax(axis=1)], np.sort(lengths)[:, ::-1]


def view_matrices(middles: Array, steps: Array, sizes: Array) -> Array:
    """Return the matrices of views that have these middles and sizes, and take these steps along a row."""
    x, y = steps.T
    linear = np.stack([x, -y, y, x], axis=1).reshape(-1, 2, 2)
    return np.concatenate([linear, middles[..., None] - linear @ (sizes[..., None] / 2)], axis=2)


def upright_frames(outlines: Geometries, rim_px: float) -> tuple[Array, Array]:
    """Return the matrix and size of the least picture that holds each outline and its rim, long side across."""
    middles, long_sides, lengths = least_rectangles(outlines)
    along, sizes = long_sides / lengths[:, :1], np.ceil(lengths + 2 * rim_px).astype(int)
    return view_matrices(middles, along * np.where(along[:, :1] + 0.1 * along[:, 1:] < 0, -1, 1), sizes), sizes


def plan_views(outlines: Geometries, rim_px: float, tile_px: int) -> Views:
    """Plan the views of outlines that are given in a grid's pixels."""
    (matrices, sizes), windows = upright_frames(outlines, rim_px), windows_around(outlines, rim_px)
    fits = sizes[:, 0] <= tile_px
    parts = [(np.flatnonzero(fits), windows[fits], matrices[fits], sizes[fits])]
    tilings, count = {}, int(fits.sum())
    for roof in np.flatnonzero(~fits).tolist():
        left, top, right, bottom = windows[roof].tolist()
        tiling = plan_tiles(right - left, bottom - top, tile_px=tile_px, overlap_px=tile_px // 5)
        boxes = tiling.windows + (left, top, left, top)
        moves = np.concatenate([np.tile(np.eye(2), (len(boxes), 1, 1)), boxes[:, :2, None]], axis=2)
        parts.append((np.full(len(boxes), roof), boxes, moves, boxes[:, 2:] - boxes[:, :2]))
        tilings[roof], count = (count, tiling), count + len(boxes)
    roofs, windows, matrices, sizes = map(np.concatenate, zip(*parts, strict=True))
    return Views(roofs, windows, matrices, sizes, tilings)


def ring_corners(outlines: Geometries) -> list[list[Array]]:
    """Return the corners of each ring of each outline."""
    parts, owners = shapely.get_parts(outlines, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    corners = np.split(shapely.get_coordinates(rings), np.cumsum(shapely.get_num_coordinates(rings))[:-1])
    return [[corners[ring] for ring in members] for members in groups_of(owners[part])]


def outer_rings(outlines: Geometries) -> list[list[Array]]:
    """Return the same without courtyards."""
    return ring_corners(filled(outlines))


def warped(
    pixels: Array,
    matrix: Array,
    size: Sequence[int] | Array,
    interpolation: int = cv2.INTER_LINEAR,
    *,
    beyond: int | None = None,
) -> Array:
    """Return the view that a matrix places on a picture. Beyond the picture is a level, or else its edge."""
    centred = matrix.copy()  # OpenCV counts from the centres of pixels
    centred[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    flags, border = (
        interpolation | cv2.WARP_INVERSE_MAP,
        cv2.BORDER_REPLICATE if beyond is None else cv2.BORDER_CONSTANT,
    )
    return cv2.warpAffine(pixels, centred, (int(size[0]), int(size[1])), None, flags, border, (beyond or 0,) * 3)


def alone(rgb: Array, rings: Sequence[Array], rim_px: float) -> Array:
    """Return a view with all beyond some rings and their rim made grey, which tells the network which roof is meant."""
    corners = [np.rint(ring - 0.5).astype(np.int32) for ring in rings]
    shown = cv2.polylines(np.zeros(rgb.shape[:2], np.uint8), corners, True, (1,), max(round(2 * rim_px) - 1, 1))
    for ring in corners:
        cv2.fillPoly(shown, [ring], (1,))
    return cv2.copyTo(rgb, shown, np.full_like(rgb, EMPTY_GREY))
