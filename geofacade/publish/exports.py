"""Layers in other programs' formats."""

import io
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
lazy import geopandas
lazy import pandas
lazy import pyogrio

from geofacade.errors import InputError, OutputError
from geofacade.files import begins_with, beside, check_replaceable, replacing
from geofacade.publish.kml import write_kml
from geofacade.publish.shapefiles import fitted, is_whole
from geofacade.publish.sheets import is_our_workbook, write_csv, write_xlsx
from geofacade.publish.swapping import swap_in
from geofacade.store.contents import Contents
from geofacade.store.schema import Layer

ENDINGS = (".geojson", ".json", ".shp", ".kml", ".csv", ".xlsx")

_MARK = "Exported by geofacade"
_STALE = (".prj", ".qpj", ".qix", ".sbn", ".sbx")
_DTYPES = {"REAL": "Float64", "MEDIUMINT": "Int32", "INTEGER": "Int64", "BOOLEAN": "boolean"}


def check_export(path: Path) -> None:
    """Refuse a name of no known format, or one that anything has but an earlier export."""
    if (ending := path.suffix.lower()) not in ENDINGS:
        raise InputError(f"{path} does not name a format. End it in .geojson, .shp, .kml, .csv or .xlsx.")
    if ending == ".shp":
        check_replaceable(path, "an export", lambda shp: shp.with_suffix(".dbf").is_file())
        path = path.with_suffix(".dbf")
    mark = b"run_id" if ending in (".csv", ".shp") else _MARK.encode()
    check_replaceable(
        path,
        "an unchanged export" if ending == ".xlsx" else "an export",
        is_our_workbook if ending == ".xlsx" else begins_with(mark),
    )


def write_export(path: Path, survey: Contents, layers: Sequence[Layer]) -> None:
    """Write one layer or, to a workbook, several."""
    layer, ending = layers[0], path.suffix.lower()
    if ending == ".xlsx":
        write_xlsx(path, {each.name: _sheet(survey, each) for each in layers})
    elif ending == ".csv":
        write_csv(path, *_sheet(survey, layer))
    elif ending == ".kml":
        with replacing(path) as file:
            write_kml(file, layer, survey[layer], list(_fields(survey, layer)), _MARK)
    else:
        try:
            _write_with_gdal(path, survey, layer)
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            raise OutputError(f"{path} could not be saved ({error}). Check the free space.") from error


def _fields(survey: Contents, layer: Layer) -> dict[str, str]:
    fields = {**layer.fields, **survey.added.get(layer.name, {})}
    return {name: kind for name, kind in fields.items() if name != "generated_hash" and not kind.startswith("BLOB")}


def _columns(survey: Contents, layer: Layer) -> dict[str, list[Any]]:
    return {name: [row[name.lower()] for row in survey[layer].rows] for name in _fields(survey, layer)}


def _sheet(survey: Contents, layer: Layer) -> tuple[list[str], list[tuple[object, ...]]]:
    """Return the fields, and a point that lies on each feature."""
    columns, points = _columns(survey, layer), shapely.point_on_surface(survey[layer].geometries)
    axes, digits = (("longitude", "latitude"), 8) if survey.crs.is_geographic else (("x", "y"), 3)
    for name, values in zip(axes, shapely.bounds(points)[:, :2].round(digits).T.tolist(), strict=True):
        columns[f"point_{name}" if name in map(str.lower, columns) else name] = [
            None if np.isnan(v) else v for v in values
        ]
    return list(columns), list(zip(*columns.values(), strict=True))


def _write_with_gdal(path: Path, survey: Contents, layer: Layer) -> None:

    kinds, columns, is_shapefile = _fields(survey, layer), _columns(survey, layer), path.suffix.lower() == ".shp"
    named = fitted(columns) if is_shapefile else {name: (name, values) for name, values in columns.items()}
    typed = {short: _typed(values, kinds[name]) for short, (name, values) in named.items()}
    shapes = shapely.orient_polygons(survey[layer].geometries)
    frame = geopandas.GeoDataFrame(typed | {" shape": shapes}, geometry=" shape", crs=survey.crs)
    write = partial(pyogrio.write_dataframe, frame, layer=layer.name, geometry_type=layer.geometry, encoding="UTF-8")
    # GDAL passes over some failures to write, and reads meaning into some folders' names.
    if not is_shapefile:
        options = {"DESCRIPTION": _MARK, "COORDINATE_PRECISION": 8 if survey.crs.is_geographic else 3}
        write(text := io.BytesIO(), driver="GeoJSON", layer_options=options)
        with replacing(path) as file:
            file.write_bytes(text.getbuffer())
        return
    with beside(path) as folder, tempfile.TemporaryDirectory() as plain:
        write(Path(plain, "export.shp"), layer_options={"RESIZE": "YES"})
        if not is_whole(Path(plain, "export.shp"), len(frame)):
            raise OSError("it was cut short")
        written = [Path(shutil.move(file, folder)) for file in sorted(Path(plain).iterdir())]
        new = {path if file.suffix == ".shp" else path.with_suffix(file.suffix): file for file in written}
        swap_in({path.with_suffix(ending): None for ending in _STALE} | new, folder)


def _typed(values: Sequence[object], kind: str) -> Any:
    """SQLite lets any field hold any value, so one that does not fit makes its column text."""

    numbers = {"FLOAT": "REAL", "DOUBLE": "REAL", "INT": "INTEGER", "SMALLINT": "INTEGER", "TINYINT": "INTEGER"}
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        return pandas.Series(values, dtype=object).astype(_DTYPES[numbers.get(kind.upper(), kind.upper())])
    return pandas.Series([None if value is None else str(value) for value in values], dtype=object)
