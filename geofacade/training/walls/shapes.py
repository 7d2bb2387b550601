"""Where defects lie, in metres around the origin. Training and testing draw from families that share no shape."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from shapely import affinity
from shapely.ops import substring

_Rng = np.random.Generator


@dataclass(frozen=True)
class Family:
    """A shape for patches, one for structure, one for cracks, and one along a part of an opening's edge."""

    patch: Callable[[_Rng], shapely.Geometry]
    band: Callable[[_Rng], shapely.Geometry]
    crack: Callable[[_Rng], shapely.Geometry]
    gap: Callable[[_Rng, shapely.LinearRing], shapely.Geometry]


def _cloud(rng: _Rng) -> shapely.Geometry:
    size = rng.uniform(0.12, 0.36)
    discs = shapely.buffer(shapely.points(rng.normal(0, 0.5 * size, (9, 2))), size * rng.uniform(0.25, 0.8, 9))
    return shapely.union_all([shapely.Point(0, 0).buffer(0.8 * size), *discs]).simplify(0.02)


def _straight(rng: _Rng) -> shapely.Geometry:
    half = np.array([rng.uniform(0.8, 3), rng.uniform(0.06, 0.15)])
    return affinity.rotate(shapely.box(*-half, *half), rng.choice([0, 90]) + rng.normal(0, 2))


def _wandering(rng: _Rng) -> shapely.Geometry:
    angles = rng.uniform(0, np.pi) + rng.normal(0, 0.6, rng.integers(7, 16))
    points = np.cumsum(0.1 * np.column_stack([np.cos(angles), np.sin(angles)]), axis=0)
    return shapely.LineString(points - points.mean(axis=0))


def _one_side(rng: _Rng, edge: shapely.LinearRing) -> shapely.Geometry:
    first = rng.integers(len(edge.coords) - 1)
    return substring(shapely.LineString(edge.coords[first : first + 2]), 0, rng.uniform(0.6, 1), normalized=True)


def _star(rng: _Rng) -> shapely.Geometry:
    angles = np.linspace(0, 2 * np.pi, rng.integers(8, 18), endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.55, 1.2, (len(angles), 1))
    return affinity.rotate(shapely.Polygon(points * rng.uniform(0.18, 0.42) * (1.3, 0.85)), rng.uniform(0, 180))


def _joint(rng: _Rng) -> shapely.Geometry:
    """A slab that meets a column, in an L or a T, or one that perspective tapers."""
    half, across, down = rng.uniform(0.06, 0.15), rng.uniform(1, 2.5), rng.uniform(0.8, 2)
    tapered = shapely.Polygon([(-across, -half), (across, -0.7 * half), (across, 0.7 * half), (-across, half)])
    ell = shapely.box(-half, -half, across, half) | shapely.box(-half, -half, half, down)
    shape = (tapered, tapered, ell, ell | shapely.box(-across, -half, 0, half))[rng.integers(4)]
    return affinity.rotate(shape, 90 * rng.integers(4) + rng.normal(0, 4), origin=(0, 0))


def _stepped(rng: _Rng) -> shapely.Geometry:
    """Along the joints of brickwork."""
    count, way = rng.integers(4, 9), rng.choice([-1, 1])
    steps = np.zeros((2 * count, 2))
    steps[::2, 0], steps[1::2, 1] = way * 0.11 * rng.integers(1, 3, count), 0.075 * rng.integers(1, 3, count)
    points = np.cumsum(steps, axis=0)
    return shapely.LineString(points - points.mean(axis=0))


def _round_a_corner(rng: _Rng, edge: shapely.LinearRing) -> shapely.Geometry:
    corners = np.roll(np.array(edge.coords[:-1]), rng.integers(len(edge.coords)), axis=0)
    return shapely.LineString(corners[1] + (corners[:3] - corners[1]) * rng.uniform(0.25, 0.7, (3, 1)))


TRAINING = Family(_cloud, _straight, _wandering, _one_side)
TESTING = Family(_star, _joint, _stepped, _round_a_corner)
