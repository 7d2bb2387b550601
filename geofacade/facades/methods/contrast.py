"""Regions that stand out from the sound surface around them, each outlined where it has half of its contrast."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import Where, blurred, grown, padded, quantile, spread
from geofacade.facades.methods.reference import sound_wall
from geofacade.facades.methods.view import View
from geofacade.geo.outlines import regions

MARGIN_PX = 2
"""Left out along the edge of a surface, where pixels mix it with its neighbour."""

RING_PX = 13
_PEAK_PX = 20


@dataclass(frozen=True)
class Contrast:
    """How much warmer than sound each pixel of a surface is. Off the surface it is 0."""

    surface: Array
    fine: Array
    smooth: Array
    grain: float
    """The spread of bricks, tiles and the sensor's noise, which `smooth` evens out."""

    @classmethod
    def of(cls, view: View, mask: Array, least: float) -> tuple[Contrast, Array]:
        """Return the contrast within a component, and the reference that it is measured from."""
        inner = grown(mask, -MARGIN_PX)
        grain = spread((view.fine - view.soft)[::3, ::3][inner[::3, ::3]])
        reference, seams = sound_wall(view.fine, inner, least, view.loss_sign)
        return cls.against(view.fine, reference, inner & ~seams, grain), reference

    @classmethod
    def against(cls, values: Array, reference: Array | float, surface: Array, grain: float) -> Contrast:
        """Return the contrast of values with a known reference."""
        weight = surface.astype(np.float32)
        fine = (values - reference) * weight
        return cls(surface, fine, blurred(fine, 1.7) * weight / np.maximum(blurred(weight, 1.7), 0.3), grain)

    @property
    def noise(self) -> float:
        """The spread of sound surface."""
        return spread(self.smooth[::3, ::3][self.surface[::3, ::3]])

    def __neg__(self) -> Contrast:
        return replace(self, fine=-self.fine, smooth=-self.smooth)

    def __getitem__(self, where: Where) -> Contrast:
        return Contrast(self.surface[where], self.fine[where], self.smooth[where], self.grain)

    def peaks(self, least: float) -> Iterator[tuple[Array, Where, float]]:
        """Yield each region whose contrast reaches `least`: its mask with a margin, its place, and that contrast."""
        heights = np.maximum(self.smooth, self.fine - 2 * self.grain)  # smoothing would flatten a crack
        if np.count_nonzero(heights >= least) < _PEAK_PX:
            return
        for group in regions(heights > 0.45 * least, 2 * _PEAK_PX):
            mask, where = padded(group, RING_PX + 1, heights.shape)
            for region, top in _split(heights[where] * mask, least):
                yield region, where, top


def _split(heights: Array, least: float) -> list[tuple[Array, float]]:
    """Outline the peaks of one group, the highest first. A broad one takes in the small hot spots that lie on it."""
    left = heights > 0
    kept: list[tuple[Array, float]] = []
    while np.count_nonzero(strong := left & (heights >= least)) >= _PEAK_PX:
        top = float(np.partition(heights[strong], -_PEAK_PX)[-_PEAK_PX])
        for _ in range(2):  # the level of a region as a whole is surer than its highest pixels
            numbers: Array = cv2.connectedComponents((heights > top / 2).view(np.uint8))[1]
            region = numbers == np.bincount(numbers[strong & (heights >= top)]).argmax()
            top = min(top, max(quantile(heights[region & left], 0.85), least))
        apart = [(other, level) for other, level in kept if not region[other].any()]
        within = sum(np.count_nonzero(other & region) for other, _ in kept)
        if np.count_nonzero(region & left & (heights > 0.75 * top)) > 1.5 * within:
            kept = [*apart, (region, top)]
        left &= ~region
    return kept
