"""Which layers and fields of a GeoPackage are ours, and adding those that it lacks."""

import re
from collections.abc import Mapping

from geofacade.store.catalogue import add_table
from geofacade.store.package import Package, is_ours, now, quoted
from geofacade.store.schema import BOOKKEEPING, LAYERS, STYLES, Layer
from geofacade.store.styles import style_qml


def our_layers(package: Package) -> list[Layer]:
    """Return the layers that geofacade wrote to a file."""
    return [layer for layer in LAYERS if is_ours(package, layer)]


def complete(package: Package) -> None:
    """Add the bookkeeping and the fields that are missing, and change none that is there."""
    for definition in BOOKKEEPING:
        package.sql.execute(f"CREATE TABLE IF NOT EXISTS {definition}")
    for layer in our_layers(package):
        add_fields(package, layer, layer.fields)


def add_styles(package: Package) -> None:
    """Give its default style to each layer that has none."""
    if not package.columns(STYLES.name):
        add_table(package, STYLES, key="id")
    add_fields(package, STYLES, STYLES.fields)
    styled = {name for (name,) in package.sql.execute(f"SELECT f_table_name FROM {STYLES.name}")}
    for layer in our_layers(package):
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
    for layer in our_layers(package):
        package.sql.execute(f"DELETE FROM {layer.name}")
        extent = "min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL"
        package.sql.execute(f"UPDATE gpkg_contents SET {extent} WHERE table_name = ?", [layer.name])
    for table in ("geofacade_generated", "geofacade_flights", "geofacade_links"):
        package.sql.execute(f"DELETE FROM {table}")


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
