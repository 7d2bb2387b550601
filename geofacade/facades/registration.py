"""Where a photograph lies on the thermogram that was taken with it.

The two share no brightness, but their edges run the same ways. So each becomes a field of edge directions, which is
matched first as a whole, at many scales, and then block by block.
"""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import blurred, middle, warped
from geofacade.inference.pictures import resized

_FINE_PX, _COARSE_PX = 320, 64
_SHARES = 1.05 ** np.arange(-22, 6)  # of the photograph's width that the thermogram may show
_REACH = 0.14
_BLOCK_PX = 40
_SEARCHES_PX = (9, 3)
_NEAR_PX = 1.5
_LEAST_BLOCKS = 8
_LEAST_GAIN, _LEAST_SHARED = 0.2, 0.65
_MOST_BEND = 0.15


def register(values: Array, rgb: Array) -> Array | None:
    """Return the homography from a photograph's pixels to a thermogram's, or None if they do not show the same."""
    thermal = resized(values, _FINE_PX / max(values.shape))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    target = _directions(thermal)
    first = _roughly(target, grey)
    grey = resized(grey, min(1.3 * first[0, 0], 1))  # or the warp would skip pixels
    to_grey = _scaling(rgb.shape, grey.shape)
    matrix = first @ np.linalg.inv(to_grey)
    for search_px in _SEARCHES_PX:
        if (
            step := _by_blocks(
                target, _directions(warped(grey, matrix, thermal.shape, borderMode=cv2.BORDER_REPLICATE)), search_px
            )
        ) is None:
            return None
        matrix = step @ matrix
    corners = np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]], float) * thermal.shape[::-1]
    bend = np.abs(cv2.perspectiveTransform(corners, matrix @ to_grey @ np.linalg.inv(first)) - corners).max()
    source = _directions(warped(grey, matrix, thermal.shape, borderMode=cv2.BORDER_REPLICATE))
    if bend > _MOST_BEND * _FINE_PX or _gain(target, source) < _LEAST_GAIN or _shared(target, source) < _LEAST_SHARED:
        return None
    return np.asarray(_scaling(thermal.shape, values.shape) @ matrix @ to_grey)


def _scaling(old: tuple[int, ...], new: tuple[int, ...]) -> Array:
    return np.diag([new[1] / old[1], new[0] / old[0], 1])


def _directions(pixels: Array) -> Array:
    """Return the cosine and sine of twice each edge's angle, which are the same from dark to light as back."""
    smooth = blurred(pixels.astype(np.float32), 1.0)
    across, down = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    energy = across**2 + down**2
    energy += 4 * middle(energy) + 0.05 * float(energy.mean()) + 1e-12  # so that the grain of a wall counts little
    return np.asarray(cv2.merge([(across**2 - down**2) / energy, 2 * across * down / energy]))


def _roughly(target: Array, grey: Array) -> Array:
    """Return the scale and shift that fit best. Of a row of equal windows, the nearest is taken."""
    small = resized(target, _COARSE_PX / _FINE_PX)
    small = small - small.mean(axis=(0, 1))
    (height, width), reach = small.shape[:2], round(_REACH * _COARSE_PX)
    fields = [_directions(resized(grey, times * target.shape[1] / grey.shape[1])) for times in (1, 2)]
    fields = [resized(field, 1.4 * _COARSE_PX / _FINE_PX) for field in fields]
    away = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) / reach
    best, matrix = -np.inf, np.eye(3)
    for share in _SHARES:
        field, zoom = fields[int(share < 0.7)], width / share / grey.shape[1]
        corner = (np.array([width, height]) - zoom * np.array(grey.shape[::-1])) / 2
        centred = np.array([[zoom, 0, corner[0]], [0, zoom, corner[1]], [0, 0, 1]])
        placed = centred @ _scaling(field.shape, grey.shape) + [[0, 0, reach], [0, 0, reach], [0, 0, 0]]
        around = warped(field, placed, (height + 2 * reach, width + 2 * reach))
        scores = cv2.matchTemplate(around, small, cv2.TM_CCOEFF_NORMED) * (1 - 0.15 * away**2)
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        if score > best:
            best, matrix = score, centred - [[0, 0, x - reach], [0, 0, y - reach], [0, 0, 0]]
    return np.asarray(_scaling(small.shape, target.shape) @ matrix)


def _by_blocks(target: Array, source: Array, search_px: int) -> Array | None:
    """Return the homography that most blocks agree on."""
    source = np.pad(source, ((search_px,) * 2, (search_px,) * 2, (0, 0)))
    tops, lefts = (
        np.linspace(0, max(side - _BLOCK_PX, 0), max(side // 30, 1)).astype(int) for side in target.shape[:2]
    )
    pairs = []
    for top, left in ((top, left) for top in tops for left in lefts):
        block = target[top : top + _BLOCK_PX, left : left + _BLOCK_PX]
        around = source[top : top + _BLOCK_PX + 2 * search_px, left : left + _BLOCK_PX + 2 * search_px]
        scores = cv2.matchTemplate(around, block, cv2.TM_CCOEFF_NORMED)
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        if score > 0.2 and 0 < min(x, y) <= max(x, y) < 2 * search_px:
            centre = np.array([left, top]) + np.array(block.shape[1::-1]) / 2
            peak = x + _between(*scores[y, x - 1 : x + 2]), y + _between(*scores[y - 1 : y + 2, x])
            pairs.append((centre + peak - search_px, centre))
    if len(pairs) < _LEAST_BLOCKS:
        return None
    found, wanted = np.array(pairs, np.float32).swapaxes(0, 1)
    # Blocks on plain wall match nothing, so few may be left, and a homography would swing far beyond them.
    is_spread = len(pairs) > 3 * _LEAST_BLOCKS and (np.ptp(wanted, axis=0) > 0.6 * np.array(target.shape[1::-1])).all()
    if is_spread:
        step, agree = cv2.findHomography(found, wanted, cv2.RANSAC, _NEAR_PX)
    else:
        step, agree = cv2.estimateAffine2D(found.copy(), wanted.copy(), ransacReprojThreshold=_NEAR_PX)
    if step is None or agree.sum() < _LEAST_BLOCKS:
        return None
    return np.asarray(step if is_spread else np.vstack([step, (0, 0, 1)]))


def _between(before: float, peak: float, after: float) -> float:
    return float((before - after) / (2 * min(before - 2 * peak + after, -1e-6)))


def _gain(target: Array, source: Array) -> float:
    """Return how much better two fields agree than they do some pixels apart."""
    inner, apart = target[6:-6, 6:-6], [(0, 0), (0, 12), (12, 0), (12, 12)]
    inner = inner - inner.mean(axis=(0, 1))
    parts = (source[y : y + inner.shape[0], x : x + inner.shape[1]] for y, x in [(6, 6), *apart])
    scores = [np.vdot(inner, part) / (np.linalg.norm(inner) * np.linalg.norm(part) + 1e-9) for part in parts]
    return float(scores[0] - np.mean(scores[1:]))


def _shared(target: Array, source: Array) -> float:
    """Return the share of the thermogram's edges that lie where the photograph has like ones."""
    both, own, other = (
        cv2.resize(cv2.transform(a * b, np.ones((1, 2))), (8, 6), interpolation=cv2.INTER_AREA)
        for a, b in ((target, source), (target, target), (source, source))
    )
    return float(own[both > 0.25 * np.sqrt(own * other)].sum() / (own.sum() + 1e-9))
