"""Names for the kinds of array that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

Geometries = NDArray[Any]
"""A one-dimensional array of shapely geometries."""
