"""Whether a raster's overviews can stand in for its pixels.

gdaladdo and QGIS by default pick one pixel of each group instead of their average. On such overviews the building
model loses three points of mAP50. Few files say how theirs were made, so they are judged by their grain.
"""

from collections.abc import Callable

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geofacade.arrays import Array

_LEAST_FACTOR = 3  # a half is hardly grainier, whichever way it was made
_SIDE_PX = 64
_PLACES = ((0.5, 0.5), (0.25, 0.25), (0.75, 0.75), (0.25, 0.75), (0.75, 0.25))
_MOST_GRAIN = 1.25  # on real imagery, picked pixels have 1.3 to 1.6 times the grain of averages, and Lanczos up to 1.17


def are_grainy(dataset: DatasetReader, open_level: Callable[[int], DatasetReader]) -> bool:
    """Compare a little of one overview with the average of the pixels under it."""
    levels = sorted((factor, level) for level, factor in enumerate(dataset.overviews(1)) if factor >= _LEAST_FACTOR)
    if not levels or dataset.driver.startswith("JP2"):  # whose overviews are its wavelets
        return False
    factor, level = levels[0]
    with open_level(level) as overview:
        for across, down in _PLACES:
            x, y = int(overview.width * across), int(overview.height * down)
            small = overview.read(1, window=Window(x, y, _SIDE_PX, _SIDE_PX), out_dtype="float32")
            under = dataset.read(
                1, window=Window(*np.multiply((x, y, *small.shape[::-1]), factor)), out_dtype="float32"
            )
            if under.size and (usual := _grain(cv2.resize(under, small.shape[::-1], interpolation=cv2.INTER_AREA))) > 0:
                return _grain(small) > _MOST_GRAIN * usual
    return False


def _grain(plane: Array) -> float:
    """Return the mean step from a pixel to its neighbours, or 0 for a picture that is mostly empty ground."""
    return float(np.mean(steps)) if np.median(steps := np.abs(cv2.Laplacian(plane, -1))) > 0 else 0.0
