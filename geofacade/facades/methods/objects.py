"""Wall, and what is not wall, told from a thermogram alone.

Heat spreads within a wall, so its patterns are soft. Windows, plants, pipes and roofs have sharp edges, and more of
them inside.
"""

from collections.abc import Callable

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import (
    blurred,
    grown,
    middle,
    padded,
    quantile,
    rim_of,
    sharpness,
    spread,
)
from geofacade.facades.methods.reference import sound_wall
from geofacade.facades.methods.view import View
from geofacade.geo.outlines import Patch, regions

_SHARP_GRAINS = 1.8
# Of fine to coarse detail: a step has 0.65, or less in a blurred picture, and a smooth hump 0.25.
_SHARP_RATIO, _BLURRED_RATIO = 0.43, 0.33
_EDGE_PX = 4
_THIN_PX = 6
_SKY_K = 8.0
_ROW_OF_WINDOWS = 3


def guess_components(view: View, least_for: Callable[[float], float]) -> tuple[Array, Array]:
    """Return masks of the wall, and of windows and doors. `least_for` gives the contrast that counts in a noise."""
    sharp = _sharp_edges(view, least_for(0))
    calm = regions(~grown(grown(sharp, 3), -3) & view.valid, sharp.size // 400)
    calm = [patch for patch in calm if not _is_sky(patch, view)]
    wall = np.zeros_like(sharp)
    if not calm:
        return wall, wall
    areas = np.array([cv2.countNonZero(patch[0]) for patch in calm])
    is_large, parts = areas >= areas.max() / 4, [padded(patch, 0, wall.shape) for patch in calm]
    for (mask, where), large in zip(parts, is_large, strict=True):
        wall[where][mask] = large
    contrast = view.soft - sound_wall(view.fine, wall, least_for(0), view.loss_sign)[0]
    least = least_for(spread(contrast[wall]))
    for (mask, where), area, large in zip(parts, areas, is_large, strict=True):  # joints and pipes divide a wall
        agrees = np.mean(np.abs(contrast[where][mask]) < 0.7 * least)
        wall[where][mask] = area == areas.max() or (agrees > (0.3 if large else 0.6) and area > wall.size / 100)
    # Thin things, cracks among them, are judged later by their outlines.
    things = _solid(~grown(wall, _EDGE_PX) & view.valid, _THIN_PX)
    plain = _plain_patches(contrast, least, things, sharp) | _plain_patches(-contrast, least, things, sharp)
    things &= grown(grown(things & ~plain, _EDGE_PX), -_EDGE_PX)  # a window's bars are no patch
    things, openings = _solid(things, _THIN_PX), np.zeros_like(wall)
    for patch in filter(_is_box, regions(_solid(things, 2 * _THIN_PX), 0)):
        mask, where = padded(patch, 0, wall.shape)
        # The sky, the ground and roofs run from side to side.
        openings[where] |= mask & (mask.shape[1] < 0.6 * wall.shape[1])
    return view.valid & ~things, grown(openings, _EDGE_PX)  # a plain patch beside a window takes its frame


def _sharp_edges(view: View, least: float) -> Array:
    """Return where fine detail is stronger than the wall's own grain and than soft patterns explain."""
    soft = view.soft
    size = soft.shape[1] // 2, soft.shape[0] // 2
    half = cv2.resize(soft, size, interpolation=cv2.INTER_AREA)
    fine = blurred(cv2.resize((view.fine - soft) ** 2, size, interpolation=cv2.INTER_AREA), 1.2)
    coarse = blurred((half - blurred(half, 1.7)) ** 2, 1.2)
    sample = fine[::2, ::2][view.valid[: 2 * size[1] : 4, : 2 * size[0] : 4]]
    grain = quantile(sample[sample > 1e-3 * sample.mean()], 0.3) ** 0.5
    ratio = _BLURRED_RATIO if middle(fine) < 0.7 * middle(coarse) and grain > 0.012 * least else _SHARP_RATIO
    excess = fine - np.maximum(
        ratio**2 * coarse, max(_SHARP_GRAINS * grain, 0.012 * least, view.least_contrast / 16) ** 2
    )
    return np.asarray(cv2.resize(excess, soft.shape[::-1]) > 0)


def _solid(mask: Array, radius_px: int) -> Array:
    return grown(grown(mask, -radius_px), radius_px)


def _is_sky(patch: Patch, view: View) -> bool:
    mask, where = padded(patch, 0, view.fine.shape)
    if where[0].start > 2 * _EDGE_PX or where[0].stop == len(view.fine):
        return False
    rest = view.valid.copy()
    rest[where] &= ~mask
    if np.count_nonzero(rest) < 0.15 * rest.size:
        return False
    low, usual, high = np.percentile(view.fine[::4, ::4][rest[::4, ::4]], [10, 50, 90])
    return bool(middle(view.fine[where][mask]) < usual - (_SKY_K if view.degrees else high - low))


def _plain_patches(contrast: Array, least: float, things: Array, sharp: Array) -> Array:
    """Return what only its own sharp outline made a thing of, such as lost render. A row of equal boxes is windows."""
    plain = [patch for patch in regions(contrast > 0.6 * least, 150) if _is_plain(patch, contrast, things, sharp)]
    is_window, found = [_is_window(patch, contrast) for patch in plain], np.zeros_like(things)
    sizes = np.array([patch[0].shape for patch in plain]).reshape(-1, 2)[is_window]
    for patch, may_be_window in zip(plain, is_window, strict=True):
        if not may_be_window or np.isclose(sizes, patch[0].shape, rtol=0.2).all(axis=1).sum() < _ROW_OF_WINDOWS:
            mask, where = padded(patch, 2 * _EDGE_PX, things.shape)
            found[where] |= grown(mask, 2 * _EDGE_PX) & (contrast[where] > -0.5 * least)
    return found


def _is_plain(patch: Patch, contrast: Array, things: Array, sharp: Array) -> bool:
    """Whether a patch that was taken for a thing lies within the wall, and has no edges but its outline."""
    mask, where = padded(patch, 3 * _EDGE_PX, things.shape)
    if not (things[where] & mask).any():
        return False
    values = contrast[where]
    level = quantile(values[mask], 0.7)
    core = mask & (values > level / 2)
    ring, inner = grown(core, 3 * _EDGE_PX) & ~grown(core, 2 * _EDGE_PX), grown(core, -_EDGE_PX)
    if np.count_nonzero(inner) < 0.25 * np.count_nonzero(core) or not ring.any() or np.mean(things[where][ring]) > 0.55:
        return False
    deep = sharp[where][grown(inner, -_EDGE_PX)]
    return bool(np.std(values[inner]) < 0.22 * level and deep.sum() <= 0.1 * deep.size)


def _is_window(patch: Patch, contrast: Array) -> bool:
    mask, where = padded(patch, _EDGE_PX, contrast.shape)
    core = mask & (contrast[where] > middle(contrast[where][mask]) / 2)
    return _is_box(patch) and sharpness(core, contrast[where], np.ones_like(mask)) > 0.13


def _is_box(patch: Patch) -> bool:
    sides = cv2.minAreaRect(rim_of(patch[0]))[1]
    return cv2.countNonZero(patch[0]) > 0.8 * sides[0] * sides[1] and min(sides) > 0.2 * max(sides)
