"""From what a roof model found to the parts and the damage of each building."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries, groups_of
from geofacade.geo.grid import Grid
from geofacade.geo.outlines import filled, multipolygons, separate
from geofacade.inference.findings import Findings
from geofacade.store.schema import ATRIUM, BUILDINGS, ROOF_DAMAGE, ROOF_PARTS, ROOFING

CLASSES = (*ROOF_PARTS.classes, *ROOF_DAMAGE.classes)

_OTHER_NAMES = dict.fromkeys(("roof", "building", "house", *BUILDINGS.classes), ROOFING) | {"courtyard": ATRIUM}
_MIN_AREA_M2 = 0.3
_MIN_OWN_SHARE = 0.4  # less of a finding than this on a building, and it is the neighbour's
_WHOLE_SHARE = 0.85  # with this much of it recognised, a roof takes its building's straight outline


@dataclass(frozen=True)
class Roofs:
    """Parts and damage on the map, each with the index of its building."""

    owners: Array
    classes: Array
    scores: Array
    outlines: Geometries

    def __getitem__(self, which: Array) -> Roofs:
        return Roofs(self.owners[which], self.classes[which], self.scores[which], self.outlines[which])

    @property
    def is_damage(self) -> Array:
        """Every class but the two parts of a roof is damage, so a user's model may have its own."""
        return ~np.isin(self.classes, list(ROOF_PARTS.classes))

    @staticmethod
    def none() -> Roofs:
        """Return no findings."""
        return Roofs(np.empty(0, int), np.empty(0, object), np.empty(0), np.empty(0, object))

    @staticmethod
    def joined(parts: Sequence[Roofs]) -> Roofs:
        """Return many findings as one list, in the order of their buildings."""
        roofs = Roofs(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Roofs)))
        corners = shapely.bounds(roofs.outlines)
        return roofs[np.lexsort((corners[:, 0], -corners[:, 3], roofs.owners))]


def usual_name(name: str) -> str:
    """Return one of the six classes under its own name, and any other as it is."""
    word = name.strip().lower()
    return word if word in CLASSES else _OTHER_NAMES.get(word, name)


def settle(buildings: Geometries, owners: Array, found: Findings, classes: Sequence[str], grid: Grid) -> Roofs:
    """Clip findings to their buildings, give shared ground to the surer, and draw one roofing for each building."""
    names = np.array([usual_name(name) for name in classes], object)
    metre = abs(grid.transform.determinant) ** 0.5 / grid.resolution_m
    raw = Roofs(owners, names[found.labels], found.scores, multipolygons(found.outlines))
    marks = raw[raw.classes != ROOFING]
    limits, in_court = buildings[marks.owners], marks.classes == ATRIUM
    limits[in_court] = filled(limits[in_court])
    clipped = multipolygons(shapely.intersection(marks.outlines, limits))
    own = shapely.area(clipped) > _MIN_OWN_SHARE * shapely.area(marks.outlines)
    marks = replace(marks, outlines=clipped)[own]
    parted = multipolygons(separate(marks.outlines, marks.scores, gap=metre / 1000), min_part_area=0.05 * metre**2)
    least = np.maximum(_MIN_AREA_M2 * metre**2, 0.2 * shapely.area(marks.outlines))
    marks = replace(marks, outlines=parted)[shapely.area(parted) >= least]
    roofing = _roofing(buildings, raw if ROOFING in names else None, marks[marks.classes == ATRIUM], metre)
    return Roofs.joined([roofing, marks])


def _roofing(buildings: Geometries, raw: Roofs | None, courts: Roofs, metre: float) -> Roofs:
    """Return each building's outline, less its courts and whatever hides or has replaced its roof."""
    outlines, scores = buildings.copy(), np.ones(len(buildings))
    if raw is not None:
        seen = np.full(len(buildings), shapely.Polygon())
        for members in groups_of(raw.owners):
            pieces = raw.outlines[members]
            seen[raw.owners[members[0]]] = pieces[0] if len(pieces) == 1 else shapely.union_all(pieces)
        seen = shapely.intersection(seen, buildings)
        scores = np.minimum(shapely.area(seen) / shapely.area(buildings), 1)
        outlines = np.where(scores >= _WHOLE_SHARE, buildings, seen)
    for owner, court in zip(courts.owners, courts.outlines, strict=True):
        outlines[owner] = outlines[owner].difference(court)
    changed = outlines != buildings
    outlines[changed] = multipolygons(outlines[changed], min_part_area=metre**2)
    roofing = Roofs(np.arange(len(buildings)), np.full(len(buildings), ROOFING, object), scores, outlines)
    return roofing[~shapely.is_empty(outlines)]
