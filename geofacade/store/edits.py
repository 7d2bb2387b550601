"""Telling what people did from what runs generated."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.store.ledger import correct, ledger
from geofacade.store.package import Package
from geofacade.store.rows import Row, Table, is_rejected, word
from geofacade.store.schema import BUILDINGS, FACADE_ANOMALIES, ON_ROOFS, Layer


def fingerprints(layer: Layer, rows: Sequence[Row], geometries: Geometries) -> list[str]:
    """Hash all that a person could change in each feature, their own added fields included."""
    ignored = {*layer.derived, "generated_hash"}
    hashes = []
    for row, wkb in zip(rows, shapely.to_wkb(geometries, byte_order=1), strict=True):
        values = sorted([field for field in row.items() if field[1] not in (None, "") and field[0] not in ignored])
        hashes.append(hashlib.sha256(ascii(values).encode() + (wkb or b"")).hexdigest()[:16])
    return hashes


def vouched(package: Package, layer: Layer, table: Table) -> tuple[Array, Array]:
    """Return for each feature whether a person answers for its class, and whether for its outline.

    Accepting or drawing a feature answers for both, and correcting one of them for that one.
    """
    entries, classes, outlines = ledger(package, layer.name), [], []
    for row, wkb in zip(table.rows, shapely.to_wkb(table.geometries), strict=True):
        entry = entries.get(row[layer.id_field or ""])
        both = word(row["review"]) == "accepted" or (entry is None and (bool(entries) or not row["run_id"]))
        counts = not is_rejected(row)
        classes.append(counts and (both or (entry is not None and row["class"] != entry["class"])))
        outlines.append(counts and (both or (entry is not None and wkb != entry["outline"])))
    return np.array(classes, bool), np.array(outlines, bool)


def untouched(layer: Layer, table: Table) -> Array:
    """Return whether each feature is still as a run left it."""
    hashes = fingerprints(layer, table.rows, table.geometries)
    return np.array([row.get("generated_hash") == now for row, now in zip(table.rows, hashes, strict=True)], bool)


def has_peoples_work(package: Package) -> bool:
    """Return whether anybody has edited, drawn or deleted a building or a finding."""
    for layer in (BUILDINGS, *ON_ROOFS):
        table = package.read(layer)
        if not untouched(layer, table).all() or len(ledger(package, layer.name)) > len(table.rows):
            return True
    return any(row["note"] or word(row["review"]) != "unreviewed" for row in package.read(FACADE_ANOMALIES).rows)


def amend(package: Package, layer: Layer, table: Table, changes: Mapping[int, Row]) -> None:
    """Set fields, by place in the table, without making that a person's edit."""
    old = table[list(changes)]
    new = [row | change for row, change in zip(old.rows, changes.values(), strict=True)]
    hashes = np.where(untouched(layer, old), fingerprints(layer, new, old.geometries), "").tolist()
    package.change(
        layer,
        {
            fid: change | {"generated_hash": now or row["generated_hash"]}
            for fid, row, change, now in zip(old.fids, old.rows, changes.values(), hashes, strict=True)
        },
    )


def reclassify(package: Package, classes: Mapping[str, str]) -> None:
    """Give new classes, by id, to the buildings whose class nobody answers for."""
    table = package.read(BUILDINGS)
    free = ~vouched(package, BUILDINGS, table)[0]
    ids = {
        i: row["building_id"]
        for i, row in enumerate(table.rows)
        if free[i] and row["building_id"] in classes and not is_rejected(row)
    }
    amend(package, BUILDINGS, table, {index: {"class": classes[id_]} for index, id_ in ids.items()})
    correct(package, BUILDINGS.name, "class", {id_: classes[id_] for id_ in ids.values()})
