"""The component paper's two workflows, and the hollow paper's rule. The numbers that they leave open are ours."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.contrast import Contrast
from geofacade.facades.methods.pixels import blurred, cropped, grown, middle, padded
from geofacade.facades.methods.view import WALL, Mark, Marked, View
from geofacade.geo.outlines import regions

HOLLOW_K = 1.0

_LEAST_PX = 100
_BINS = 256
_LEAST_MODE = 0.01
_DEEPEST_RIPPLE = 0.8


def whole_image(view: View) -> Marked:
    """Mark what lies beyond a threshold from the picture's own spread, and is enclosed by Canny's edges."""
    signed = (view.loss_sign or 1) * view.fine
    low, usual, beyond, high = np.percentile(signed[view.valid][::4], [2, 50, 84, 99.9])
    threshold = max(beyond, usual + 0.25 * (high - usual))
    grey = ((signed - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)
    edges = cv2.Canny(blurred(grey, 1.5), 15, 40, L2gradient=True) > 0
    raised = cv2.adaptiveThreshold(grey, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 51, -5).view(bool)
    near_edge, enclosed = grown(edges & grown(raised, 3), 4), np.zeros_like(edges)
    for patch in regions((signed > threshold) & view.valid, _LEAST_PX // 4):
        mask, where = padded(patch, 1, edges.shape)
        rim = mask & ~grown(mask, -1)
        enclosed[where] |= mask & (rim.any() and np.mean(near_edge[where][rim]) > 0.5)
    closed = grown(grown(enclosed, 3), -3) & view.valid
    reference = np.full_like(signed, middle(view.fine[view.valid & ~closed]))
    return Marked(marks=[Mark(p, WALL) for p in regions(closed, _LEAST_PX)], reference=reference, examined=view.valid)


def per_component(view: View) -> Marked:
    """Mark, in each component, what lies beyond the valley between its two main modes."""
    marks, reference, examined = [], view.fine.copy(), np.zeros_like(view.valid)
    for name, mask in (view.surfaces if view.components is None else view.components).items():
        values = view.fine[mask := mask & view.valid]
        examined |= mask
        if len(values) < _LEAST_PX or (threshold := valley(values)) is None:
            continue
        sign = view.loss_sign or (1 if np.mean(values > threshold) < 0.5 else -1)
        beyond = mask & (sign * (view.fine - threshold) > 0)
        reference[mask] = middle(view.fine[mask & ~beyond])
        smooth = grown(grown(grown(beyond, -1), 3), -2) & mask
        marks += [Mark(patch, name) for patch in regions(smooth, _LEAST_PX)]
    return Marked(marks=marks, reference=reference, examined=examined)


def valley(values: Array) -> float | None:
    """Return the rarest value between the two highest modes, or None if there is only one.

    A mode must hold a hundredth of the values, and stand clear of the valley beside it.
    """
    low, high = np.percentile(values, [0.2, 99.8]).tolist()
    counts, edges = np.histogram(values, _BINS, (low - 0.1 * (high - low), high + 0.1 * (high - low)))
    density = cv2.GaussianBlur(counts[None].astype(float), (0, 0), 4, borderType=cv2.BORDER_CONSTANT)[0]
    modes = np.flatnonzero((density[1:-1] > density[:-2]) & (density[1:-1] >= density[2:])) + 1
    modes = modes[np.argsort(-density[modes])]
    for other in modes[1:]:
        first, last = sorted((modes[0], other))
        lowest = np.flatnonzero(density[first:last] == density[first:last].min())
        place = first + lowest[len(lowest) // 2]
        share = (counts[place:] if other > place else counts[:place]).sum() / len(values)
        if share >= _LEAST_MODE and density[place] < _DEEPEST_RIPPLE * density[other]:
            return float(edges[place : place + 2].mean())
    return None


def hollows(view: View) -> Marked:
    """Mark what is 1 K or more above the sound wall around it, out to the middle of the transition zone."""
    marks, reference, examined = [], view.fine.copy(), np.zeros_like(view.valid)
    for name, surface in view.surfaces.items():
        contrast, sound = Contrast.of(view, surface, HOLLOW_K)
        np.copyto(reference, sound, where=surface)
        examined |= surface
        for region, where, _ in (-contrast if view.loss_sign < 0 else contrast).peaks(HOLLOW_K):
            if np.count_nonzero(region) >= _LEAST_PX:
                marks.append(Mark(cropped(region, where), name, is_linear=False))
    return Marked(marks=marks, reference=reference, examined=examined)
