"""Several villages as one: in one CRS, ranked together, and with each building once where their flights overlap."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from pyproj import CRS

from geofacade.arrays import Geometries
from geofacade.errors import GeofacadeWarning
from geofacade.geo.measure import WGS84, length_m, reprojected, same_crs, transforms_in
from geofacade.geo.outlines import alike, multipolygons
from geofacade.geo.shift import MAX_SHIFT_M, find_shift
from geofacade.store.condition import Rules
from geofacade.store.contents import Contents
from geofacade.store.pictures import as_text, from_text
from geofacade.store.rows import Table, word
from geofacade.store.schema import BUILDINGS, LAYERS, MATCHED, NOT_FOUND, PICTURES, REGISTER, Layer


def common_crs(systems: Sequence[CRS]) -> CRS:
    """Return the system that all have, or else WGS 84."""
    return systems[0] if all(same_crs(crs, systems[0]) for crs in systems) else WGS84


def in_crs(contents: Contents, crs: CRS) -> Contents:
    """Return a file's contents in another CRS. What has no place there keeps its fields."""
    if same_crs(contents.crs, crs):
        return contents
    tables = dict(contents.tables)
    for layer in LAYERS:
        if contents[layer].rows and layer.geometry and layer.on_map:
            shapes = reprojected(contents[layer].geometries, contents.crs, crs)
            tables[layer.name] = replace(contents[layer], geometries=shapes)
    if contents[PICTURES].rows:
        tables[PICTURES.name] = _placed_in(contents[PICTURES], contents.crs, crs)
    (ground,) = reprojected(np.array([contents.ground]), contents.crs, crs)
    if ground is None and not contents.ground.is_empty:
        message = f"{contents.path} is in {contents.crs.name}, which has no place in {crs.name}, so it has no outlines."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    flights = [
        replace(flight, transform=moved)
        for flight in contents.flights
        for moved in transforms_in([flight.transform], contents.crs, crs, max(flight.rgb.shape))
        if moved
    ]
    return replace(contents, crs=crs, tables=tables, ground=ground or shapely.Polygon(), flights=flights)


def _placed_in(pictures: Table, source: CRS, target: CRS) -> Table:
    roofs, walls = pictures.where(lambda row: row["kind"] == "roof"), pictures.where(lambda row: row["kind"] != "roof")
    moved = transforms_in([from_text(row["transform"]) for row in roofs.rows], source, target, 64)
    rows = [row | {"transform": own and as_text(own)} for row, own in zip(roofs.rows, moved, strict=True)]
    return Table.joined([replace(roofs, rows=rows).where(lambda row: row["transform"]), walls])


def joined(parts: Sequence[Contents], crs: CRS | None = None) -> Contents:
    """Return the contents of several files as those of one."""
    crs = crs or common_crs([part.crs for part in parts])
    parts = [in_crs(part, crs) for part in parts]
    if len(parts) == 1:
        return parts[0]
    parts = [part.of_buildings(ids) for part, ids in zip(parts, _own_buildings(parts, crs), strict=True)]
    layers = [layer for layer in LAYERS if any(layer.name in part.tables for part in parts)]
    added = {layer.name: _added_fields(parts, layer) for layer in layers}
    tables = {layer.name: _joined_table(parts, layer, [*layer.fields, *added[layer.name]]) for layer in layers}
    if REGISTER in layers:
        tables[REGISTER.name] = _best_entries(parts, tables[REGISTER.name])
    whole = replace(
        parts[0],
        tables=tables,
        added=added,
        rules=_joined_rules(parts),
        ground=shapely.union_all(multipolygons(np.array([part.ground for part in parts]))),
        flights=[flight for part in parts for flight in part.flights],
    )
    return whole.of_buildings({row["building_id"] for row in whole[BUILDINGS].rows})


def _joined_rules(parts: Sequence[Contents]) -> Rules:
    ((usual, _),) = Counter(part.rules.usual for part in parts).most_common(1)
    own = ((row["building_id"], part.rules) for part in parts for row in part[BUILDINGS].rows)
    return Rules(usual, {id_: rules[id_] for id_, rules in own if rules[id_] != usual})


def _added_fields(parts: Sequence[Contents], layer: Layer) -> dict[str, str]:
    """A field that two villages have in two types holds text."""
    fields: dict[str, tuple[str, str]] = {}
    for name, kind in (field for part in parts for field in part.added.get(layer.name, {}).items()):
        spelt, first = fields.get(name.lower(), (name, kind))
        fields[name.lower()] = spelt, kind if kind == first else "TEXT"
    return dict(fields.values())


def _joined_table(parts: Sequence[Contents], layer: Layer, names: Sequence[str]) -> Table:
    table, blank = Table.joined([part[layer] for part in parts]), dict.fromkeys(name.lower() for name in names)
    return replace(table, rows=[blank | row for row in table.rows])


def _best_entries(parts: Sequence[Contents], entries: Table) -> Table:
    """Each village may have the whole county's register. An entry keeps the status from the village that saw it."""
    merit, best, index = {MATCHED: 2, NOT_FOUND: 1}, dict[tuple[str, int], tuple[int, int]](), 0
    for part in parts:
        counts = Counter[str]()
        for row in part[REGISTER].rows:
            counts[id_ := word(row["register_id"])] += 1
            key, own = (id_, counts[id_]), merit.get(row["status"], 0)
            if own and best.get(key, (0,))[0] and _are_apart(entries.geometries[[index, best[key][1]]], part.crs):
                key = (id_, -index)  # villages with registers of their own may both have a number 1
            if own > best.get(key, (-1,))[0]:
                best[key] = own, index
            index += 1
    return entries[sorted(index for _, index in best.values())]


def _are_apart(points: Geometries, crs: CRS) -> bool:
    return bool(shapely.is_missing(points).any()) or not length_m(shapely.LineString(points), crs) < 2 * MAX_SHIFT_M


def _own_buildings(parts: Sequence[Contents], crs: CRS) -> list[set[str]]:
    """Give a building that two flights saw to one: the reviewed one, or else the one that saw it better."""
    outlines = [multipolygons(part[BUILDINGS].geometries) for part in parts]
    kept = [{row["building_id"] for row in part[BUILDINGS].rows} for part in parts]
    rims = shapely.boundary(multipolygons(np.array([part.ground for part in parts])))
    shapely.prepare(rims)
    boxes = np.array([shapely.envelope(shapely.geometrycollections(shapes)) for shapes in outlines])
    for pair in shapely.STRtree(boxes).query(boxes).T.tolist():
        if pair[0] >= pair[1]:
            continue
        near = [np.flatnonzero(shapely.intersects(boxes[pair[1 - side]], outlines[pair[side]])) for side in (0, 1)]
        first, second = (outlines[pair[side]][near[side]] for side in (0, 1))
        shared = shapely.intersection(*multipolygons(np.array([parts[each].ground for each in pair])))
        shapely.prepare(shared)
        in_both = [shapes[shapely.contains(shared, shapely.centroid(shapes))] for shapes in (first, second)]
        shift = find_shift(in_both[0], in_both[1], crs)
        for twins in zip(*alike(shift.apply(first) if shift else first, second), strict=True):
            places = [(pair[side], int(near[side][twins[side]])) for side in (0, 1)]
            ids = [parts[part][BUILDINGS].rows[index]["building_id"] for part, index in places]
            if ids[0] in kept[pair[0]] and ids[1] in kept[pair[1]]:
                merits = [
                    _merit(parts[part], index, shapely.distance(rims[part], outlines[part][index]))
                    for part, index in places
                ]
                loser = int(merits[1] <= merits[0])
                kept[pair[loser]].remove(ids[loser])
    return kept


def _merit(part: Contents, index: int, from_the_rim: float) -> tuple[object, ...]:
    row = part[BUILDINGS].rows[index]
    is_worked_on = row["building_id"] in part.confirmed or bool(row["note"] or row["action"])
    return is_worked_on, row["facade_condition"] is not None, row["condition"] is not None, from_the_rim
