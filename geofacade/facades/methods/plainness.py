"""A plain box or band looks to a network like a window or eaves. But those have parts, and hide the wall's grain."""

import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.local import least_contrast
from geofacade.facades.methods.pixels import blurred, grown, padded, quantile, spread
from geofacade.facades.methods.reference import sound_wall
from geofacade.facades.methods.softness import SURELY_WALL
from geofacade.facades.methods.view import View
from geofacade.geo.outlines import regions

_LEAST_PX = 200
_EDGE_PX, _RING_PX = 3, 7
_EVEN, _LEVEL = 0.25, 0.06  # of its contrast
_MOST_CUT = 0.25
_GRAINS = (0.7, 1.4)


def without_plain_patches(view: View, certainty: Array) -> Array | None:
    """Return `view.small` without the doubted patches that are only the same wall, warmer. None if there are none.

    Such a patch has one level and the wall's own grain, and there is even wall all round it.
    """
    sign, is_sure = view.loss_sign or 1, certainty > SURELY_WALL
    if np.count_nonzero(~is_sure) < _LEAST_PX or np.count_nonzero(is_sure) < 4 * _LEAST_PX:
        return None
    smooth = blurred(view.small, 1.0)
    reference = sound_wall(smooth, is_sure, least_contrast(view, 0), view.loss_sign)[0]
    contrast, grain, flattened = sign * (smooth - reference), view.small - smooth, None
    least = least_contrast(view, spread(contrast[is_sure]))
    for patch in regions(contrast > 0.6 * least, _LEAST_PX):
        mask, where = padded(patch, _RING_PX, smooth.shape)
        own, top = contrast[where], quantile(contrast[where][mask], 0.7)
        mask = mask & (own > top / 2)
        inner, ring = grown(mask, -_EDGE_PX), grown(mask, _RING_PX) & ~grown(mask, _EDGE_PX)
        if top < least or np.mean(is_sure[where][mask]) > 0.5 or min(inner.sum(), ring.sum()) < _LEAST_PX / 4:
            continue
        around, within = (quantile(np.abs(each), 0.95) for each in (own[ring], own[inner] - top))
        is_even = around < _EVEN * top and max(within, quantile(own[mask], 0.95) - top) < _LEVEL * top + around
        grains = [spread(grain[where][part]) + top / 500 for part in (inner, ring)]
        if is_even and _GRAINS[0] < grains[0] / grains[1] < _GRAINS[1] and _cut_share(mask) < _MOST_CUT:
            flattened, near = view.small.copy() if flattened is None else flattened, grown(mask, _EDGE_PX)
            flattened[where][near] = reference[where][near] + np.resize(grain[where][ring], np.count_nonzero(near))
    return flattened


def _cut_share(mask: Array) -> float:
    """Return the share of an outline that is the picture's own rim, beyond which the rest of a window may lie."""
    within, edge = (np.count_nonzero(each & ~grown(each, -1)) for each in (mask, np.pad(mask, 1)))
    return float(1 - within / edge)
