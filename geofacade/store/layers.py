"""Adding layers, fields and styles to a GeoPackage. GDAL writes their definitions, in a staged file."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from pyogrio import raw
from pyproj import CRS

from geofacade.store.package import Package, Row, now, quoted
from geofacade.store.schema import BOOKKEEPING, LAYERS, STYLES, WALL_CRS, Layer
from geofacade.store.styles import style_qml

_CATALOGUES = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents")


def stage(path: Path, layers: Sequence[Layer], crs: CRS) -> None:
    """Write a GeoPackage with those of the layers that have geometry, empty, indexed and still without fields."""
    for layer in layers:
        if layer.geometry:
            raw.write(
                str(path),
                np.empty(0, object),
                [],
                [],
                layer=layer.name,
                driver="GPKG",
                geometry_type=layer.geometry,
                crs=crs.to_wkt() if layer.on_map else WALL_CRS,
                dataset_options={"VERSION": "1.2"},  # QGIS 3.22 warns of anything newer
            )


def copy_layers(staged: Path, package: Package) -> None:
    """Create the layers of a staged file in an open one."""
    with closing(sqlite3.connect(staged)) as connection:
        source = Package(connection, staged)
        definitions = source.select(
            "SELECT name, tbl_name, sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid"
        )
        for entry in definitions:
            if entry["name"] in _CATALOGUES and not package.columns(entry["name"]):
                package.sql.execute(entry["sql"])
        for name, srs_id in connection.execute("SELECT table_name, srs_id FROM gpkg_geometry_columns").fetchall():
            index = f"rtree_{name}_geom"
            package.sql.execute(f"DROP TABLE IF EXISTS {index}")  # left by a tool that dropped the layer alone
            for entry in definitions:
                if entry["tbl_name"] in (name, index):
                    package.sql.execute(entry["sql"])
            (system,) = source.select("SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [srs_id])
            placed = {"srs_id": _srs_id(package, system)}
            for catalogue in _CATALOGUES:
                for row in source.select(f"SELECT * FROM {catalogue} WHERE table_name = ?", [name]):
                    _put(package, catalogue, row | placed)


def _srs_id(package: Package, system: Row) -> int:
    """Return the file's number for a CRS, adding the CRS if need be. Custom ones are numbered anew in each file."""
    known = {row["srs_id"]: row for row in package.select("SELECT * FROM gpkg_spatial_ref_sys")}
    for srs_id, row in known.items():
        same_code = all(row[key] == system[key] for key in ("organization", "organization_coordsys_id"))
        if (same_code and system["organization"] == "EPSG") or row["definition"] == system["definition"] != "undefined":
            return int(srs_id)
    srs_id = max(100_000, *known) + 1 if system["srs_id"] in known else system["srs_id"]
    _put(package, "gpkg_spatial_ref_sys", {"definition_12_063": "undefined"} | system | {"srs_id": srs_id})
    return int(srs_id)


def _put(package: Package, table: str, row: Row) -> None:
    names = [name for name in package.columns(table) if name in row]
    places = ", ".join(f":{name}" for name in names)
    package.sql.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(names)}) VALUES ({places})", row)


def complete(package: Package, wanted: Sequence[Layer]) -> None:
    """Add the tables, fields and default styles that are missing, and change none that is there."""
    for definition in BOOKKEEPING:
        package.sql.execute(f"CREATE TABLE IF NOT EXISTS {definition}")
    layers = [layer for layer in (*LAYERS, STYLES) if layer in (*wanted, STYLES) or is_ours(package, layer)]
    for layer in layers:
        if not package.columns(layer.name) and not layer.geometry:
            key = "id" if layer is STYLES else "fid"
            package.sql.execute(f"CREATE TABLE {layer.name} ({key} INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL)")
            entry = {
                "table_name": layer.name,
                "data_type": "attributes",
                "identifier": layer.name,
                "last_change": now(),
            }
            _put(package, "gpkg_contents", entry)
        if package.columns(layer.name):
            add_fields(package, layer, layer.fields)
    styled = {row["f_table_name"] for row in package.read(STYLES).rows}
    for layer in layers:
        if layer.name not in styled and (geometry := package.geometry_column(layer.name)):
            # QGIS passes over a style that has no update_time, or a NULL f_table_schema.
            place = {
                "f_table_catalog": "",
                "f_table_schema": "",
                "f_table_name": layer.name,
                "f_geometry_column": geometry[0],
            }
            style = {"styleName": "geofacade", "styleQML": style_qml(layer), "useAsDefault": True, "update_time": now()}
            package.insert(STYLES, [place | style])


def clear(package: Package) -> None:
    """Remove all that runs wrote. People's own layers, fields and styles stay, and no `fid` is used again."""
    for layer in LAYERS:
        if is_ours(package, layer):
            package.sql.execute(f"DELETE FROM {layer.name}")
            extent = "min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL"
            package.sql.execute(f"UPDATE gpkg_contents SET {extent} WHERE table_name = ?", [layer.name])
    for table in ("geofacade_generated", "geofacade_flights", "geofacade_links"):
        package.sql.execute(f"DELETE FROM {table}")


def is_ours(package: Package, layer: Layer) -> bool:
    """Whether the file has this layer from geofacade, and not a user's own of the same name."""
    usual = set(layer.fields) - set(layer.optional)
    return len(usual.intersection(package.columns(layer.name))) > 0.7 * len(usual)


def own_fields(package: Package, layer: Layer) -> dict[str, str]:
    """Return the fields that people added to a layer, as they spelt them, with their SQL types."""
    ours = {*layer.fields, *(package.geometry_column(layer.name) or ())}
    fields = package.sql.execute("SELECT name, type FROM pragma_table_info(?) WHERE NOT pk", [layer.name])
    return {name: kind for name, kind in fields if name.lower() not in ours}


def add_fields(package: Package, layer: Layer, fields: Mapping[str, str]) -> None:
    """Add those of some fields, given with their SQL types, that a layer lacks."""
    present = {name.lower() for name in package.columns(layer.name)}
    for name, kind in fields.items():
        if name.lower() not in present:
            safe_kind = kind if re.fullmatch(r"\w+(\(\d+\))?", kind) else "TEXT"  # it may come from anybody's file
            package.sql.execute(f"ALTER TABLE {layer.name} ADD COLUMN {quoted(name)} {safe_kind}")
