"""Whether the ground itself changed between two flights, by the pictures that their GeoPackages hold.

A model misses some buildings and some damage in every flight. Without this, each miss would be a change.
"""

import cv2
import numpy as np
import shapely
from affine import Affine

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import transformed
from geofacade.geo.outlines import painted
from geofacade.geo.thumbnail import Thumbnail
from geofacade.store.pictures import Picture

_ACROSS = 8
_MOST_STEADY = 2000
_ENOUGH_STEADY = 10
_LEAST_CHANGE = 12.0  # in levels of 255
_USUAL, _BEYOND_USUAL = 90, 1.6
_SLACK_PX = 8
_LEAST_ROOF_CHANGE = 14.0


class Looks:
    """Two flights, and how much the buildings that both have differ between them."""

    def __init__(self, flights: tuple[list[Thumbnail], list[Thumbnail]], old: Geometries, new: Geometries) -> None:
        """Take the outlines of those buildings, each where its own flight has it."""
        self._flights, step = flights, len(old) // _MOST_STEADY + 1
        self._light, self._limit = np.vstack([np.eye(3), np.zeros(3)]), _LEAST_CHANGE
        before, after = self._colours(old[::step], new[::step])
        seen = np.isfinite(before + after).all(axis=2)
        if seen.any(axis=1).sum() >= _ENOUGH_STEADY:
            self._light[3] = np.median((after - before)[seen], axis=0)
            change = self._change(before, after)
            steady = seen & (change <= np.nanpercentile(change, 75))[:, None]  # some roofs have changed
            self._light = _light(before[steady], after[steady])
            self._limit = max(_LEAST_CHANGE, _BEYOND_USUAL * np.nanpercentile(self._change(before, after), _USUAL))

    def same(self, old: Geometries, new: Geometries) -> Array:
        """Return for each place, given as in both flights, whether both saw it and it looks alike."""
        return np.asarray(self._change(*self._colours(old, new)) < self._limit)

    def same_roof(self, old: Picture, new: Picture, step: Affine, patch: shapely.Geometry) -> bool:
        """Return whether a patch of the new picture looks alike in the old. `step` leads from its map to the old's."""
        after = cv2.GaussianBlur(new.rgb.astype(np.float32), (0, 0), 1.5)
        to_old = ~old.transform @ step @ new.transform @ Affine.translation(0.5 - _SLACK_PX, 0.5 - _SLACK_PX)
        matrix, (rows, columns) = np.reshape((Affine.translation(-0.5, -0.5) @ to_old)[:6], (2, 3)), after.shape[:2]
        size, flags = (columns + 2 * _SLACK_PX, rows + 2 * _SLACK_PX), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        relit = (old.rgb @ self._light[:3] + self._light[3]).astype(np.float32)
        wide = cv2.GaussianBlur(cv2.warpAffine(relit, matrix, size, None, flags, cv2.BORDER_REPLICATE), (0, 0), 1.5)
        left, top = cv2.minMaxLoc(cv2.matchTemplate(wide, after, cv2.TM_CCOEFF_NORMED))[3]  # roofs lean
        before = wide[top : top + rows, left : left + columns]
        cloud = np.clip(np.median((after + 1) / (before + 1)), 0.85, 1.15)
        mask, x, y = painted(transformed(patch, ~new.transform), after.shape)
        steps = np.abs(before * cloud - after).max(axis=2)[y : y + mask.shape[0], x : x + mask.shape[1]][mask > 0]
        return bool(steps.size and np.percentile(steps, 75) < _LEAST_ROOF_CHANGE)

    def _colours(self, old: Geometries, new: Geometries) -> tuple[Array, Array]:
        """Return the colours at the same points within each outline, and NaN for those beyond it or not seen."""
        boxes, shares = shapely.bounds(new), (np.mgrid[:_ACROSS, :_ACROSS].reshape(2, -1).T + 0.5) / _ACROSS
        points = boxes[:, None, :2] + shares * (boxes[:, None, 2:] - boxes[:, None, :2])
        points[~shapely.contains_xy(new[:, None], points[..., 0], points[..., 1])] = np.nan
        back = (shapely.bounds(old) - boxes).reshape(-1, 2, 2).mean(axis=1, keepdims=True)
        return _sampled(self._flights[0], points + back), _sampled(self._flights[1], points)

    def _change(self, before: Array, after: Array) -> Array:
        steps = np.abs(before @ self._light[:3] + self._light[3] - after).max(axis=2, initial=0)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nansum(steps, axis=1) / np.isfinite(steps).sum(axis=1))


def _light(before: Array, after: Array) -> Array:
    """Return the gain and offset of each colour that take one flight's light to the other's."""
    gain = ((after.std(axis=0) + 2) / (before.std(axis=0) + 2)).clip(0.5, 2)
    return np.vstack([np.diag(gain), np.median(after - before * gain, axis=0)])


def _sampled(flights: list[Thumbnail], points: Array) -> Array:
    colours = np.full((*points.shape[:2], 3), np.nan)
    for flight in flights:
        layers, matrix = flight.smooth(0.7), np.reshape((~flight.transform)[:6], (2, 3))
        places = np.nan_to_num(points @ matrix[:, :2].T + matrix[:, 2] - 0.5, nan=-9).astype(np.float32)
        for start in range(0, len(points), 30_000):  # OpenCV's limit of rows
            part = np.s_[start : start + 30_000]
            values = cv2.remap(layers, places[part, :, 0], places[part, :, 1], cv2.INTER_LINEAR)
            seen = values[..., 3] > 0.6
            colours[part][seen] = values[seen, :3] / values[seen, 3:]
    return colours
