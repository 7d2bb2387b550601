"""DBSCAN of a mask's pixels, as filters on the grid in place of searches for neighbours."""

import cv2
import numpy as np

from geofacade.arrays import Array, linked_groups

RADIUS_PX = 3
LEAST_NEIGHBOURS = 25
"""Of the 29 pixels within the radius, so that speckle is noise. The bridge paper states neither number."""


def dbscan(mask: Array, radius_px: int = RADIUS_PX, least: int = LEAST_NEIGHBOURS) -> Array:
    """Return each pixel's cluster, in scikit-learn's order from 1, and 0 for noise. The radius is 2 or more."""
    steps = np.mgrid[-radius_px : radius_px + 1, -radius_px : radius_px + 1]
    disc = ((steps**2).sum(axis=0) <= radius_px**2).view(np.uint8)
    pixels = mask.view(np.uint8)
    cores = pixels & (cv2.filter2D(pixels, -1, disc, borderType=cv2.BORDER_CONSTANT) >= least)
    count, pieces = cv2.connectedComponentsWithAlgorithm(cores, 8, cv2.CV_32S, cv2.CCL_SAUF)  # in the order of rows
    # Cores that touch are one piece already. Only those on a piece's rim can reach another.
    wide = np.pad(pieces, radius_px)
    rim = np.flatnonzero(np.pad(cores > cv2.erode(cores, np.ones((3, 3), np.uint8)), radius_px))
    moves = (steps[0] * wide.shape[1] + steps[1])[disc > 0]
    own, reached = wide.ravel()[rim, None], wide.ravel()[rim[:, None] + moves[moves > 0]]
    rows, columns = np.nonzero((reached > 0) & (reached != own))
    groups = linked_groups(count, np.column_stack([own[rows, 0], reached[rows, columns]]))
    numbers = np.unique(groups, return_inverse=True)[1].astype(np.float32)
    numbers[0] = count
    # A pixel at the border of several clusters goes to the first.
    nearest = cv2.erode(numbers.take(np.asarray(pieces)), disc)
    return np.asarray(np.where(mask & (nearest < count), nearest, 0), np.int32)
