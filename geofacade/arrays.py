"""The kinds of array that pass between modules, and grouping by key."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

Geometries = NDArray[Any]
"""A one-dimensional array of shapely geometries."""


def groups_of(keys: Array) -> list[Array]:
    """Return the indexes of each distinct key, in order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def linked_groups(count: int, links: Array) -> Array:
    """Return for each of some items the lowest that pairs of links lead to."""
    groups = np.arange(count)
    while (groups[links[:, 0]] != groups[links[:, 1]]).any():
        ends = groups[links]
        np.minimum.at(groups, ends.max(axis=1), ends.min(axis=1))
        while (groups != groups[groups]).any():
            groups = groups[groups]
    return groups
