"""The layer `register`, and the links from buildings to its entries.

A link is an entry's id in a building's `register_id`, where officers may also type or clear one. The table
`geofacade_links` remembers each link that was made for them, so that one they cleared is not made again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import transformed
from geofacade.geo.measure import local_metres
from geofacade.geo.outlines import filled, multipolygons, overlaps
from geofacade.geo.shift import find_shift
from geofacade.store.edits import amend, fingerprints, untouched
from geofacade.store.layers import add_fields, own_fields
from geofacade.store.package import Package
from geofacade.store.rows import Row, Table, is_shown, word
from geofacade.store.runs import surveyed_ground
from geofacade.store.schema import BUILDINGS, MATCHED, NOT_FOUND, NOT_SEEN, REGISTER

SEPARATOR = "; "
REACH_M = 3.0
"""A point that was taken at the door, or with a phone, lies this far outside its building."""

_EDGE_M = 5.0

Link = tuple[str, str]
"""An entry's id and a building's."""


@dataclass(frozen=True)
class Register:
    """Entries, each with its `register_id`, and with an outline, a point or None on the map."""

    rows: Sequence[Row]
    shapes: Geometries
    fields: Mapping[str, str]
    """The register's own, with their SQL types."""


def listed_ids(text: object) -> list[str]:
    """Return the ids in a building's `register_id`."""
    return [id_.strip() for id_ in ("" if text is None else str(text)).split(";") if id_.strip()]


def made_links(package: Package) -> set[Link]:
    """Return the links that no person made."""
    return (
        set(package.sql.execute("SELECT register_id, building_id FROM geofacade_links"))
        if package.columns("geofacade_links")
        else set()
    )


def remember_links(package: Package, links: Iterable[Link]) -> None:
    """Record links as made by no person."""
    package.sql.executemany("INSERT OR IGNORE INTO geofacade_links VALUES (?, ?)", links)


def stored_register(package: Package) -> Register:
    """Return a file's entries, for another file. Those that a person has touched have no hash."""
    table, fields = package.read(REGISTER), own_fields(package, REGISTER)
    rows = [
        {name: row[name.lower()] for name in ("register_id", "note", *fields)} | {"generated_hash": is_ours or None}
        for row, is_ours in zip(table.rows, untouched(REGISTER, table).tolist(), strict=True)
    ]
    return Register(rows, table.geometries, fields)


def add_entries(package: Package, register: Register) -> None:
    """Add entries as points."""
    add_fields(package, REGISTER, register.fields)
    rows = [{"generated_hash": True, **row, "run_id": package.token} for row in register.rows]
    points = shapely.point_on_surface(register.shapes)
    placed = shapely.is_geometry(points) & ~shapely.is_empty(points)
    package.insert(REGISTER, list(compress(rows, placed)), points[placed])
    package.insert(REGISTER, list(compress(rows, ~placed)))
    table = package.read(REGISTER)  # hashed as they are stored, since SQLite converts values to their field's type
    added = table[[i for i, row in enumerate(table.rows) if row["run_id"] == package.token and row["generated_hash"]]]
    hashes = fingerprints(REGISTER, added.rows, added.geometries)
    package.update(REGISTER, added.fids, [{"generated_hash": each} for each in hashes])


def save_register(package: Package, register: Register) -> None:
    """Replace the entries that nobody has touched, and the links that were made for them."""
    buildings, crs = package.read(BUILDINGS).counted, package.crs(BUILDINGS)
    if crs and (shift := find_shift(register.shapes, multipolygons(buildings.geometries), crs)):
        register = replace(register, shapes=shift.apply(register.shapes))
    old = package.read(REGISTER)
    theirs = {word(row["register_id"]) for row in compress(old.rows, ~untouched(REGISTER, old))}
    package.delete(
        REGISTER, [f for f, row in zip(old.fids, old.rows, strict=True) if word(row["register_id"]) not in theirs]
    )
    fresh = np.array([word(row["register_id"]) not in theirs for row in register.rows], bool)
    entries = Register(list(compress(register.rows, fresh)), register.shapes[fresh], register.fields)
    add_entries(package, entries)
    found = _links(package, entries.rows, entries.shapes, buildings, REACH_M)
    outdated = {link for link in made_links(package) - set(found) if word(link[0]) not in theirs}
    _relink(package, buildings, found, outdated)


def follow_register(package: Package) -> None:
    """Link entries to buildings that have appeared under them, and give each entry its status."""
    entries, buildings = package.read(REGISTER), package.read(BUILDINGS).counted
    linked = {word(id_) for row in buildings.rows for id_ in listed_ids(row["register_id"])}
    free = entries[[i for i, row in enumerate(entries.rows) if _key(row) not in linked]]
    _relink(package, buildings, _links(package, free.rows, free.geometries, buildings, 0), set())
    changes = {
        fid: {name: value for name, value in state.items() if value != row[name]}
        for fid, row, state in zip(entries.fids, entries.rows, _states(package, entries, buildings), strict=True)
    }
    package.change(REGISTER, changes)


def _key(entry: Row) -> str:
    """An id with the separator in it is known by its first part."""
    return word(next(iter(listed_ids(entry["register_id"])), None))


def _in_metres(package: Package, *layers: Geometries) -> list[Geometries]:
    """Return map geometries around the middle of the first layer, which must have some."""
    crs = package.crs(BUILDINGS)
    assert crs
    to_metres = local_metres(layers[0], crs)
    return [transformed(each, to_metres) for each in layers]


def _links(package: Package, rows: Sequence[Row], shapes: Geometries, buildings: Table, reach_m: float) -> list[Link]:
    """Return the buildings that entries stand for. A point in a courtyard is in its house."""
    houses = filled(multipolygons(buildings.geometries))
    if not len(shapes) or shapely.is_empty(houses).all():
        return []
    houses, shapes = _in_metres(package, houses, shapes)
    entry, house, shared = overlaps(shapes, houses)
    is_point = shapely.area(shapes) == 0
    with np.errstate(invalid="ignore"):  # of a house and one that stands in its court, a point takes the smaller
        share = shared / np.minimum(shapely.area(shapes[entry]), shapely.area(houses[house]))
    order = np.lexsort((shapely.area(houses[house]), -shared, entry))
    is_best = np.zeros(len(entry), bool)
    is_best[order[np.unique(entry[order], return_index=True)[1]]] = True
    kept = (share > 0.5) | (is_best & (is_point[entry] | (share > 0.3)))
    entry, house = entry[kept], house[kept]
    if reach_m:  # beside a house that has an entry of its own, a point more likely marks one that is gone
        loose = np.setdiff1d(np.flatnonzero(is_point), entry)
        near, nearest = shapely.STRtree(houses).query_nearest(shapes[loose], reach_m, all_matches=False)
        unclaimed = ~np.isin(nearest, house)
        entry, house = np.append(entry, loose[near[unclaimed]]), np.append(house, nearest[unclaimed])
    pairs = zip(entry.tolist(), house.tolist(), strict=True)
    return [(rows[e]["register_id"], buildings.rows[h]["building_id"]) for e, h in pairs if _key(rows[e])]


def _relink(package: Package, buildings: Table, found: Sequence[Link], outdated: set[Link]) -> None:
    """Make and undo links, in the file and in `buildings`. An entry that an officer has linked is left to them."""
    made, places = made_links(package), {row["building_id"]: index for index, row in enumerate(buildings.rows)}
    ours = {(word(part), building) for id_, building in made for part in listed_ids(id_)}
    ids = [listed_ids(row["register_id"]) for row in buildings.rows]
    by_hand = {word(id_) for building, i in places.items() for id_ in ids[i] if (word(id_), building) not in ours}
    new = [link for link in found if link not in made and word(listed_ids(link[0])[0]) not in by_hand]
    changed = {}
    for id_, building in outdated:
        if (index := places.get(building)) is not None:
            changed[index] = ids[index] = [each for each in ids[index] if each not in listed_ids(id_)]
    for id_, building in new:
        index = places[building]
        changed[index] = ids[index] = list(dict.fromkeys([*ids[index], *listed_ids(id_)]))
    changes = {index: {"register_id": SEPARATOR.join(each) or None} for index, each in changed.items()}
    amend(package, BUILDINGS, buildings, changes)
    for index, change in changes.items():
        buildings.rows[index] |= change
    package.sql.executemany("DELETE FROM geofacade_links WHERE register_id = ? AND building_id = ?", outdated)
    remember_links(package, new)


def _states(package: Package, entries: Table, buildings: Table) -> list[Row]:
    ground = surveyed_ground(package)
    if ground.is_empty:
        return [{"status": NOT_SEEN, "building_id": None, "distance_m": None}] * len(entries.rows)
    grounds, points, houses = _in_metres(
        package, np.array([ground]), entries.geometries, filled(multipolygons(buildings.geometries))
    )
    # An entry at the very edge may be for a house whose middle lies beyond it.
    inner = shapely.buffer(shapely.simplify(grounds[0], 0.5), -_EDGE_M)
    shapely.prepare(inner)
    states: list[Row] = [
        {"status": NOT_FOUND if is_seen else NOT_SEEN, "building_id": None, "distance_m": None}
        for is_seen in shapely.intersects(inner, points)
    ]
    entry, house = _linked(entries, buildings)
    distances = shapely.distance(points[entry], houses[house])
    # Of several entries with one id, a building stands for the nearest, and for any other that lies on it.
    counts, least = Counter(map(_key, entries.rows)), dict[tuple[str, int], float]()
    for pair in np.argsort(distances, kind="stable").tolist():
        key, state, building = _key(entries.rows[entry[pair]]), states[entry[pair]], buildings.rows[house[pair]]
        distance = float(distances[pair])
        is_anothers = counts[key] > 1 and not distance <= max(least.setdefault((key, house[pair]), distance), 0)
        if state["building_id"] is None and not is_anothers:
            state |= {"status": MATCHED if is_shown(building) else NOT_SEEN, "building_id": building["building_id"]}
            state["distance_m"] = None if np.isnan(distance) else round(distance, 1)
    return states


def _linked(entries: Table, buildings: Table) -> tuple[Array, Array]:
    """Return the index of the entry and of the building for each link."""
    named = defaultdict(list)
    for index, row in enumerate(entries.rows):
        named[_key(row)].append(index)
    pairs = [
        (entry, house)
        for house, row in enumerate(buildings.rows)
        for id_ in listed_ids(row["register_id"])
        for entry in named[word(id_)]
    ]
    first, second = np.array(pairs, int).reshape(-1, 2).T
    return first, second
