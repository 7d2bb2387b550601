"""The few metres by which two maps of the same buildings lie apart."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads its parts when they are first used
import shapely
from affine import Affine
from pyproj import CRS

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import transformed
from geofacade.geo.measure import local_metres

MAX_SHIFT_M = 15.0
_AGREEMENT_M = 0.8
_WARP_M = 2.5  # how far one corner of an orthophoto may stray from the shift of the whole
_AREA_RATIO = 1.5
_LEAST_VOTES = 3
_LEAST_LEAD = 2.0  # over the votes that chance gives
_MOST_VOTES = 10_000
_NEIGHBOURS = 15
_ENOUGH_TO_ALIGN = 12


@dataclass(frozen=True)
class Shift:
    """The middles of buildings that both maps have, and the step from one map to the other at each, in metres."""

    to_metres: Affine
    places: Array
    steps: Array

    @property
    def metres(self) -> list[float]:
        """The usual step east and north."""
        return [round(float(step), 2) for step in np.median(self.steps, axis=0)]

    @property
    def reversed(self) -> Shift:
        """The way back."""
        return Shift(self.to_metres, self.places + self.steps, -self.steps)

    def apply(self, shapes: Geometries) -> Geometries:
        """Move each shape as its neighbours moved."""
        middles, owners = shapely.get_coordinates(shapely.centroid(shapes), return_index=True)
        if not len(middles):
            return shapes
        linear = np.array(tuple(self.to_metres)).reshape(3, 3)[:2]
        near = scipy.spatial.KDTree(self.places).query(
            middles @ linear[:, :2].T + linear[:, 2], min(_NEIGHBOURS, len(self.places))
        )
        steps = np.zeros((len(shapes), 2))
        steps[owners] = np.median(self.steps[near[1]], axis=1) @ np.linalg.inv(linear[:, :2]).T
        moved: Geometries = shapely.transform(
            shapes, lambda xy: xy + steps.repeat(shapely.get_num_coordinates(shapes), axis=0)
        )
        return moved


def is_misplaced(
    some: Geometries, ground: shapely.Geometry, others: Geometries, other_ground: shapely.Geometry
) -> bool:
    """Return whether two maps that show no shift share so many buildings' ground that they should have."""
    shapely.prepare([ground, other_ground])
    shared = min(shapely.intersects(other_ground, some).sum(), shapely.intersects(ground, others).sum())
    return bool(shared >= _ENOUGH_TO_ALIGN)


def find_shift(moving: Geometries, fixed: Geometries, crs: CRS) -> Shift | None:
    """Let each two near outlines of like size vote for the step between them. Returns None if no step stands out."""
    moving, fixed = moving[shapely.area(moving) > 0], fixed[shapely.area(fixed) > 0]
    if min(len(moving), len(fixed)) < _LEAST_VOTES:
        return None
    to_metres = local_metres(fixed, crs)
    starts, ends = (shapely.get_coordinates(transformed(shapely.centroid(each), to_metres)) for each in (moving, fixed))
    pairs = scipy.spatial.KDTree(starts).sparse_distance_matrix(
        scipy.spatial.KDTree(ends), MAX_SHIFT_M, output_type="ndarray"
    )
    pairs = pairs[
        np.abs(np.log(shapely.area(moving)[pairs["i"]] / shapely.area(fixed)[pairs["j"]])) < np.log(_AREA_RATIO)
    ]
    if len(pairs) < _LEAST_VOTES:
        return None
    pairs.sort(order=["i", "j"])
    steps = ends[pairs["j"]] - starts[pairs["i"]]
    ballots = steps[:: len(steps) // _MOST_VOTES + 1]
    votes = scipy.spatial.KDTree(ballots).query_ball_point(ballots, _AGREEMENT_M, return_length=True)
    best = ballots[np.lexsort((np.hypot(*ballots.T), -votes))[0]]
    by_chance = np.median(votes[np.hypot(*(ballots - best).T) > _WARP_M].tolist() or [0])
    if votes.max() < max(_LEAST_VOTES, _LEAST_LEAD * by_chance + 2 * by_chance**0.5):
        return None
    agreeing = np.hypot(*(steps - best).T) < _WARP_M
    return Shift(to_metres, starts[pairs["i"][agreeing]], steps[agreeing])
