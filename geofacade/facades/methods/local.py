"""What stands out from the nearby sound surface of the same component, and is no fixture."""

from collections.abc import Iterator

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.form import Form
from geofacade.facades.methods.contrast import MARGIN_PX, RING_PX, Contrast
from geofacade.facades.methods.pixels import (
    blurred,
    cropped,
    fringe,
    grown,
    middle,
    padded,
    quantile,
    sharpness,
    spread,
)
from geofacade.facades.methods.view import OPENINGS, Mark, Marked, View
from geofacade.geo.outlines import regions, trace

LEAST_K = 0.8
"""A little under the 1 K of the standards, since the reference leans towards an anomaly."""

_NOISES = {True: 3.0, False: 5.5}
_LEAST_PX = 100
_FIXTURE_PX = 32
_STRIP_PX = 20
_SHARP = 0.13
_ROUGH = 1.8
_BESIDE = 0.2
_FRAME_PX = 12
# Sills, eaves and corners hide the cold sky from the wall beside them, and window frames mirror it.
_UNDER_THINGS, _BESIDE_THINGS, _ON_FRAMES = 1.6, 1.1, 3.0


def least_contrast(view: View, noise: float) -> float:
    """Return the contrast that counts on a surface with some noise."""
    return max(LEAST_K if view.degrees else view.least_contrast, _NOISES[view.degrees] * noise, 1e-6)


def local(view: View) -> Marked:
    """Mark what differs by 0.8 K and three times the noise or, with no degrees, by five and a half times the noise."""
    has_windows = view.certainty is not None and not set(OPENINGS).isdisjoint(view.components or ())
    marks, reference, examined, least = [], view.fine.copy(), np.zeros_like(view.valid), least_contrast(view, 0)
    for name, surface in view.surfaces.items():
        if np.count_nonzero(surface) < 4 * _LEAST_PX:
            continue
        contrast, sound = Contrast.of(view, surface, least_contrast(view, 0))
        least = least_contrast(view, noise := contrast.noise)
        np.copyto(reference, sound, where=surface)
        examined |= surface
        for sign, signed in ((1, contrast), (-1, -contrast)):
            for region, where, top in signed.peaks(least):
                if np.count_nonzero(region) < _LEAST_PX:
                    continue
                near, form = signed[where], Form.of(trace([(region.view(np.uint8), 0, 0)])[0])
                is_lost = sign == (view.loss_sign or 1)
                is_window = has_windows and _is_pane(region, near, form, noise * (is_lost and view.degrees))
                is_plant = not is_lost and _is_plant(region, near, view.fine[where] - sound[where])
                is_thing = is_window or is_plant or _is_thing(region, near, form, top)
                if _stands_out(region, near, form, top, least) and not is_thing:
                    region = _evened(region, contrast.surface[where])
                    region |= grown(region, MARGIN_PX) & surface[where] & ~contrast.surface[where]
                    marks.append(Mark(cropped(region, where), name, top / (top + least)))
    marks += _on_frames(view, reference, _ON_FRAMES * least, marks)
    return Marked(marks=marks, reference=reference, examined=examined)


def _stands_out(region: Array, contrast: Contrast, form: Form, top: float, least: float) -> bool:
    """Whether the wall falls away all round a region, and by more than shelter explains."""
    ring = grown(region, RING_PX) & ~grown(region, RING_PX // 2 + 1) & contrast.surface
    tail = 0.45 if form.width > 3 * _STRIP_PX else 0.35  # a broad hump falls away slowly
    if np.count_nonzero(ring) < 20 or quantile(contrast.smooth[ring], 0.75) > tail * top:
        return False
    is_strip = form.breadth < _STRIP_PX and form.length > 3 * form.breadth and form.fill > 0.45
    if not is_strip and _open_share(region, contrast.surface) < _BESIDE:
        return True
    _, _, across, down = cv2.boundingRect(region.view(np.uint8))
    is_level = across > down and form.width < _STRIP_PX
    return top >= least * (_UNDER_THINGS if is_level else _BESIDE_THINGS)


def _is_thing(region: Array, contrast: Contrast, form: Form, top: float) -> bool:
    """Whether a region is something on the wall or beyond it, and no pattern of heat within it."""
    edge, beside = sharpness(region, contrast.fine, contrast.surface), _open_share(region, contrast.surface)
    is_fixture = edge > _SHARP and form.length < _FIXTURE_PX
    is_pipe_or_joint = form.width < 11 and form.is_straight and beside < _BESIDE and edge > 1.5 * _SHARP
    is_shadow_or_other_face = form.width > 2 * _STRIP_PX and edge > 0.7 * _SHARP and beside > 0.35
    within = (contrast.fine - contrast.smooth)[grown(region, -4)]
    is_rough = within.size > _LEAST_PX / 2 and spread(within - middle(within)) > max(
        _ROUGH * contrast.grain, 0.05 * top
    )
    return is_fixture or is_pipe_or_joint or is_shadow_or_other_face or is_rough


def _is_pane(region: Array, contrast: Contrast, form: Form, noise: float) -> bool:
    """Whether a region is a sharp box within which the wall, with its own grain and noise, does not go on.

    With no `noise`, every such box is one: a camera that draws a picture evens out the grain of glass and wall.
    """
    if not form.is_box or sharpness(region, contrast.fine, contrast.surface) < 0.7 * _SHARP:
        return False
    inner = grown(region, -6)
    level, grain = contrast.smooth[inner], spread((contrast.fine - contrast.smooth)[inner])
    is_even = quantile(np.abs(level - middle(level)), 0.95) < 3 * noise
    return not (is_even and 0.75 * contrast.grain < grain < 1.3 * contrast.grain)


def _is_plant(region: Array, contrast: Contrast, unmasked: Array) -> bool:
    """Whether a region has a fringe and does not lie wholly within the wall, as a bush that stands before it."""
    return _open_share(region, contrast.surface) > 0.08 and fringe(region, unmasked) > 1.15 * _SHARP


def _open_share(region: Array, surface: Array) -> float:
    """Return the share of a region's edge beyond which there is no surface."""
    region, surface = np.pad(region, 3), np.pad(surface, 3)
    return float(np.mean(~surface[grown(region, 3) & ~region]))


def _evened(region: Array, surface: Array) -> Array:
    """Take from a broad region's outline the teeth that bricks and noise give it."""
    width = 2 * np.count_nonzero(region) / np.count_nonzero(region & ~grown(region, -1))
    if width < _FRAME_PX:
        return region
    share, weight = (blurred(mask.astype(np.float32), min(width / 6, 4)) for mask in (region, surface))
    return np.asarray((share > weight / 2) & surface)


def _on_frames(view: View, reference: Array, least: float, on_walls: list[Mark]) -> Iterator[Mark]:
    """Compare the frame of each window and door with the rest of it. Glass is a mirror, and is left out."""
    if not view.components or view.certainty is not None or not view.loss_sign:
        return
    taken = np.zeros_like(view.valid)
    for mark in on_walls:
        mask, where = padded(mark.patch, 0, taken.shape)
        taken[where] |= mask
    for name in sorted(set(OPENINGS) & set(view.components)):
        for patch in regions(view.components[name] & view.valid, 4 * _LEAST_PX):
            mask, where = padded(patch, RING_PX, taken.shape)
            frame = grown(mask, -MARGIN_PX) & ~grown(mask, -_FRAME_PX)
            level = middle(view.fine[where][frame])
            reference[where][mask] = level
            contrast = Contrast.against(view.loss_sign * view.fine[where], view.loss_sign * level, frame, 0)
            for region, (rows, columns), top in contrast.peaks(max(least, 3 * contrast.noise)):
                whole = np.zeros_like(mask)
                whole[rows, columns] = region
                if np.count_nonzero(region) >= _LEAST_PX and not taken[where][grown(whole, 3 * MARGIN_PX)].any():
                    yield Mark(cropped(whole, where), name, top / (top + least))
