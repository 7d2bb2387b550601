"""From links between frames to each frame's place in one plane, with the errors spread over all of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import scipy
import shapely

from geofacade.arrays import Array, groups_of, linked_groups
from geofacade.facades.mosaic.frames import Frame, mapped
from geofacade.facades.mosaic.matching import Link, followed, likely_pairs, matched
from geofacade.facades.mosaic.upright import roughly_upright, unsquare
from geofacade.progress import Progress
from geofacade.workers import in_parallel

_FIRST_SCALES_PX, _SCALES_PX = (8, 4, 2, 1), (2, 1, 0.5, 0.5)
_ASTRAY_PX, _ELSEWHERE_PX = 1.5, 100
_MORE_LINKS = 4
_DAMPING, _NUDGE = 1e-4, 1e-6
_NUDGES = np.eye(3) + _NUDGE * np.eye(9)[:8].reshape(8, 3, 3)

Group = tuple[Array, Array, list[Link]]
"""The indexes of some frames, their homographies, and their links."""


def arranged(frames: Sequence[Frame], workers: int, progress: Progress) -> list[Group]:
    """Return each group of frames that overlap, the largest first."""
    pairs, links = likely_pairs(frames), []
    for done, found in enumerate(in_parallel(partial(matched, frames), pairs, workers), 1):
        links += found
        progress("Matching", done, len(pairs))
    firmly = _groups(len(frames), [link for link in links if link.is_firm])
    links = [link for link in links if firmly[link.first] == firmly[link.second]]
    surest = list({(link.first, link.second): link for link in reversed(links)}.values())
    places, focals = _chained(len(frames), surest), np.ones(len(frames))
    links = [link for link in links if np.median(errors_px(places, link)) < _ELSEWHERE_PX]
    places = adjusted(frames, places, links, _FIRST_SCALES_PX)
    groups = [group for group in groups_of(_groups(len(frames), links)) if len(group) > 1]
    for group, view in zip(
        groups,
        in_parallel(lambda own: roughly_upright([frames[i] for i in own], places[own]), groups, workers),
        strict=True,
    ):
        places[group], focals[group] = view.homography @ places[group], view.focal
    places = _as_cameras(frames, places, links, focals)
    links = _sound(places, links)

    def follow(pair: tuple[int, int]) -> Link | None:
        return followed(frames, pair, np.linalg.solve(places[pair[1]], places[pair[0]]))

    # More links, now in the plane that most agree on, wherever frames turn out to overlap.
    linked = {(link.first, link.second) for link in links}
    pairs = sorted(({(link.first, link.second) for link in surest} | _overlapping(frames, places, links)) - linked)
    links += filter(None, in_parallel(follow, pairs, workers))
    places = _as_cameras(frames, places, links, focals)
    links = _sound(places, links)
    groups = [group for group in groups_of(_groups(len(frames), links)) if len(group) > 1]
    return [
        (group, places[group], [_renumbered(link, group) for link in links if link.first in group])
        for group in sorted(groups, key=len, reverse=True)
    ]


def _as_cameras(frames: Sequence[Frame], places: Array, links: Sequence[Link], focals: Array) -> Array:
    """Adjust with each frame held to what a camera can see, so that none bends to fit a porch and the wall at once.

    Frames that were cropped, or are from several cameras, fit worse that way, and are left free.
    """
    held = adjusted(frames, places, links, _SCALES_PX, focals)
    before, after = (np.median([np.median(errors_px(each, link)) for link in links] or 0) for each in (places, held))
    return held if after <= 1.2 * before + 0.1 else adjusted(frames, places, links, _SCALES_PX)


def _renumbered(link: Link, group: Array) -> Link:
    first, second = np.searchsorted(group, [link.first, link.second]).tolist()
    return replace(link, first=first, second=second)


def _groups(count: int, links: Sequence[Link]) -> Array:
    return linked_groups(count, np.array([(link.first, link.second) for link in links], int).reshape(-1, 2))


def _chained(count: int, links: Sequence[Link]) -> Array:
    """Place the frames along their surest links, outward from the middle of each group."""
    ends = np.array([(link.first, link.second) for link in links], int).reshape(-1, 2)
    costs = scipy.sparse.csr_array(
        ([1 / link.cells + (not link.is_firm) for link in links], tuple(ends.T)), (count, count)
    )
    costs = scipy.sparse.csgraph.minimum_spanning_tree(costs)  # or one false link would be a short cut
    steps = {(link.second, link.first): link.homography for link in links}
    steps |= {(link.first, link.second): np.linalg.inv(link.homography) for link in links}
    places = np.tile(np.eye(3), (count, 1, 1))
    for group in groups_of(_groups(count, links)):
        reach = scipy.sparse.csgraph.dijkstra(costs, False, group[:: len(group) // 16 + 1])[:, group].max(axis=1)
        middle = group[:: len(group) // 16 + 1][reach.argmin()]
        distances, before = scipy.sparse.csgraph.dijkstra(costs, False, middle, return_predecessors=True)
        for frame in group[np.argsort(distances[group])][1:].tolist():
            place = places[before[frame]] @ steps[before[frame], frame]
            places[frame] = place / np.cbrt(np.linalg.det(place))
    return places


def errors_px(places: Array, link: Link) -> Array:
    """Return how far apart a link's points lie, in the second frame."""
    step = np.linalg.solve(places[link.second], places[link.first])
    return np.asarray(np.hypot(*(mapped(step, link.starts) - link.ends).T))


def _sound(places: Array, links: Sequence[Link]) -> list[Link]:
    """Drop the links that the others contradict, such as those of one window to its twin."""
    return [link for link in links if np.median(errors_px(places, link)) < _ASTRAY_PX]


def _overlapping(frames: Sequence[Frame], places: Array, links: Sequence[Link]) -> set[tuple[int, int]]:
    """Return for each frame a few of the others that overlap it, from those that do most to those that do by half."""
    groups, pairs = _groups(len(frames), links), set()
    outlines = shapely.convex_hull(
        shapely.multipoints([mapped(h, f.corners) for h, f in zip(places, frames, strict=True)])
    )
    for group in groups_of(groups):
        tree = shapely.STRtree(outlines[group])
        for index in group.tolist():
            near = group[tree.query(outlines[index].centroid.buffer(0.1 * outlines[index].area ** 0.5, 1))]
            near = near[np.argsort(shapely.distance(outlines[index].centroid, shapely.centroid(outlines[near])))][1:]
            chosen = near[np.linspace(0, len(near) - 1, min(len(near), _MORE_LINKS)).astype(int)].tolist()
            pairs |= {(min(index, other), max(index, other)) for other in chosen if other != index}
    return pairs


def adjusted(
    frames: Sequence[Frame],
    places: Array,
    links: Sequence[Link],
    scales_px: Sequence[float],
    focals: Array | None = None,
) -> Array:
    """Move all frames at once, by Gauss-Newton steps, with less and less regard for points that lie off the plane.

    Errors are measured in the frames' own pixels, so that nothing is gained by shrinking the mosaic.
    """
    if not links:
        return places
    centred = np.array([frame.from_centre for frame in frames])
    back, places, counts = np.linalg.inv(centred), places @ centred, [len(link.starts) for link in links]
    ends, firsts = np.array([(link.first, link.second) for link in links]), np.cumsum([0, *counts])
    starts = np.concatenate([mapped(back[link.first], link.starts) for link in links])
    starts = np.column_stack([starts, np.ones(len(starts))])
    targets = np.concatenate([mapped(back[link.second], link.ends) for link in links])
    unit_px, unknowns = centred[:, 0, 0].mean(), (8 * ends[..., None] + np.arange(8)).reshape(-1, 16)
    for scale_px in scales_px:
        steps = np.linalg.solve(places[ends[:, 1]], places[ends[:, 0]]).repeat(counts, axis=0)
        moved = np.einsum("nij,nj->ni", steps, starts)
        points = moved[:, :2] / moved[:, 2:]
        errors = points - targets
        flatten = np.concatenate([np.broadcast_to(np.eye(2), (len(points), 2, 2)), -points[..., None]], axis=2)
        flatten /= moved[:, 2:, None]
        by_first = ((flatten @ steps)[..., None] * starts[:, None, None]).reshape(-1, 2, 9)[..., :8]
        by_second = -(flatten[..., None] * moved[:, None, None]).reshape(-1, 2, 9)[..., :8]
        rows = np.concatenate([by_first, by_second, errors[..., None]], axis=2)
        rows /= np.sqrt(1 + (errors**2).sum(axis=1) * (unit_px / scale_px) ** 2)[:, None, None]
        sums = np.array([(own := rows[a:b].reshape(-1, 17)).T @ own for a, b in pairwise(firsts)])
        where = unknowns.repeat(16, axis=1).ravel(), np.tile(unknowns, 16).ravel()
        normal = scipy.sparse.csc_array((sums[:, :16, :16].ravel(), where), (8 * len(frames),) * 2)
        pull = np.bincount(unknowns.ravel(), sums[:, :16, 16].ravel(), 8 * len(frames))
        if focals is not None:
            skew = unsquare(places, focals)
            slopes = (
                np.stack([unsquare(places @ nudge, focals) for nudge in _NUDGES], axis=2) - skew[..., None]
            ) / _NUDGE
            normal += scipy.sparse.block_diag(list(slopes.transpose(0, 2, 1) @ slopes), format="csc")
            pull += np.einsum("nij,ni->nj", slopes, skew).ravel()
        change = scipy.sparse.linalg.spsolve(normal + _DAMPING * scipy.sparse.eye_array(len(pull), format="csc"), -pull)
        places = places @ (np.eye(3) + np.pad(change.reshape(-1, 8), ((0, 0), (0, 1))).reshape(-1, 3, 3))
    return np.asarray(places @ back)
