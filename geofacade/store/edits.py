"""Telling what people did from what runs generated."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.store.package import Package, Row, Table, is_rejected, word
from geofacade.store.schema import BUILDINGS, Layer


def fingerprints(layer: Layer, rows: Sequence[Row], geometries: Geometries) -> list[str]:
    """Hash all that a person could change in each feature, their own added fields included."""
    ignored = {*layer.derived, "generated_hash"}
    hashes = []
    for row, wkb in zip(rows, shapely.to_wkb(geometries, byte_order=1), strict=True):
        values = sorted((name, value) for name, value in row.items() if name not in ignored and value not in (None, ""))
        hashes.append(hashlib.sha256(ascii(values).encode() + (wkb or b"")).hexdigest()[:16])
    return hashes


def ledger(package: Package, layer: Layer) -> dict[str, Row]:
    """Return the `class` and `outline` that runs gave to a layer's findings, by id, deleted ones included."""
    if not package.columns("geofacade_generated"):  # lost when a GIS copies the layers to a new file
        return {}
    return {row["id"]: row for row in package.select("SELECT * FROM geofacade_generated WHERE layer = ?", [layer.name])}


def vouched(package: Package, layer: Layer, table: Table) -> tuple[Array, Array]:
    """Return for each feature whether a person answers for its class, and whether for its outline.

    Accepting or drawing a feature answers for both, and correcting one of them for that one.
    """
    entries, classes, outlines = ledger(package, layer), [], []
    for row, wkb in zip(table.rows, shapely.to_wkb(table.geometries), strict=True):
        entry = entries.get(row[layer.id_field or ""])
        both = word(row["review"]) == "accepted" or (entry is None and (bool(entries) or not row["run_id"]))
        counts = not is_rejected(row)
        classes.append(counts and (both or (entry is not None and row["class"] != entry["class"])))
        outlines.append(counts and (both or (entry is not None and wkb != entry["outline"])))
    return np.array(classes, bool), np.array(outlines, bool)


def reclassify(package: Package, classes: Mapping[str, str]) -> None:
    """Give new classes, by id, to the buildings whose class nobody answers for. That is no edit of theirs."""
    table = package.read(BUILDINGS)
    free = ~vouched(package, BUILDINGS, table)[0]
    which = [
        i for i, row in enumerate(table.rows) if free[i] and row["building_id"] in classes and not is_rejected(row)
    ]
    old = [table.rows[index] for index in which]
    new = [row | {"class": classes[row["building_id"]]} for row in old]
    before, after = (fingerprints(BUILDINGS, rows, table.geometries[which]) for rows in (old, new))
    changes = [
        {"class": row["class"], "generated_hash": now if row["generated_hash"] == was else row["generated_hash"]}
        for row, was, now in zip(new, before, after, strict=True)
    ]
    package.update(BUILDINGS, [table.fids[index] for index in which], changes)
    package.sql.executemany(
        "UPDATE geofacade_generated SET class = ? WHERE layer = ? AND id = ?",
        ((row["class"], BUILDINGS.name, row["building_id"]) for row in new),
    )
