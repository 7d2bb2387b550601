"""Roofs that someone has inspected, each with all the damage on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas
import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.errors import InputError
from geofacade.geo.outlines import filled, multipolygons, overlaps
from geofacade.geo.raster import Raster, open_raster
from geofacade.geo.vectors import polygon_layers, source_file
from geofacade.labels.layers import Outlines, read_map_layer
from geofacade.labels.sites import Site
from geofacade.roofs.damage import Roofs, usual_name
from geofacade.store.edits import vouched
from geofacade.store.rows import is_rejected
from geofacade.store.schema import ATRIUM, BUILDINGS, ROOF_DAMAGE, ROOFING
from geofacade.store.transaction import reading

GROUND = "ground"
"""An outline with no roof in it."""
UNCLEAR = "unclear"
"""A roof that could not be judged, or a mark on one. It is neither learned from nor scored."""


@dataclass(frozen=True)
class Inspected:
    """The outlines of one site, and the atria and damage of each, clipped to it."""

    name: str
    raster: Raster
    outlines: Geometries
    kinds: Array
    """Roofing, ground or unclear."""
    marks: Roofs

    @property
    def damaged(self) -> Array:
        """Whether each outline has damage."""
        return np.isin(np.arange(len(self.outlines)), self.marks.owners[self.marks.is_damage])

    @classmethod
    def of(cls, site: Site) -> Inspected:
        """Take the roofs whose middle is on a site's ground. Each mark goes to the roof that holds the most of it."""
        roofs = site.labels[shapely.intersects(site.area, shapely.point_on_surface(site.labels.shapes))]
        marks, whole = site.marks or site.labels[np.arange(0)], filled(roofs.shapes)
        mark, roof, shared = overlaps(marks.shapes, whole)
        order = np.lexsort((-shared, mark))
        order = order[np.unique(mark[order], return_index=True)[1]]
        order = order[
            shared[order] > 0.3 * np.minimum(shapely.area(marks.shapes[mark]), shapely.area(whole[roof]))[order]
        ]
        marks, roof = marks[mark[order]], roof[order]
        limits = np.where(marks.classes == ATRIUM, whole[roof], roofs.shapes[roof])
        own = Roofs(roof, marks.classes, marks.confidence, multipolygons(shapely.intersection(marks.shapes, limits)))
        kinds = roofs.classes.copy()
        kinds[roof[marks.classes == UNCLEAR]] = UNCLEAR
        return cls(
            site.name, site.raster, roofs.shapes, kinds, own[(kinds[roof] == ROOFING) & ~shapely.is_empty(own.outlines)]
        )


def roof_site(ortho: Path, labels: Path, *, buildings: Path | None = None, class_field: str | None = None) -> Site:
    """Put a layer of roof labels, or a reviewed survey, on an orthophoto. `buildings` serves if it has no roofing."""
    raster = open_raster(ortho)
    if labels.suffix.lower() == ".gpkg" and {BUILDINGS.name, ROOF_DAMAGE.name} <= set(polygon_layers(labels)):
        found = _reviewed(labels, raster)
    else:
        found = read_map_layer(labels, raster.grid.crs, class_field=class_field, as_truth=False).outlines
    if buildings and ROOFING not in map(usual_name, found.classes):
        roofs = read_map_layer(buildings, raster.grid.crs, as_truth=True).outlines
        found = _joined([_named(roofs.shapes, ROOFING), found])
    site = as_roofs(Site(name=ortho.stem, raster=raster, labels=found, area=raster.outline), source_file(labels))
    site = site.part(raster.outline, "train")
    if not len(site.labels):
        raise InputError(f"No roof of {labels} lies on {ortho}. Check that each states the right coordinate system.")
    return site


def as_roofs(site: Site, source: Path) -> Site:
    """Keep a site's roofs as its labels, and the rest as their marks. A picture with no roofing is one roof."""
    names = [
        name.strip().lower() if name.strip().lower() in (GROUND, UNCLEAR) else usual_name(name)
        for name in site.labels.classes
    ]
    found = replace(site.labels, classes=np.array(names, object))
    if "" in names:
        raise InputError(f"{names.count('')} labels of {source} have no class. Name each roofing, or its damage.")
    if ROOFING not in names:
        if site.photo is None:
            raise InputError(
                f"{source} has no label of the class roofing. Outline each roof that was inspected as one."
            )
        found = _joined([_named(np.array([site.area]), ROOFING), found])
    is_outline, unclear = np.isin(found.classes, [ROOFING, GROUND]), np.flatnonzero(found.classes == UNCLEAR)
    on_roofs = shapely.STRtree(found.shapes[is_outline]).query(
        shapely.point_on_surface(found.shapes[unclear]), "within"
    )[0]
    is_outline[np.delete(unclear, on_roofs)] = True
    return replace(site, labels=found[is_outline], marks=found[~is_outline])


def _reviewed(path: Path, raster: Raster) -> Outlines:
    """Return the roofs of a survey that were accepted or had damage reviewed, and have no unreviewed damage left."""
    with reading(path) as package:
        buildings, damage, crs = package.read(BUILDINGS), package.read(ROOF_DAMAGE), package.crs(BUILDINGS)
        accepted, sure = (
            vouched(package, BUILDINGS, buildings)[1],
            np.logical_or(*vouched(package, ROOF_DAMAGE, damage)),
        )
    roofs, patches = (
        geopandas.GeoSeries(multipolygons(table.geometries), crs=crs).to_crs(raster.grid.crs).to_numpy()
        for table in (buildings, damage)
    )
    judged = sure | np.array([is_rejected(row) for row in damage.rows], bool)
    patch, roof = shapely.STRtree(roofs).query(shapely.point_on_surface(patches), "intersects")
    accepted[roof[judged[patch]]] = True
    accepted[roof[~judged[patch]]] = False
    accepted &= np.array([not is_rejected(row) for row in buildings.rows], bool) & ~shapely.is_empty(roofs)
    if not accepted.any():
        raise InputError(
            f"No roof in {path} is fully reviewed. Accept some buildings, and accept or reject all the damage on them."
        )
    names = np.array([row["class"] or "" for row in damage.rows], object)
    return _joined([_named(roofs[accepted], ROOFING), Outlines(patches, names, np.ones(len(names)))[sure]])


def _named(shapes: Geometries, name: str) -> Outlines:
    return Outlines(shapes, np.full(len(shapes), name, object), np.ones(len(shapes)))


def _joined(parts: Sequence[Outlines]) -> Outlines:
    return Outlines(
        *(np.concatenate([getattr(part, name) for part in parts]) for name in ("shapes", "classes", "confidence"))
    )
