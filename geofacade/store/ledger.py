"""The class and outline that runs gave to each finding, by which corrected and deleted ones are known.

A `key` is a layer's name, or that of one wall's anomalies.
"""

from collections.abc import Iterable, Mapping

from geofacade.store.package import Package
from geofacade.store.rows import Row


def ledger(package: Package, key: str) -> dict[str, Row]:
    """Return the `class` and `outline`, as WKB, of each id."""
    if not package.columns("geofacade_generated"):  # lost when a GIS copies the layers to a new file
        return {}
    query = "SELECT id, class, CAST(outline AS BLOB) FROM geofacade_generated WHERE layer = ?"
    return {id_: {"class": name, "outline": outline} for id_, name, outline in package.sql.execute(query, [key])}


def enter(package: Package, key: str, entries: Iterable[tuple[str, str | None, bytes]]) -> None:
    """Record ids, each with its class and outline."""
    rows = ((key, *entry) for entry in entries)
    package.sql.executemany("INSERT OR REPLACE INTO geofacade_generated VALUES (?, ?, ?, ?)", rows)


def strike(package: Package, key: str, ids: Iterable[str]) -> None:
    """Forget ids."""
    package.sql.executemany("DELETE FROM geofacade_generated WHERE layer = ? AND id = ?", ((key, id_) for id_ in ids))


def correct(package: Package, key: str, field: str, values: Mapping[str, str | None]) -> None:
    """Set the `class` or the `id` of some ids."""
    rows = ((value, key, id_) for id_, value in values.items())
    package.sql.executemany(f"UPDATE geofacade_generated SET {field} = ? WHERE layer = ? AND id = ?", rows)
