"""Each frame's drift and the camera's vignetting, from where the frames show the same wall.

Nothing here looks at the wall itself, only at differences between frames, so no anomaly can fade.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import middle
from geofacade.facades.mosaic.frames import Frame, mapped
from geofacade.facades.mosaic.matching import Link
from geofacade.facades.mosaic.solving import solved

_CELL_PX = 8
_SAMPLES = 150
_TERMS = 5
_GRID = (np.mgrid[:24, :24].reshape(2, -1).T + 0.5) / 24
_USUAL_VIGNETTE = {"degrees": 2.0, "photograph": 0.15}
_ALIKE_SAMPLES = 50  # neighbouring ones share their errors


@dataclass(frozen=True)
class Levels:
    """What to take from each frame: in its own unit or, for a photograph's three colours, in their logarithms."""

    gains: Array
    """By which to divide first. Pictures that a camera has drawn each have their own contrast."""
    offsets: Array
    vignette: Array
    before: float
    after: float
    """The median difference within overlaps."""

    def corrected(self, frame: Frame, index: int) -> Array:
        """Return a frame's values, with a channel for each colour, and NaN where it shows nothing."""
        values = as_levels(frame.values)
        points = (np.mgrid[:32, :32].T + 0.5) / 32 * frame.size
        shade = (_terms(frame, points) @ self.vignette + self.offsets[index]).astype(np.float32)
        shade = cv2.resize(shade, values.shape[1::-1], interpolation=cv2.INTER_LINEAR).reshape(values.shape)
        return np.asarray(values / np.float32(self.gains[index]) - shade)

    def corner(self, frame: Frame) -> float:
        """Return how much higher a frame's corners read than its middle."""
        return float((_terms(frame, frame.corners) @ self.vignette).mean())


def as_levels(values: Array) -> Array:
    """Return a thermogram's values, or the logarithms of a photograph's colours."""
    if values.ndim == 2:
        return values[..., None]
    return np.where(values[..., 3:] == 255, np.log(values[..., :3] + np.float32(4)), np.float32(np.nan))


def as_colours(levels: Array) -> Array:
    """Undo `as_levels` for a photograph."""
    rgb = (np.exp(np.nan_to_num(levels)) - 3.5).clip(0, 255)
    return np.dstack([rgb, 255 * np.isfinite(levels[..., 0])]).astype(np.uint8)


def _terms(frame: Frame, points: Array) -> Array:
    """A slope across the frame is not among them: it could not be told from a slope across the wall."""
    width, height = frame.detail.shape[::-1]
    radius = (width**2 + height**2) ** 0.5 / 2
    x, y = (points[..., 0] - width / 2) / radius, (points[..., 1] - height / 2) / radius
    square = x * x + y * y
    return np.stack([square, square**2, square**2 * square, x * x - y * y, x * y], axis=-1)


def levels_of(frames: Sequence[Frame], places: Array, links: Sequence[Link]) -> Levels:
    """Solve for all offsets and one vignette at once, with little regard for glass and for what stands off the wall."""
    coarse = [
        cv2.resize(as_levels(f.values), (f.size // _CELL_PX).astype(int).tolist(), interpolation=cv2.INTER_AREA)
        for f in frames
    ]
    samples = [_samples(frames, places, coarse, link) for link in links]
    ends = np.array([(link.first, link.second) for link in links])
    gains = _gains(len(frames), ends, samples) if "picture" in frames[0].picture.kind else np.ones(len(frames))
    owners = ends.repeat([len(terms) for terms, _ in samples], axis=0)
    terms, values = (np.concatenate(each) for each in zip(*samples, strict=True))
    differences = values[:, 0] / gains[owners[:, :1]] - values[:, 1] / gains[owners[:, 1:]]
    # A link's samples bear on the offsets of its two frames, and on the vignette.
    design, count = np.column_stack([np.tile([1.0, -1.0], (len(terms), 1)), terms, differences]), len(frames)
    unknowns = np.column_stack([ends, np.tile(count + np.arange(_TERMS), (len(ends), 1))])
    spans = list(pairwise(np.cumsum([0, *(len(own) for own, _ in samples)])))
    # Frames that have hardly moved say little of the vignette, which is then kept small. All colours have the same.
    usual = _USUAL_VIGNETTE.get(frames[0].family) or float(values.std()) + 1e-6
    weights, left = np.ones(len(terms)), np.zeros(1)
    for _ in range(6):
        doubt = 0.02 + _ALIKE_SAMPLES * (middle(left) / usual) ** 2
        weighted, damping = design[:, : 2 + _TERMS].T * weights, np.array([1e-6] * count + [doubt] * _TERMS)
        sums = np.array([weighted[:, a:b] @ design[a:b] for a, b in spans])
        pulls = np.zeros((len(damping), differences.shape[1]))
        np.add.at(pulls, unknowns, sums[..., 2 + _TERMS :])
        vignette = solved(sums[..., : 2 + _TERMS], unknowns, damping, pulls.mean(axis=1, keepdims=True))[count:]
        np.subtract.at(pulls, ends, sums[:, :2, 2 : 2 + _TERMS] @ vignette)
        offsets = solved(sums[:, :2, :2], ends, damping[:count], pulls[:count])
        left = np.abs(offsets[owners[:, 0]] - offsets[owners[:, 1]] + terms @ vignette - differences).mean(axis=1)
        weights = 1 / (1 + (left / (2 * middle(left) + 1e-9)) ** 2)
    before = np.abs(values[:, 0] - values[:, 1]).mean(axis=1)
    return Levels(gains, offsets - np.median(offsets, axis=0), vignette, middle(before), middle(left))


def _samples(frames: Sequence[Frame], places: Array, coarse: Sequence[Array], link: Link) -> tuple[Array, Array]:
    """Return, for points all over an overlap, the difference of the vignette's terms, and both frames' values."""
    first, second = frames[link.first], frames[link.second]
    starts = _GRID * first.size
    ends = mapped(np.linalg.solve(places[link.second], places[link.first]), starts)
    sides = []
    for index, points in ((link.first, starts), (link.second, ends)):
        spots = (points / frames[index].size * coarse[index].shape[1::-1] - 0.5).astype(np.float32)
        sides.append(cv2.remap(coarse[index], spots[None], None, cv2.INTER_LINEAR, borderValue=(np.nan,) * 4))
    values = np.stack(sides, axis=2).reshape(len(starts), 2, -1)
    kept = np.flatnonzero(np.isfinite(values).all(axis=(1, 2)))
    kept = kept[np.linspace(0, len(kept) - 1, min(len(kept), _SAMPLES)).astype(int)]
    return _terms(first, starts[kept]) - _terms(second, ends[kept]), values[kept].astype(float)


def _gains(count: int, ends: Array, samples: Sequence[tuple[Array, Array]]) -> Array:
    spreads = [
        np.ptp(np.percentile(own[..., 0], [15, 85], axis=0), axis=0) if len(own) else (0, 0) for _, own in samples
    ]
    ratios, signs = -np.diff(np.log(np.array(spreads) + 1.0), axis=1), np.array([1.0, -1.0])
    blocks, pulls = np.tile(np.outer(signs, signs), (len(ends), 1, 1)), (ratios * signs).ravel()
    return np.asarray(np.exp(solved(blocks, ends, np.full(count, 0.01), np.bincount(ends.ravel(), pulls, count))))
