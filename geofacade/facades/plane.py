"""From a picture's pixels to the plane of its wall: x to the right and y upward, in metres if the scale is known."""

import math
import warnings
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.files.thermogram import WallPicture
from geofacade.geo.grid import projected, shifted

METRES, PIXELS = "m", "px"

_MOST_STRETCH = 4.0


@dataclass(frozen=True)
class Plane:
    """A picture's place on its wall."""

    homography: Array
    unit: str
    shown: shapely.Polygon
    """The pixels that can be placed. Towards a tilted picture's horizon, each would cover metres."""

    @property
    def outline(self) -> shapely.Polygon:
        """The picture on the wall."""
        return projected(self.shown, self.homography)

    @property
    def pixel_m(self) -> float | None:
        """The usual size of a pixel on the wall."""
        return math.sqrt(self.outline.area / self.shown.area) if self.unit == METRES else None


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """What a user says of the scale."""

    pixel_m: float | None = None
    corners: Array | None = None
    """Four points in pixels, in any order."""
    size_m: Array | None = None
    """The width and height of the rectangle that they are the corners of."""
    origin_m: Array | None = None
    """Where on the wall the lower left corner lies, of that rectangle or else of the picture."""

    mirrored: bool = False
    """Whether the wall was seen from inside."""

    def __post_init__(self) -> None:
        if self.pixel_m is not None and not 1e-5 <= self.pixel_m <= 1:
            raise InputError(f"--pixel-size is {self.pixel_m}. Give metres, such as 0.01 for a centimetre.")
        if self.pixel_m is not None and self.corners is not None:
            raise InputError("--pixel-size and --corners both set the scale. Give only one of them.")
        if (self.corners is None) != (self.size_m is None):
            raise InputError(
                "--corners are those of a rectangle on the wall, and --size is its WIDTH,HEIGHT. Give both."
            )
        if self.size_m is not None and not ((self.size_m > 0) & (self.size_m <= 500)).all():
            raise InputError("--size is the rectangle's width and height in metres. Give two numbers from 0 to 500.")

    def plane_of(self, picture: WallPicture) -> Plane:
        """Place a picture. An option goes before its own georeference."""
        width, height = picture.size
        whole, flip = shapely.box(0, 0, width, height), np.array([[1.0, 0, 0], [0, -1, height], [0, 0, 1]])
        unit = METRES
        if self.corners is not None and self.size_m is not None:
            homography, whole = from_corners(self.corners, self.size_m, picture)
        elif self.pixel_m:
            homography = np.diag([self.pixel_m, self.pixel_m, 1]) @ flip
        elif (own := _own_scale(picture)) is not None:
            homography = own
        elif self.origin_m is not None:
            raise InputError(f"--origin is in metres, and {picture.path} has no scale. Give --pixel-size or --corners.")
        else:
            homography, unit = flip, PIXELS
        return self.placed(homography, whole, unit)

    def placed(self, homography: Array, whole: shapely.Polygon, unit: str) -> Plane:
        """Return a scaled picture as it is seen from outside, at its origin."""
        if self.mirrored:
            span = projected(whole, homography).bounds[2] if self.size_m is None else self.size_m[0]
            homography = shifted(np.diag([-1, 1, 1]) @ homography, span, 0)
        return Plane(shifted(homography, *(0, 0) if self.origin_m is None else self.origin_m), unit, whole)


def _own_scale(picture: WallPicture) -> Array | None:
    if picture.transform is None:
        return None
    unit = picture.crs.axis_info[0].unit_conversion_factor if picture.crs else 1
    homography: Array = np.diag([unit, unit, 1]) @ np.array(tuple(picture.transform)).reshape(3, 3)
    # An export with no scale may still carry a transform: a turn of y, or its place on the globe.
    if (picture.crs and picture.crs.is_geographic) or not 1e-10 <= abs(np.linalg.det(homography)) < 1:
        message = (
            f"The georeference of {picture.path} is not that of a wall's plane, and was not used. Give --pixel-size."
        )
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
        return None
    if picture.is_mosaic:  # which counts from the wall's corner already
        return homography
    left, bottom, _, _ = projected(shapely.box(0, 0, *picture.size), homography).bounds
    return shifted(homography, -left, -bottom)


def from_corners(corners: Array, size_m: Array, picture: WallPicture) -> tuple[Array, shapely.Polygon]:
    """Return the homography that makes four points a rectangle, and the pixels that it can place."""
    points, (width, height) = corners.reshape(4, 2) * picture.size / (picture.shown_size or picture.size), size_m
    offsets = points - points.mean(axis=0)
    clockwise = points[np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]))]
    sides = np.roll(clockwise, -1, axis=0) - clockwise
    with np.errstate(invalid="ignore"):
        rightward = sides[:, 0] / np.hypot(*sides.T)
    ordered = np.roll(clockwise, -np.argmax(rightward - np.roll(rightward, 2)), axis=0)  # from the upper left
    quadrangle, whole = shapely.Polygon(ordered), shapely.box(0, 0, *picture.size)
    hull = quadrangle.convex_hull.simplify(1)
    if shapely.get_num_coordinates(hull) != 5 or hull.area < 100 or not hull.intersection(whole).area > 0.2 * hull.area:
        columns, rows = picture.shown_size or picture.size
        raise InputError(
            f"--corners must be the four corners of a rectangle as {picture.path} shows it, as column and row in its "
            f"{columns} × {rows} pixels."
        )
    targets = np.array([[0, height], [width, height], [width, 0], [0, 0]], float)
    homography: Array = cv2.findHomography(ordered, targets)[0]
    homography /= (np.column_stack([ordered, np.ones(4)]) @ homography[2]).mean()
    # The last row gives nearness to the camera. Keep the side of the line on which it is great enough.
    least = (np.column_stack([ordered, np.ones(4)]) @ homography[2]).min() / _MOST_STRETCH**0.5
    if (np.column_stack([whole.exterior.coords, np.ones(5)]) @ homography[2]).min() < least:
        normal, reach = homography[2, :2] / np.hypot(*homography[2, :2]), 10 * sum(picture.size)
        foot = normal * (least - homography[2, 2]) / np.hypot(*homography[2, :2])
        along = np.array([-normal[1], normal[0]]) * reach
        whole &= shapely.Polygon(
            [foot - along, foot + along, foot + along + normal * reach, foot - along + normal * reach]
        )
    return homography, whole
