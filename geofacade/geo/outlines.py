"""From masks to valid polygons, and polygons that do not overlap."""

import math
from collections.abc import Iterable

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from geofacade.arrays import Array, Geometries
from geofacade.workers import in_parts

# The stairs along a slanting wall are up to √2 pixels deep. Where the closer fit leaves them, the looser one is taken.
_TOLERANCES = ((1.0, 16), (1.45, math.inf))
_SAME_IOU = 0.3

Patch = tuple[Array, int, int]
"""A mask of bytes, not zero on the object, and the column and row of its first pixel."""


def trace(patches: Iterable[Patch], *, simplify: bool = True) -> Geometries:
    """Return one valid MultiPolygon for each mask, along the outer edges of its pixels, with holes and all parts.

    >>> trace([(np.ones((2, 3), np.uint8), 10, 20), (np.zeros((2, 2), np.uint8), 0, 0)]).tolist()
    [<MULTIPOLYGON (((10 20, 10 22, 13 22, 13 20, 10 20)))>, <MULTIPOLYGON EMPTY>]
    """
    rings: list[Array] = []
    ring_parts: list[int] = []
    part_owners: list[int] = []
    count = 0
    for count, (mask, column, row) in enumerate(patches, 1):
        # OpenCV follows the centres of pixels. At twice the size, those centres round to the pixels' own corners.
        doubled = cv2.resize(mask, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        offset = 2 * column + 1, 2 * row + 1
        contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
        for number, contour in enumerate(contours):  # each outer ring comes right before its holes
            ring: Array = np.right_shift(contour, 1)
            for tolerance_px, most in _TOLERANCES if simplify else ():
                if 3 < len(simple := cv2.approxPolyDP(ring, tolerance_px, closed=True)) <= most:
                    ring = simple
                    break
            if tree[0, number, 3] < 0:
                part_owners.append(count - 1)
            rings.append(ring[:, 0])
            ring_parts.append(len(part_owners) - 1)
    outlines = np.full(count, shapely.MultiPolygon())
    if rings:
        ring_of_point = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
        parts = shapely.polygons(shapely.linearrings(np.concatenate(rings), indices=ring_of_point), indices=ring_parts)
        shapely.multipolygons(parts, indices=part_owners, out=outlines)
    return multipolygons(outlines)


def multipolygons(geometries: Geometries, *, min_part_area: float = 0.0) -> Geometries:
    """Return the areas of any geometries as valid MultiPolygons, empty where no area is left.

    >>> multipolygons(np.array([shapely.box(0, 0, 1, 1), shapely.Point(0, 0), None])).tolist()
    [<MULTIPOLYGON (((1 0, 1 1, 0 1, 0 0, 1 0)))>, <MULTIPOLYGON EMPTY>, <MULTIPOLYGON EMPTY>]
    """
    result = np.array(geometries, dtype=object)
    # Not `is_valid`: it swaps the process's warning filters, and two threads in it can leave all warnings off.
    broken = shapely.is_valid_reason(result) != "Valid Geometry"
    result[broken] = shapely.make_valid(result[broken], method="structure", keep_collapsed=False)
    todo = (shapely.get_type_id(result) != shapely.GeometryType.MULTIPOLYGON) | (min_part_area > 0)
    if todo.any():
        members, owners = shapely.get_parts(result[todo], return_index=True)
        parts, member = shapely.get_parts(members, return_index=True)  # a collection may hold MultiPolygons
        kept = shapely.area(parts) > min_part_area
        joined = np.full(todo.sum(), shapely.MultiPolygon())
        if kept.any():
            shapely.multipolygons(parts[kept], indices=owners[member][kept], out=joined)
        result[todo] = joined
    return result


def without_specks(outlines: Geometries, area: float) -> Geometries:
    """Fill the holes, and drop the parts, that are smaller than `area`."""
    outlines = multipolygons(outlines, min_part_area=area)
    parts, owners = shapely.get_parts(outlines, return_index=True)
    holed = np.flatnonzero(shapely.get_num_interior_rings(parts))
    for index in holed:
        rings = shapely.get_rings(parts[index])
        parts[index] = shapely.Polygon(rings[0], list(rings[1:][shapely.area(shapely.polygons(rings[1:])) >= area]))
    return multipolygons(shapely.multipolygons(parts, indices=owners, out=outlines)) if len(holed) else outlines


def filled(outlines: Geometries) -> Geometries:
    """Return MultiPolygons with their courtyards."""
    parts, owners = shapely.get_parts(outlines, return_index=True)
    shells, result = shapely.polygons(shapely.get_exterior_ring(parts)), np.array(outlines, object)
    return multipolygons(shapely.multipolygons(shells, indices=owners, out=result)) if len(parts) else result


def near_pairs(outlines: Geometries) -> tuple[Array, Array]:
    """Return every two geometries whose boxes meet, the lower index first, and the most area that they can share."""
    pairs = shapely.STRtree(outlines).query(outlines).T
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    bounds = shapely.bounds(outlines)[pairs]
    return pairs, np.prod(bounds[..., 2:].min(axis=1) - bounds[..., :2].max(axis=1), axis=1)


def shared_areas(pairs: Geometries, workers: int = 1) -> Array:
    """Return the area that the two geometries of each row have in common."""
    return in_parts(lambda some: shapely.area(shapely.intersection(*some.T)), pairs, workers)


def overlaps(some: Geometries, others: Geometries) -> tuple[Array, Array, Array]:
    """Return the index in `some`, the index in `others` and the shared area of every two that meet."""
    first, second = shapely.STRtree(others).query(some, "intersects")
    shared, differ = shapely.area(some[first]), ~shapely.equals_identical(some[first], others[second])  # as in a rerun
    shared[differ] = shared_areas(np.column_stack([some[first[differ]], others[second[differ]]]))
    return first, second, shared


def one_to_one(some: Geometries, others: Geometries, first: Array, second: Array, shared: Array) -> Array:
    """Return for each of `some` the one of `others` that is the same object, or -1, given their `overlaps`."""
    iou = shared / (shapely.area(some[first]) + shapely.area(others[second]) - shared)
    twins, taken = np.full(len(some), -1), set()
    for pair in np.argsort(-iou, kind="stable")[: np.count_nonzero(iou >= _SAME_IOU)]:
        if twins[first[pair]] < 0 and second[pair] not in taken:
            twins[first[pair]] = second[pair]
            taken.add(second[pair])
    return twins


def alike(some: Geometries, others: Geometries) -> tuple[Array, Array]:
    """Return the indexes of every two that are the same object, or of which one is mostly a part of the other."""
    first, second, shared = overlaps(some, others)
    areas = shapely.area(some[first]), shapely.area(others[second])
    same = (shared > 0.5 * np.minimum(*areas)) | (shared >= _SAME_IOU * (areas[0] + areas[1] - shared))
    return first[same], second[same]


def separate(outlines: Geometries, rank: Array, *, gap: float) -> Geometries:
    """Give ground that two outlines claim to the one of higher rank, and leave `gap` between them.

    The gap keeps rounding from making them overlap again in another CRS.
    """
    pairs, _ = near_pairs(outlines)
    first, second = pairs[shapely.intersects(*outlines[pairs].T)].T
    swap = rank[first] < rank[second]
    winners, losers = np.where(swap, second, first), np.where(swap, first, second)
    result = outlines.copy()
    claims = shapely.buffer(outlines[winners], gap, join_style="mitre", mitre_limit=2)
    for loser, claim in zip(losers, claims, strict=True):
        result[loser] = shapely.difference(result[loser], claim)
    # Opening removes the slivers and spikes that are left where a neighbour covered nearly all of a wall.
    cut = np.unique(losers)
    opened = shapely.buffer(shapely.buffer(result[cut], -10 * gap, join_style="mitre"), 10 * gap, join_style="mitre")
    opened = shapely.simplify(opened, gap / 4)
    inside = shapely.covers(shapely.buffer(result[cut], gap / 2, join_style="mitre"), opened)
    result[cut] = np.where(inside, opened, result[cut])
    return multipolygons(result)


def regions(mask: Array, least_px: int = 0) -> list[Patch]:
    """Return the connected regions of a mask that have enough pixels."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return [
        ((numbers[y : y + height, x : x + width] == number).view(np.uint8), x, y)
        for number, (x, y, width, height, pixels) in enumerate(stats[1:].tolist(), 1)
        if pixels >= least_px
    ]


def painted(outline: shapely.Geometry, shape: tuple[int, ...]) -> Patch:
    """Return the patch of an outline on a picture of some shape. It is less exact than `burnt`, but any thread may."""
    left, top = np.clip(outline.bounds[:2], 0, (shape[1] - 1, shape[0] - 1)).astype(int).tolist()
    right, bottom = np.clip(np.ceil(outline.bounds[2:]), (left + 1, top + 1), shape[1::-1]).astype(int).tolist()
    rings = [shapely.get_coordinates(ring) - (left, top) for ring in shapely.get_rings(shapely.get_parts(outline))]
    corners = [np.rint(16 * (ring - 0.5)).astype(np.int32) for ring in rings]
    return cv2.fillPoly(np.zeros((bottom - top, right - left), np.uint8), corners, (1,), shift=4), left, top


def burnt(outlines: Iterable[shapely.Geometry], window: tuple[int, int, int, int]) -> Array:
    """Return a mask of the pixels of a window whose centres lie in any of the outlines. It undoes `trace`."""
    left, top, right, bottom = window
    shapes, size = [outline for outline in outlines if not outline.is_empty], (bottom - top, right - left)
    # Half a pixel to one side, since GDAL takes the identity for a raster that has no place.
    moved = shapely.transform(shapes, lambda xy: xy - (left - 0.5, top))
    mask: Array = rasterize(moved, size, transform=Affine.translation(0.5, 0), dtype=np.uint8)
    return mask.view(bool)
