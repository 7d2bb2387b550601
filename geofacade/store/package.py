"""Rows of an open GeoPackage, read and written through SQLite."""

import json
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from geofacade.arrays import Geometries
from geofacade.store.blobs import from_blobs, to_blobs
from geofacade.store.schema import Layer

Row = dict[str, Any]

_ID_LETTERS = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # none that is misread when an id is copied onto paper


def quoted(name: str) -> str:
    """Return any name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def now() -> str:
    """Return the time as GeoPackage writes it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def word(value: object) -> str:
    """Return a typed value without regard to case or stray spaces. NULL gives an empty word."""
    return "" if value is None else str(value).strip().lower()


def is_rejected(row: Row) -> bool:
    """Whether a review has rejected a finding."""
    return word(row.get("review")) == "rejected"


def is_reviewed(row: Row) -> bool:
    """Whether a person has accepted a finding, or has drawn it."""
    return word(row.get("review")) == "accepted" or not (row.get("run_id") or word(row.get("review")))


def is_shown(building: Row) -> bool:
    """Whether the imagery shows the most of a building, as far as is known."""
    return building["seen_fraction"] is None or building["seen_fraction"] >= 0.5


@dataclass(frozen=True)
class Table:
    """All rows of a layer, with every field that it has, named in lower case."""

    fids: list[int]
    rows: list[Row]
    geometries: Geometries

    def __getitem__(self, which: Sequence[int]) -> "Table":
        return Table([self.fids[i] for i in which], [self.rows[i] for i in which], self.geometries[list(which)])

    @staticmethod
    def empty() -> "Table":
        """Return no rows."""
        return Table([], [], np.empty(0, object))

    @staticmethod
    def joined(parts: Sequence["Table"]) -> "Table":
        """Return the rows of several tables."""
        fids, rows = [fid for part in parts for fid in part.fids], [row for part in parts for row in part.rows]
        return Table(fids, rows, np.concatenate([part.geometries for part in parts]))

    def where(self, holds: Callable[[Row], object]) -> "Table":
        """Return the rows for which a condition holds."""
        return self[[index for index, row in enumerate(self.rows) if holds(row)]]

    @property
    def counted(self) -> "Table":
        """The rows that no review has rejected."""
        return self.where(lambda row: not is_rejected(row))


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
        return [
            row[0]
            for row in self.sql.execute("SELECT lower(name) FROM pragma_table_info(?) ORDER BY pk DESC, cid", [name])
        ]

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
        (row,) = self.select("SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ?", [column[1]])
        texts = [text for text in (row.get("definition_12_063"), row["definition"]) if text and text != "undefined"]
        return CRS.from_wkt(texts[0]) if texts else None

    def select(self, query: str, values: Sequence[object] = ()) -> list[Row]:
        """Return the rows of a query."""
        cursor = self.sql.execute(query, values)
        names = [column[0].lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def read(self, layer: Layer, **equal: object) -> Table:
        """Return a whole layer, or its rows with given values. It is empty if the file lacks it."""
        if not (columns := self.columns(layer.name)):
            return Table.empty()
        wanted = " AND ".join(f"{name} = ?" for name in equal) or "1"
        query = f"SELECT * FROM {layer.name} WHERE {wanted} ORDER BY {quoted(columns[0])}"
        rows = self.select(query, list(equal.values()))
        geometry = self.geometry_column(layer.name)
        blobs = [row.pop(geometry[0]) if geometry else None for row in rows]
        return Table([row.pop(columns[0]) for row in rows], rows, from_blobs(blobs))

    def insert(self, layer: Layer, rows: Sequence[Row], geometries: Geometries | None = None) -> None:
        """Add rows that all have the same fields."""
        if rows := self._with_geometry(layer, rows, geometries):
            names, places = ", ".join(map(quoted, rows[0])), ", ".join("?" * len(rows[0]))
            self._write(
                layer, f"INSERT INTO {layer.name} ({names}) VALUES ({places})", (list(r.values()) for r in rows)
            )

    def update(
        self, layer: Layer, fids: Sequence[int], rows: Sequence[Row], geometries: Geometries | None = None
    ) -> None:
        """Set the same fields in several rows."""
        if rows := self._with_geometry(layer, rows, geometries):
            fields = ", ".join(f"{quoted(name)} = ?" for name in rows[0])
            values = ([*row.values(), fid] for fid, row in zip(fids, rows, strict=True))
            self._write(layer, f"UPDATE {layer.name} SET {fields} WHERE rowid = ?", values)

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
            self._write(layer, f"DELETE FROM {layer.name} WHERE rowid = ?", ([fid] for fid in fids))

    def setting(self, name: str) -> Any:
        """Return a setting that is kept in the file, or None."""
        if not self.columns("geofacade_settings"):  # lost when a GIS copies the layers to a new file
            return None
        row = self.sql.execute("SELECT value FROM geofacade_settings WHERE name = ?", [name]).fetchone()
        return row and json.loads(row[0])

    def keep_setting(self, name: str, value: Mapping[str, object]) -> None:
        """Keep a setting in the file."""
        self.sql.execute("INSERT OR REPLACE INTO geofacade_settings VALUES (?, ?)", [name, json.dumps(value)])

    def _with_geometry(self, layer: Layer, rows: Sequence[Row], geometries: Geometries | None) -> Sequence[Row]:
        if geometries is None or not rows or not (column := self.geometry_column(layer.name)):
            return rows
        if np.isfinite(shapely.bounds(geometries)).any():
            left, bottom, right, top = shapely.total_bounds(geometries).tolist()
            self.sql.execute(
                "UPDATE gpkg_contents SET min_x = min(ifnull(min_x, :l), :l), min_y = min(ifnull(min_y, :b), :b), "
                "max_x = max(ifnull(max_x, :r), :r), max_y = max(ifnull(max_y, :t), :t) WHERE table_name = :name",
                {"l": left, "b": bottom, "r": right, "t": top, "name": layer.name},
            )
        return [row | {column[0]: blob} for row, blob in zip(rows, to_blobs(geometries, column[1]), strict=True)]

    def _write(self, layer: Layer, statement: str, values: Iterable[list[Any]]) -> None:
        self.sql.executemany(statement, values)
        self.sql.execute("UPDATE gpkg_contents SET last_change = ? WHERE table_name = ?", [now(), layer.name])
