"""Rows of an open GeoPackage, read and written through SQLite."""

import functools
import json
import math
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from geofacade.arrays import Geometries
from geofacade.errors import InputError
from geofacade.store.blobs import from_blobs, to_blobs
from geofacade.store.rows import Row, Table
from geofacade.store.schema import Layer

MAX_FEATURES = 2_000_000

_CASTS = {
    "REAL": "nullif(nullif(CAST(nullif({}, '') AS REAL), 9e999), -9e999)",
    **dict.fromkeys(("MEDIUMINT", "BOOLEAN"), "CAST(nullif({}, '') AS INTEGER)"),
    "BLOB": "CAST({} AS BLOB)",
}
_parsed_crs = functools.lru_cache(64)(CRS.from_wkt)
_ID_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # none that is misread when an id is copied onto paper


def quoted(name: str) -> str:
    """Return any name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def now() -> str:
    """Return the time as GeoPackage writes it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Package:
    """A GeoPackage inside one transaction."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.sql, self.path = connection, path
        # Ids begin with a token that no other write has, so they are unique across files and are never reused.
        self.token = "".join(secrets.choice(_ID_LETTERS) for _ in range(8))
        self._numbers = count(1)

    def new_id(self) -> str:
        """Return an id for a feature."""
        return f"{self.token}-{next(self._numbers):04}"

    def columns(self, name: str) -> list[str]:
        """Return a table's columns in lower case, its key first; none if there is no such table."""
        return [column.lower() for column in self._spelt(name)]

    def _spelt(self, name: str) -> list[str]:
        query = (
            "SELECT field.name FROM sqlite_master AS owner, pragma_table_info(owner.name) AS field "
            "WHERE owner.name = ? COLLATE NOCASE AND owner.type = 'table' ORDER BY pk DESC, cid"
        )
        return [row[0] for row in self.sql.execute(query, [name])]

    def geometry_column(self, name: str) -> tuple[str, int] | None:
        """Return the name and the CRS's number of a layer's geometry column, if it has one."""
        if not self.columns("gpkg_geometry_columns"):
            return None
        query = "SELECT lower(column_name), srs_id FROM gpkg_geometry_columns WHERE table_name = ? COLLATE NOCASE"
        found: tuple[str, int] | None = self.sql.execute(query, [name]).fetchone()
        return found

    def crs(self, layer: Layer) -> CRS | None:
        """Return a layer's CRS, if it is in the file and has geometry."""
        if not (column := self.geometry_column(layer.name)):
            return None
        rows = self.select("SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [column[1]])
        texts = (row.get(name) for row in rows for name in ("definition_12_063", "definition"))
        try:
            return next((_parsed_crs(str(text)) for text in texts if text and text != "undefined"), None)
        except CRSError as error:
            raise InputError(
                f"The coordinate system of `{layer.name}` in {self.path} cannot be read. Assign it again in QGIS."
            ) from error

    def select(self, query: str, values: Sequence[object] = ()) -> list[Row]:
        """Return the rows of a query."""
        cursor = self.sql.execute(query, values)
        names = [column[0].lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def read(self, layer: Layer, *, without: Collection[str] = (), **equal: object) -> Table:
        """Return a whole layer, or its rows with given values. It is empty if the file lacks it.

        SQLite lets any field hold any value. Ours come in their own types, as a GIS shows them, and as None if deleted.
        """
        if not is_ours(self, layer):
            return Table.empty()
        if not equal:
            check_count(self.count(layer), layer, self.path)
        columns = {name.lower(): name for name in self._spelt(layer.name)[1:]}  # SQLite knows the case of ASCII only
        geometry = (self.geometry_column(layer.name) or [None])[0]
        names = [name for name in dict.fromkeys([*columns, *layer.fields]) if name != geometry and name not in without]
        terms = {name: _typed(spelt, layer.fields.get(name)) for name, spelt in columns.items()}
        shape = f"CAST({quoted(geometry)} AS BLOB)" if geometry in columns else "NULL"
        wanted = " AND ".join(f"{terms.get(name, 'NULL')} = ?" for name in equal) or "1"
        listed = ", ".join([*(terms.get(name, "NULL") for name in names), "_rowid_", shape])
        found = self.sql.execute(
            f"SELECT {listed} FROM {layer.name} WHERE {wanted} ORDER BY _rowid_", [*equal.values()]
        )
        fids, rows, blobs = [], [], []
        for values in found:
            rows.append(dict(zip(names, values, strict=False)))
            fids.append(values[-2])
            blobs.append(values[-1])
        table = Table(fids, rows, from_blobs(blobs))
        self._check_legible(layer, table, blobs)
        return table

    def count(self, layer: Layer) -> int:
        """Return the number of a layer's rows."""
        return int(self.sql.execute(f"SELECT count(*) FROM {layer.name}").fetchone()[0]) if is_ours(self, layer) else 0

    def _check_legible(self, layer: Layer, table: Table, blobs: Sequence[bytes | None]) -> None:
        lacking = np.flatnonzero(shapely.is_missing(table.geometries)).tolist() if layer.geometry else []
        faults = [(index, "geometry") for index in lacking if blobs[index]]
        for name, shape in layer.encoded.items():
            faults += [(i, name) for i, row in enumerate(table.rows) if not _is_json(row.get(name), shape)]
        if faults:
            raise InputError(
                f"In {self.path}, the {faults[0][1]} of `{layer.name}` with the fid {table.fids[faults[0][0]]} cannot "
                "be read. Correct or delete that row in a GIS."
            )

    def insert(self, layer: Layer, rows: Sequence[Row], geometries: Geometries | None = None) -> None:
        """Add rows that all have the same fields."""
        if not rows:
            return
        shapes = self._encoded(layer, geometries)
        names = [quoted(name) for name in (*rows[0], *shapes)]
        values = ([*row.values(), *blob] for row, *blob in zip(rows, *shapes.values(), strict=True))
        self._write(
            layer, f"INSERT INTO {layer.name} ({', '.join(names)}) VALUES (?{', ?' * (len(names) - 1)})", values
        )

    def update(
        self, layer: Layer, fids: Sequence[int], rows: Sequence[Row], geometries: Geometries | None = None
    ) -> None:
        """Set the same fields in several rows."""
        if not rows:
            return
        fields = ", ".join(f"{quoted(name)} = ?" for name in rows[0])
        values = ([*row.values(), fid] for fid, row in zip(fids, rows, strict=True))
        if fields:
            self._write(layer, f"UPDATE {layer.name} SET {fields} WHERE _rowid_ = ?", values)
        for name, blobs in self._encoded(layer, geometries).items():  # only if changed, which spares the index
            statement = f"UPDATE {layer.name} SET {quoted(name)} = ?1 WHERE _rowid_ = ?2 AND {quoted(name)} IS NOT ?1"
            self._write(layer, statement, zip(blobs, fids, strict=True))

    def change(self, layer: Layer, changes: Mapping[int, Row]) -> None:
        """Set any fields in any rows, by `fid`."""
        alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for fid, row in changes.items():
            if row:
                alike[tuple(row)].append(fid)
        for fids in alike.values():
            self.update(layer, fids, [changes[fid] for fid in fids])

    def delete(self, layer: Layer, fids: Sequence[int]) -> None:
        """Remove rows."""
        if fids:
            self._write(layer, f"DELETE FROM {layer.name} WHERE _rowid_ = ?", ([fid] for fid in fids))

    def setting(self, name: str) -> Any:
        """Return a setting that is kept in the file, or None."""
        if not self.columns("geofacade_settings"):  # lost when a GIS copies the layers to a new file
            return None
        row = self.sql.execute("SELECT value FROM geofacade_settings WHERE name = ?", [name]).fetchone()
        if row and not _is_json(row[0], dict):
            raise InputError(f"In {self.path}, `{name}` in geofacade_settings cannot be read. Delete that row.")
        return row and json.loads(row[0] or "null")

    def keep_setting(self, name: str, value: Mapping[str, object]) -> None:
        """Keep a setting in the file."""
        self.sql.execute("INSERT OR REPLACE INTO geofacade_settings VALUES (?, ?)", [name, json.dumps(value)])

    def _encoded(self, layer: Layer, geometries: Geometries | None) -> dict[str, list[bytes | None]]:
        """Return the geometry column, if there is one to write, and widen the layer's extent for it."""
        if geometries is None or not (column := self.geometry_column(layer.name)):
            return {}
        if np.isfinite(shapely.bounds(geometries)).any():
            left, bottom, right, top = shapely.total_bounds(geometries).tolist()
            self.sql.execute(
                "UPDATE gpkg_contents SET min_x = min(ifnull(min_x, :l), :l), min_y = min(ifnull(min_y, :b), :b), "
                "max_x = max(ifnull(max_x, :r), :r), max_y = max(ifnull(max_y, :t), :t) WHERE table_name = :name",
                {"l": left, "b": bottom, "r": right, "t": top, "name": layer.name},
            )
        return {column[0]: to_blobs(geometries, column[1])}

    def _write(self, layer: Layer, statement: str, values: Iterable[Sequence[Any]]) -> None:
        self.sql.executemany(statement, values)
        self.sql.execute("UPDATE gpkg_contents SET last_change = ? WHERE table_name = ?", [now(), layer.name])


def is_ours(package: Package, layer: Layer) -> bool:
    """Whether the file has this layer from geofacade, and not a user's own of the same name."""
    usual = set(layer.fields) - set(layer.optional)
    return len(usual.intersection(package.columns(layer.name))) > 0.7 * len(usual)


def check_count(count: int, layer: Layer, source: object, most: int = MAX_FEATURES) -> None:
    """Refuse more features than fit in memory."""
    if count > most:
        raise InputError(
            f"{source} has {count:,} rows of `{layer.name}`, and the limit is {most:,}. Take fewer villages at a time."
        )


def _typed(name: str, kind: str | None) -> str:
    """Return a field as a term of a query. `kind` is None for one that people added."""
    if kind is None:
        return quoted(name)
    return _CASTS.get(kind, "CAST({} AS TEXT)").format(quoted(name))


def _is_json(text: str | None, shape: type | int) -> bool:
    try:
        value = json.loads(text) if text else None
        if isinstance(shape, type):
            return not text or isinstance(value, shape)
        return not text or (len(value or ()) == shape and math.isfinite(sum(value or ())))
    except ValueError, TypeError, OverflowError, RecursionError:
        return False
