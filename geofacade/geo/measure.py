"""Lengths and areas that are true on the ground, whatever the unit or distortion of the CRS."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS, Transformer

from geofacade.arrays import Array, Geometries

WGS84 = CRS.from_epsg(4326)


# This and `same_crs` search PROJ's database for some 30 ms, and each village of a county asks the same.
@functools.lru_cache(maxsize=64)
def _transformer(source: CRS, target: CRS) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def ground_axes(crs: CRS, xy: Array) -> Array:
    """Return, for each point, the 2 × 2 matrix that takes a step in map units to metres east and north."""
    crs = crs.to_2d()
    unit = crs.axis_info[0].unit_conversion_factor
    geodetic, geod = crs.geodetic_crs, crs.get_geod()
    if geodetic is None or geod is None:  # a site grid, which is true to scale by definition
        return np.broadcast_to(np.eye(2) * unit, (len(xy), 2, 2))
    step = 1 / (unit * geod.a) if crs.is_geographic else 1 / unit  # about a metre
    points = xy[:, None, :] + np.array([[0, 0], [step, 0], [0, step]])
    angles = _transformer(crs, geodetic).transform(points[..., 0], points[..., 1])
    lon, lat = np.array(angles) * geodetic.axis_info[0].unit_conversion_factor
    with np.errstate(invalid="ignore"):  # points off the globe give NaN, for the caller to report
        curvature = 1 - geod.es * np.sin(lat[:, :1]) ** 2
        turn = (lon[:, 1:] - lon[:, :1] + math.pi) % math.tau - math.pi
        east = turn * geod.a * np.cos(lat[:, :1]) / np.sqrt(curvature)
        north = (lat[:, 1:] - lat[:, :1]) * geod.a * (1 - geod.es) / curvature**1.5
    axes: Array = np.stack([east, north], axis=1) / step
    axes[np.abs(lat[:, 0]) > math.pi / 2] = np.nan
    return axes


def local_metres(geometries: Geometries, crs: CRS) -> Affine:
    """Return the step from the map to metres east and north of the middle of some geometries."""
    middle = np.nanmedian(shapely.bounds(geometries).reshape(-1, 2), axis=0)
    axes = ground_axes(crs, middle[None])[0]
    return Affine(*np.column_stack([axes, -axes @ middle]).ravel())


@functools.lru_cache(maxsize=64)
def same_crs(stored: CRS, crs: CRS) -> bool:
    """Return whether two systems give a place the same coordinates."""
    if stored.to_2d().equals(crs.to_2d(), ignore_axis_order=True):
        return True
    code = stored.to_2d().to_authority(min_confidence=70)  # a file's older WKT drops details, but keeps the code
    return code is not None and code == crs.to_2d().to_authority(min_confidence=70)


def reprojected(geometries: Geometries, source: CRS, target: CRS) -> Geometries:
    """Return geometries in another CRS, and None for each that has no place in it."""
    if source.equals(target, ignore_axis_order=True):
        return geometries
    if source.geodetic_crs is None or target.geodetic_crs is None:
        return np.full(len(geometries), None)
    step = _transformer(source, target.to_2d()).transform
    moved: Geometries = shapely.transform(geometries, step, interleaved=False)
    has_height = shapely.has_z(geometries)  # which is above a wall's foot, whatever the datum
    moved[has_height] = shapely.transform(
        geometries[has_height], lambda x, y, z: (*step(x, y), z), include_z=True, interleaved=False
    )
    moved[~np.isfinite(shapely.bounds(moved)).all(axis=1)] = None
    return moved


def transforms_in(transforms: Sequence[Affine], source: CRS, target: CRS, span_px: float) -> list[Affine | None]:
    """Return the transforms of small pictures in another CRS, from three points of each."""
    corners = [[each @ xy for xy in ((0, 0), (span_px, 0), (0, span_px))] for each in transforms]
    lines = reprojected(shapely.linestrings(np.reshape(corners, (-1, 3, 2))), source, target)
    return [
        Affine(*np.column_stack([*(xy[1:] - xy[0]) / span_px, xy[0]]).ravel().tolist()) if len(xy) else None
        for xy in map(shapely.get_coordinates, lines)
    ]


def length_m(line: shapely.Geometry, crs: CRS) -> float:
    """Return the length on the ground of a short line, or NaN if it lies off the globe."""
    xy = shapely.get_coordinates(line)
    with np.errstate(invalid="ignore"):
        return float(np.hypot(*ground_axes(crs, xy.mean(axis=0, keepdims=True))[0] @ np.diff(xy, axis=0).T).sum())


def area_m2(geometries: Geometries, crs: CRS) -> Array:
    """Return the area of each geometry on the ground. A missing geometry gives NaN.

    >>> square = shapely.box(0, 8_399_738, 20, 8_399_758)  # Web Mercator doubles lengths at 60° north
    >>> area_m2(np.array([square, shapely.Polygon()]), CRS("EPSG:3857")).round().tolist()
    [100.0, 0.0]
    >>> area_m2(np.array([]), CRS("EPSG:3857")).tolist()
    []
    """
    geometries = np.asarray(geometries, dtype=object)
    areas: Array = shapely.area(geometries)
    real = areas > 0
    if real.any():
        bounds = shapely.bounds(geometries[real])
        with np.errstate(invalid="ignore"):
            areas[real] *= np.abs(np.linalg.det(ground_axes(crs, (bounds[:, :2] + bounds[:, 2:]) / 2)))
    return areas
