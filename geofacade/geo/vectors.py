"""Users' polygons, from any GIS file, in the CRS of the work."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from geofacade.arrays import Geometries
from geofacade.errors import InputError
from geofacade.geo.outlines import multipolygons

_LAYER_MARK = "|layername="


def source_file(source: Path) -> Path:
    """Return the file of a source that may also name a layer."""
    return Path(str(source).partition(_LAYER_MARK)[0])


def read_polygons(source: Path, crs: CRS, *, layers: Sequence[str] = ()) -> Geometries:
    """Read the polygons of a file, valid and flat, without any that a review has rejected.

    `source` may end in `|layername=NAME`, as in QGIS. Otherwise a file with several polygon layers must have one of
    the names in `layers`.
    """
    path, layer = source_file(source), str(source).partition(_LAYER_MARK)[2]
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    try:
        frame = pyogrio.read_dataframe(path, layer=layer or _polygon_layer(path, layers), on_invalid="fix")
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} cannot be read as a map layer ({str(error).split(';')[0].rstrip('.')}). "
            "Save it from QGIS as a GeoPackage."
        ) from error
    if "geometry" not in frame or not frame.geometry.notna().any():
        raise InputError(f"{path} holds no polygons. Draw some, and save the edits.")
    if frame.crs is None or frame.crs.name.startswith("Undefined"):
        raise InputError(f"{path} has no coordinate system. Keep its .prj beside it, or save it again with one.")
    if "review" in frame:
        frame = frame[frame["review"].astype(str).str.strip().str.lower() != "rejected"]
    if not frame.crs.equals(crs, ignore_axis_order=True):
        if frame.crs.geodetic_crs is None or crs.geodetic_crs is None:
            raise InputError(
                f"{path} is in {frame.crs.name}, which cannot be converted to the orthophoto's {crs.name}. "
                "Save it in the orthophoto's coordinate system."
            )
        frame = frame.to_crs(crs)
    shapes = shapely.force_2d(frame.geometry.to_numpy())
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError(
            f"The coordinates of {path} lie outside the coordinate system that it states (GeoJSON that states none "
            "is in degrees, longitude first). Assign the right one in QGIS, and save it again."
        )
    polygons: Geometries = multipolygons(_filled(shapes))
    polygons = polygons[~shapely.is_empty(polygons)]
    if not len(polygons):
        raise InputError(f"{path} holds no polygons, only points or open lines. Give a layer of outlines.")
    return polygons


def _filled(shapes: Geometries) -> Geometries:
    """Take closed lines, which is how CAD and GPS tracks draw an outline, as the polygons that they enclose."""
    closed = shapely.is_closed(shapes)
    shapes[closed] = shapely.build_area(shapes[closed])
    return shapes


def _polygon_layer(path: Path, preferred: Sequence[str]) -> str | None:
    listed = pyogrio.list_layers(path)
    names = [name for name, kind in listed if kind and ("Polygon" in kind or kind == "Unknown")]
    for name in preferred:
        if name in names:
            return name
    if len(names) > 1:
        raise InputError(
            f'{path} has several polygon layers ({", ".join(names)}). Choose one: "{path}|layername={names[0]}".'
        )
    return str(names[0]) if names else None
