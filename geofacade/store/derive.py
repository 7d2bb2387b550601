"""Everything in a GeoPackage that follows from the rest. Every writer ends with `derive`."""

import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import shapely

from geofacade.arrays import Geometries
from geofacade.errors import GeofacadeWarning
from geofacade.geo.measure import area_m2
from geofacade.geo.outlines import multipolygons, overlaps
from geofacade.store.condition import ConditionRule, facade_grade, risk_score
from geofacade.store.layers import is_ours
from geofacade.store.package import Package, Row, Table, is_rejected, word
from geofacade.store.runs import latest
from geofacade.store.schema import (
    BUILDINGS,
    CONDITIONS,
    FACADE_ANOMALIES,
    LAYERS,
    REVIEWS,
    ROOF_DAMAGE,
    ROOF_PARTS,
    Layer,
)

RULE_SETTING = "condition_rule"


@dataclass(frozen=True)
class _Draft:
    """A layer as it is stored, and its rows as they should be."""

    stored: Table
    rows: list[Row]
    outlines: Geometries


def derive(package: Package) -> None:
    """Give drawn features their ids, and compute areas, damage, condition and priority again."""
    layers = [layer for layer in LAYERS if (layer.derived or layer.id_field) and is_ours(package, layer)]
    drafts = {layer.name: _draft(package, layer) for layer in layers}
    if buildings := drafts.get(BUILDINGS.name):
        village = latest(package, "village")
        for row in buildings.rows:
            if not row["run_id"]:
                row["village"] = row["village"] or village
        for layer in (ROOF_DAMAGE, ROOF_PARTS):
            if layer.name in drafts:
                _adopt(drafts[layer.name], buildings)
        _grade(package, buildings, drafts.get(ROOF_DAMAGE.name), drafts.get(FACADE_ANOMALIES.name))
    for layer in layers:
        draft = drafts[layer.name]
        changes: dict[tuple[str, ...], dict[int, Row]] = defaultdict(dict)
        for fid, stored, row in zip(draft.stored.fids, draft.stored.rows, draft.rows, strict=True):
            if changed := {name: value for name, value in row.items() if value != stored[name]}:
                changes[tuple(changed)][fid] = changed
        for alike in changes.values():
            package.update(layer, list(alike), list(alike.values()))


def _draft(package: Package, layer: Layer) -> _Draft:
    stored = package.read(layer)
    rows, outlines = [dict(row) for row in stored.rows], multipolygons(stored.geometries)
    if "area_m2" in layer.derived and (crs := package.crs(layer)):
        for row, area in zip(rows, area_m2(outlines, crs).round(3).tolist(), strict=True):
            row["area_m2"] = area if area > 0 else None
    if key := layer.id_field:
        used = set()
        for row in rows:
            if not row[key] or row[key] in used:  # drawn, copied or split in a GIS
                row[key] = package.new_id()
            used.add(row[key])
            if "review" in layer.fields and word(row["review"]) not in ("", *REVIEWS):
                _warn_unknown(package, row[key], "review", row["review"], REVIEWS)
    return _Draft(stored, rows, outlines)


def _adopt(children: _Draft, buildings: _Draft) -> None:
    """Give each feature that does not lie on its building to the one that it lies on most."""
    counted = np.array([not is_rejected(row) for row in buildings.rows], bool)
    child, building, shared = overlaps(children.outlines, buildings.outlines)
    homes = defaultdict(list)
    for pair in np.lexsort((-shared, ~counted[building])):
        if shared[pair] > 0:
            homes[child[pair]].append(buildings.rows[building[pair]]["building_id"])
    for index, ids in homes.items():
        if children.rows[index]["building_id"] not in ids:
            children.rows[index]["building_id"] = ids[0]


def _by_building(draft: _Draft | None) -> dict[str, list[tuple[str, shapely.Geometry]]]:
    """Return the class and outline of each building's findings that count."""
    grouped = defaultdict(list)
    for row, outline in zip(draft.rows, draft.outlines, strict=True) if draft else ():
        if not is_rejected(row):
            grouped[row["building_id"]].append((word(row["class"]), outline))
    return grouped


def _grade(package: Package, buildings: _Draft, damage: _Draft | None, anomalies: _Draft | None) -> None:
    rule = ConditionRule(**package.setting(RULE_SETTING) or {})
    on_roofs, on_walls = _by_building(damage), _by_building(anomalies)
    for row, outline in zip(buildings.rows, buildings.outlines, strict=True):
        row.update(dict.fromkeys(name for name in BUILDINGS.derived if name != "area_m2"))
        if is_rejected(row):
            continue
        findings = on_roofs.get(row["building_id"], [])
        if row["area_m2"] and (damaged := _share(outline, [patch for _, patch in findings])):
            collapsed = _share(outline, [patch for name, patch in findings if name == "collapse"])
            row["damage_fraction"], row["damage_m2"] = round(damaged, 5), round(damaged * row["area_m2"], 3)
            row["roof_condition"] = rule.roof_grade(damaged, collapsed)
        row["facade_condition"] = facade_grade(name for name, _ in on_walls.get(row["building_id"], []))
        worse = max(row["roof_condition"] or "", row["facade_condition"] or "")
        if condition := _assessed(package, row) or worse:
            listed = bool(word(row["register_id"]))
            row["condition"] = condition
            row["risk_score"] = risk_score(condition, row["damage_fraction"] or 0, word(row["class"]), listed=listed)
    ranked = [row for row in buildings.rows if row["risk_score"] is not None]
    for priority, row in enumerate(sorted(ranked, key=lambda row: (-row["risk_score"], -(row["damage_m2"] or 0))), 1):
        row["priority"] = priority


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
