"""The foot of a wall on the map: as a user gives it, or as the side of a surveyed building."""

import math

import numpy as np
import shapely
from pyproj import CRS

from geofacade.arrays import Geometries
from geofacade.errors import InputError
from geofacade.geo.grid import transformed
from geofacade.geo.measure import length_m, local_metres

_POINTS = ("n", "ne", "e", "se", "s", "sw", "w", "nw")
_WORDS = {"north": "n", "east": "e", "south": "s", "west": "w", "北": "n", "东": "e", "南": "s", "西": "w"}
_LENGTHS_M = (0.2, 1000)
_SAME_WAY_DEG = 12
_TIE_DEG = 4
_JOG_M = 1.5
_DEPTH_M = 2.5


def bearing(side: str | float) -> float:
    """Read a direction as a point of the compass or as degrees.

    >>> [bearing(side) for side in ("S", " north-east", "西南", "350°", -90)]
    [180.0, 45.0, 225.0, 350.0, 270.0]
    """
    word = str(side).lower().strip().removesuffix("°")
    letters = "".join(filter(str.isalpha, word))
    for name, letter in _WORDS.items():
        letters = letters.replace(name, letter)
    if point := next((point for point in _POINTS if letters in (point, point[::-1])), None):
        return 45.0 * _POINTS.index(point)
    try:
        if abs(degrees := float(word)) <= 360:
            return degrees % 360 % 360  # the least below 0 rounds to 360
    except ValueError:
        pass
    raise InputError(f"--side is {side!r}. Give the way that the wall faces: N, NE, E and so on, or degrees.")


def checked_foot(foot: shapely.LineString, crs: CRS) -> shapely.LineString:
    """Refuse a line that cannot be a wall."""
    length = length_m(foot, crs)
    if not _LENGTHS_M[0] <= length <= _LENGTHS_M[1]:
        found = "off the globe" if math.isnan(length) else f"{length:,.1f} m long"
        raise InputError(f"--wall is {found}. Give its two ends as X1,Y1,X2,Y2, longitude first, and their --crs.")
    return foot


def side_of(outline: shapely.Geometry, facing_deg: float, crs: CRS, name: str) -> shapely.LineString:
    """Return the main wall of a building that faces most nearly some way, from left to right as seen from outside."""
    to_metres = local_metres(np.array([outline]), crs)
    largest = max(shapely.get_parts(transformed(outline, to_metres)), key=shapely.area)
    ring = shapely.get_coordinates(shapely.orient_polygons(largest.simplify(0.25)).exterior)  # anticlockwise
    steps = np.diff(ring, axis=0)
    lengths, faces = np.hypot(*steps.T), np.degrees(np.arctan2(steps[:, 1], -steps[:, 0])) % 360
    between = np.abs((faces[:, None] - faces + 180) % 360 - 180)
    away = np.abs((faces - facing_deg + 180) % 360 - 180)
    is_main = (between < _SAME_WAY_DEG) @ lengths > 0.06 * lengths.sum()  # not a chamfer, nor the step of an outline
    away = np.where(is_main, away, np.inf) if is_main.any() else away
    nearest = int(away.argmin())
    if rivals := faces[(away < away[nearest] + _TIE_DEG) & (between[nearest] > 45)].tolist():
        raise InputError(
            f"Two walls of {name} face that way alike, towards {faces[nearest]:.0f}° and {rivals[0]:.0f}°. "
            "Give one of these as --side."
        )
    alike = between[nearest] < _SAME_WAY_DEG
    longest = int(np.argmax(lengths * alike))
    right = steps[longest] / lengths[longest]
    along, out = (ring - ring[longest]) @ right, (ring - ring[longest]) @ (right[1], -right[0])
    edges = np.flatnonzero(alike & (np.abs(out[:-1]) < _JOG_M))
    ends = ring[longest] + np.outer([along[edges].min(), along[edges + 1].max()], right)
    return transformed(shapely.LineString(ends), ~to_metres)


def building_behind(foot: shapely.LineString, outlines: Geometries, crs: CRS) -> int | None:
    """Return which outline a wall belongs to, if any. Outlines are of roofs, which may overhang it."""
    to_metres = local_metres(np.array([foot]), crs)
    line, shapes = transformed(foot, to_metres), transformed(outlines, to_metres)
    behind, before = (
        shapely.area(shapely.intersection(shapes, line.buffer(depth, single_sided=True))) / (line.length * _DEPTH_M)
        for depth in (_DEPTH_M, -_DEPTH_M)
    )
    if before.max(initial=0) > 0.7 > 0.4 > behind.max(initial=0):
        raise InputError(
            "--wall faces into its building. Give first the end that is on the left, as seen from outside."
        )
    return int(behind.argmax()) if behind.max(initial=0) > 0.15 else None
