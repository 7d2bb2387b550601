"""A coarse picture of a flight, by which it is known again after it is renamed, cropped or compressed."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from affine import Affine

from geofacade.arrays import Array
from geofacade.geo.grid import Grid
from geofacade.geo.reader import Tile

_PIXEL_M = 1.6
_MAX_PIXELS = 2048**2
_MAX_FACTOR = 64
_MEAN_CHANGE = 4  # in levels of 255; other light, or a metre's shift, changes more
_LOCAL_CHANGE = 32
_LOCAL_PIXELS = 8


@dataclass(frozen=True)
class Thumbnail:
    """Colours, pure black where nothing was seen."""

    rgb: Array
    transform: Affine

    @classmethod
    def blank(cls, grid: Grid) -> "Thumbnail":
        """Return an empty thumbnail for the tiles of a grid."""
        least = max(_PIXEL_M / grid.resolution_m, math.sqrt(grid.width * grid.height / _MAX_PIXELS), 1)
        coarse = grid.coarsened(*[min(2 ** round(math.log2(least)), _MAX_FACTOR)] * 2)
        return cls(np.zeros((coarse.height, coarse.width, 3), np.uint8), coarse.transform)

    def add(self, tile: Tile, grid: Grid) -> None:
        """Paint in one tile of the grid."""
        factor = round(math.sqrt(self.transform.determinant / grid.transform.determinant))
        left, top, right, bottom = tile.window
        x0, y0, x1, y1 = -(-left // factor), -(-top // factor), right // factor, bottom // factor
        if x0 < x1 and y0 < y1:
            whole = np.s_[y0 * factor - top : y1 * factor - top, x0 * factor - left : x1 * factor - left]
            small = cv2.resize(tile.rgb[whole], (x1 - x0, y1 - y0), interpolation=cv2.INTER_AREA)
            small[(small.max(axis=2) < 3) | (small.min(axis=2) > 252)] = 0  # perhaps a collar
            if tile.valid is not None:
                small[cv2.resize(tile.valid[whole], small.shape[1::-1], interpolation=cv2.INTER_AREA) < 255] = 0
            self.rgb[y0:y1, x0:x1] = small

    def compare(self, other: "Thumbnail") -> bool | None:
        """Return whether two thumbnails in one CRS show the same flight, or None if they share next to no ground."""
        fine, coarse = sorted((self, other), key=lambda thumbnail: abs(thumbnail.transform.determinant))
        ratio = math.sqrt(abs(coarse.transform.determinant / fine.transform.determinant))
        to_fine = np.linalg.solve(*(np.array(tuple(t.transform)).reshape(3, 3) for t in (fine, coarse)))[:2]
        to_fine[:, 2] = to_fine @ (0.5, 0.5, 1) - 0.5
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        moving, still = _smooth(fine.rgb, ratio), _smooth(coarse.rgb, 1)
        moved = cv2.warpAffine(moving, to_fine, coarse.rgb.shape[1::-1], flags=flags)
        shared = (moved[..., 3] > 0.995) & (still[..., 3] > 0.995)
        smaller = min(moving[..., 3].sum() / ratio**2, still[..., 3].sum())
        if shared.sum() <= 0.05 * smaller:  # neighbouring flights always overlap a little
            return None
        change = np.abs(moved[shared, :3] - still[shared, :3])
        return bool(change.mean() < _MEAN_CHANGE and (change.max(axis=1) > _LOCAL_CHANGE).sum() < _LOCAL_PIXELS)


def _smooth(rgb: Array, sigma: float) -> Array:
    """Blur away the effect of where the pixels happen to fall. The fourth channel is the share that was seen."""
    layers = np.dstack([rgb, rgb.any(axis=2)]).astype(np.float32)
    return cv2.GaussianBlur(layers, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
