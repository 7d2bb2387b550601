"""The face-on view of a plane, from the wall's own lines and from how a camera sees any plane.

Lines alone leave the ratio of width to height open. That follows from the frames: in each, a step along the wall and
a step up it must be equally long, and at right angles, before a camera of one focal length.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from geofacade.arrays import Array
from geofacade.facades.mosaic.frames import Frame, mapped
from geofacade.facades.mosaic.solving import least
from geofacade.workers import in_parallel

_USUAL_FOCAL = 1.1  # in longer sides
_FRAMES = 24
_SCALES = np.radians([8, 3, 1, 0.5])
_LEAST_LINES, _MOST = 6, 0.45
_BOUNDS = np.array([2, 2, 1, 0.7, 0.8, 1.3])


@dataclass(frozen=True)
class Upright:
    """The step from the frames' plane to a face-on one."""

    homography: Array
    focal: float
    has_lines: bool
    """Whether both level and plumb lines bear it out."""


def unsquare(cameras: Array, focals: Array) -> Array:
    """Return how far from equal, and from square, the plane's axes are before each camera."""
    along, up = np.moveaxis(_axes(cameras, focals), 2, 0)
    faults = np.stack([(along**2 - up**2).sum(axis=1), 2 * (along * up).sum(axis=1)], axis=1)
    return np.asarray(faults / (along**2 + up**2).sum(axis=1, keepdims=True))


def _axes(cameras: Array, focals: Array) -> Array:
    return np.asarray(
        np.linalg.inv(cameras)[..., :2] / np.column_stack([focals, focals, np.ones(len(focals))])[..., None]
    )


def roughly_upright(frames: Sequence[Frame], places: Array, workers: int) -> Upright:
    """Find the face-on view from the frames around the one whose own pixels the plane is nearest to.

    In a tilted frame's plane, the far end of a long wall lies beyond the horizon.
    """
    cameras = np.array([place @ frame.from_centre for frame, place in zip(frames, places, strict=True)])
    start = np.linalg.inv(cameras[np.abs(places / places[:, 2:, 2:] - np.eye(3)).sum(axis=(1, 2)).argmin()])
    middles = (start @ cameras)[..., 2]
    near = np.argsort(np.hypot(*middles[:, :2].T) / np.abs(middles[:, 2]), kind="stable")[: 2 * _FRAMES]
    near.sort()  # so that a small mosaic needs the lines of the same frames again
    view = upright([frames[index] for index in near], start @ places[near], workers)
    return replace(view, homography=view.homography @ start)


def upright(frames: Sequence[Frame], places: Array, workers: int) -> Upright:
    """Find the face-on view from frames all over a plane that is not far from it."""
    chosen = np.unique(np.linspace(0, len(frames) - 1, _FRAMES).astype(int)).tolist()
    cameras = np.array([places[index] @ frames[index].from_centre for index in chosen])
    middles = cameras[:, :2, 2] / cameras[:, 2:, 2]
    (x, y), reach = (
        np.median(middles, axis=0),
        np.ptp(middles, axis=0).max() + np.median(np.abs(cameras[:, 0, 0] / cameras[:, 2, 2])),
    )
    start = np.array([[1, 0, -x], [0, 1, -y], [0, 0, reach]])
    cameras = start @ cameras
    found = list(in_parallel(lambda index: frames[index].lines(), chosen, workers))
    lines = np.concatenate([mapped(start @ places[index], own) for index, own in zip(chosen, found, strict=True)])
    lengths = np.concatenate([np.hypot(*(own[:, 1] - own[:, 0]).T) for own in found])
    weights = np.sqrt(lengths / lengths.sum()) * 30 if len(lines) else lengths
    ends, lens = np.pad(lines, ((0, 0), (0, 0), (0, 1)), constant_values=1).transpose(1, 2, 0).copy(), frames[0].lens
    focal, doubt = (lens.focal_px[1] / max(lens.size), 0.005) if lens else (_USUAL_FOCAL, 1.0)

    def turns(values: Array) -> Array:
        """Each line's angle to the horizontal."""
        (x, y, near), (u, v, far) = _homography(values) @ ends
        return np.asarray(np.arctan2(v / far - y / near, u / far - x / near))

    def misfits(values: Array, scale: float, weights: Array) -> Array:
        turned, focals = _homography(values) @ cameras, np.full(len(cameras), focal * np.exp(values[5]))
        axes = _axes(turned, focals)
        facing = (axes[:, 2] / np.sqrt((axes**2).sum(axis=(1, 2)) * len(axes))[:, None]).ravel()
        square = unsquare(turned, focals).ravel()
        off = (turns(values) + np.pi / 4) % (np.pi / 2) - np.pi / 4
        return np.concatenate(
            [weights * np.tanh(off / scale / 2), np.arcsinh(square / 0.01), facing, [values[4], values[5] / doubt]]
        )

    def fitted(weights: Array, scales: Array) -> Array:
        values = np.zeros(6)
        for scale in scales:
            values = least(partial(misfits, scale=scale, weights=weights), values, _BOUNDS)
        return values

    # A few cracks or branches can always be turned level and plumb, at any cost to the picture.
    values = fitted(weights, _SCALES) if len(lines) >= 2 * _LEAST_LINES else np.zeros(6)
    level, plumb = (np.abs(each(turns(values))) < 2 * _SCALES[-1] for each in (np.sin, np.cos))
    has_lines = min(level.sum(), plumb.sum()) >= _LEAST_LINES and lengths[level | plumb].sum() > _MOST * lengths.sum()
    values = values if has_lines else fitted(0 * weights, _SCALES[:1])
    return Upright(_homography(values) @ start, focal * np.exp(values[5]), bool(has_lines))


def _homography(values: Array) -> Array:
    left, down, shear, stretch, turn, _ = values
    rotation = np.array([[np.cos(turn), -np.sin(turn), 0], [np.sin(turn), np.cos(turn), 0], [0, 0, 1]])
    return np.asarray(rotation @ np.array([[np.exp(stretch), shear, 0], [0, np.exp(-stretch), 0], [left, down, 1]]))
