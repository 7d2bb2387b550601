"""The database of coordinate systems that rasterio uses.

PostGIS, OSGeo4W and conda name their own in PROJ_LIB or PROJ_DATA, and rasterio goes by those each time that it opens
a file. With a database of another version, GDAL takes every coordinate system for a site grid, and says nothing.
"""

import functools
import importlib.util
import os
from pathlib import Path

lazy import rasterio

from geofacade.errors import InputError

_VARIABLES = ("PROJ_DATA", "PROJ_LIB")


def use_own_database() -> None:
    """Forget other programs' databases if rasterio came with one. This is for a process that is ours."""
    if not os.environ.keys().isdisjoint(_VARIABLES):
        spec = importlib.util.find_spec("rasterio")
        if spec and spec.origin and Path(spec.origin).with_name("proj_data").is_dir():
            for name in _VARIABLES:
                os.environ.pop(name, None)


@functools.cache
def check_database() -> None:
    """Refuse to read rasters with another program's database that does not work."""

    if name := next((name for name in _VARIABLES if name in os.environ), None):
        try:
            with rasterio.Env():
                rasterio.CRS.from_epsg(4326)
        except rasterio.errors.CRSError as error:
            raise InputError(
                f"{name} names {os.environ[name]}, whose coordinate systems rasterio cannot read. Remove that variable "
                "from the environment, before rasterio is imported."
            ) from error
