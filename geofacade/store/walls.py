"""Saving pictures of walls, and what was found on them, among those of earlier runs."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import projected
from geofacade.geo.measure import WGS84, reprojected
from geofacade.geo.outlines import multipolygons
from geofacade.store.anomalies import POINT, WallShelf, area_m2
from geofacade.store.blobs import from_wkb
from geofacade.store.edits import fingerprints, untouched
from geofacade.store.facades import Facade, Facades, Wall
from geofacade.store.ledger import enter, ledger, strike
from geofacade.store.package import Package
from geofacade.store.rerun import Batch, save
from geofacade.store.rows import Row
from geofacade.store.schema import FACADE_ANOMALIES, PHOTOGRAPH, PICTURES, VIEWS
from geofacade.store.views import StoredViews, WallView, homography_of

_GAP = 0.05


def save_views(package: Package, views: Sequence[WallView], wall: Wall | None) -> list[str]:
    """Save pictures of one wall or, with none, each as a wall of its own. Returns their ids.

    A picture that the file has already, on this wall or on none, is replaced there.
    """
    facades = Facades(package)
    stored, ends = StoredViews(package, lambda id_: facades.may_be(id_, wall)), defaultdict[str, float](float)
    for row in stored.by_id.values():
        ends[row["facade_id"]] = max(ends[row["facade_id"]], json.loads(row["bounds"])[2])
    placed: dict[tuple[Facade, bool], list[WallView]] = defaultdict(list)
    ids: dict[str, None] = {}
    for view, camera in zip(views, _cameras(package, [view.row for view in views]), strict=True):
        if view.members:
            earlier = stored.forerunners(view, ids)
            old = next((row for row in earlier if row["is_mosaic"]), None)
        else:
            old = stored.twin(view.row, ids)
            earlier = [old] if old and not old["mosaic_id"] else []
        former = earlier[0]["facade_id"] if earlier else None
        facade = facades.for_view(wall, view.unit, is_alone=len(views) == 1 or view.is_located, former=former)
        if facade.is_side_by_side:
            view = _in_its_slot(view, old if earlier and old and former == facade.id else None, ends[facade.id])
            ends[facade.id] = max(ends[facade.id], view.ground.bounds[2])
        view = replace(view, row=view.row | {"view_id": old["view_id"] if old else package.new_id(), "mosaic_id": None})
        for row in earlier:
            if row is not old or (row["kind"] == PHOTOGRAPH) != view.is_photograph:
                _withdraw(package, row)
            _follow(package, row, view, facade)
        if old and old["mosaic_id"] in stored.by_id:
            _pass_on_refusals(package, old, view, facade)
        place = _place(view.homography, view.ground, facade)
        _write(package, view.row | place, camera, old)
        picture = {"kind": "wall", "building_id": facade.building_id, "temperatures": view.temperatures}
        owners = {"facade_id": facade.id, "view_id": view.row["view_id"], "run_id": package.token}
        package.insert(PICTURES, [owners | picture | view.picture.fields])
        placed[facade, view.is_photograph].append(view)
        ids[view.row["view_id"]] = None
        _save_members(package, view, facade, stored, earlier, ids)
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
    in_use = {row["mosaic_id"] for row in package.read(VIEWS).rows}
    forget_views(package, {row["mosaic_id"] for row in stored.by_id.values()} - in_use - {None})
    return list(ids)


def _save_members(
    package: Package, view: WallView, facade: Facade, stored: StoredViews, earlier: list[Row], ids: dict[str, None]
) -> None:
    """Record each frame of a mosaic. Those of its forerunners that are not in this run move with the plane."""
    for member, camera in zip(view.members, _cameras(package, [each.row for each in view.members]), strict=True):
        old, homography = stored.twin(member.row, ids), view.homography @ member.homography
        own = {"view_id": old["view_id"] if old else package.new_id(), "mosaic_id": view.row["view_id"]}
        place = _place(homography, projected(shapely.box(0, 0, *member.size), homography), facade)
        _write(package, member.row | own | place | {"examined_fraction": None, "conclusive": False}, camera, old)
        ids[own["view_id"]] = None
    steps = {row["view_id"]: view.homography @ np.linalg.inv(homography_of(row)) for row in earlier if view.members}
    for row in stored.by_id.values() if steps else ():
        if row["mosaic_id"] in steps and row["view_id"] not in ids:
            step = steps[row["mosaic_id"]]
            place = _place(step @ homography_of(row), projected(shapely.box(*json.loads(row["bounds"])), step), facade)
            package.update(VIEWS, [row["fid"]], [place | {"mosaic_id": view.row["view_id"]}])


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
    shelf = WallShelf(package, old["facade_id"], photographed=old["kind"] == PHOTOGRAPH)
    own = shelf.read().where(lambda row: row["view_id"] == old["view_id"])
    own = own[np.flatnonzero(untouched(shelf.layer, own)).tolist()]
    shelf.delete(own.fids)
    strike(package, shelf.key, (row["anomaly_id"] for row in own.rows))


def _pass_on_refusals(package: Package, member: Row, view: WallView, facade: Facade) -> None:
    """When a frame leaves its mosaic, what people rejected or deleted there counts as deleted from the frame."""
    source, target = (
        WallShelf(package, id_, photographed=view.is_photograph) for id_ in (member["facade_id"], facade.id)
    )
    counted = {row["anomaly_id"] for row in source.read().counted.rows}
    step, shown = view.homography @ np.linalg.inv(homography_of(member)), shapely.box(*json.loads(member["bounds"]))
    for id_, entry in ledger(package, source.key).items():
        (part,) = multipolygons(shapely.intersection(from_wkb([entry["outline"]]), shown))
        if id_ not in counted and not part.is_empty:
            enter(package, target.key, [(f"{id_}/{view.row['view_id']}", entry["class"], projected(part, step).wkb)])


def _cameras(package: Package, views: Sequence[Row]) -> Geometries:
    fixes = [(view["longitude"], view["latitude"]) for view in views]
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


def _place(homography: Array, ground: shapely.Geometry, facade: Facade) -> Row:
    return {
        "facade_id": facade.id,
        "homography": json.dumps(homography.ravel().tolist()),
        "bounds": json.dumps(ground.bounds),
    }


def _write(package: Package, row: Row, camera: shapely.Point | None, old: Row | None) -> None:
    rows, points = [row | {"run_id": package.token}], np.array([camera], object)
    if old is None:
        package.insert(VIEWS, rows, points)
    else:  # a camera that a person has put on the map stays there
        package.update(VIEWS, [old["fid"]], rows, None if camera is None else points)
        package.delete(PICTURES, package.read(PICTURES, view_id=row["view_id"]).fids)


def _follow(package: Package, old: Row, view: WallView, facade: Facade) -> None:
    """When a picture gets another scale or its first place, move all that people did on it, deletions included."""
    former, is_same = homography_of(old), (old["facade_id"], old["view_id"]) == (facade.id, view.row["view_id"])
    if is_same and not facade.is_changed and np.allclose(former, view.homography, atol=1e-12):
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
        (outline,) = from_wkb([entry["outline"]])
        if id_ not in others and ground.intersects(outline):
            strike(package, source.key, [id_])
            enter(package, target.key, [(id_, entry["class"], projected(outline, step).wkb)])
