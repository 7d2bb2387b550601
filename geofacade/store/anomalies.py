"""An anomaly as two features: a point on the map with its fields, and an outline in the plane of its wall."""

from collections.abc import Sequence

import numpy as np
import shapely

from geofacade.arrays import Geometries
from geofacade.geo.outlines import multipolygons
from geofacade.store.package import Package
from geofacade.store.rerun import Shelf
from geofacade.store.rows import Row, Table
from geofacade.store.schema import FACADE_ANOMALIES, FACADE_OUTLINES, FACADES, PHOTOGRAPH, VIEWS

POINT = "point on the map"
"""The key under which a row on a `WallShelf` has its point, as WKB."""

_SHARED = ("class", "review")
_OWN_FIELD = "outline's "


def area_m2(outline: shapely.Geometry) -> float:
    """Return the area of an outline in a plane of metres, as it is stored."""
    return round(float(outline.area), 5)


class WallShelf(Shelf):
    """The anomalies of one wall, with their outlines. A rerun sees an edit of either feature.

    What photographs show is kept apart from what thermograms show, so that neither replaces the other.
    """

    def __init__(self, package: Package, facade_id: str, *, photographed: bool = False) -> None:
        super().__init__(package, FACADE_ANOMALIES)
        self.key = f"{FACADE_ANOMALIES.name}/{facade_id}" + f"/{PHOTOGRAPH}" * photographed
        self._facade_id, self._photographed = facade_id, photographed
        self._outlines_of: dict[int, list[int]] = {}

    def read(self) -> Table:
        points, outlines = (
            self.package.read(each, facade_id=self._facade_id) for each in (self.layer, FACADE_OUTLINES)
        )
        points = points[[i for i, row in enumerate(points.rows) if (row["method"] == PHOTOGRAPH) == self._photographed]]
        parts: dict[str, list[int]] = {}
        for index, row in enumerate(outlines.rows):
            parts.setdefault(row["anomaly_id"], []).append(index)
        rows, shapes = [], np.full(len(points.rows), None, object)
        for index, (fid, row) in enumerate(zip(points.fids, points.rows, strict=True)):
            rows.append(row | {POINT: shapely.to_wkb(points.geometries[index])})
            if own := parts.get(row["anomaly_id"]):
                shapes[index], self._outlines_of[fid] = _whole(outlines.geometries[own]), outlines[own].fids
                added = outlines.rows[own[0]].items()
                rows[-1] |= {_OWN_FIELD + name: value for name, value in added if name not in FACADE_OUTLINES.fields}
        return Table(points.fids, rows, shapes)

    def update(self, fids: Sequence[int], rows: Sequence[Row], outlines: Geometries) -> None:
        self.package.update(self.layer, fids, *_as_points(rows))
        self.package.update(FACADE_OUTLINES, [self._outlines_of[fid][0] for fid in fids], _as_outlines(rows), outlines)
        self.package.delete(FACADE_OUTLINES, [part for fid in fids for part in self._outlines_of[fid][1:]])

    def insert(self, rows: Sequence[Row], outlines: Geometries) -> None:
        self.package.insert(self.layer, *_as_points(rows))
        self.package.insert(FACADE_OUTLINES, _as_outlines(rows), outlines)

    def delete(self, fids: Sequence[int]) -> None:
        self.package.delete(self.layer, fids)
        self.package.delete(FACADE_OUTLINES, [part for fid in fids for part in self._outlines_of[fid]])


def _whole(parts: Geometries) -> shapely.Geometry:
    """Join the features into which a person has split an outline."""
    return parts[0] if len(parts) == 1 else multipolygons(np.array([shapely.union_all(multipolygons(parts))]))[0]


def _as_points(rows: Sequence[Row]) -> tuple[list[Row], Geometries]:
    fields = [{name: value for name, value in row.items() if name in FACADE_ANOMALIES.fields} for row in rows]
    return fields, shapely.from_wkb(np.array([row[POINT] for row in rows], object))


def _as_outlines(rows: Sequence[Row]) -> list[Row]:
    return [{"anomaly_id": row["anomaly_id"], "facade_id": row["facade_id"], **_shared(row)} for row in rows]


def _shared(row: Row) -> Row:
    """Return the fields that both features have, and a note of them by which to tell later which one was edited."""
    return {name: row[name] for name in _SHARED} | {"generated_hash": "|".join(str(row[name]) for name in _SHARED)}


def follow_outlines(package: Package) -> None:
    """Keep class and review alike in both features, measure edited outlines, and drop those of deleted anomalies."""
    points, outlines = package.read(FACADE_ANOMALIES), package.read(FACADE_OUTLINES)
    by_id = {row["anomaly_id"]: (fid, row) for fid, row in zip(points.fids, points.rows, strict=True)}
    in_metres = {row["facade_id"] for row in package.read(FACADES).rows if row.get("unit") == "m"}
    parts: dict[str, list[int]] = {}
    for index, row in enumerate(outlines.rows):
        if row["generated_hash"]:  # not one that a person drew by itself
            parts.setdefault(row["anomaly_id"], []).append(index)
    on_points: dict[int, Row] = {}
    on_outlines: dict[int, Row] = {}
    for id_, own in parts.items():
        if id_ not in by_id:
            package.delete(FACADE_OUTLINES, outlines[own].fids)
            continue
        fid, stored = by_id[id_]
        edits: Row = {}
        for row in outlines[own].rows:
            last = dict(zip(_SHARED, row["generated_hash"].rsplit("|", 1), strict=False))
            edits |= {name: row[name] for name, value in last.items() if str(row[name]) != value == str(stored[name])}
        if stored["facade_id"] in in_metres and (whole := _whole(outlines.geometries[own])):
            edits["area_m2"] = area_m2(whole)
        on_points[fid] = {name: value for name, value in edits.items() if value != stored[name]}
        wanted = _shared(stored | edits)
        on_outlines |= {outlines.fids[i]: wanted for i in own if wanted.items() - outlines.rows[i].items()}
    package.change(FACADE_ANOMALIES, on_points)
    package.change(FACADE_OUTLINES, on_outlines)


def examined_buildings(package: Package) -> set[str]:
    """Return the buildings with a wall that was seen well enough to be called sound."""
    walls = {row.get("facade_id") for row in package.read(VIEWS).rows if row.get("conclusive")}
    return {row.get("building_id", "") for row in package.read(FACADES).rows if row.get("facade_id") in walls}
