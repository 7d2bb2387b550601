"""Users' polygons, from any GIS file, in the CRS of the work."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
lazy import pyogrio
lazy from geopandas import GeoDataFrame

from geofacade.arrays import Geometries
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.measure import reprojected
from geofacade.geo.outlines import multipolygons

_LAYER_MARK = "|layername="


def source_file(source: Path) -> Path:
    """Return the file of a source that may also name a layer."""
    return Path(str(source).partition(_LAYER_MARK)[0])


def named_layer(source: Path) -> str:
    """Return the layer that a source names, or nothing."""
    return str(source).partition(_LAYER_MARK)[2]


def read_features(
    source: Path, *, preferred: Sequence[str], points: bool = False, most: int | None = None
) -> GeoDataFrame:
    """Read the layer that a source names or implies, as it is. With `points`, one of points will do too."""
    path = source_file(source)
    with _reading(path) as pyogrio:
        layer = layer_name(source, preferred, points=points)
        frame = pyogrio.read_dataframe(path, layer=layer, on_invalid="fix", max_features=most)
    if "geometry" not in frame:
        raise InputError(f"{path} is a table with no outlines. Give a layer of polygons{' or points' * points}.")
    return frame


def has_crs(frame: GeoDataFrame) -> bool:
    """Whether a layer says what its coordinates mean."""
    return frame.crs is not None and not frame.crs.name.startswith("Undefined")


def converted(shapes: Geometries, source: CRS, target: CRS, path: Path) -> Geometries:
    """Return the geometries of a file in another CRS, and None for each that has no place in it."""
    if not source.equals(target, ignore_axis_order=True) and None in (source.geodetic_crs, target.geodetic_crs):
        raise InputError(f"{path} is in {source.name}, which cannot be converted to {target.name}. Save it in that.")
    return reprojected(shapes, source, target)


def read_layer(source: Path, crs: CRS | None, *, layers: Sequence[str] = ()) -> GeoDataFrame:
    """Read the polygons of a file with their fields, valid and flat, without any that a review has rejected.

    `source` may end in `|layername=NAME`, as in QGIS. Otherwise a file with several polygon layers must have one of
    the names in `layers`. With no `crs`, the file's own is kept.
    """
    path = source_file(source)
    frame = read_features(source, preferred=layers)
    if not has_crs(frame):
        raise InputError(f"{path} has no coordinate system. Keep its .prj beside it, or save it again with one.")
    if "review" in frame:
        frame = frame[frame["review"].astype(str).str.strip().str.lower() != "rejected"]
    crs, given = crs or frame.crs, shapely.force_2d(frame.geometry.to_numpy())
    shapes = converted(given, frame.crs, crs, path)
    xy = shapely.get_coordinates(shapes)
    is_lost = len(xy) < shapely.get_num_coordinates(given).sum()
    if is_lost or not np.isfinite(xy).all() or (crs.is_geographic and (np.abs(xy) > 400).any()):
        raise InputError(
            f"The coordinates of {path} lie outside the coordinate system that it states (GeoJSON that states none "
            "is in degrees, longitude first). Assign the right one in QGIS, and save it again."
        )
    polygons = multipolygons(_filled(shapes))
    if shapely.is_empty(polygons).all() and len(xy):
        raise InputError(f"{path} holds no polygons, only points or open lines. Give a layer of outlines.")
    if len(lost := np.flatnonzero(shapely.is_empty(polygons))):
        message = f"{len(lost)} features of {path} have no readable polygon, and were left out. The first is number"
        warnings.warn(f"{message} {frame.index[lost[0]] + 1}.", GeofacadeWarning, stacklevel=2)
    return frame.set_crs(crs, allow_override=True).set_geometry(polygons, crs=crs)[~shapely.is_empty(polygons)]


def read_polygons(source: Path, crs: CRS, *, layers: Sequence[str] = ()) -> Geometries:
    """Read the outlines alone, as `read_layer` does, of a file that must have some."""
    polygons: Geometries = read_layer(source, crs, layers=layers).geometry.to_numpy()
    if not len(polygons):
        raise InputError(f"{source_file(source)} holds no polygons. Draw some, and save the edits.")
    return polygons


def polygon_layers(path: Path, *, points: bool = False) -> list[str]:
    """Return the layers of a file that may hold polygons, or also those of points."""
    wanted = ("Polygon", "Unknown", *["Point"] * points)
    with _reading(path) as pyogrio:
        return [name for name, kind in pyogrio.list_layers(path) if kind and any(each in kind for each in wanted)]


def layer_name(source: Path, preferred: Sequence[str], *, points: bool = False) -> str | None:
    """Return the layer that a source names or implies, or None for the file's first."""
    path, named = source_file(source), named_layer(source)
    names = polygon_layers(path, points=points)
    if chosen := named or next((name for name in preferred if name in names), None):
        return chosen
    names = [name for name in names if name != "area"] or names
    if len(names) > 1:
        kind = "layers" if points else "polygon layers"
        raise InputError(f'{path} has several {kind} ({", ".join(names)}). Choose one: "{in_layer(path, names[0])}".')
    return names[0] if names else None


def in_layer(path: Path, layer: str) -> Path:
    """Return the source that names one layer of a file."""
    return Path(f"{path}{_LAYER_MARK}{layer}")


@contextmanager
def _reading(path: Path) -> Iterator[Any]:

    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    try:
        yield pyogrio
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} cannot be read as a map layer ({str(error).split(';')[0].rstrip('.')}). "
            "Save it from QGIS as a GeoPackage."
        ) from error


def _filled(shapes: Geometries) -> Geometries:
    """Take closed lines, which is how CAD and GPS tracks draw an outline, as the polygons that they enclose."""
    closed = shapely.is_closed(shapes)
    shapes[closed] = shapely.build_area(shapes[closed])
    return shapes
