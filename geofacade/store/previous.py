"""What a new flight's survey takes over from the last: ids, corrections, register links, notes and added fields."""

import datetime
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from geofacade.arrays import Array, Geometries
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.outlines import multipolygons, one_to_one, overlaps
from geofacade.geo.raster import Raster
from geofacade.geo.shift import MAX_SHIFT_M, find_shift, is_misplaced
from geofacade.geo.vectors import converted
from geofacade.store.condition import Rules, has_rule
from geofacade.store.edits import amend, vouched
from geofacade.store.layers import add_fields, own_fields
from geofacade.store.ledger import correct, ledger
from geofacade.store.package import Package, is_ours
from geofacade.store.register import (
    SEPARATOR,
    Link,
    Register,
    add_entries,
    listed_ids,
    made_links,
    remember_links,
    stored_register,
)
from geofacade.store.rows import Row, Table
from geofacade.store.runs import latest, surveyed_ground
from geofacade.store.schema import BUILDINGS, LAYERS, REGISTER
from geofacade.store.transaction import reading


@dataclass(frozen=True, kw_only=True)
class Previous:
    """An earlier survey, in the CRS of the new one."""

    path: Path
    village: str | None
    rules: Rules | None
    buildings: Table
    """`class` is empty unless a person gave it."""
    fields: Mapping[str, str]
    register: Register | None
    links: set[Link]
    ground: shapely.Geometry
    shift_m: list[float] | None = None

    @classmethod
    def read(cls, path: Path, raster: Raster, date: datetime.date | None) -> Previous:
        """Read a survey, if it can be an earlier one of this ground."""
        with reading(path) as package:
            if not is_ours(package, BUILDINGS) or not (crs := package.crs(BUILDINGS)):
                raise InputError(f"{path} holds no buildings. Give --previous a GeoPackage that `survey` wrote.")

            def moved(shapes: Geometries) -> Geometries:
                return converted(shapes, crs, raster.grid.crs, path)

            table, entries, flown = (
                package.read(BUILDINGS).counted,
                ledger(package, BUILDINGS.name),
                latest(package, "survey_date"),
            )
            for row in table.rows:
                entry = entries.get(row["building_id"])
                if row["class"] == entry["class"] if entry else row["run_id"] and not entries:
                    row["class"] = None
            register = stored_register(package) if is_ours(package, REGISTER) else None
            previous = cls(
                path=path,
                village=latest(package, "village"),
                rules=Rules(Rules.stored(package).usual) if has_rule(package) else None,
                buildings=replace(table, geometries=multipolygons(moved(table.geometries))),
                fields=own_fields(package, BUILDINGS),
                register=register and replace(register, shapes=moved(register.shapes)),
                links=made_links(package),
                ground=multipolygons(moved(np.array([surveyed_ground(package)])))[0],
            )
        if not shapely.intersects(np.append(previous.buildings.geometries, previous.ground), raster.outline).any():
            raise InputError(f"{path} shares no ground with {raster.path}. Give --previous the same village's survey.")
        if date and flown and flown > date.isoformat():
            raise InputError(f"{path} is dated {flown}, which is after --date {date}. Give --previous the earlier one.")
        return previous

    def aligned(self, outlines: Geometries, ground: shapely.Geometry, crs: CRS) -> Previous:
        """Move everything onto the buildings that the new flight shows on its ground."""
        old = self.buildings.geometries
        if shift := find_shift(old, outlines, crs):
            register = self.register and replace(self.register, shapes=shift.apply(self.register.shapes))
            buildings = replace(self.buildings, geometries=shift.apply(old))
            return replace(self, buildings=buildings, register=register, shift_m=shift.metres)
        if is_misplaced(old, self.ground, outlines, ground):  # chance overlaps would give notes to the wrong houses
            raise InputError(
                f"The buildings of {self.path} fit those of this flight at no shift up to {MAX_SHIFT_M:.0f} m. "
                "Georeference the orthophoto to the earlier one, or leave out --previous."
            )
        return self


def carry_over(package: Package, previous: Previous, ground: shapely.Geometry) -> None:
    """Pass an earlier survey's knowledge to the buildings that do not have it yet."""
    add_fields(package, BUILDINGS, previous.fields)
    if previous.rules and not has_rule(package):
        previous.rules.save(package)
    if previous.register and not package.read(REGISTER).rows:
        add_entries(package, previous.register)
    everything, old = package.read(BUILDINGS), previous.buildings
    table, taken = (
        everything.counted,
        {row["building_id"] for row in everything.rows} | set(ledger(package, BUILDINGS.name)),
    )
    twins, heirs = _succession(old.geometries, multipolygons(table.geometries))
    _warn_of_losses(
        previous, [i for i in np.flatnonzero(heirs < 0).tolist() if old.rows[i]["building_id"] not in taken], ground
    )

    forebears = defaultdict(list)
    for index in np.flatnonzero(heirs >= 0).tolist():
        if old.rows[index]["building_id"] not in taken:
            forebears[int(heirs[index])].append(index)
    corrected, old_ids = vouched(package, BUILDINGS, table)[0], {row["building_id"] for row in old.rows}
    changes, edited, renamed, successors = {}, [], {}, dict[str, str]()
    for index, members in forebears.items():
        row = table.rows[index]
        if row["building_id"] in old_ids:  # an earlier run with this file did it all
            continue
        rows = [old.rows[member] for member in sorted(members, key=lambda member: member != twins[index])]
        change = _inheritance(row, rows, previous, keep_class=corrected[index])
        typed = any(
            (id_, each["building_id"]) not in previous.links for each in rows for id_ in listed_ids(each["register_id"])
        )
        if typed or set(change) - {"register_id"}:
            edited.append(index)
        if twins[index] in members and (id_ := rows[0]["building_id"]) and id_ not in taken:
            change["building_id"] = renamed[row["building_id"]] = id_
            taken.add(id_)
        changes[index] = change
        successors |= {each["building_id"]: (row | change)["building_id"] for each in rows}
    amend(package, BUILDINGS, table, changes)
    package.change(BUILDINGS, {table.fids[index]: {"generated_hash": None} for index in edited})
    _rename(package, renamed)
    # This makes the class a person's here too, even where the model now agrees with it.
    classed = ((table.rows[i] | change)["building_id"] for i, change in changes.items() if "class" in change)
    correct(package, BUILDINGS.name, "class", dict.fromkeys(classed))
    remember_links(package, ((id_, successors[building]) for id_, building in previous.links if building in successors))


def _succession(old: Geometries, new: Geometries) -> tuple[Array, Array]:
    """Return each new building's earlier self, and the new building that each earlier one is or is part of, or -1."""
    first, second, shared = overlaps(new, old)
    twins, heirs = one_to_one(new, old, first, second, shared), np.full(len(old), -1)
    order = np.argsort(shared)
    order = order[(shared > 0.5 * np.minimum(shapely.area(new[first]), shapely.area(old[second])))[order]]
    heirs[second[order]] = first[order]
    heirs[twins[twins >= 0]] = np.flatnonzero(twins >= 0)
    return twins, heirs


def _inheritance(row: Row, forebears: list[Row], previous: Previous, *, keep_class: bool) -> Row:
    """Return the fields to set. What people have already written in the new survey stays."""
    everyone = [row, *forebears]
    joined = {
        "note": "\n".join(dict.fromkeys(str(each["note"]) for each in everyone if each["note"])),
        "register_id": SEPARATOR.join(
            dict.fromkeys(id_ for each in everyone for id_ in listed_ids(each["register_id"]))
        ),
    }
    change: Row = {name: text for name, text in joined.items() if text and text != row[name]}
    for name in [name for name in previous.fields if row[name.lower()] is None] + ["class"] * (not keep_class):
        if values := [each[name.lower()] for each in forebears if each[name.lower()] is not None]:
            change[name] = values[0]
    return change


def _rename(package: Package, renamed: Mapping[str, str]) -> None:
    for layer in LAYERS:
        if layer is not BUILDINGS and "building_id" in layer.fields and is_ours(package, layer):
            owners = package.sql.execute(f"SELECT _rowid_, building_id FROM {layer.name}").fetchall()
            package.change(layer, {fid: {"building_id": renamed[id_]} for fid, id_ in owners if id_ in renamed})
    correct(package, BUILDINGS.name, "id", renamed)
    links = [(renamed[building], id_, building) for id_, building in made_links(package) if building in renamed]
    package.sql.executemany(
        "UPDATE geofacade_links SET building_id = ? WHERE register_id = ? AND building_id = ?", links
    )


def _warn_of_losses(previous: Previous, gone: list[int], ground: shapely.Geometry) -> None:
    table = previous.buildings[gone]
    seen = shapely.intersects(ground, shapely.point_on_surface(table.geometries))
    ids = [
        row["building_id"] or "one that was drawn"
        for row, is_seen in zip(table.rows, seen, strict=True)
        if is_seen and (row["note"] or row["register_id"])
    ]
    if ids:
        listed = ", ".join(ids[:5]) + (f" and {len(ids) - 5} more" if len(ids) > 5 else "")
        message = f"Buildings of {previous.path} with a note or a register link were not found again: {listed}."
        warnings.warn(f"{message} They may be gone, or missed.", GeofacadeWarning, stacklevel=2)
