"""Saving pictures of walls, and what was found on them, among those of earlier runs."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from affine import Affine

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import projected, shifted
from geofacade.geo.measure import WGS84, reprojected
from geofacade.store.anomalies import POINT, WallShelf, area_m2
from geofacade.store.edits import fingerprints, ledger, untouched
from geofacade.store.facades import Facade, Facades, Wall
from geofacade.store.package import Package, Row
from geofacade.store.pictures import Picture
from geofacade.store.rerun import Batch, save
from geofacade.store.schema import FACADE_ANOMALIES, PHOTOGRAPH, PICTURES, VIEWS

_GAP = 0.05


@dataclass(frozen=True, kw_only=True)
class WallView:
    """One picture, ready to be saved. Its outlines are in its own pixels."""

    row: Row
    """Its fields in `views`."""
    homography: Array
    unit: str
    shown: shapely.Polygon
    picture: Picture
    temperatures: bytes | None
    findings: Sequence[Row]
    outlines: Geometries

    @property
    def is_photograph(self) -> bool:
        """Whether it is in visible light."""
        return bool(self.row["kind"] == PHOTOGRAPH)

    @cached_property
    def ground(self) -> shapely.Polygon:
        """The picture in the plane of its wall."""
        return projected(self.shown, self.homography)

    def moved(self, right: float) -> "WallView":
        """Return the picture further along the plane."""
        t = self.picture.transform
        picture = replace(self.picture, transform=Affine(t.a, t.b, t.c + right, t.d, t.e, t.f))
        return replace(self, homography=shifted(self.homography, right, 0), picture=picture)


def save_views(package: Package, views: Sequence[WallView], wall: Wall | None) -> list[str]:
    """Save pictures of one wall or, with none, each as a wall of its own. Returns their ids.

    A picture that the file has already, on this wall or on none, is replaced there.
    """
    facades, table = Facades(package), package.read(VIEWS)
    known: dict[str, list[Row]] = defaultdict(list)
    ends: dict[str, float] = defaultdict(float)
    for fid, row in zip(table.fids, table.rows, strict=True):
        if row["view_id"] and row["bounds"]:
            for name in ("file_hash", "place_hash"):
                known[row[name]].append(row | {"fid": fid})
            ends[row["facade_id"]] = max(ends[row["facade_id"]], json.loads(row["bounds"])[2])
    placed: dict[tuple[Facade, bool], list[WallView]] = defaultdict(list)
    ids: dict[str, None] = {}
    for view, camera in zip(views, _cameras(package, views), strict=True):
        twins = (row for name in ("file_hash", "place_hash") for row in reversed(known[view.row[name]]))
        old = next((row for row in twins if facades.may_be(row["facade_id"], wall) and row["view_id"] not in ids), None)
        facade = facades.for_view(wall, view.unit, is_alone=len(views) == 1, former=old["facade_id"] if old else None)
        if facade.is_side_by_side:
            view = _in_its_slot(view, old if old and old["facade_id"] == facade.id else None, ends[facade.id])
            ends[facade.id] = max(ends[facade.id], view.ground.bounds[2])
        view = replace(view, row=view.row | {"view_id": old["view_id"] if old else package.new_id()})
        if old and (old["kind"] == PHOTOGRAPH) != view.is_photograph:
            _withdraw(package, old)
        if old:
            _follow(package, old, view, facade)
        _write(package, view, facade, camera, old["fid"] if old else None)
        placed[facade, view.is_photograph].append(view)
        ids[view.row["view_id"]] = None
    for (facade, photographed), own in placed.items():
        outlines = [projected(view.outlines, view.homography) for view in own]
        rows = [
            finding | _placed(outline, view, facade)
            for view, shapes in zip(own, outlines, strict=True)
            for finding, outline in zip(view.findings, shapes, strict=True)
        ]
        ground = shapely.union_all([view.ground for view in own])
        batch = Batch(layer=FACADE_ANOMALIES, rows=rows, outlines=np.concatenate(outlines), ground=ground)
        save(package, batch, WallShelf(package, facade.id, photographed=photographed))
    facades.drop_unused()
    return list(ids)


def forget_views(package: Package, ids: Collection[str]) -> None:
    """Remove pictures with their untouched findings. One that has a person's work on it stays."""
    table = package.read(VIEWS).where(lambda row: row["view_id"] in ids)
    for fid, row in zip(table.fids, table.rows, strict=True):
        _withdraw(package, row)
        if not package.read(FACADE_ANOMALIES, view_id=row["view_id"]).rows:
            package.delete(PICTURES, package.read(PICTURES, view_id=row["view_id"]).fids)
            package.delete(VIEWS, [fid])
    Facades(package).drop_unused()


def _withdraw(package: Package, old: Row) -> None:
    """Remove the untouched findings of a picture."""
    ground, nothing = shapely.box(*json.loads(old["bounds"])), np.empty(0, object)
    shelf = WallShelf(package, old["facade_id"], photographed=old["kind"] == PHOTOGRAPH)
    save(package, Batch(layer=FACADE_ANOMALIES, rows=[], outlines=nothing, ground=ground), shelf)


def _cameras(package: Package, views: Sequence[WallView]) -> Geometries:
    fixes = [(view.row["longitude"], view.row["latitude"]) for view in views]
    points, crs = np.array([None if None in fix else shapely.Point(fix) for fix in fixes], object), package.crs(VIEWS)
    return reprojected(points, WGS84, crs) if crs and any(points) else np.full(len(views), None)


def _in_its_slot(view: WallView, old: Row | None, end: float) -> WallView:
    """Frames whose places on a wall are not known lie in a row, so that their outlines do not mix."""
    left, _, right, _ = view.ground.bounds
    if old and right - left <= (bounds := json.loads(old["bounds"]))[2] - bounds[0] + 1e-9:
        return view.moved(bounds[0] - left)
    return view.moved(end + _GAP * (right - left) - left if end else 0)


def _placed(outline: shapely.Geometry, view: WallView, facade: Facade) -> Row:
    """Return the fields of an anomaly that follow from its outline in the plane."""
    middle = outline.centroid if outline.contains(outline.centroid) else outline.point_on_surface()
    left, _, right, _ = view.ground.bounds
    point = None
    if facade.foot is not None:
        share = middle.x / facade.length_m if facade.anchored else (middle.x - left) / (right - left)
        spot = facade.foot.interpolate(min(max(share, 0), 1), normalized=True)
        point = shapely.Point(spot.x, spot.y, round(middle.y, 3) if facade.anchored else 0)
    return {
        "facade_id": facade.id,
        "view_id": view.row["view_id"],
        "building_id": facade.building_id,
        "area_m2": area_m2(outline) if view.unit == "m" else None,
        "height_m": round(middle.y, 3) if facade.anchored else None,
        POINT: shapely.to_wkb(point),
    }


def _write(package: Package, view: WallView, facade: Facade, camera: shapely.Point | None, fid: int | None) -> None:
    shared = {"facade_id": facade.id, "view_id": view.row["view_id"], "run_id": package.token}
    place = {"homography": json.dumps(view.homography.ravel().tolist()), "bounds": json.dumps(view.ground.bounds)}
    rows, points = [view.row | shared | place], np.array([camera], object)
    if fid is None:
        package.insert(VIEWS, rows, points)
    else:  # a camera that a person has put on the map stays there
        package.update(VIEWS, [fid], rows, None if camera is None else points)
        package.delete(PICTURES, package.read(PICTURES, view_id=shared["view_id"]).fids)
    picture = {"kind": "wall", "building_id": facade.building_id, "temperatures": view.temperatures}
    package.insert(PICTURES, [shared | picture | view.picture.fields])


def _follow(package: Package, old: Row, view: WallView, facade: Facade) -> None:
    """When a picture gets another scale or its first place, move all that people did on it, deletions included."""
    former = np.array(json.loads(old["homography"])).reshape(3, 3)
    if old["facade_id"] == facade.id and not facade.is_changed and np.allclose(former, view.homography, atol=1e-12):
        return
    step = view.homography @ np.linalg.inv(former)
    source, target = (
        WallShelf(package, id_, photographed=old["kind"] == PHOTOGRAPH) for id_ in (old["facade_id"], facade.id)
    )
    table = source.read()
    own = table[[i for i, row in enumerate(table.rows) if row["view_id"] == old["view_id"] and table.geometries[i]]]
    outlines = projected(own.geometries, step)
    rows = [row | _placed(outline, view, facade) for row, outline in zip(own.rows, outlines, strict=True)]
    for row, is_free, fingerprint in zip(
        rows, untouched(source.layer, own), fingerprints(source.layer, rows, outlines), strict=True
    ):
        row["generated_hash"] = fingerprint if is_free else row["generated_hash"]
    source.update(own.fids, rows, outlines)
    others = {row["anomaly_id"] for row in table.rows} - {row["anomaly_id"] for row in rows}
    ground = shapely.box(*json.loads(old["bounds"]))
    for id_, entry in ledger(package, source.key).items():
        outline = shapely.from_wkb(entry["outline"])
        if id_ not in others and ground.intersects(outline):
            values = [target.key, projected(outline, step).wkb, source.key, id_]
            package.sql.execute(
                "UPDATE geofacade_generated SET layer = ?, outline = ? WHERE layer = ? AND id = ?", values
            )
