"""What changed between two surveys of one village."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from affine import Affine

from geofacade.arrays import Array, Geometries, groups_of, linked_groups
from geofacade.errors import InputError
from geofacade.geo.coverage import clip_to
from geofacade.geo.grid import transformed
from geofacade.geo.outlines import alike, multipolygons
from geofacade.geo.shift import MAX_SHIFT_M, Shift, find_shift, is_misplaced
from geofacade.publish.looks import Looks
from geofacade.publish.verdicts import Figures, verdict
from geofacade.store.contents import Contents, with_jpegs
from geofacade.store.pictures import Picture
from geofacade.store.rows import Row, Table, is_shown
from geofacade.store.schema import BUILDINGS

_COVERED = 0.9
_SETTINGS = {
    "pixel_m": "the resolution of their orthophotos, in metres",
    "resolution_m": "the building model's resolution",
    "roof_resolution_m": "the roof model's resolution",
    "confidence": "--conf",
    "roof_confidence": "--roof-conf",
}


@dataclass(frozen=True)
class Changes:
    """One row for each building, or for each group that one survey has in other parts than the other."""

    rows: list[Row]
    outlines: Geometries
    shift_m: list[float] | None
    is_one_flight: bool = False


def uncompared(survey: Contents, *, is_old: bool, reason: str) -> Changes:
    """Return the buildings of a village that has no counterpart."""
    table, figures = _buildings(survey), Figures(survey)
    sides = ((own, None) if is_old else (None, own) for own in (figures.of([row]) for row in table.rows))
    rows = [verdict(*pair) | {"reason": reason} for pair in sides]
    return Changes(rows, table.geometries, None)


def changes(old: Contents, new: Contents) -> Changes:
    """Compare two surveys that are in one CRS. Outlines are where the new flight has them."""
    before, after = _buildings(old), _buildings(new)
    shift = find_shift(before.geometries, after.geometries, new.crs)
    if not shift and is_misplaced(before.geometries, old.ground, after.geometries, new.ground):
        raise InputError(
            f"The buildings of {old.path} fit those of {new.path} at no shift up to {MAX_SHIFT_M:.0f} m. "
            "Georeference one orthophoto to the other, and survey it again."
        )
    count, forth, back = len(before.rows), shift, shift and shift.reversed
    moved = multipolygons(_moved(before.geometries, forth))
    first, second = alike(moved, after.geometries)
    groups = groups_of(linked_groups(count + len(after.rows), np.column_stack([first, second + count])))
    olds, news = [each[each < count] for each in groups], [each[each >= count] - count for each in groups]
    parts = (after.geometries[own] if len(own) else moved[gone] for gone, own in zip(olds, news, strict=True))
    outlines = multipolygons(
        np.array([each[0] if len(each) == 1 else shapely.union_all(each) for each in parts], object)
    )
    formerly = multipolygons(_moved(outlines, back))

    in_old, in_new = (np.array([len(each) > 0 for each in side], bool) for side in (olds, news))
    is_covered = np.ones(len(groups), bool)
    is_covered[~in_new] = _is_covered(outlines[~in_new], new.ground)
    is_covered[~in_old] = _is_covered(formerly[~in_old], old.ground)
    # Within one flight, a difference is somebody's edit or another model's view, and is reported as it is.
    is_one_flight = _is_one_flight(old, new)
    looks = Looks((old.flights, new.flights), formerly[in_old & in_new], outlines[in_old & in_new])
    same = looks.same(formerly, outlines) & (not is_one_flight)
    figures = Figures(old), Figures(new)
    rows = []
    for group, (gone, own) in enumerate(zip(olds, news, strict=True)):
        sides = figures[0].of(before[gone.tolist()].rows), figures[1].of(after[own.tolist()].rows)
        step = Affine.translation(*(shapely.bounds(formerly[group]) - shapely.bounds(outlines[group]))[:2])
        is_same_roof = partial(_is_same_roof, looks, step, *sides) if not is_one_flight else bool
        rows.append(verdict(*sides, is_covered=is_covered[group], looks_same=same[group], is_same_roof=is_same_roof))
    return Changes(rows, outlines, shift.metres if shift else None, is_one_flight)


def _is_same_roof(looks: Looks, step: Affine, old: Row | None, new: Row | None) -> bool:
    """Return whether all the damage that only one survey has looks alike in both flights."""
    assert old
    assert new
    earlier, later = transformed(shapely.union_all(old["patches"]), ~step), shapely.union_all(new["patches"])
    disputed = shapely.get_parts(multipolygons(np.array([earlier.symmetric_difference(later)]))[0])
    disputed = disputed[shapely.area(disputed) >= 0.2 * shapely.area(disputed).max(initial=0)]

    def nearest(pictures: list[Picture], patch: shapely.Geometry) -> Picture:
        return min(pictures, key=lambda each: each.outline.centroid.distance(patch))

    before, after = ([Picture.stored(row) for row in with_jpegs(side["pictures"])] for side in (old, new))
    return bool(before and after) and all(
        looks.same_roof(nearest(before, transformed(patch, step)), nearest(after, patch), step, patch)
        for patch in disputed
    )


def _is_one_flight(old: Contents, new: Contents) -> bool:
    return any(
        first.transform == second.transform and np.array_equal(first.rgb, second.rgb)
        for first in old.flights
        for second in new.flights
    )


def _buildings(survey: Contents) -> Table:
    """A footprint that the imagery does not show says nothing of whether the building stands."""
    table = survey[BUILDINGS].where(is_shown)
    outlines = multipolygons(table.geometries)
    return Table(table.fids, table.rows, outlines)[np.flatnonzero(~shapely.is_empty(outlines)).tolist()]


def _moved(outlines: Geometries, shift: Shift | None) -> Geometries:
    return shift.apply(outlines) if shift else outlines


def _is_covered(outlines: Geometries, ground: shapely.Geometry) -> Array:
    return np.asarray(shapely.area(clip_to(outlines, ground)) >= _COVERED * shapely.area(outlines))


def differences(old: Contents, new: Contents) -> Sequence[str]:
    """Return what, besides the village itself, may make two surveys differ."""
    if not (old.surveys and new.surveys):
        return []
    (models, settings), (new_models, new_settings) = (
        [json.loads(each.surveys[-1][name] or "{}") for name in ("models", "settings")] for each in (old, new)
    )
    notes = []
    if set(models.values()) != set(new_models.values()):
        names = [
            name
            for own, other in ((models, new_models), (new_models, models))
            for name in own
            if own[name] not in other.values()
        ]
        notes.append(f"The surveys used different models ({', '.join(dict.fromkeys(names))})")
    for key, label in _SETTINGS.items():
        values = settings.get(key), new_settings.get(key)
        if None not in values and not math.isclose(*values, rel_tol=0.1 if key == "pixel_m" else 0.01):
            notes.append(f"The surveys differ in {label} ({values[0]:.3g} and {values[1]:.3g})")
    if ("roofs_not_assessed" in settings) != ("roofs_not_assessed" in new_settings):
        notes.append("In one survey the imagery was too coarse or grey for roof damage")
    return notes
