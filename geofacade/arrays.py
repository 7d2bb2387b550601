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
