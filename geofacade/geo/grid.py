"""A georeferenced grid of pixels, and the one step between pixels and the map."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS

from geofacade.arrays import Array, Geometries
from geofacade.geo.measure import ground_axes

# A scale this close to a power of two is taken as that power, which needs no interpolation.
_SNAP = 0.005

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

"""One geometry, or an array of them."""


def transformed[Shapes](geometries: Shapes, transform: Affine) -> Shapes:
    """Apply an affine transform to every geometry."""
    matrix = np.array(tuple(transform)[:6]).reshape(2, 3)
    moved: Shapes = shapely.transform(
        geometries, lambda xy: xy[:, :1] * matrix[:, 0] + xy[:, 1:] * matrix[:, 1] + matrix[:, 2]
    )
    return moved


def projected[Shapes](geometries: Shapes, homography: Array) -> Shapes:
    """Apply a 3 × 3 projective matrix to every geometry."""

    def move(xy: Array) -> Array:
        scaled = xy @ homography[:, :2].T + homography[:, 2]
        return np.asarray(scaled[:, :2] / scaled[:, 2:])

    moved: Shapes = shapely.transform(geometries, move)
    return moved


def shifted(homography: Array, x: float, y: float) -> Array:
    """Return a projective matrix whose results are moved."""
    return np.asarray(np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ homography)


def each_transformed(geometries: Geometries, matrices: Array) -> Geometries:
    """Apply to each geometry its own 2 × 3 matrix."""
    own = np.repeat(matrices, shapely.get_num_coordinates(geometries), axis=0)
    moved: Geometries = shapely.transform(
        geometries, lambda xy: np.einsum("nij,nj->ni", own[..., :2], xy) + own[..., 2]
    )
    return moved


@dataclass(frozen=True)
class Grid:
    """Pixels with a place. Pixel coordinates count from the outer corner of the first pixel."""

    transform: Affine
    width: int
    height: int
    crs: CRS

    @cached_property
    def pixel_size_m(self) -> tuple[float, float]:
        """The ground length of a step along a row, and of a step down a column, at the centre."""
        t = self.transform
        centre = shapely.get_coordinates(shapely.centroid(self.outline))
        steps = ground_axes(self.crs, centre)[0] @ np.array([[t.a, t.b], [t.d, t.e]])
        across, down = np.hypot(*steps)
        return float(across), float(down)

    @property
    def resolution_m(self) -> float:
        """The side of a square with the ground area of one pixel."""
        return math.sqrt(math.prod(self.pixel_size_m))

    @cached_property
    def outline(self) -> shapely.Polygon:
        """The whole grid on the map."""
        return self.to_map(shapely.box(0, 0, self.width, self.height))

    def to_map(self, geometries: Geometries) -> Geometries:
        """Take geometries from pixel to map coordinates."""
        return transformed(geometries, self.transform)

    def to_pixels(self, geometries: Geometries) -> Geometries:
        """Take geometries from map to pixel coordinates."""
        return transformed(geometries, ~self.transform)

    def window(self, box: Box) -> Grid:
        """Return the part in a box, which may reach beyond the grid."""
        (left, top, right, bottom), t = box, self.transform
        moved = Affine(t.a, t.b, t.c + t.a * left + t.b * top, t.d, t.e, t.f + t.d * left + t.e * top)
        return Grid(moved, right - left, bottom - top, self.crs)

    def coarsened(self, across: float, down: float) -> Grid:
        """Return the same ground in pixels that many times larger, never seen in a mirror."""
        width, height = math.ceil(self.width / across - 1e-6), math.ceil(self.height / down - 1e-6)
        t = self.transform
        if t.determinant > 0:
            t, down = Affine(t.a, t.b, t.c + t.b * self.height, t.d, t.e, t.f + t.e * self.height), -down
        return Grid(Affine(t.a * across, t.b * down, t.c, t.d * across, t.e * down, t.f), width, height, self.crs)

    def at_resolution(self, resolution_m: float) -> Grid:
        """Return the same ground in pixels that are square on the ground."""
        across, down = (_snapped(resolution_m / size) for size in self.pixel_size_m)
        return self.coarsened(across, down)


def _snapped(scale: float) -> float:
    power = 2.0 ** round(math.log2(scale))
    return power if abs(scale / power - 1) < _SNAP else scale
