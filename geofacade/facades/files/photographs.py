"""Photographs of walls, and mosaics of them."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin
from PIL.ExifTags import IFD, Base
from pyproj import CRS
from rasterio.windows import Window

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.files.rasters import MARK, MAX_FRAME_PX, MAX_PIXELS, PHOTO_MOSAIC, opened
from geofacade.facades.files.shot import DAMAGE, Shot, read_shot
from geofacade.facades.files.thermogram import WallPicture, upright
from geofacade.geo.bands import Bands
from geofacade.geo.grid import Box
from geofacade.geo.sheet import transform_of
from geofacade.store.schema import PHOTOGRAPH

_MOST_DECODED = 80_000_000
"""The pixels of a file that is read whole."""


@dataclass(frozen=True, kw_only=True)
class Photograph(WallPicture):
    """Visible light."""

    read: Callable[[Box, int], Array]
    """Gives RGBA of a window of the picture when that is reduced so many times. Alpha is 0 where it shows nothing."""

    def whole(self, least_px: int) -> Array:
        """Return RGB, reduced as far as leaves its longer side so many pixels."""
        factor = max(min(max(self.size) // least_px, min(self.size) // 8), 1)
        return np.ascontiguousarray(self.read((0, 0, self.size[0] // factor, self.size[1] // factor), factor)[..., :3])


def is_from_a_camera(path: Path) -> bool:
    """Whether a JPEG has an exposure time, and is larger than any thermal frame."""
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        return False
    try:
        with warnings.catch_warnings(action="ignore"), JpegImagePlugin.JpegImageFile(path) as image:
            return max(image.size) > MAX_FRAME_PX and Base.ExposureTime in image.getexif().get_ifd(IFD.Exif)
    except DAMAGE:
        return False


def read_photograph(path: Path) -> Photograph:
    """Open a file, and leave decoding it for later."""
    with opened(path) as dataset:
        if not dataset.count or dataset.dtypes[0] not in ("uint8", "uint16"):
            raise InputError(f"{path} holds measurements, and is no photograph. Leave out --kind photo or --visible.")
        if dataset.width * dataset.height > MAX_PIXELS:
            raise InputError(f"{path} is past the limit of {MAX_PIXELS:,} pixels. Split it by wall.")
        bands, size, is_placed = Bands.of(dataset), dataset.shape[::-1], not transform_of(dataset).is_identity
        is_plain = dataset.driver == "JPEG" or (max(size) <= MAX_FRAME_PX and dataset.driver != "GTiff")
        place: dict[str, Any] = (
            {"transform": dataset.transform, "crs": dataset.crs and CRS(dataset.crs.to_wkt())} if is_placed else {}
        )
        place |= {"is_mosaic": dataset.tags().get(MARK) == PHOTO_MOSAIC}
        stretch = (0, 65535 if bands.needs_stretch else 255)
    shot = read_shot(path)
    if is_plain and not is_placed and not bands.needs_stretch and size[0] * size[1] <= _MOST_DECODED:
        size = size[::-1] if shot.orientation > 4 else size
        decoded = functools.lru_cache(1)(functools.partial(_decoded, path, size, shot))

        def read(box: Box, factor: int) -> Array:
            return decoded(factor)[box[1] : box[3], box[0] : box[2]]
    else:

        def read(box: Box, factor: int) -> Array:
            left, top, right, bottom = (side * factor for side in box)
            with opened(path) as dataset:
                pixels = bands.read_rgba(dataset, Window(left, top, right - left, bottom - top), stretch)
            pixels = cv2.resize(pixels, (box[2] - box[0], box[3] - box[1]), interpolation=cv2.INTER_AREA)
            return np.asarray(pixels if pixels.shape[2] == 4 else cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA))

    return Photograph(path=path, kind=PHOTOGRAPH, size=size, shot=shot, read=read, **place)


def _decoded(path: Path, size: tuple[int, int], shot: Shot, factor: int) -> Array:
    try:
        with Image.open(path) as image:
            image.draft("RGB", (image.width // factor, image.height // factor))  # a JPEG decodes smaller much sooner
            rgba = upright(np.asarray(image.convert("RGBA")), shot)
    except DAMAGE as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it from the camera again.") from error
    return np.asarray(cv2.resize(rgba, [side // factor for side in size], interpolation=cv2.INTER_AREA))
