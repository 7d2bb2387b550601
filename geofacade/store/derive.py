"""Everything in a GeoPackage that follows from the rest. Every writer ends with `derive`."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from itertools import compress

import numpy as np
import shapely

from geofacade.arrays import Geometries
from geofacade.errors import GeofacadeWarning
from geofacade.geo.measure import area_m2
from geofacade.geo.outlines import multipolygons, overlaps
from geofacade.store.anomalies import examined_buildings, follow_outlines
from geofacade.store.condition import Rules, facade_grade, rank, severity, significance
from geofacade.store.layers import our_layers, own_fields
from geofacade.store.package import Package, check_count, is_ours
from geofacade.store.register import follow_register
from geofacade.store.rows import Row, Table, is_rejected, word
from geofacade.store.runs import latest
from geofacade.store.schema import (
    BUILDINGS,
    CONDITIONS,
    FACADE_ANOMALIES,
    FACADE_OUTLINES,
    ON_ROOFS,
    REGISTER,
    REVIEWS,
    ROOF_DAMAGE,
    ROOF_PARTS,
    Layer,
)

_UNUSED = ("confidence", "action", "assessor", "note", "generated_hash")
_LEAST_SEEN = 0.9
_LEAST_ROOFING = 0.7


@dataclass(frozen=True)
class _Draft:
    """A layer as it is stored, and its rows as they should be."""

    stored: Table
    rows: list[Row]
    outlines: Geometries


def derive(package: Package) -> None:
    """Give drawn features their ids, and compute areas, damage, condition and priority again."""
    layers = [layer for layer in our_layers(package) if layer.derived or layer.id_field]
    for layer in layers:
        check_count(package.count(layer), layer, package.path)
        _identify(package, layer)
    if FACADE_ANOMALIES in layers and is_ours(package, FACADE_OUTLINES):
        follow_outlines(package)
    if REGISTER in layers:
        layers.remove(REGISTER)
        if BUILDINGS in layers:
            follow_register(package)
    drafts = {layer.name: _draft(package, layer) for layer in layers}
    if buildings := drafts.get(BUILDINGS.name):
        village = latest(package, "village")
        for row in buildings.rows:
            if not row["run_id"]:
                row["village"] = row["village"] or village
        for layer in ON_ROOFS:
            if layer.name in drafts:
                _adopt(drafts[layer.name], buildings)
        _grade(package, buildings, drafts)
    for layer in layers:
        draft = drafts[layer.name]
        changes = {
            fid: {name: value for name, value in row.items() if value != stored[name]}
            for fid, stored, row in zip(draft.stored.fids, draft.stored.rows, draft.rows, strict=True)
            if row != stored
        }
        package.change(layer, changes)


def _identify(package: Package, layer: Layer) -> None:
    """Give an id to each feature that was drawn, copied or split in a GIS."""
    if key := layer.id_field:
        used, changes = set(), {}
        for fid, id_ in package.sql.execute(f"SELECT _rowid_, {key} FROM {layer.name} ORDER BY _rowid_").fetchall():
            if not id_ or id_ in used:
                changes[fid] = {key: package.new_id()}
            used.add(id_)
        package.change(layer, changes)


def _draft(package: Package, layer: Layer) -> _Draft:
    stored = package.read(layer, without=[*_UNUSED, *map(str.lower, own_fields(package, layer))])
    rows, outlines = [dict(row) for row in stored.rows], multipolygons(stored.geometries)
    if rows and "area_m2" in layer.derived and (crs := package.crs(layer)):
        for row, area in zip(rows, area_m2(outlines, crs).round(3).tolist(), strict=True):
            row["area_m2"] = area if area > 0 else None
    if layer.id_field and "review" in layer.fields:
        for row in rows:
            if row["review"] not in REVIEWS and word(row["review"]) not in ("", *REVIEWS):
                _warn_unknown(package, row[layer.id_field], "review", row["review"], REVIEWS)
    return _Draft(stored, rows, outlines)


def _adopt(children: _Draft, buildings: _Draft) -> None:
    """Give each feature that does not lie on its building to the one that it lies on most."""
    counted = np.array([not is_rejected(row) for row in buildings.rows], bool)
    by_id = {
        row["building_id"]: o for row, o in compress(zip(buildings.rows, buildings.outlines, strict=True), counted)
    }
    own = np.array([by_id.get(row["building_id"]) for row in children.rows], object)
    astray = np.flatnonzero(~shapely.equals_exact(own, children.outlines))
    child, building, shared = overlaps(children.outlines[astray], buildings.outlines)
    # One that counts takes over from a rejected building only what lies mostly on it.
    weak = ~counted[building] | (shared < 0.5 * shapely.area(children.outlines[astray[child]]))
    homes = defaultdict(list)
    for pair in np.lexsort((-shared, ~counted[building])):
        if shared[pair] > 0:
            homes[astray[child[pair]]].append((buildings.rows[building[pair]]["building_id"], weak[pair]))
    for index, ((first, is_weak), *_) in homes.items():
        id_ = children.rows[index]["building_id"]
        if id_ not in dict(homes[index]) or (id_ not in by_id and not is_weak):
            children.rows[index]["building_id"] = first


def _by_building(draft: _Draft | None, *, generated: bool = False) -> dict[str, list[tuple[str, shapely.Geometry]]]:
    """Return the class and outline of each building's findings that count."""
    grouped = defaultdict(list)
    for row, outline in zip(draft.rows, draft.outlines, strict=True) if draft else ():
        if not is_rejected(row) and (row["run_id"] or not generated):
            grouped[row["building_id"]].append((word(row["class"]), outline))
    return grouped


def _grade(package: Package, buildings: _Draft, drafts: dict[str, _Draft]) -> None:
    rules, blank = Rules.stored(package), dict.fromkeys(name for name in BUILDINGS.derived if name != "area_m2")
    on_roofs, on_walls = (_by_building(drafts.get(layer.name)) for layer in (ROOF_DAMAGE, FACADE_ANOMALIES))
    examined = examined_buildings(package)
    inspected = _by_building(drafts.get(ROOF_PARTS.name), generated=True)
    roofings = [inspected.get(row["building_id"], [("", None)])[0][1] for row in buildings.rows]
    all_roof = shapely.equals_exact(np.array(roofings, object), buildings.outlines).tolist()  # as most are
    for row, outline, is_all_roof in zip(buildings.rows, buildings.outlines, all_roof, strict=True):
        row.update(blank)
        if is_rejected(row):
            continue
        findings = on_roofs.get(row["building_id"], [])
        damaged = _share(outline, [patch for _, patch in findings]) if row["area_m2"] else 0.0
        parts = [part for _, part in inspected.get(row["building_id"], [])]
        # A roof model cannot call a roof sound that it did not see: under trees, or beyond the imagery.
        if damaged or (_is_whole(row) and (is_all_roof or _share(outline, parts) >= _LEAST_ROOFING)):
            collapsed = _share(outline, [patch for name, patch in findings if name == "collapse"])
            row["damage_fraction"], row["damage_m2"] = round(damaged, 5), round(damaged * row["area_m2"], 3)
            row["roof_condition"] = rules[row["building_id"]].roof_grade(damaged, collapsed)
        grade = (
            facade_grade(name for name, _ in on_walls[row["building_id"]]) if row["building_id"] in on_walls else None
        )
        row["facade_condition"] = grade or ("CC0" if row["building_id"] in examined else None)
        worse = max(row["roof_condition"] or "", row["facade_condition"] or "")
        if condition := _assessed(package, row) or worse:
            row["condition"] = condition
            row["risk_score"] = round(significance(row) * severity(condition, row["damage_fraction"] or 0), 2)
    rank(buildings.rows)


def _is_whole(row: Row) -> bool:
    """Whether the imagery shows nearly all of a building."""
    is_seen = not row["run_id"] if row["seen_fraction"] is None else row["seen_fraction"] >= _LEAST_SEEN
    return bool(row["area_m2"] and is_seen)


def _share(outline: shapely.Geometry, patches: list[shapely.Geometry]) -> float:
    """Return the share of an outline under patches, counting their overlaps once."""
    return float(shapely.union_all(patches).intersection(outline).area / outline.area) if patches else 0.0


def _assessed(package: Package, row: Row) -> str | None:
    """Return the officer's own grade, which may be typed as `CC2`, `cc 2` or `2`."""
    if not (typed := word(row["assessed_condition"])):
        return None
    grade = "CC" + typed.partition(":")[0].removeprefix("cc").strip(" -")
    if grade in CONDITIONS:
        return grade
    _warn_unknown(package, row["building_id"], "assessed_condition", row["assessed_condition"], tuple(CONDITIONS))
    return None


def _warn_unknown(package: Package, feature: str, field: str, value: object, known: tuple[str, ...]) -> None:
    message = (
        f"In {package.path}, {feature} has the {field} {value!r}, which counts as not set. Use {', '.join(known)}."
    )
    warnings.warn(message, GeofacadeWarning, stacklevel=2)
