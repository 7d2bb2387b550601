"""Whether a grey picture is a photograph. Light shows fine detail and thin, dark shadows, where heat is soft."""

from itertools import pairwise

import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import blurred

SURE, SURE_AT_A_SENSORS_SIZE = 1.0, 5.0

# A logistic regression, which benchmarks/greys.py fits and scores.
_WEIGHTS = np.array([-5.33, 9.32, 5.43, -2.11, 0.41, 3.26, -0.73, -4.31, -6.85, -0.4])
_SENSORS = {(120, 160), (192, 256), (240, 320), (256, 336), (288, 384), (348, 464), (360, 480), (480, 640), (512, 640)}
_MIDDLE_PX = 768


def traits_of(grey: Array) -> Array:
    """Return how detail falls off with its size, how sparse and how strong it is, whether it is mostly dark, and 1."""
    top, left = (max(side - _MIDDLE_PX, 0) // 2 for side in grey.shape)
    middle = grey[top : top + _MIDDLE_PX, left : left + _MIDDLE_PX].astype(np.float32)
    smooth = [each[::3, ::3] for each in (middle, *(blurred(middle, sigma_px) for sigma_px in (0.8, 1.6, 3.2, 6.4)))]
    details = np.array([finer - coarser for finer, coarser in pairwise(smooth)]).reshape(4, -1)
    means, spreads = np.abs(details).mean(axis=1) + 0.02, details.std(axis=1) + 0.02
    skews = (details * np.abs(details)).mean(axis=1) / spreads**2
    return np.concatenate(
        [np.log([*spreads[:3] / spreads[1:], *(means / spreads)[::2], *spreads[::2]]), skews[1:3], [1]]
    )


def is_photograph(grey: Array, size: tuple[int, int]) -> bool:
    """Judge a picture by a part of it. At a thermal sensor's size, or at twice that, it takes more to convince."""
    shorter, longer = sorted(size)
    fits_a_sensor = not _SENSORS.isdisjoint({(shorter, longer), (shorter / 2, longer / 2)})
    return bool(traits_of(grey) @ _WEIGHTS > (SURE_AT_A_SENSORS_SIZE if fits_a_sensor else SURE))
