"""A mosaic as a TIFF, which `facade` reads back as what it was."""

import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning

from geofacade.facades.files.rasters import MARK, PHOTO_MOSAIC, RELATIVE
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.mosaic.joining import Mosaic
from geofacade.store.schema import WALL_CRS


def write_mosaic(mosaic: Mosaic, path: Path) -> None:
    """Write floats with NaN, or RGB with alpha. One that has a scale is placed in the wall's plane."""
    picture, bands = mosaic.frames[0].picture, np.moveaxis(np.atleast_3d(mosaic.values), 2, 0)
    is_thermal = isinstance(picture, Thermogram)
    profile = (
        {"nodata": np.nan, "predictor": 3} if is_thermal else {"photometric": "rgb", "alpha": "yes", "predictor": 2}
    )
    profile |= {"crs": WALL_CRS, "transform": mosaic.transform} if mosaic.transform else {}
    packing = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        file = rasterio.open(path, "w", "GTiff", *bands.shape[::-1], dtype=bands.dtype, **profile, **packing)
    with file:
        file.update_tags(
            **{MARK: "mosaic" if is_thermal else PHOTO_MOSAIC}, **asdict(picture.optics) if picture.optics else {}
        )
        if picture.degrees:
            file.units = ("degC",)
        elif isinstance(picture, Thermogram):
            file.update_tags(**{RELATIVE: picture.least_contrast})
        file.write(bands)
