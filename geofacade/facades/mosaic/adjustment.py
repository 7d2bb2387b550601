"""From links between frames to each frame's place in one plane, with the errors spread over all of them."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, pairwise

import numpy as np
import shapely

from geofacade.arrays import Array, groups_of, linked_groups
from geofacade.facades.methods.pixels import middle
from geofacade.facades.mosaic.frames import Frame, mapped
from geofacade.facades.mosaic.matching import Link, followed, likely_pairs, matched
from geofacade.facades.mosaic.solving import solved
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
    links = _linked(frames, workers, progress)
    surest = list({(link.first, link.second): link for link in reversed(links)}.values())
    places, focals = _chained(len(frames), surest), np.ones(len(frames))
    links = _sound(places, links, _ELSEWHERE_PX)
    places = adjusted(frames, places, links, _FIRST_SCALES_PX)
    groups = [group for group in groups_of(_groups(len(frames), links)) if len(group) > 1]
    views = in_parallel(lambda own: roughly_upright([frames[i] for i in own], places[own], workers), groups, workers)
    for group, view in zip(groups, views, strict=True):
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


def _linked(frames: Sequence[Frame], workers: int, progress: Progress) -> list[Link]:
    """Return the links within each group that firm ones hold together. What stays apart may have been turned."""
    pairs, links = likely_pairs(frames), []
    for done, found in enumerate(in_parallel(partial(matched, frames), pairs, workers), 1):
        links += found
        progress("Matching", done, len(pairs))
    firmly = _groups(len(frames), [link for link in links if link.is_firm])
    apart = [(first, second) for first, second in pairs if firmly[first] != firmly[second]]
    links = [link for link in links if firmly[link.first] == firmly[link.second]]
    links += [link for found in in_parallel(partial(matched, frames, any_turn=True), apart, workers) for link in found]
    firmly = _groups(len(frames), [link for link in links if link.is_firm])
    return [link for link in links if firmly[link.first] == firmly[link.second]]


def _as_cameras(frames: Sequence[Frame], places: Array, links: Sequence[Link], focals: Array) -> Array:
    """Adjust with each frame held to what a camera can see, so that none bends to fit a porch and the wall at once.

    Frames that were cropped, or are from several cameras, fit worse that way, and are left free.
    """
    held = adjusted(frames, places, links, _SCALES_PX, focals)
    before, after = (middle(errors_px(each, links)) for each in (places, held))
    return held if after <= 1.2 * before + 0.1 else adjusted(frames, places, links, _SCALES_PX)


def _renumbered(link: Link, group: Array) -> Link:
    first, second = np.searchsorted(group, [link.first, link.second]).tolist()
    return replace(link, first=first, second=second)


def _groups(count: int, links: Sequence[Link]) -> Array:
    return linked_groups(count, np.array([(link.first, link.second) for link in links], int).reshape(-1, 2))


def _chained(count: int, links: Sequence[Link]) -> Array:
    """Place the frames along their surest links, outward from the middle of each group."""
    steps = {(link.second, link.first): link.homography for link in links}
    steps |= {(link.first, link.second): np.linalg.inv(link.homography) for link in links}
    neighbours: dict[int, list[tuple[float, int, int]]] = defaultdict(list)
    for link in links:
        for one, other in ((link.first, link.second), (link.second, link.first)):
            neighbours[one].append((1 / link.cells + (not link.is_firm), one, other))

    def tree(root: int) -> dict[int, list[int]]:
        """Return the way from a frame to each other. With all links, one false one would be a short cut."""
        ways, waiting = {root: [root]}, sorted(neighbours[root])
        while waiting:
            _, before, frame = heapq.heappop(waiting)
            if frame not in ways:
                ways[frame] = [*ways[before], frame]
                for each in neighbours[frame]:
                    heapq.heappush(waiting, each)
        return ways

    places = np.tile(np.eye(3), (count, 1, 1))
    for root in np.unique(_groups(count, links)).tolist():
        longest = max(tree(max(tree(root).values(), key=len)[-1]).values(), key=len)
        for *_, before, frame in list(tree(longest[len(longest) // 2]).values())[1:]:
            place = places[before] @ steps[before, frame]
            places[frame] = place / np.cbrt(np.linalg.det(place))
    return places


def errors_px(places: Array, links: Sequence[Link]) -> Array:
    """Return for each link the median distance between its points, in the second frame."""
    steps = np.linalg.solve(places[[link.second for link in links]], places[[link.first for link in links]])
    errors = (np.hypot(*(mapped(step, link.starts) - link.ends).T) for step, link in zip(steps, links, strict=True))
    return np.array(list(map(middle, errors)))


def _sound(places: Array, links: Sequence[Link], most_px: float = _ASTRAY_PX) -> list[Link]:
    """Drop the links that the others contradict, such as those of one window to its twin."""
    return list(compress(links, errors_px(places, links) < most_px))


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
    starts = np.array([*starts.T, np.ones(len(starts))])  # the points last, which makes NumPy's inner loops long
    targets = np.concatenate([mapped(back[link.second], link.ends) for link in links]).T.copy()
    unit_px, unknowns = centred[:, 0, 0].mean(), (8 * ends[..., None] + np.arange(8)).reshape(-1, 16)
    for scale_px in scales_px:
        steps = np.linalg.solve(places[ends[:, 1]], places[ends[:, 0]]).transpose(1, 2, 0).repeat(counts, axis=2)
        moved = (steps * starts).sum(axis=1)
        points = moved[:2] / moved[2]
        errors = points - targets
        weights = 1 / np.sqrt(1 + (errors**2).sum(axis=0) * (unit_px / scale_px) ** 2)
        flatten = np.zeros((3, *points.shape))
        flatten[0, 0], flatten[1, 1], flatten[2] = 1, 1, -points
        flatten *= weights / moved[2]
        through = np.einsum("ian,ijn->jan", flatten, steps)
        by_first, by_second = (
            (slopes[:, None] * each[:, None]).reshape(9, 2, -1)[:8]
            for slopes, each in ((through, starts), (-flatten, moved))
        )
        rows = np.concatenate([by_first, by_second, [errors * weights]]).transpose(2, 1, 0).reshape(-1, 17)
        sums = np.array([rows[a:b].T @ rows[a:b] for a, b in pairwise(2 * firsts)])
        blocks, among = sums[:, :16, :16], unknowns
        pull = np.bincount(unknowns.ravel(), sums[:, :16, 16].ravel(), 8 * len(frames))
        if focals is not None:
            skew = unsquare(places, focals)
            nudged = np.stack([unsquare(places @ nudge, focals) for nudge in _NUDGES], axis=2)
            slopes = (nudged - skew[..., None]) / _NUDGE
            blocks = np.concatenate([blocks, np.pad(slopes.transpose(0, 2, 1) @ slopes, ((0, 0), (0, 8), (0, 8)))])
            among = np.concatenate([among, np.tile(np.arange(len(pull)).reshape(-1, 8), 2)])
            pull += np.einsum("nij,ni->nj", slopes, skew).ravel()
        change = solved(blocks, among, np.full(len(pull), _DAMPING), -pull)
        places = places @ (np.eye(3) + np.pad(change.reshape(-1, 8), ((0, 0), (0, 1))).reshape(-1, 3, 3))
    return np.asarray(places @ back)
