"""Each building and each picture of a wall with its findings, as the map and the report show them."""

import json
from dataclasses import dataclass, field

import shapely

from geofacade.arrays import Array
from geofacade.geo.outlines import multipolygons
from geofacade.publish.figures import Mark, rings_of, roof_svg, wall_svg
from geofacade.publish.texts import Texts
from geofacade.store.contents import Contents
from geofacade.store.pictures import Picture
from geofacade.store.rows import Row, Table
from geofacade.store.schema import (
    BUILDINGS,
    FACADE_ANOMALIES,
    FACADE_OUTLINES,
    FACADES,
    PHOTOGRAPH,
    PICTURES,
    ROOF_DAMAGE,
    VIEWS,
)

_STATED = ("indoor", "outdoor", "wind", "hours_since_sun", "emissivity")


@dataclass(frozen=True, kw_only=True)
class Wall:
    """One picture of a wall, or none for anomalies that a person put on the map."""

    building_id: str | None
    azimuth_deg: float | None
    view: Row | None
    picture: Row | None
    anomalies: Table
    marks: list[Mark]

    @property
    def is_thermal(self) -> bool:
        """Whether it is a thermogram."""
        return self.view is not None and self.view["kind"] != PHOTOGRAPH

    def svg(self, texts: Texts) -> str | None:
        """Return the picture with its anomalies numbered."""
        return (self.picture and wall_svg(self.picture, self.marks, texts, is_thermal=self.is_thermal)) or None

    def title(self, texts: Texts) -> str:
        """Say which wall it is."""
        known = isinstance(self.azimuth_deg, int | float)
        return texts("wall.facing", degrees=f"{self.azimuth_deg:.0f}") if known else texts("wall.title")

    def conditions(self, texts: Texts) -> list[str]:
        """Say how the picture was taken, and which limits that met."""
        if not self.view or not self.is_thermal:
            return [texts("wall.photograph")] * bool(self.view)
        stated = json.loads(self.view["conditions"] or "{}")
        limits = stated.get("limits", {}).items()
        return [
            texts.name("wall", stated.get("conditions")),
            *[texts("wall.inside")] * bool(stated.get("inside")),
            *(texts(f"wall.{name}", value=f"{stated[name]:g}") for name in _STATED if stated.get(name) is not None),
            *(texts(f"limit.{state}", limit=texts(f"limit.{name}")) for name, state in limits),
            *[texts("wall.relative")] * bool(self.picture and not self.picture["temperatures"]),
        ]


@dataclass(frozen=True, kw_only=True)
class Building:
    """A building, with what was found on it."""

    row: Row
    outline: shapely.Geometry
    rings: list[Array]
    is_confirmed: bool
    damage: Table
    walls: list[Wall] = field(default_factory=list)

    def svg(self, picture: Picture) -> str:
        """Return the roof with its damage numbered, on the stored picture or on a sharper one."""
        marks = [Mark.of(ROOF_DAMAGE, *each) for each in zip(self.damage.rows, self.damage.geometries, strict=True)]
        return roof_svg(picture, self.rings, marks)


def subjects(survey: Contents) -> tuple[list[Building], list[Wall]]:
    """Return the buildings in the order of their priority, and all walls."""
    table, damage, nothing = survey[BUILDINGS], survey.by(ROOF_DAMAGE), Table.empty()
    outlines, buildings = multipolygons(table.geometries), {}
    for row, outline, rings in zip(table.rows, outlines, rings_of(outlines), strict=True):
        id_ = row["building_id"]
        buildings[id_] = Building(
            row=row,
            outline=outline,
            rings=rings,
            is_confirmed=id_ in survey.confirmed,
            damage=survey[ROOF_DAMAGE][damage[id_]] if id_ in damage else nothing,
        )
    walls = _walls(survey)
    for wall in walls:
        if wall.building_id in buildings:
            buildings[wall.building_id].walls.append(wall)
    return sorted(buildings.values(), key=lambda each: each.row["priority"] or len(buildings) + 1), walls


def _walls(survey: Contents) -> list[Wall]:
    facades = {row["facade_id"]: row for row in survey[FACADES].rows}
    pictures = {row["view_id"]: row for row in survey[PICTURES].rows if row["kind"] == "wall"}
    views = {row["view_id"]: row for row in survey[VIEWS].rows if row["view_id"] and not row["mosaic_id"]}
    parts, shapes = survey.by(FACADE_OUTLINES, "anomaly_id"), multipolygons(survey[FACADE_OUTLINES].geometries)
    groups: dict[tuple[str | None, str | None], list[int]] = {}
    for index, row in enumerate(survey[FACADE_ANOMALIES].rows):
        groups.setdefault((row["view_id"] if row["view_id"] in views else None, row["building_id"]), []).append(index)
    for id_ in views.keys() - {view_id for view_id, _ in groups}:
        groups[id_, facades.get(views[id_]["facade_id"], {}).get("building_id")] = []
    walls, order = [], {id_: place for place, id_ in enumerate(views)}
    for (view_id, building_id), own in sorted(groups.items(), key=lambda group: order.get(group[0][0], len(order))):
        anomalies, view = survey[FACADE_ANOMALIES][own], views.get(view_id)
        outlines = [shapely.union_all(shapes[parts[row["anomaly_id"]]]) for row in anomalies.rows]
        walls.append(
            Wall(
                building_id=building_id,
                azimuth_deg=facades.get(view and view["facade_id"], {}).get("azimuth_deg"),
                view=view,
                picture=pictures.get(view_id) if view else None,
                anomalies=anomalies,
                marks=[Mark.of(FACADE_ANOMALIES, *each) for each in zip(anomalies.rows, outlines, strict=True)],
            )
        )
    return walls
