"""The only stitcher: from the pieces that overlapping tiles saw to each object once and whole."""

from collections.abc import Mapping

import numpy as np
import shapely

from geofacade.arrays import Array, groups_of, linked_groups
from geofacade.geo.outlines import multipolygons, near_pairs, shared_areas
from geofacade.geo.tiles import Tiling
from geofacade.inference.findings import Findings
from geofacade.inference.links import EDGE_PX, find_links, margins


def stitch(by_tile: Mapping[int, Findings], tiling: Tiling, *, boxes: bool, workers: int = 1) -> Findings:
    """Join what each tile found. The result does not depend on the order in which the tiles were run."""
    order = sorted(by_tile)
    pieces = Findings.joined([by_tile[tile] for tile in order])
    tiles = np.repeat(np.array(order, int), [len(by_tile[tile]) for tile in order])
    # A piece that misses its tile's core was seen better by a neighbour, which alone decides on it.
    cores = shapely.box(*tiling.cores.T)
    shapely.prepare(cores)
    counts = shapely.intersects(cores[tiles], pieces.outlines)
    pieces, tiles = pieces[counts], tiles[counts]
    views, bounds = tiling.views[tiles], shapely.bounds(pieces.outlines)
    groups = linked_groups(len(pieces), find_links(pieces, tiles, views, boxes=boxes, workers=workers))
    alone = np.bincount(groups)[groups] == 1
    # So does the neighbour for a piece that lies mostly on its side, and that it did not confirm.
    kept = alone & (margins(np.tile((bounds[:, :2] + bounds[:, 2:]) / 2, 2), tiling.cores[tiles]) >= 0)

    extents = np.full((len(pieces), 4), [np.inf, np.inf, -np.inf, -np.inf])
    np.minimum.at(extents[:, :2], groups, bounds[:, :2])
    np.maximum.at(extents[:, 2:], groups, bounds[:, 2:])
    room = margins(extents[groups], views)
    by_room = np.lexsort((-room, groups))
    best = by_room[np.searchsorted(groups[by_room], groups)]  # the piece of each group whose tile had the best view
    seen_whole = room[best] > EDGE_PX
    kept |= ~alone & seen_whole & (tiles == tiles[best])

    cut = by_room[(~alone & ~seen_whole)[by_room]]
    merged = Findings.joined([_merged(pieces[cut[members]], boxes=boxes) for members in groups_of(groups[cut])])
    found = Findings.joined([pieces[kept], merged.with_outlines(multipolygons(merged.outlines))])
    found = without_duplicates(found, boxes=boxes, workers=workers)
    corners = shapely.bounds(found.outlines)
    return found[np.lexsort((corners[:, 0], corners[:, 1]))]


def _merged(pieces: Findings, *, boxes: bool) -> Findings:
    areas = shapely.area(pieces.outlines)
    outline = shapely.box(*shapely.total_bounds(pieces.outlines)) if boxes else shapely.union_all(pieces.outlines)
    label = np.bincount(pieces.labels, areas * pieces.scores).argmax()
    return Findings(np.array([outline]), np.array([label]), np.array([np.average(pieces.scores, weights=areas)]))


def without_duplicates(found: Findings, *, boxes: bool, workers: int = 1) -> Findings:
    """Apply the village paper's two rules, within each class, to the outlines themselves.

    Of two that mostly overlap, the more confident stays (NMS). Of two where one holds the other, the larger stays.
    The exception is one outline drawn around several that the model is surer of, which would join neighbours.
    """
    # The boxes of two slanting neighbours overlap a good deal, where their masks do not.
    max_iou, max_share = (0.7, 0.9) if boxes else (0.5, 0.8)
    areas, (pairs, at_most) = shapely.area(found.outlines), near_pairs(found.outlines)
    possible = at_most > np.minimum(max_iou * areas[pairs].max(axis=1), max_share * areas[pairs].min(axis=1))
    pairs = pairs[possible & (found.labels[pairs[:, 0]] == found.labels[pairs[:, 1]])]
    shared = shared_areas(found.outlines[pairs], workers)
    gone = np.zeros(len(found), bool)
    _suppress(pairs[shared > max_iou * (areas[pairs].sum(axis=1) - shared)], found.scores, gone)

    nested = pairs[(shared > max_share * areas[pairs].min(axis=1)) & ~gone[pairs].any(axis=1)]
    small, large = np.take_along_axis(nested, np.argsort(areas[nested], axis=1), axis=1).T
    surer = found.scores[small] > found.scores[large]
    several = np.bincount(large[surer], minlength=len(found)) > 1
    gone |= several & (np.bincount(large[surer], areas[small[surer]], len(found)) > 0.6 * areas)
    _suppress(nested, areas, gone)
    return found[~gone]


def _suppress(pairs: Array, merit: Array, gone: Array) -> None:
    """Mark the lesser of each pair as gone, the best first, unless the greater is gone itself."""
    ranked = np.take_along_axis(pairs, np.argsort(-merit[pairs], axis=1, kind="stable"), axis=1)
    for greater, lesser in ranked[np.lexsort((ranked[:, 0], -merit[ranked[:, 0]]))].tolist():
        gone[lesser] |= not gone[greater]
