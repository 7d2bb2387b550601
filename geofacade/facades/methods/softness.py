"""Heat spreads within a wall, so its patterns are soft. What a network masks without a sharp edge is given back."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import blurred, grown, middle, padded, quantile
from geofacade.facades.methods.view import View
from geofacade.geo.outlines import regions

SURELY_WALL = 0.82

_SHARP_GRAINS = 1.8
_SHARP_RATIO = 0.43  # of fine to coarse detail: a step has 0.65, and a smooth hump 0.25
_LEAST_K = 0.01
_SOFT_RIM = 0.4


def soft_patches(view: View, certainty: Array) -> Array:
    """Return, at the size of a map of the chance to be wall, what is doubted there but runs smoothly into the wall."""
    found, doubted = np.zeros(certainty.shape, bool), certainty < SURELY_WALL
    if not doubted.any() or (sharp := _sharp_edges(view, certainty.shape)) is None:
        return found
    for patch in regions(doubted & ~sharp, 12):
        mask, where = padded(patch, 1, found.shape)
        rim = grown(mask, 1) & ~mask
        found[where] |= mask & (rim.any() and np.mean(~sharp[where][rim]) > _SOFT_RIM)
    return found


def _sharp_edges(view: View, shape: tuple[int, ...]) -> Array | None:
    """Return where fine detail is stronger than grain and soft patterns explain, or None if all is blurred."""
    size = view.soft.shape[1] // 2, view.soft.shape[0] // 2
    half = cv2.resize(view.soft, size, interpolation=cv2.INTER_AREA)
    fine = blurred(cv2.resize((view.fine - view.soft) ** 2, size, interpolation=cv2.INTER_AREA), 1.2)
    coarse = blurred((half - blurred(half, 1.7)) ** 2, 1.2)
    sample = fine[::2, ::2][view.valid[: 2 * size[1] : 4, : 2 * size[0] : 4]]
    grain, floor = quantile(sample[sample > 1e-3 * sample.mean()], 0.3) ** 0.5, _LEAST_K * view.degrees
    if middle(fine) < 0.7 * middle(coarse) and grain > floor + view.least_contrast / 80:
        return None
    excess = fine - np.maximum(
        _SHARP_RATIO**2 * coarse, max(_SHARP_GRAINS * grain, floor, view.least_contrast / 16) ** 2
    )
    return grown(grown(cv2.resize(excess, shape[::-1]) > 0, 2), -1)
