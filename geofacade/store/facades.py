"""The layer of walls: which of its rows a picture belongs to."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from geofacade.geo.grid import transformed
from geofacade.geo.measure import local_metres
from geofacade.store.package import Package
from geofacade.store.rows import Row
from geofacade.store.schema import FACADE_ANOMALIES, FACADES, VIEWS

_SAME_M = 0.75


@dataclass(frozen=True)
class Wall:
    """A wall on the map."""

    foot: shapely.LineString
    """From left to right, as seen from outside."""
    building_id: str | None


@dataclass(frozen=True, kw_only=True)
class Facade:
    """A plane in which outlines lie."""

    id: str
    building_id: str | None
    foot: shapely.LineString | None
    length_m: float
    anchored: bool
    """Whether it is in metres from the lower left corner of its wall."""
    is_changed: bool
    """Whether this run has given it another line or building."""

    @property
    def is_side_by_side(self) -> bool:
        """Whether it may hold several frames whose places on the wall are not known."""
        return self.foot is not None and not self.anchored


class Facades:
    """The walls of a file, as a run adds to them."""

    def __init__(self, package: Package) -> None:
        self._package, table = package, package.read(FACADES)
        ids = [row["facade_id"] for row in table.rows]
        self._rows = dict(zip(ids, table.rows, strict=True))
        self._feet = {id_: foot for id_, foot in zip(ids, table.geometries, strict=True) if foot}
        self._fids = dict(zip(ids, table.fids, strict=True))
        self._settled: dict[tuple[object, ...], Facade] = {}
        self._on: dict[Wall, set[str]] = {}

    def may_be(self, facade_id: str, wall: Wall | None) -> bool:
        """Whether a facade and a wall can be the same: one picture may show two walls, which stay apart."""
        return wall is None or facade_id not in self._feet or facade_id in self._along(wall)

    def for_view(self, wall: Wall | None, unit: str, *, is_alone: bool, former: str | None) -> Facade:
        """Return the facade for a picture, adding it if need be. With no wall, a known picture keeps its own."""
        anchored = unit == "m" and (is_alone or wall is None)
        if wall is None and former in self._feet:
            row = self._rows[former]
            wall = Wall(self._feet[former], row["building_id"])
            anchored = bool(row["anchored"]) if row["unit"] == unit else unit == "m" and is_alone
        if wall is None:
            return self._settle(former if former in self._rows else None, None, unit, anchored)
        if (key := (wall, unit, anchored)) not in self._settled:
            alike = (
                id_
                for id_ in sorted(self._along(wall))
                if (self._rows[id_]["unit"], bool(self._rows[id_]["anchored"])) == (unit, anchored)
            )
            unplaced = former if former in self._rows and former not in self._feet else None
            self._settled[key] = self._settle(next(alike, unplaced), wall, unit, anchored)
        return self._settled[key]

    def drop_unused(self) -> None:
        """Remove the facades that runs made, and that their pictures and anomalies have all left."""
        used = {row["facade_id"] for layer in (VIEWS, FACADE_ANOMALIES) for row in self._package.read(layer).rows}
        used |= {
            id_
            for id_, row in self._rows.items()
            if any(row[name] not in (None, "") for name in row.keys() - FACADES.fields.keys())
        }
        unused = [self._fids[id_] for id_, row in self._rows.items() if row["run_id"] and id_ not in used]
        self._package.delete(FACADES, unused)

    def _in_metres(self, line: shapely.Geometry, near: shapely.Geometry) -> shapely.Geometry:
        crs = self._package.crs(FACADES)
        assert crs
        return transformed(line, local_metres(np.array([near]), crs))

    def _along(self, wall: Wall) -> set[str]:
        if wall not in self._on:
            *others, own = self._in_metres(np.array([*self._feet.values(), wall.foot]), wall.foot)
            ends = [shapely.get_coordinates(line)[[0, -1]] for line in (own, *others)]
            near = min(_SAME_M, own.length / 4)
            self._on[wall] = {
                id_ for id_, xy in zip(self._feet, ends[1:], strict=True) if np.abs(xy - ends[0]).max() < near
            }
        return self._on[wall]

    def _settle(self, id_: str | None, wall: Wall | None, unit: str, anchored: bool) -> Facade:
        old = self._rows.get(id_, {})
        row: Row = {"facade_id": id_ or self._package.new_id(), "unit": unit, "anchored": anchored, "azimuth_deg": None}
        row["building_id"] = (wall and wall.building_id) or old.get("building_id")
        foot, length_m = wall and wall.foot, 0.0
        if foot:
            line = self._in_metres(foot, foot)
            east, north = np.diff(shapely.get_coordinates(line)[[0, -1]], axis=0)[0]
            row["azimuth_deg"], length_m = round(math.degrees(math.atan2(north, -east)), 1) % 360, line.length
        if id_:
            self._package.update(FACADES, [self._fids[id_]], [row], np.array([foot], object))
        else:
            self._package.insert(FACADES, [row | {"run_id": self._package.token}], np.array([foot], object))
        return Facade(
            id=row["facade_id"],
            building_id=row["building_id"],
            foot=foot,
            length_m=length_m,
            anchored=anchored,
            is_changed=foot != self._feet.get(id_) or row["building_id"] != old.get("building_id"),
        )
