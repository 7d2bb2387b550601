"""What is found in a frame's fine pattern: points to match it by, and straight edges to turn it face-on by."""

from dataclasses import dataclass

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import blurred, middle
from geofacade.inference.pictures import resized

_LEVELS = ((320, 300), (224, 150))
"""The longer side of each copy that is searched, and how many points it gives."""
_RIM_PX = 6
_DESCRIBED_PX = 3.0
_SHORTEST_PX, _LINES_A_FRAME = 30, 40


@dataclass(frozen=True)
class Features:
    """Points, and a unit vector that describes the pattern around each."""

    points: Array
    descriptors: Array

    @classmethod
    def of(cls, detail: Array, *, any_turn: bool) -> Features:
        """Describe the strongest blobs as SIFT does. Its own search for them takes five times as long.

        Cameras are mostly held level, and points that are described as they lie are told apart far better.
        """
        points, descriptors, longest = [np.zeros((0, 2))], [np.zeros((0, 128), np.float32)], max(detail.shape)
        for side_px, count in _LEVELS:
            small = resized(detail, side_px / longest)
            smooth = blurred(small.astype(np.float32), 1.2)
            (x, y), exact = _blobs(smooth, count)
            turns = np.zeros(len(x))
            if any_turn:
                wide = blurred(smooth, 2.5)
                turns = np.degrees(np.arctan2(wide[y + 1, x] - wide[y - 1, x], wide[y, x + 1] - wide[y, x - 1])) % 360
            spots = [cv2.KeyPoint(a, b, _DESCRIBED_PX, turn) for a, b, turn in np.column_stack([x, y, turns]).tolist()]
            if spots:
                described = cv2.SIFT.create(nOctaveLayers=1).compute(small, spots)[1]
                points.append((exact + 0.5) * np.divide(detail.shape, small.shape)[::-1])
                descriptors.append(np.sqrt(described / (described.sum(axis=1, keepdims=True) + 1e-6)))
        return cls(np.concatenate(points), np.concatenate(descriptors))


def _blobs(smooth: Array, count: int) -> tuple[tuple[Array, Array], Array]:
    """Return the columns and rows where the determinant of the Hessian is greatest, and those points between pixels."""
    across, down, both = (cv2.Sobel(smooth, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    strength = across * down - both * both
    is_peak = (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))) & (strength > 1)
    y, x = np.add(np.nonzero(is_peak[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX]), _RIM_PX)
    best = np.argsort(-strength[y, x], kind="stable")[:count]
    x, y = x[best], y[best]
    before, after = (np.array([strength[y, x + step], strength[y + step, x]]) for step in (-1, 1))
    return (x, y), ((x, y) + (after - before) / (4 * strength[y, x] - 2 * (before + after) + 1e-6)).T


def detail_of(values: Array) -> Array:
    """Return the fine pattern of floats or RGBA as bytes: equally strong everywhere, and 128 where there is none."""
    if values.ndim == 3:
        shown, grey = values[..., 3] == 255, cv2.cvtColor(values, cv2.COLOR_RGBA2GRAY).astype(np.float32)
    else:
        shown = np.isfinite(values)
        grey = values - np.float32(middle(values[::4, ::4][shown[::4, ::4]]))
    if shown.all():
        fine = blurred(grey, 0.9) - blurred(grey, 4)
    else:
        grey[~shown], weight = 0, shown.astype(np.float32)
        near, far = (blurred(grey, sigma_px) / (blurred(weight, sigma_px) + 1e-6) for sigma_px in (0.9, 4))
        fine = (near - far) * weight
    strength: Array = cv2.blur(cv2.blur(np.abs(fine), (13, 13)), (13, 13))
    strength += 0.5 * middle(strength[::4, ::4][shown[::4, ::4]]) + 1e-12
    return np.asarray(cv2.addWeighted(fine / strength, 36, fine, 0, 128, dtype=cv2.CV_8U))


def lines_of(detail: Array) -> Array:
    """Return the two ends of the longest straight edges, but none along the picture's own rim."""
    size, half = np.array(detail.shape[::-1]), resized(detail, 0.5)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE, quant=4).detect(half)[0]
    ends = (np.reshape([] if found is None else found, (-1, 2, 2)) + 0.5) * size / half.shape[::-1]
    lengths = np.hypot(*(ends[:, 1] - ends[:, 0]).T)
    lengths *= (np.abs(ends.mean(axis=1) - size / 2) < size / 2 - 12).all(axis=1)
    longest = np.argsort(-lengths, kind="stable")[:_LINES_A_FRAME]
    return np.asarray(ends[longest[lengths[longest] > _SHORTEST_PX]])


def sharpness_of(values: Array) -> float:
    """Return the ratio of a thermogram's finest detail to the next: 0.8 as a rule, and 0.5 if it is blurred."""
    fine, middling, coarse = (blurred(values, sigma_px)[::4, ::4] for sigma_px in (0.9, 1.8, 3.6))
    shown = np.isfinite(coarse)
    return middle(np.abs(fine - middling)[shown]) / (middle(np.abs(middling - coarse)[shown]) + 1e-12)
