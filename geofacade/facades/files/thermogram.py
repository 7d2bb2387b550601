"""A thermal picture from any kind of file."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from PIL import ExifTags, Image, ImageOps
from pyproj import CRS

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.files.radiometry import Optics
from geofacade.facades.files.shot import Shot
from geofacade.geo.grid import Box

LEAST_SIDE_PX = 16


class NotThermalError(InputError):
    """A file is something else than a thermogram that can be read. In a folder, it is passed over."""


class PhotographError(NotThermalError):
    """A file is a photograph."""


@dataclass(frozen=True, kw_only=True)
class WallPicture:
    """What thermograms and photographs share. Both are upright, as a viewer shows the file."""

    path: Path
    sheet: str = ""
    """Of a workbook, if one was named."""
    kind: str
    """What the file is, in words."""
    size: tuple[int, int]
    """The width and height."""
    optics: Optics | None = None
    """What the temperatures were computed with, if that is known."""
    shot: Shot = field(default_factory=Shot)
    shown_size: tuple[int, int] | None = None
    """Of the picture that a viewer shows, where a camera has drawn it larger than its data."""
    transform: Affine | None = None
    """Of a georeferenced mosaic."""
    crs: CRS | None = None
    is_mosaic: bool = False
    """Whether `mosaic` wrote it."""

    def __post_init__(self) -> None:
        if min(self.size) < LEAST_SIDE_PX:
            raise NotThermalError(
                f"{self.path} has only {self.size[0]} × {self.size[1]} values, which is no picture of a wall. "
                "Export the whole picture."
            )

    @cached_property
    def content(self) -> str:
        """What tells it from any other picture, whatever its name."""
        with self.path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {self.sheet}"

    @property
    def degrees(self) -> bool:
        """Whether the values are °C."""
        return False


@dataclass(frozen=True, kw_only=True)
class Thermogram(WallPicture):
    """Values that rise with temperature."""

    read: Callable[[Box], Array]
    """Gives a window as float32, with NaN where the picture shows nothing."""
    why_relative: str | None = None
    """Why the values are not °C, and what would give degrees."""
    least_contrast: float = 0.0
    """Of relative values: the least difference that rounding and compression do not explain."""
    photo: Callable[[], Array] | None = None
    """Gives RGB of the photograph that the camera has put into the file."""

    @property
    def degrees(self) -> bool:
        return self.why_relative is None

    @classmethod
    def of(cls, values: Array, **fields: Any) -> Thermogram:
        """Hold values that are all in memory."""
        values = np.array(values, np.float32, order="C")
        values[np.isinf(values)] = np.nan
        return cls(size=values.shape[::-1], read=lambda box: values[box[1] : box[3], box[0] : box[2]], **fields)

    @classmethod
    def later(cls, make: Callable[[], Array], size: tuple[int, int], **fields: Any) -> Thermogram:
        """Hold values that take long to work out, so that whichever thread first needs them does that."""
        whole = cache(make)
        return cls(size=size, read=lambda box: whole()[box[1] : box[3], box[0] : box[2]], **fields)


def upright(values: Array, shot: Shot) -> Array:
    """Turn a camera's own rows and columns as it was held."""
    if shot.orientation == 1:
        return values
    image = Image.fromarray(values if values.ndim == 3 else values.astype(np.float32))
    image.getexif()[ExifTags.Base.Orientation] = shot.orientation
    return np.asarray(ImageOps.exif_transpose(image))
