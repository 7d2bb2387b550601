"""The bridge paper: a mixture of temperatures, the season's rule, DBSCAN, two features of shape and a small network."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from geofacade.arrays import Array, groups_of
from geofacade.facades.methods.dbscan import dbscan
from geofacade.facades.methods.mixture import Histogram, best_mixture
from geofacade.facades.methods.pixels import rim_of
from geofacade.facades.methods.view import Mark, Marked, View
from geofacade.geo.outlines import Patch

_LEAST_PX = 100


def bridges(view: View, chances: Callable[[Array], Array]) -> Marked:
    """Mark the clusters to which a network gives more than an even chance of being a bridge."""
    marks, reference, examined = [], view.filled.copy(), np.zeros_like(view.valid)
    for name, surface in view.surfaces.items():
        if surface.any():
            mask, reference[surface] = abnormal(view.filled, surface, view.loss_sign or 1)
            patches = list(clusters(mask))
            scores = chances(np.array([shape_features(patch[0]) for patch in patches]).reshape(-1, 2)).tolist()
            marks += [Mark(patch, name, p, is_linear=True) for patch, p in zip(patches, scores, strict=True) if p > 0.5]
            examined |= surface
    return Marked(marks=marks, reference=reference, examined=examined)


def abnormal(values: Array, surface: Array, sign: int) -> tuple[Array, float]:
    """Return the pixels of the clusters that are warmer (or colder) than the largest, and that one's temperature."""
    histogram = Histogram.of(values[surface])
    cluster = best_mixture(histogram).logs(histogram.means).argmax(axis=0)
    sizes = np.bincount(cluster, histogram.counts)
    means = np.bincount(cluster, histogram.counts * histogram.means) / np.maximum(sizes, 1)
    mask = np.zeros_like(surface)
    mask[surface] = (sign * (means - means[sizes.argmax()]) > 0)[cluster][histogram.of_pixels]
    return mask, float(means[sizes.argmax()])


def clusters(mask: Array) -> Iterator[Patch]:
    """Yield DBSCAN's clusters, but none too small to have a shape."""
    numbers = dbscan(mask)
    numbers[(np.bincount(numbers.ravel()) < _LEAST_PX)[numbers]] = 0
    rows, columns = np.nonzero(numbers)
    for members in groups_of(numbers[rows, columns]):
        y, x = rows[members], columns[members]
        patch = np.zeros((np.ptp(y) + 1, np.ptp(x) + 1), np.uint8)
        patch[y - y.min(), x - x.min()] = 1
        yield patch, int(x.min()), int(y.min())


def shape_features(mask: Array) -> tuple[float, float]:
    """Return F1, the lesser eigenvalue of the pixels' covariance over the greater, and F2, their share of their hull.

    >>> np.round(shape_features(np.ones((10, 100), np.uint8)), 2).tolist()
    [0.01, 1.12]
    """
    moments = cv2.moments(mask, binaryImage=True)
    lesser, greater = np.linalg.eigvalsh([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    hull = cv2.contourArea(cv2.convexHull(rim_of(mask)))
    return float(lesser / greater), moments["m00"] / max(hull, moments["m00"] / 2)
