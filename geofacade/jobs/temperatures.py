"""A camera's file as degrees."""

import warnings
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from geofacade.errors import InputError
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading, Unit
from geofacade.facades.files.rasters import MARK, check_tiff, saving_tiff
from geofacade.facades.files.shot import as_tags
from geofacade.facades.files.thermogram import Thermogram
from geofacade.jobs.options import PathLike, as_path

_BLOCK_PX = 512
_SWATHE_PX = 32_768


@dataclass(frozen=True)
class Temperatures:
    """A file of degrees, and their range."""

    path: Path
    kind: str
    """What the input was."""
    width: int
    height: int
    min_c: float
    mean_c: float
    max_c: float


def temperatures(
    image: PathLike,
    output: PathLike,
    *,
    emissivity: float | None = None,
    reflected: float | None = None,
    distance: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    unit: Unit | None = None,
) -> Temperatures:
    """Write a thermal file as a TIFF of float32 °C, with NaN where it shows nothing.

    Parameters
    ----------
    image
        A radiometric JPEG from FLIR or DJI, a TIFF, or a table of temperatures.
    output
        The TIFF. It keeps a mosaic's georeference, and a frame's camera, time and position.
    emissivity, reflected, distance
        In place of the file's own: a share, °C and metres.
    scale, offset
        For counts: °C is the count × `scale` + `offset`.
    unit
        ``C``, ``F`` or ``K``, for numbers that state none.

    Returns
    -------
    Temperatures
        The file's path and size, and the range of its degrees.

    Raises
    ------
    InputError
        If the file supports no degrees, or an option cannot be used.
    OutputError
        If the result cannot be saved. The output is then as it was.
    """
    reading = Reading(
        emissivity=emissivity, reflected=reflected, distance=distance, scale=scale, offset=offset, unit=unit
    )
    picture, target = open_thermogram(as_path(image), reading), as_path(output)
    if not picture.degrees:
        raise InputError(f"{picture.path} has no degrees, since {picture.why_relative}.")
    check_tiff(target, [picture.path], "temperatures")
    with saving_tiff(target) as partial:
        low, mean, high = _write(picture, partial)
    return Temperatures(target, picture.kind, *picture.size, round(low, 2), round(mean, 2), round(high, 2))


def _write(picture: Thermogram, path: Path) -> tuple[float, float, float]:
    (width, height), parts = picture.size, []
    layout = {"tiled": True, "blockxsize": _BLOCK_PX, "blockysize": _BLOCK_PX} if width > 4 * _BLOCK_PX else {}
    packing = {"compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        place = picture.crs, picture.transform
        file = rasterio.open(path, "w", "GTiff", width, height, 1, *place, "float32", np.nan, **layout, **packing)
    with file:
        file.units = ("degC",)
        file.update_tags(
            **{MARK: "temperatures"}, **as_tags(picture.shot), **asdict(picture.optics) if picture.optics else {}
        )
        for top in range(0, height, _BLOCK_PX):
            for left in range(0, width, _SWATHE_PX):
                values = picture.read((left, top, min(left + _SWATHE_PX, width), min(top + _BLOCK_PX, height)))
                file.write(values, 1, window=Window(left, top, *values.shape[::-1]))
                if (known := values[np.isfinite(values)]).size:
                    parts.append((known.min(), known.max(), known.sum(dtype=float), known.size))
    if not parts:
        raise InputError(f"{picture.path} has no temperature in any pixel. Check the file, and the corrections.")
    lows, highs, sums, counts = np.array(parts, float).T
    return float(lows.min()), float(sums.sum() / counts.sum()), float(highs.max())
