"""Small steps on the pixels of a tile, which the methods share."""

from typing import Any

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.geo.outlines import Patch

Where = tuple[slice, slice]


def quantile(values: Array, share: float) -> float:
    """Return the value that a share of them lie under, from a few thousand. NumPy's is slow on small arrays."""
    sample = np.sort(values.ravel()[:: values.size // 8000 | 1])
    return float(sample[int(share * len(sample))]) if len(sample) else 0.0


def middle(values: Array) -> float:
    """Return the median."""
    return quantile(values, 0.5)


def rim_of(mask: Array) -> Array:
    """Return the corners of a mask's outer edges, which are all that its hull depends on."""
    return np.concatenate(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def blurred(values: Array, sigma_px: float) -> Array:
    """Return a Gaussian blur."""
    side = 2 * round(2.5 * sigma_px) + 1
    return np.asarray(cv2.GaussianBlur(values, (side, side), sigma_px))


def warped(pixels: Array, matrix: Array, shape: tuple[int, ...], **options: Any) -> Array:
    """Return a picture under a homography that counts from the corners of pixels. OpenCV's count from their centres."""
    centres = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    return np.asarray(cv2.warpPerspective(pixels, np.linalg.solve(centres, matrix @ centres), shape[1::-1], **options))


def continued(values: Array, known: Array) -> Array:
    """Give each place that is not known the value of the nearest that is."""
    if known.all():
        return values
    gaps = (~known).view(np.uint8)
    nearest: Array = cv2.distanceTransformWithLabels(gaps, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    return np.asarray(values[known][nearest - 1])


def grown(mask: Array, radius_px: int) -> Array:
    """Return a mask with a square margin added or, if the radius is negative, taken away."""
    kernel = np.ones((2 * abs(radius_px) + 1,) * 2, np.uint8)
    return np.asarray((cv2.dilate if radius_px > 0 else cv2.erode)(mask.view(np.uint8), kernel)).view(bool)


def padded(patch: Patch, margin_px: int, shape: tuple[int, ...]) -> tuple[Array, Where]:
    """Return a patch's mask with a margin, as far as the tile allows, and its rows and columns."""
    mask, x, y = patch
    top, left = min(margin_px, y), min(margin_px, x)
    bottom, right = min(margin_px, shape[0] - y - mask.shape[0]), min(margin_px, shape[1] - x - mask.shape[1])
    where = slice(y - top, y + mask.shape[0] + bottom), slice(x - left, x + mask.shape[1] + right)
    return np.asarray(cv2.copyMakeBorder(mask, top, bottom, left, right, cv2.BORDER_CONSTANT)).view(bool), where


def cropped(mask: Array, where: Where) -> Patch:
    """Return the patch of a mask that lies at some rows and columns of the tile."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return mask[y : y + height, x : x + width].astype(np.uint8), where[1].start + x, where[0].start + y


def spread(values: Array) -> float:
    """Return the standard deviation of values around zero, whatever a few of them are."""
    return 1.48 * middle(np.abs(values))


def slopes(values: Array) -> Array:
    """Return the change from one pixel to the next, in its steepest direction."""
    across, down = (cv2.Sobel(values, cv2.CV_32F, x, y, scale=1 / 8) for x, y in ((1, 0), (0, 1)))
    return np.asarray(cv2.magnitude(across, down))


def sharpness(region: Array, contrast: Array, surface: Array) -> float:
    """Return the share of a region's contrast that one pixel of its edge takes. Conduction gives less than a tenth."""
    edge = region & ~grown(region, -1) & grown(surface, -2)
    top = max(quantile(np.abs(contrast[region]), 0.85), 1e-9)
    return middle(slopes(contrast)[edge]) / top if edge.any() else 1.0


def fringe(region: Array, contrast: Array) -> float:
    """Return the fine detail along a region's edge, on the scale of `sharpness`. Leaves have it, and damp has none."""
    rim, top = grown(region, 4) & ~grown(region, -4), max(quantile(np.abs(contrast[region]), 0.85), 1e-9)
    return 2.4 * float(np.sqrt(np.mean((contrast - blurred(contrast, 1.7))[rim] ** 2))) / top if rim.any() else 0.0


def edge_of(region: Array, contrast: Array, surface: Array) -> float:
    """Return how hard a region's edge is, whether sharp or fringed."""
    return max(sharpness(region, contrast, surface), fringe(region, contrast * surface))
