"""Thermograms as the networks see them. Each channel is in units of its own spread, so counts serve as degrees do."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import blurred, middle

_CELL_PX = 8


def whole_scene(values: Array) -> Array:
    """Return RGB of the level, the coarse detail and the fine detail."""
    level = values - np.float32(middle(values))
    coarse, fine = level - _drift(level, np.ones_like(level), 1.2), level - blurred(level, 1.5)
    return np.asarray(cv2.merge([_as_bytes(each / _unit(each), 36) for each in (level, coarse, fine)]))


def masked_wall(values: Array, wall: Array) -> Array:
    """Return RGB of the contrast with the wall around, twice, and of its fine detail. What is not wall is black."""
    weight = wall.astype(np.float32)
    level = (values - np.float32(middle(values[wall]))) * weight
    rough = level - _drift(level, weight, 5)
    # The second time without what stands out, which would otherwise lose much of its contrast.
    contrast = level - _drift(level, weight / (1 + (rough / (2.5 * _unit(rough[wall]))) ** 2) ** 2, 3)
    fine = level - blurred(level, 1.5) / np.maximum(blurred(weight, 1.5), 1e-3)
    unit = _unit(contrast[wall])
    rgb = cv2.merge([_as_bytes(contrast / unit, 30), _as_bytes(contrast / unit / 12, 80), _as_bytes(fine / unit, 45)])
    return np.asarray(rgb * wall[..., None])


def _drift(values: Array, weight: Array, sigma_cells: float) -> Array:
    size = [max(side // _CELL_PX, 1) for side in values.shape[::-1]]
    total, share = (
        blurred(cv2.resize(each, size, interpolation=cv2.INTER_AREA), sigma_cells) for each in (values * weight, weight)
    )
    return np.asarray(cv2.resize(total / (share + 1e-6), values.shape[::-1]))


def _unit(values: Array) -> float:
    """Return the usual distance from zero. The mean keeps it above zero where most of a picture is of one level."""
    sample = np.abs(values.ravel()[::7])
    return middle(sample) + 0.1 * float(sample.sum()) / max(sample.size, 1) + 1e-9


def _as_bytes(values: Array, gain: float) -> Array:
    return np.asarray((128 + gain * np.arcsinh(values)).clip(16, 255).astype(np.uint8))
