"""The wall that a drone's frame faces in a surveyed village, from its position and its gimbal's angles.

The ground is taken as level with the take-off point, and every building as one height.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from pyproj import CRS

from geofacade.arrays import Array, Geometries
from geofacade.errors import InputError
from geofacade.facades.files.thermogram import WallPicture
from geofacade.facades.plane import METRES, Plane
from geofacade.facades.wall import side_of
from geofacade.geo.grid import projected, transformed
from geofacade.geo.measure import WGS84, local_metres, reprojected
from geofacade.store.facades import Wall

USUAL_HEIGHT_M = 7.0
BY_THE_DRONE = "the drone's position"

_USUAL_FOCAL_MM = 39  # of DJI's thermal cameras, as on 35 mm film
_FILM_DIAGONAL_MM = 43.27
_REACH_M = 60
_RAYS = 11
_LEAST_SHARE, _LEAD = 0.2, 1.5
_MOST_ASKEW_DEG = 60
_MARGIN_M = 1.5


@dataclass(frozen=True)
class Sighting:
    """A wall, and a frame's place on it as the drone's own record gives it."""

    wall: Wall
    plane: Plane
    reach: shapely.Polygon
    """The part of the plane that may be this wall."""


class Village:
    """The buildings that frames may face."""

    def __init__(self, ids: Sequence[str], outlines: Geometries, crs: CRS, height_m: float) -> None:
        self._ids, self._outlines, self._crs, self._height_m = ids, outlines, crs, height_m
        self._tree = shapely.STRtree(outlines)
        self._walls: dict[tuple[int, int], Wall] = {}

    def sighting(self, picture: WallPicture) -> Sighting | None:
        """Return the wall that a frame faces, unless it faces none, several alike, or mostly roof."""
        shot = picture.shot
        if shot.longitude is None or shot.heading_deg is None or shot.pitch_deg is None or shot.height_m is None:
            return None
        (camera,) = reprojected(np.array([shapely.Point(shot.longitude, shot.latitude)]), WGS84, self._crs)
        if camera is None:
            return None
        to_metres = local_metres(np.array([camera]), self._crs)
        near = self._tree.query(transformed(shapely.box(-_REACH_M, -_REACH_M, _REACH_M, _REACH_M), ~to_metres))
        edges, owners, numbers = _edges(transformed(self._outlines[near], to_metres))
        to_ray = _to_ray(picture, shot.heading_deg, shot.pitch_deg)
        pixels = (np.mgrid[:_RAYS, :_RAYS].reshape(2, -1).T + 0.5) / _RAYS * picture.size
        struck, roofs = self._cast(np.column_stack([pixels, np.ones(len(pixels))]) @ to_ray.T, shot.height_m, edges)
        shares: dict[Wall, int] = {}
        for edge, count in zip(*np.unique(struck, return_counts=True), strict=True):
            wall = self._wall(
                int(near[owners[edge]]), int(numbers[edge]), transformed(shapely.LineString(edges[edge]), ~to_metres)
            )
            shares[wall] = shares.get(wall, 0) + count
        best, second, *_ = [*sorted(shares.values(), reverse=True), 0, 0]
        if best < max(_LEAST_SHARE * len(pixels), roofs, _LEAD * second):
            return None
        wall = max(shares, key=shares.__getitem__)
        return self._seen(
            wall, shapely.get_coordinates(transformed(wall.foot, to_metres)), to_ray, shot.height_m, picture
        )

    def _cast(self, rays: Array, height_m: float, edges: Array) -> tuple[Array, int]:
        """Return the edge of each ray that meets a wall, and how many meet a roof."""
        starts, steps, flat = edges[:, 0], edges[:, 1] - edges[:, 0], rays[:, None, :2]
        with np.errstate(divide="ignore", invalid="ignore"):
            facing = _cross(flat, steps)
            far, along = _cross(starts, steps) / facing, _cross(starts, flat) / facing
            level = height_m + far * rays[:, 2:]
        crosses = (far > 0) & (along >= 0) & (along <= 1) & (level <= self._height_m)
        far = np.column_stack([np.where(crosses, far, np.inf), np.full(len(rays), 1e9)])
        first = far.argmin(axis=1)
        ray = np.flatnonzero(first < len(edges))
        enters = facing[ray, first[ray]] < 0  # one that leaves a building below the eaves came in through its roof
        is_wall = (
            enters & (level[ray, first[ray]] >= 0) & (far[ray, first[ray]] * np.hypot(*rays[ray, :2].T) < _REACH_M)
        )
        return first[ray[is_wall]], int(np.count_nonzero(~enters))

    def _wall(self, building: int, number: int, edge: shapely.LineString) -> Wall:
        """An edge along a main wall is that wall, as `--side` gives it."""
        if (building, number) not in self._walls:
            to_metres = local_metres(np.array([edge]), self._crs)
            east, north = np.diff(shapely.get_coordinates(own := transformed(edge, to_metres)), axis=0)[0]
            try:
                side = side_of(self._outlines[building], np.degrees(np.arctan2(north, -east)), self._crs, "")
            except InputError:
                side = edge
            is_along = transformed(side, to_metres).buffer(_MARGIN_M).covers(own)
            self._walls[building, number] = Wall(side if is_along else edge, self._ids[building])
        return self._walls[building, number]

    def _seen(self, wall: Wall, ends: Array, to_ray: Array, height_m: float, picture: WallPicture) -> Sighting | None:
        length_m = float(np.hypot(*ends[1] - ends[0]))
        right = np.append((ends[1] - ends[0]) / length_m, 0)
        inward, axis = np.array([-right[1], right[0], 0]), to_ray @ (*np.divide(picture.size, 2), 1)
        if axis @ inward < np.cos(np.radians(_MOST_ASKEW_DEG)) or (distance_m := ends[0] @ inward[:2]) < 0.5:
            return None
        rows = [distance_m * right - ends[0] @ right[:2] * inward, (0, 0, distance_m) + height_m * inward, inward]
        homography, reach = (
            np.array(rows) @ to_ray,
            shapely.box(0, 0, length_m, self._height_m).buffer(_MARGIN_M).envelope,
        )
        # The middle of the frame is before the camera, and so is all of the plane within a few distances of it.
        middle = projected(shapely.Point(np.divide(picture.size, 2)), homography)
        before = reach & middle.buffer(0.9 * distance_m / max(np.sqrt(1 - (axis @ inward) ** 2), 0.1) / (axis @ inward))
        shown = projected(before, np.linalg.inv(homography)) & shapely.box(0, 0, *picture.size)
        return Sighting(wall, Plane(homography, METRES, shown), reach) if shown.area else None


def _cross(first: Array, second: Array) -> Array:
    return np.asarray(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])


def _edges(outlines: Geometries) -> tuple[Array, Array, Array]:
    """Return each side from left to right as seen from outside, with its building and its number there."""
    parts, owners = shapely.get_parts(shapely.orient_polygons(shapely.simplify(outlines, 0.25)), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring[:-1] == ring[1:])
    owners = owners[part[ring[starts]]]
    return (
        np.stack([xy[starts], xy[starts + 1]], axis=1),
        owners,
        np.arange(len(starts)) - np.searchsorted(owners, owners),
    )


def _to_ray(picture: WallPicture, heading_deg: float, pitch_deg: float) -> Array:
    """Return the matrix from a pixel to its direction, east, north and up. A gimbal keeps the camera level."""
    heading, pitch, (width, height) = np.radians(heading_deg), np.radians(pitch_deg), picture.size
    forward = np.array([np.sin(heading) * np.cos(pitch), np.cos(heading) * np.cos(pitch), np.sin(pitch)])
    right = np.array([np.cos(heading), -np.sin(heading), 0])
    focal = (picture.shot.focal_mm or _USUAL_FOCAL_MM) / _FILM_DIAGONAL_MM * np.hypot(width, height)
    from_pixels = np.array([[1 / focal, 0, -width / 2 / focal], [0, 1 / focal, -height / 2 / focal], [0, 0, 1]])
    return np.asarray(np.column_stack([right, np.cross(forward, right), forward]) @ from_pixels)
