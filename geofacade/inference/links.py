"""Which pieces from different tiles are the same object.

Two pieces are compared only inside the strip that both tiles saw. There a sound model gives the same shape twice,
however little of the whole object the strip holds.
"""

from dataclasses import dataclass

import numpy as np
import shapely
lazy from scipy.optimize import linear_sum_assignment

from geofacade.arrays import Array, groups_of
from geofacade.geo.outlines import near_pairs, shared_areas
from geofacade.inference.findings import Findings

EDGE_PX = 3
"""A piece this near to its tile's edge may be cut by it."""

_SAME_MASK_IOU = 0.5
_SAME_BOX_IOU = 0.7
_TWIN_BOX_IOU = 0.95
_ARM_SHARE = 0.6


@dataclass(frozen=True)
class _Pairs:
    """Pieces of two tiles that meet. Each array has a column for each side, or one value for the pair."""

    pieces: Array
    tiles: Array
    cut: Array
    strips: Array
    areas: Array
    """Inside the strip."""
    shared: Array
    same_class: Array

    @property
    def iou(self) -> Array:
        iou: Array = self.shared / np.maximum(self.areas.sum(axis=1) - self.shared, 1e-9)
        return iou

    @property
    def ends(self) -> Array:
        """A number for each piece as it faces the other's tile."""
        ends: Array = self.pieces * (self.tiles.max(initial=0) + 1) + self.tiles[:, ::-1]
        return ends


def margins(bounds: Array, views: Array) -> Array:
    """Return how far inside a tile's view each box lies. It is negative for one that reaches out of it."""
    nearest: Array = np.hstack([bounds[:, :2] - views[:, :2], views[:, 2:] - bounds[:, 2:]]).min(axis=1)
    return nearest


def find_links(pieces: Findings, tiles: Array, views: Array, *, boxes: bool, workers: int = 1) -> Array:
    """Return the pairs of pieces to join. `tiles` and `views` give each piece's tile and what that tile saw."""
    pairs = _pairs(pieces, tiles, views, 0 if boxes else _SAME_MASK_IOU, workers)
    best = _best_for_each_end(pairs)
    linked = best.all(axis=1) & (pairs.iou >= (_SAME_BOX_IOU if boxes else _SAME_MASK_IOU))
    if boxes:
        linked &= ~(pairs.cut.all(axis=1) & pairs.same_class & (pairs.iou < _TWIN_BOX_IOU))  # likeness may be chance
        linked[_continued_boxes(pairs, linked, shapely.bounds(pieces.outlines))] = True
    else:  # a tile's edge can cut a U into arms, each of which is a small share of what the other tile saw
        is_arm = best & pairs.cut & (pairs.shared[:, None] >= _ARM_SHARE * pairs.areas)
        linked |= is_arm.any(axis=1) & pairs.same_class
    links: Array = pairs.pieces[linked]
    return links


def _pairs(pieces: Findings, tiles: Array, views: Array, least_share: float, workers: int) -> _Pairs:
    both, at_most = near_pairs(pieces.outlines)
    apart = (tiles[both[:, 0]] != tiles[both[:, 1]]) & (at_most > 0)
    both, at_most, bounds = both[apart], at_most[apart], shapely.bounds(pieces.outlines)
    strips = np.hstack([views[both, :2].max(axis=1), views[both, 2:].min(axis=1)])
    areas = shapely.area(pieces.outlines)[both]
    for side in (0, 1):
        rows = np.flatnonzero(margins(bounds[both[:, side]], strips) < 0)
        for same in groups_of(np.unique(tiles[both[rows]], axis=0, return_inverse=True)[1]):  # one strip at a time
            strip = strips[rows[same[0]]].clip(-1, 1e9)
            areas[rows[same], side] = shapely.area(
                shapely.clip_by_rect(pieces.outlines[both[rows[same], side]], *strip)
            )
    shared = np.zeros(len(both))
    possible = at_most >= least_share * areas.min(axis=1)
    shared[possible] = shared_areas(pieces.outlines[both[possible]], workers)
    meet = shared > 0
    both, strips, areas, shared = both[meet], strips[meet], areas[meet], shared[meet]
    same_class = pieces.labels[both[:, 0]] == pieces.labels[both[:, 1]]
    return _Pairs(both, tiles[both], (margins(bounds, views) <= EDGE_PX)[both], strips, areas, shared, same_class)


def _best_for_each_end(pairs: _Pairs) -> Array:
    """Mark each piece's best match in each other tile. Another class counts only if its own offers no good match."""
    merit = np.repeat(pairs.iou + 0.5 * pairs.same_class, 2)
    order = np.argsort(-merit, kind="stable")
    best = np.zeros(merit.shape, bool)
    best[order[np.unique(pairs.ends.ravel()[order], return_index=True)[1]]] = True
    return best.reshape(-1, 2)


def _continued_boxes(pairs: _Pairs, linked: Array, bounds: Array) -> list[int]:
    """Match the cut boxes that are left over.

    The two boxes of a slanting roof are staggered along the seam, and agree only in how far they reach across it.
    Least squares keeps parallel roofs in their order, where the greatest overlap would cross them.
    """
    boxes = np.clip(bounds[pairs.pieces], np.tile(pairs.strips[:, None, :2], 2), np.tile(pairs.strips[:, None, 2:], 2))
    common = boxes[..., 2:].min(axis=1) - boxes[..., :2].max(axis=1)
    agreement = common / np.maximum(boxes[..., 2:].max(axis=1) - boxes[..., :2].min(axis=1), 1e-9)
    free = ~np.isin(pairs.ends, pairs.ends[linked]).any(axis=1)
    fits = (agreement.max(axis=1) >= 0.75) & (agreement.min(axis=1) >= 0.05)
    left_over = np.flatnonzero(free & fits & pairs.cut.any(axis=1) & pairs.same_class)
    if not len(left_over):
        return []

    costs = ((boxes[:, 0] - boxes[:, 1]) ** 2).sum(axis=1)
    seams = np.unique(pairs.tiles[left_over], axis=0, return_inverse=True)[1]
    matched = []
    for seam in (left_over[members] for members in groups_of(seams)):
        rows, columns = (np.unique(pairs.pieces[seam, side], return_inverse=True)[1] for side in (0, 1))
        table = np.full((rows.max() + 1, columns.max() + 1), -1)
        table[rows, columns] = seam
        chosen = table[linear_sum_assignment(np.where(table < 0, 1e12, costs[table]))]
        matched += chosen[chosen >= 0].tolist()
    return matched
