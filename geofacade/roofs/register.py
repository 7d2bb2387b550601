"""An officer's register of listed buildings, from any map layer or table."""

import datetime
import json
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
lazy from geopandas import GeoDataFrame

from geofacade.arrays import Array, Geometries
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.coordinates import typed_crs
from geofacade.geo.grid import transformed
from geofacade.geo.measure import local_metres
from geofacade.geo.outlines import multipolygons
from geofacade.geo.places import read_places
from geofacade.geo.raster import Raster
from geofacade.geo.tables import TABLE_ENDINGS
from geofacade.geo.vectors import converted, has_crs, read_features, source_file
from geofacade.store.register import Register
from geofacade.store.schema import REGISTER

MAX_ENTRIES = 1_000_000
MAX_FIELDS = 1000
_NEAR_M = 100_000  # a county's register is this near to each of its villages, and a misread one is not
_USUAL_IDS = ("registerid", "id", "ref", "reference", "number", "no", "nr", "code", "编号", "編號", "番号")
_REMARK = r"|(total|sum|合计|总计)\b.*"  # in place of the id, in a row with no coordinates, or with their sums
_SQL_TYPES = {"b": "BOOLEAN", "i": "INTEGER", "u": "INTEGER", "f": "REAL"}


def read_register(source: Path, raster: Raster, *, id_field: str | None, crs: str | None) -> Register:
    """Read every entry with its attributes, in the orthophoto's CRS."""
    path, stated = source_file(source), typed_crs(crs, "--register-crs")
    if is_table := path.suffix.lower() in TABLE_ENDINGS:
        frame = read_places(source, stated)
    else:
        frame = read_features(source, preferred=[REGISTER.name], points=True, most=MAX_ENTRIES + 1)
        if stated:
            frame = frame.set_crs(stated, allow_override=True)
        elif not has_crs(frame):
            raise InputError(f"{path} has no coordinate system. Keep its .prj beside it, or give --register-crs.")
    columns = [frame[name] for name in frame if name != frame.geometry.name]
    names = frame.attrs["names"] if is_table else [str(column.name) for column in columns]
    if len(frame) > MAX_ENTRIES or len(names) > MAX_FIELDS:
        raise InputError(f"{path} is past the limit of {MAX_ENTRIES:,} entries and {MAX_FIELDS:,} fields. Split it.")
    values = [[_plain(value) for value in column.astype(object).where(column.notna(), None)] for column in columns]
    key = _id_column(names, id_field, path)
    ids, placed = [_id_text(value) for value in values[key]], ~(frame.geometry.isna() | frame.is_empty).to_numpy()
    if unnamed := [
        number for number, id_, has_place in zip(frame.index, ids, placed, strict=True) if has_place and not id_
    ]:
        which = f"Row {unnamed[0]}" if is_table else f"Feature {unnamed[0] + 1}"
        raise InputError(f"{which} of {path} has no {names[key]}. Give every entry one, or choose another --id-field.")
    if not placed.any():
        raise InputError(f"{path} has no entry with a place. Give a register with outlines, points or coordinates.")
    shapes = _on_map(frame, raster, path, may_swap=is_table)
    is_near = _metres_from(raster, shapes) < _NEAR_M
    kept = [index for index, id_ in enumerate(ids) if is_near[index] or not re.fullmatch(_REMARK, id_.lower())]
    if lost := [ids[index] for index in kept if shapes[index] is None]:
        message = f"{len(lost)} entries of {path} have no usable place, and count as not seen. The first is {lost[0]}."
        warnings.warn(message, GeofacadeWarning, stacklevel=3)
    fields = {i: name for i, name in enumerate(_field_names(names)) if i != key or names[i].lower() != "register_id"}
    return Register(
        [{"register_id": ids[index], **{name: values[i][index] for i, name in fields.items()}} for index in kept],
        shapes[kept],
        {name: _SQL_TYPES.get(columns[i].dtype.kind, "TEXT") for i, name in fields.items()},
    )


def _id_column(names: Sequence[str], id_field: str | None, path: Path) -> int:
    def bare(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    if id_field in names:
        return names.index(id_field)
    words = [bare(name) for name in names]
    for wanted in _USUAL_IDS if id_field is None else [bare(id_field)]:
        if wanted in words:
            return words.index(wanted)
    problem = "no field that is plainly an id" if id_field is None else f"no field {id_field!r}"
    raise InputError(f"{path} has {problem}. Name one with --id-field, from: {', '.join(names[:40]) or 'none'}.")


def _id_text(value: object) -> str:
    """A column of whole numbers with a gap in it is read as fractions."""
    whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else f"{value:.0f}" if whole else str(value).strip()


def _plain(value: Any) -> object:
    """Return a value as SQLite can hold it."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, np.ndarray | list | dict):
        return json.dumps(value.tolist() if isinstance(value, np.ndarray) else value, ensure_ascii=False, default=str)
    return value


def _field_names(names: Sequence[str]) -> list[str]:
    """Keep the register's own names, apart from each other and from ours."""
    taken, result = {"fid", "geom", "rowid", *REGISTER.fields}, []
    for name in names:
        numbered = (f"{name}_{number}" if number > 1 else name for number in range(1, len(taken) + 2))
        result.append(next(each for each in numbered if each.lower() not in taken))
        taken.add(result[-1].lower())
    return result


def _on_map(frame: GeoDataFrame, raster: Raster, path: Path, *, may_swap: bool) -> Geometries:
    """Take a table's coordinates in the way that puts them near the orthophoto: surveyors often write x for north."""
    crs, given = raster.grid.crs, shapely.force_2d(frame.geometry.to_numpy())
    in_degrees = np.median(np.abs(shapely.get_coordinates(given))) <= 180 and crs.geodetic_crs and not crs.is_geographic
    system = frame.crs or (CRS("EPSG:4326") if in_degrees else crs)
    orders = [given, shapely.transform(given, lambda xy: xy[:, ::-1])] if may_swap else [given]
    readings = [_usable(converted(each, system, crs, path)) for each in orders]
    distances = [_metres_from(raster, shapes) for shapes in readings]
    best = min(
        range(len(orders)), key=lambda i: (np.count_nonzero(distances[i]), np.count_nonzero(distances[i] >= _NEAR_M))
    )
    if not (distances[best] < _NEAR_M).any():
        raise InputError(
            f"Read as {system.name}, no entry of {path} lies within 100 km of {raster.path}. Check that it is this "
            "place's register, and name its coordinate system with --register-crs."
        )
    if len(swapped := frame.index[(distances[best] > _NEAR_M) & (distances[best - 1] == 0)]):
        raise InputError(f"Row {swapped[0]} of {path} has its two coordinates the other way round. Exchange them.")
    if not (distances[best] == 0).any():
        message = f"No entry of {path} lies on {raster.path}: the nearest is {distances[best].min():,.0f} m away."
        warnings.warn(f"{message} If some should, check its coordinate system.", GeofacadeWarning, stacklevel=4)
    return readings[best]


def _usable(shapes: Geometries) -> Geometries:
    """Return valid outlines, one point for whatever else has a place, and None for the rest."""
    shapes = np.where(np.isfinite(shapely.bounds(shapes)).all(axis=1), shapes, np.array(None))
    outlines = multipolygons(np.where(shapely.is_closed(shapes), shapely.build_area(shapes), shapes))
    return np.where(shapely.is_empty(outlines), shapely.point_on_surface(shapes), outlines)


def _metres_from(raster: Raster, shapes: Geometries) -> Array:
    to_metres = local_metres(np.array([raster.outline]), raster.grid.crs)
    distances = shapely.distance(transformed(shapes, to_metres), transformed(raster.outline, to_metres))
    return np.asarray(np.nan_to_num(distances, nan=np.inf))
