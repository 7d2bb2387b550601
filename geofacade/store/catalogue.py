"""The tables by which a GeoPackage lists its layers, their coordinate systems and their spatial indexes.

The definitions are those of the OGC's standard, version 1.2.1, annexes C and F. QGIS 3.22 warns of anything newer.
"""

from contextlib import suppress

from pyproj import CRS
from pyproj.exceptions import CRSError

from geofacade.store.package import Package, now
from geofacade.store.rows import Row
from geofacade.store.schema import WALL_CRS, Layer

_APPLICATION_ID, _VERSION = int.from_bytes(b"GPKG"), 10200
_INDEX = {
    "extension_name": "gpkg_rtree_index",
    "definition": "http://www.geopackage.org/spec120/#extension_rtree",
    "scope": "write-only",
}
_FIRST_OWN_SRS_ID = 100_000
_TABLES = (
    """gpkg_spatial_ref_sys (
        srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
        organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT)""",
    """gpkg_contents (
        table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
        description TEXT DEFAULT '', last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
        min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE, srs_id INTEGER REFERENCES gpkg_spatial_ref_sys)""",
    """gpkg_geometry_columns (
        table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents, column_name TEXT NOT NULL,
        geometry_type_name TEXT NOT NULL, srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys,
        z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name))""",
    """gpkg_extensions (
        table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL, definition TEXT NOT NULL,
        scope TEXT NOT NULL, UNIQUE (table_name, column_name, extension_name))""",
)

_PLACED, _UNPLACED = "(NEW.geom NOTNULL AND NOT ST_IsEmpty(NEW.geom))", "(NEW.geom ISNULL OR ST_IsEmpty(NEW.geom))"
_ENTER = (
    "INSERT OR REPLACE INTO {index} "
    "VALUES (NEW.fid, ST_MinX(NEW.geom), ST_MaxX(NEW.geom), ST_MinY(NEW.geom), ST_MaxY(NEW.geom));"
)
_LEAVE = "DELETE FROM {index} WHERE id = OLD.fid;"
_TRIGGERS = {
    "insert": ("INSERT", _PLACED, _ENTER),
    "update1": ("UPDATE OF geom", f"OLD.fid = NEW.fid AND {_PLACED}", _ENTER),
    "update2": ("UPDATE OF geom", f"OLD.fid = NEW.fid AND {_UNPLACED}", _LEAVE),
    "update3": ("UPDATE", f"OLD.fid != NEW.fid AND {_PLACED}", _LEAVE + _ENTER),
    "update4": (
        "UPDATE",
        f"OLD.fid != NEW.fid AND {_UNPLACED}",
        "DELETE FROM {index} WHERE id IN (OLD.fid, NEW.fid);",
    ),
    "delete": ("DELETE", "OLD.geom NOT NULL", _LEAVE),
}


def begin(package: Package) -> None:
    """Make an empty database a GeoPackage."""
    package.sql.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    package.sql.execute(f"PRAGMA user_version = {_VERSION}")
    _add_tables(package)
    for srs_id, kind in ((-1, "Cartesian"), (0, "geographic")):
        _add_system(package, srs_id, f"Undefined {kind} SRS", ("NONE", srs_id), "undefined")
    _srs_id(package, CRS.from_epsg(4326))


def add_table(package: Package, layer: Layer, key: str = "fid") -> None:
    """Create a layer, and list it as one without geometry."""
    columns = [f"{key} INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"]
    columns += [f"geom {layer.geometry.removesuffix(' Z').upper()}"] if layer.geometry else []
    columns += [f'"{name}" {kind}' for name, kind in layer.fields.items()]
    package.sql.execute(f'CREATE TABLE "{layer.name}" ({", ".join(columns)})')
    for table in ("gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents", "gpkg_contents"):
        if package.columns(table):  # rows left by a tool that dropped the layer alone
            package.sql.execute(f"DELETE FROM {table} WHERE table_name = ? COLLATE NOCASE", [layer.name])
    is_free = not package.select("SELECT 1 FROM gpkg_contents WHERE identifier = ?", [layer.name])
    entry = {"data_type": "attributes", "identifier": layer.name if is_free else None, "last_change": now()}
    _put(package, "gpkg_contents", {"table_name": layer.name} | entry)


def add_layer(package: Package, layer: Layer, crs: CRS) -> None:
    """Create a layer with its spatial index."""
    _add_tables(package)
    add_table(package, layer)
    if not layer.geometry:
        return
    srs_id, index = _srs_id(package, crs if layer.on_map else CRS(WALL_CRS)), f"rtree_{layer.name}_geom"
    kind, _, height = layer.geometry.upper().partition(" ")
    column = {"table_name": layer.name, "column_name": "geom"}
    package.sql.execute(
        "UPDATE gpkg_contents SET data_type = 'features', srs_id = ? WHERE table_name = ?", [srs_id, layer.name]
    )
    shape = {"geometry_type_name": kind, "srs_id": srs_id, "z": bool(height), "m": 0}
    _put(package, "gpkg_geometry_columns", column | shape)
    _put(package, "gpkg_extensions", column | _INDEX)
    package.sql.execute(f"DROP TABLE IF EXISTS {index}")
    package.sql.execute(f'CREATE VIRTUAL TABLE "{index}" USING rtree(id, minx, maxx, miny, maxy)')
    for name, (event, condition, action) in _TRIGGERS.items():
        package.sql.execute(
            f'CREATE TRIGGER "{index}_{name}" AFTER {event} ON "{layer.name}" WHEN {condition} '
            f"BEGIN {action.format(index=index)} END"
        )


def _add_tables(package: Package) -> None:
    for definition in _TABLES:
        package.sql.execute(f"CREATE TABLE IF NOT EXISTS {definition}")


def _srs_id(package: Package, crs: CRS) -> int:
    """Return the file's number for a CRS, adding the CRS if need be."""
    crs = crs if crs.is_compound else crs.to_2d()  # the standard's WKT has no words for a third axis
    code, parts = _code(crs), crs.to_json_dict()
    if not code and parts.pop("id", None):  # an edited copy's, which geopandas would believe over its parameters
        crs = CRS.from_json_dict(parts)
    try:
        definition = crs.to_wkt("WKT1_GDAL", output_axis_rule=True)
    except CRSError:  # nor for a few projections. GDAL reads the newer WKT here too.
        definition = crs.to_wkt()
    known = {row["srs_id"]: row for row in package.select("SELECT * FROM gpkg_spatial_ref_sys")}
    for srs_id, row in known.items():
        if (str(row["organization"]).upper(), row["organization_coordsys_id"]) == code or row[
            "definition"
        ] == definition:
            return int(srs_id)
    srs_id = code[1] if code and code[1] not in known else max(_FIRST_OWN_SRS_ID - 1, 0, *known) + 1
    _add_system(package, srs_id, crs.name, code or ("NONE", srs_id), definition)
    return int(srs_id)


def _code(crs: CRS) -> tuple[str, int] | None:
    """Return the code that a CRS states, if that is true: readers trust it, and local grids are often edited copies."""
    stated = crs.to_json_dict().get("id", {})
    with suppress(KeyError, ValueError, CRSError):
        code = stated["authority"], int(stated["code"])
        if CRS.from_authority(*code).equals(crs, ignore_axis_order=True):
            return code
    return None


def _add_system(package: Package, srs_id: int, name: str, code: tuple[str, int], definition: str) -> None:
    system = {"srs_name": name, "srs_id": srs_id, "organization": code[0], "organization_coordsys_id": code[1]}
    _put(package, "gpkg_spatial_ref_sys", system | {"definition": definition, "definition_12_063": "undefined"})


def _put(package: Package, table: str, row: Row) -> None:
    names = [name for name in package.columns(table) if name in row]
    package.sql.execute(f"INSERT INTO {table} ({', '.join(names)}) VALUES (:{', :'.join(names)})", row)
