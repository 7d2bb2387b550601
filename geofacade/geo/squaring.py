"""Outlines as a surveyor would draw them: few straight walls, square to each other where the roof is.

Each ring is sampled evenly and cut into runs, by dynamic programming, so that the runs' misfit plus a price for each
wall is least. A wall along one of the building's two axes is cheap. A slanting wall costs more, and so appears only
where the roof really has one.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.geo.outlines import multipolygons

_SQUARE_WALL_PRICE = 16.0  # in cubic pixels: a squared distance, summed along the wall
_SLANTING_WALL_PRICE = 56.0
_SAMPLE_COUNTS = (24, 32, 48, 64, 96, 128, 192, 256, 384)
_SAMPLE_STEP_PX = 4.0
_MIN_STEP_PX = 2.5
_SQUARE_SLACK_RAD = math.radians(2.5)  # the first estimate of a building's axes can be this far out
_BATCH_CELLS = 2**16
_MIN_IOU = 0.8
_ROUND_SHARE = 0.8  # of the enclosing circle; a square fills 0.64 of it


class _Wall(NamedTuple):
    middle: complex
    along: complex
    """Its direction, of length one."""
    start: complex
    """Where the traced outline passes to it from the wall before."""


def squared(outlines: Geometries) -> Geometries:
    """Straighten and square MultiPolygons in pixels. One that this would distort is only simplified.

    >>> wobbly = shapely.Polygon([(0, 0), (20, 0.6), (40, 0), (40.5, 15), (40, 30), (20, 29.4), (0, 30)])
    >>> shapely.get_num_coordinates(squared(multipolygons(np.array([wobbly])))).tolist()
    [5]
    """
    parts, owners = shapely.get_parts(outlines, return_index=True)
    if not len(parts):
        return outlines
    rings, ring_parts = shapely.get_rings(parts, return_index=True)
    turns = _axes(outlines)[owners[ring_parts]]
    counts = np.take(_SAMPLE_COUNTS, np.searchsorted(_SAMPLE_COUNTS[:-1], shapely.length(rings) / _SAMPLE_STEP_PX))
    fitted = rings.copy()
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for batch in np.array_split(alike, math.ceil(len(alike) / max(_BATCH_CELLS // count**2, 1))):
            fitted[batch] = _fit(rings[batch], turns[batch], count)
    result = outlines.copy()
    shapely.multipolygons(shapely.polygons(fitted, indices=ring_parts), indices=owners, out=result)
    result = multipolygons(result)
    shared, areas = shapely.area(shapely.intersection(result, outlines)), shapely.area(outlines)
    is_round = areas > _ROUND_SHARE * math.pi * shapely.minimum_bounding_radius(outlines) ** 2
    unfit = is_round | (shared < _MIN_IOU * (areas + shapely.area(result) - shared))
    result[unfit] = multipolygons(shapely.simplify(outlines[unfit], 1.0))
    return result


def _axes(outlines: Geometries) -> Array:
    """Return the direction that most of each outline's walls share, up to a right angle, as a unit complex number."""
    parts, owners = shapely.get_parts(shapely.simplify(outlines, 2.5), return_index=True)
    xy, ring = shapely.get_coordinates(shapely.get_exterior_ring(parts), return_index=True)
    walls, owner = np.diff(xy @ (1, 1j))[ring[1:] == ring[:-1]], owners[ring[1:][ring[1:] == ring[:-1]]]
    # Four times the angle makes walls at right angles agree. Long walls count most, and then only those that agree.
    fourfold, weights = np.exp(4j * np.angle(walls)), np.abs(walls) ** 2
    mean = np.zeros(len(outlines), complex)
    np.add.at(mean, owner, fourfold * weights)
    for _ in range(3):
        agreement = np.exp(-((np.angle(fourfold * mean[owner].conj()) / 0.6) ** 2))
        mean[:] = 0
        np.add.at(mean, owner, fourfold * weights * agreement)
    turns: Array = np.exp(1j * np.angle(mean) / 4)
    return turns


def _fit(rings: Geometries, turns: Array, count: int) -> Geometries:
    """Fit walls to rings with the same number of samples. Points are complex numbers, in each building's own axes."""
    places = shapely.line_interpolate_point(rings[:, None], np.arange(count) / count, normalized=True)
    points = (shapely.get_coordinates(places) @ (1, 1j)).reshape(len(rings), count)
    centres = points.mean(axis=1, keepdims=True)
    points = (points - centres) / turns[:, None]
    start = (np.abs(points.real) + np.abs(points.imag)).argmax(axis=1)  # surely a corner
    points = np.take_along_axis(points, (start[:, None] + np.arange(count)) % count, axis=1)
    costs, is_square, skews, means = _runs(points, shapely.length(rings) / count)
    totals, previous = np.zeros((len(rings), count + 1)), np.zeros((len(rings), count + 1), int)
    for end in range(1, count + 1):
        options = totals[:, :end] + costs[:, end, :end]
        previous[:, end], totals[:, end] = options.argmin(axis=1), options.min(axis=1)
    joints = ((points + np.roll(points, 1, axis=1)) / 2).tolist()
    fitted = rings.copy()
    for index, back in enumerate(previous.tolist()):
        walls = _walls(back, is_square[index], skews[index], means[index], joints[index])
        corners = np.array(_corners(walls)) * turns[index] + centres[index]
        if len(corners) > 2:
            fitted[index] = shapely.linearrings(corners.real, corners.imag)
    return fitted


def _runs(points: Array, steps_px: Array) -> tuple[Array, Array, Array, Array]:
    """Describe the best wall for each ring and each run, by the run's end and start.

    Returns its cost, whether it is square, its skew (whose angle is twice that of the best line) and its middle.
    """
    count = points.shape[1]
    sizes = np.maximum(np.arange(count + 1)[:, None] - np.arange(count + 1), 1)

    def sums(values: Array) -> Array:
        running = np.pad(np.cumsum(values, axis=1), ((0, 0), (1, 0)))
        differences: Array = running[:, :, None] - running[:, None, :]
        return differences

    means = sums(points) / sizes
    spread = sums(np.abs(points) ** 2) - sizes * (means.real**2 + means.imag**2)  # Sxx + Syy
    skews = sums(points**2) - sizes * means**2  # Sxx − Syy + 2i Sxy
    scale = steps_px[:, None, None] / 2
    square = (spread - np.abs(skews.real)) * scale + _SQUARE_WALL_PRICE
    slanting = (spread - np.abs(skews)) * scale + _SLANTING_WALL_PRICE
    nearly_square = np.abs(skews.imag) < math.tan(2 * _SQUARE_SLACK_RAD) * np.abs(skews.real)
    return np.minimum(square, slanting), (square <= slanting) | nearly_square, skews, means


def _walls(previous: list[int], is_square: Array, skews: Array, means: Array, joints: list[complex]) -> list[_Wall]:
    """Follow the cheapest cuts back through one ring. Runs that differ by too small a step become one wall."""
    runs: list[tuple[int, int, int]] = []  # end, start, and 1 along the first axis, -1 along the second, 0 slanting

    def in_line(run: tuple[int, int, int], other: tuple[int, int, int]) -> bool:
        step = means[run[:2]] - means[other[:2]]
        return bool(run[2] == other[2] != 0 and abs(step.imag if run[2] > 0 else step.real) < _MIN_STEP_PX)

    end = len(joints)
    while end:
        start = previous[end]
        axis = 0 if not is_square[end, start] else 1 if skews[end, start].real >= 0 else -1
        if end - start > 1:  # a single sample is a blunt corner, or a step that its neighbours will make anyway
            if runs and in_line(runs[-1], (end, start, axis)):
                end = runs.pop()[0]
            runs.append((end, start, axis))
        end = start
    if len(runs) > 1 and in_line(runs[0], runs[-1]):  # the ring began just short of its corner, or just past it
        runs.remove(min(runs[0], runs[-1], key=lambda run: run[0] - run[1]))
    # The square walls, now that they are known, give the building's direction more exactly than its rough outline did.
    turn = cmath.sqrt(cmath.rect(1, cmath.phase(sum(axis * complex(skews[end, start]) for end, start, axis in runs))))
    walls = []
    for end, start, axis in reversed(runs):
        along = turn * cmath.sqrt(axis) if axis else cmath.rect(1, cmath.phase(skews[end, start]) / 2)
        walls.append(_Wall(complex(means[end, start]), along, joints[start]))
    return walls


def _corners(walls: list[_Wall]) -> list[complex]:
    """Return where each wall meets the one before."""
    corners = []
    for before, wall in zip(walls[-1:] + walls[:-1], walls, strict=True):
        sine = (wall.along / before.along).imag
        if abs(sine) > 0.1:
            corner = before.middle - before.along * ((wall.middle - before.middle) / wall.along).imag / sine
            if abs(sine) > 0.99 or abs(corner - wall.start) < 2 * _SAMPLE_STEP_PX:
                corners.append(corner)
                continue
        # Nearly parallel walls are joined by a step.
        corners += [w.middle + w.along * ((wall.start - w.middle) / w.along).real for w in (before, wall)]
    return corners
