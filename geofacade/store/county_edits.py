"""Carrying what people changed in a county's file back to the villages' files, from which it is written anew.

The county keeps only a hash of each row as it was copied, so a note that is deleted there is really gone from it.
Nothing is ever removed from a village: rows and values are also deleted to make a county fit to send on.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from geofacade.errors import InputError
from geofacade.geo.measure import reprojected
from geofacade.store.contents import Contents
from geofacade.store.derive import derive
from geofacade.store.edits import fingerprints
from geofacade.store.layers import add_fields, own_fields
from geofacade.store.package import Package
from geofacade.store.rows import Row, Table
from geofacade.store.schema import (
    BUILDINGS,
    COVERAGE,
    FACADE_ANOMALIES,
    FACADE_OUTLINES,
    LAYERS,
    ON_ROOFS,
    PICTURES,
    Layer,
)
from geofacade.store.transaction import editing

_DRAWABLE = (BUILDINGS, *ON_ROOFS)
_CARRIED = (*_DRAWABLE, FACADE_ANOMALIES)
_SETTING = "copied"
_SAME = 1e-8  # in degrees or metres, which is more than a conversion there and back loses


@dataclass(frozen=True)
class _Edit:
    layer: Layer
    row: Row
    outline: shapely.Geometry
    copied: str | None
    """The hash of the row as it was copied, or None for one that was drawn."""


def note_copies(package: Package, county: Contents, villages: Sequence[Contents]) -> None:
    """Note in a county that has just been written which file each finding came from, and how it was."""
    package.sql.execute("CREATE TABLE IF NOT EXISTS geofacade_copied (layer TEXT, id TEXT, file TEXT, hash TEXT)")
    package.sql.execute("DELETE FROM geofacade_copied")
    for layer in _CARRIED:
        key, table = layer.id_field or "", county[layer]
        files = {row[key]: village.path.name for village in villages for row in village[layer].rows}
        hashes = zip(table.rows, fingerprints(layer, table.rows, table.geometries), strict=True)
        package.sql.executemany(
            "INSERT INTO geofacade_copied VALUES (?, ?, ?, ?)",
            ((layer.name, row[key], files[row[key]], own) for row, own in hashes),
        )
    runs = {row["run_id"]: village.path.name for village in villages for row in village[COVERAGE].rows}
    package.keep_setting(_SETTING, {"runs": runs, "rest": _rest(package)})


def carry_back(county: Package) -> bool:
    """Write a county's edits into its villages' files, and return whether that was possible for all of them."""
    if not (noted := county.setting(_SETTING)) or not (crs := county.crs(BUILDINGS)):
        return False
    edits, is_whole = _edits(county, noted["runs"])
    added = {layer.name: own_fields(county, layer) for layer in _CARRIED}
    for name, own in edits.items():
        try:
            with editing(county.path.with_name(Path(name).name)) as village:
                for layer in _CARRIED:
                    if some := [edit for edit in own if edit.layer is layer]:
                        add_fields(village, layer, added[layer.name])
                        is_whole &= _apply(village, layer, some, crs)
                derive(village)
        except InputError:  # its file is gone
            is_whole = False
    return is_whole and noted["rest"] == _rest(county)


def _edits(county: Package, runs: Mapping[str, str]) -> tuple[dict[str, list[_Edit]], bool]:
    """Return the edits for each file, and whether they are all that happened to the findings."""
    edits, is_whole, coverage = defaultdict(list), True, county.read(COVERAGE)
    grounds = shapely.STRtree(coverage.geometries)
    for layer in _CARRIED:
        table = county.read(layer)
        copies = {
            row["id"]: row for row in county.select("SELECT * FROM geofacade_copied WHERE layer = ?", [layer.name])
        }
        hashes = fingerprints(layer, table.rows, table.geometries)
        for row, outline, now in zip(table.rows, table.geometries, hashes, strict=True):
            if copy := copies.pop(row.get(layer.id_field or ""), None):  # the second half of a split one finds none
                if now != copy["hash"]:
                    edits[copy["file"]].append(_Edit(layer, row, outline, copy["hash"]))
                continue
            under = grounds.query(shapely.point_on_surface(outline), "intersects") if layer in _DRAWABLE else ()
            if file := next(filter(None, (runs.get(coverage.rows[index]["run_id"]) for index in under)), None):
                edits[file].append(_Edit(layer, row, outline, None))
            else:
                is_whole = False
        is_whole &= not copies
    return edits, is_whole


def _apply(village: Package, layer: Layer, edits: Sequence[_Edit], crs: CRS) -> bool:
    key, table, own_crs = layer.id_field or "", village.read(layer), village.crs(layer) or crs
    shown = Table(table.fids, table.rows, reprojected(table.geometries, own_crs, crs))
    hashes, places = (
        fingerprints(layer, shown.rows, shown.geometries),
        {row[key]: i for i, row in enumerate(table.rows)},
    )
    outlines, is_whole = reprojected(np.array([edit.outline for edit in edits]), crs, own_crs), True
    for edit, outline in zip(edits, outlines, strict=True):
        values = {name: value for name, value in edit.row.items() if name not in (key, *layer.derived)}
        if edit.copied is None:
            if not edit.row["run_id"]:
                values.pop("village", None)  # which `refresh` of a county fills with any village's name
            twins = np.flatnonzero(shapely.equals_exact(shown.geometries, edit.outline, _SAME))
            if not len(twins):
                village.insert(layer, [values], np.array([outline]))
                continue
            place = int(twins[0])  # an earlier run has carried it
        elif (place := places.get(edit.row[key], -1)) < 0:
            is_whole = False
            continue
        stored, is_moved = table.rows[place], not shapely.equals_exact(shown.geometries[place], edit.outline, _SAME)
        changes = {name: value for name, value in values.items() if value != stored[name] and name != "generated_hash"}
        filled = {name: value for name, value in changes.items() if value not in (None, "")}
        if hashes[place] != edit.copied:  # the village's own row has changed too, and stands
            is_whole &= not (filled or is_moved)
            continue
        village.change(layer, {table.fids[place]: filled})
        if is_moved and outline:
            village.update(layer, [table.fids[place]], [{key: stored[key]}], np.array([outline]))
        is_whole &= not any(stored[name] for name in changes.keys() - filled.keys()) and bool(outline or not is_moved)
    return is_whole


def _rest(county: Package) -> str:
    """Hash the layers that are not carried back. An outline's fields only follow those of its anomaly."""
    digest = hashlib.sha256()
    for layer in LAYERS:
        if layer not in (*_CARRIED, PICTURES):
            table = county.read(layer)
            rows = [{}] * len(table.rows) if layer is FACADE_OUTLINES else table.rows
            digest.update("".join(fingerprints(layer, rows, table.geometries)).encode())
    return digest.hexdigest()
