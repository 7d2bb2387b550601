"""A coarse picture of a flight, by which it is known again after it is renamed, cropped or compressed."""

import math
from collections.abc import Sequence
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
    def blank(cls, grid: Grid) -> Thumbnail:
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

    def cropped(self) -> Thumbnail:
        """Return the part in which anything was seen."""
        left, top, width, height = cv2.boundingRect(self.rgb.reshape(len(self.rgb), -1))
        left, right = left // 3, -(-(left + width) // 3)
        part = self.rgb[top : top + max(height, 1), left : max(right, left + 1)]
        return Thumbnail(part.copy(), self.transform @ Affine.translation(left, top))

    def paste(self, part: Thumbnail) -> None:
        """Paint in a crop of another thumbnail of the same grid."""
        left, top = (round(value) for value in ~self.transform @ (part.transform.c, part.transform.f))
        seen = part.rgb.any(axis=2)
        self.rgb[top : top + seen.shape[0], left : left + seen.shape[1]][seen] = part.rgb[seen]

    def smooth(self, sigma: float) -> Array:
        """Blur away the effect of where the pixels happen to fall. The fourth channel is the share that was seen."""
        layers = np.dstack([self.rgb, self.rgb.any(axis=2)]).astype(np.float32)
        return cv2.GaussianBlur(layers, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)

    def on(self, transform: Affine, size: Sequence[int], sigma: float = 0.3) -> Array:
        """Return the colours, and the share that was seen, on other pixels."""
        to_own = Affine.translation(-0.5, -0.5) @ ~self.transform @ transform @ Affine.translation(0.5, 0.5)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self.smooth(sigma), np.reshape(to_own[:6], (2, 3)), size, flags=flags)

    def compare(self, other: Thumbnail) -> bool | None:
        """Return whether two thumbnails in one CRS show the same flight, or None if they share next to no ground."""
        fine, coarse = sorted((self, other), key=lambda thumbnail: abs(thumbnail.transform.determinant))
        ratio = math.sqrt(abs(coarse.transform.determinant / fine.transform.determinant))
        still, moved = coarse.smooth(1), fine.on(coarse.transform, coarse.rgb.shape[1::-1], ratio)
        shared = (moved[..., 3] > 0.995) & (still[..., 3] > 0.995)
        smaller = min(fine.rgb.any(axis=2).sum() / ratio**2, still[..., 3].sum())
        if shared.sum() <= 0.05 * smaller:  # neighbouring flights always overlap a little
            return None
        change = np.abs(moved[shared, :3] - still[shared, :3])
        return bool(change.mean() < _MEAN_CHANGE and (change.max(axis=1) > _LOCAL_CHANGE).sum() < _LOCAL_PIXELS)
