"""Frames and mosaics that GDAL reads: temperatures, counts, and grey or false-colour pictures."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from pyproj import CRS
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geofacade.arrays import Array
from geofacade.errors import InputError, OutputError
from geofacade.facades.files.greys import is_photograph
from geofacade.facades.files.overlays import drawn_over, find_bar
from geofacade.facades.files.palettes import choose_palette, levels
from geofacade.facades.files.radiometry import TO_CELSIUS, Optics, Reading, Unit, as_celsius, usual_unit
from geofacade.facades.files.shot import Shot, as_number, from_tags, read_shot
from geofacade.facades.files.thermogram import NotThermalError, PhotographError, Thermogram, upright
from geofacade.files import replacing
from geofacade.geo.bands import Bands
from geofacade.geo.grid import Box
from geofacade.geo.sheet import GDAL_OPTIONS, reading, transform_of

MARK = "geofacade"
"""The tag of the files that `temperatures` and `mosaic` write."""
PHOTO_MOSAIC = "mosaic of photographs"
RELATIVE = "least_contrast"
"""The tag of a mosaic whose floats are no degrees."""

MAX_PIXELS = 20_000_000_000
MAX_FRAME_PX = 2048
"""A longer picture is a mosaic: it is read by windows, and no camera has drawn on it."""

_UNITS: dict[Unit, str] = {"C": "c|celsius|℃", "K": "k|kelvin", "F": "f|fahrenheit|℉"}
_PICTURE_CONTRAST = 14
_SAMPLE_PX = 256
_SAMPLES = 24
_NO_SCALE = "it holds counts of no known scale: give --scale and --offset"
_VIVID = 105  # the median spread of a pixel's channels: photographs of walls stay under 80
_A_PICTURE = "it is a picture with no radiometric data: use the camera's own file, or export its temperatures"


@contextmanager
def opened(path: Path) -> Iterator[DatasetReader]:
    """Open a raster that need have no place."""
    with rasterio.Env(**GDAL_OPTIONS), reading(path):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            dataset = rasterio.open(path)
        with dataset:
            try:
                yield dataset
            except UnicodeDecodeError as error:  # of GDAL's own complaint, which quotes the file
                raise InputError(f"{path} is damaged. Copy or export it again.") from error


def check_tiff(target: Path, sources: Sequence[Path], command: str) -> None:
    """Refuse a name that anything has but an earlier output of a command."""
    if target.suffix.lower() not in (".tif", ".tiff") or target.is_dir():
        raise InputError(f"{target} is not the name of a TIFF. Give a file name that ends in .tif.")
    if not target.exists() or not target.stat().st_size:
        return
    try:
        with opened(target) as dataset:
            is_ours = dataset.tags().get(MARK, "").startswith(command)
    except InputError:
        is_ours = False
    if not is_ours or any(source.exists() and target.samefile(source) for source in sources):
        raise InputError(
            f"{target} is the input, or was not written by this command, and was left as it is. Give another name."
        )


@contextmanager
def saving_tiff(target: Path) -> Iterator[Path]:
    """Yield a file to write, which takes a TIFF's place once it is whole."""
    try:
        with replacing(target) as partial:
            yield partial
    except RasterioError as error:
        raise OutputError(f"{target} could not be saved ({error}). Check the free space and your rights.") from error
    target.with_name(f"{target.name}.aux.xml").unlink(missing_ok=True)  # QGIS's statistics of the former values


def read_raster(path: Path, options: Reading, *, may_be_photo: bool = False) -> Thermogram:
    """Read a frame whole, and of a mosaic only enough to know what its values mean.

    A grey picture is a thermogram, unless it `may_be_photo` and looks like one.
    """
    with opened(path) as dataset:
        if not dataset.count or dataset.dtypes[0].startswith("complex"):
            raise NotThermalError(f"{path} holds no single picture. Export the temperatures as a TIFF of one band.")
        size, bands, is_placed = dataset.shape[::-1], Bands.of(dataset), not transform_of(dataset).is_identity
        if dataset.width * dataset.height > MAX_PIXELS:
            raise InputError(f"{path} is past the limit of {MAX_PIXELS:,} pixels. Split it by wall.")
        if (mark := dataset.tags().get(MARK)) == PHOTO_MOSAIC:
            raise PhotographError(f"{path} is a {mark}, with no temperatures. Use the thermal camera's frames.")
        is_frame = max(size) <= MAX_FRAME_PX
        is_picture = not bands.needs_stretch and not (
            options.conversion and dataset.driver == "GTiff" and not _is_rgb(bands)
        )

        def stored(dataset: DatasetReader, window: Window) -> Array:
            return bands.read_rgba(dataset, window, (0, 255)) if is_picture else _numbers(dataset, bands, window)

        sample = stored(dataset, Window(0, 0, *size)) if is_frame else _sample(dataset, stored)
        convert, fields = (
            _picture(path, sample, size, options, has_overlays=is_frame and not is_placed, may_be_photo=may_be_photo)
            if is_picture
            else _measurements(dataset, sample, options)
        )
        shot = from_tags(dataset.tags()) if MARK in dataset.tags() else read_shot(path) if is_frame else Shot()
        fields |= {"path": path, "shot": shot, "is_mosaic": mark == "mosaic"}
        if is_placed:
            fields |= {"transform": dataset.transform, "crs": CRS(dataset.crs.to_wkt()) if dataset.crs else None}
    if is_frame:
        held = Shot() if is_placed else shot
        if is_picture:
            size = size[::-1] if held.orientation > 4 else size
            return Thermogram.later(lambda: upright(convert(sample), held), size, **fields)
        return Thermogram.of(upright(convert(sample), held), **fields)

    def read(box: Box) -> Array:
        with opened(path) as dataset:
            return convert(stored(dataset, Window(box[0], box[1], box[2] - box[0], box[3] - box[1])))

    return Thermogram(size=size, read=read, **fields)


def _is_rgb(bands: Bands) -> bool:
    return len(bands.colours) == 3 or bands.palette is not None


def _numbers(dataset: DatasetReader, bands: Bands, window: Window) -> Array:
    stored, valid = bands.read_values(dataset, window)
    if stored.shape[2] == 3 and np.nan_to_num(np.ptp(stored[::16, ::16], axis=2)).any():
        raise NotThermalError(f"{dataset.name} has several bands that differ. Export its thermal band alone.")
    with np.errstate(over="ignore"):
        values = stored[..., 0].astype(np.float32, copy=False)
    if valid is not None:
        values[valid == 0] = np.nan
    # Stitchers fill what no frame saw with one of these, and do not always say so. No sensor gives a field of them.
    for blank in (0, 65535, -9999, -10000, -32767, -32768):
        if (values[::4, ::4] == blank).any():
            flat = cv2.morphologyEx((values == blank).view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
            values[(cv2.dilate(flat, np.ones((7, 7), np.uint8)) > 0) & (values == blank)] = np.nan
    values[values < -1e5] = np.nan
    return np.asarray(values)


def _sample(dataset: DatasetReader, read: Callable[[DatasetReader, Window], Array]) -> Array:
    """Return windows from all over a mosaic as one strip, going on past empty ones until there are enough."""
    width, height = min(dataset.width, _SAMPLE_PX), min(dataset.height, _SAMPLE_PX)
    columns, rng, shown = dataset.width // width, np.random.default_rng(0), []
    for place in rng.permutation(columns * (dataset.height // height))[: 50 * _SAMPLES].reshape(-1, 1):
        values = read(
            dataset, Window(int(place[0] % columns) * width, int(place[0] // columns) * height, width, height)
        )
        if np.isfinite(values).any() if values.ndim == 2 else values.any():
            shown.append(values)
        if len(shown) == (_SAMPLES if dataset.block_shapes[0][1] < dataset.width else 4):  # strips are slow to sample
            break
    return np.concatenate(shown or [values])


def _measurements(
    dataset: DatasetReader, sample: Array, options: Reading
) -> tuple[Callable[[Array], Array], dict[str, Any]]:
    tags = {name.lower(): value for name, value in (dataset.tags() | dataset.tags(1)).items()}
    word = re.sub(r"deg(rees?)?|[\W_º]", "", (dataset.units[0] or tags.get("units") or "").lower().replace("℃", "c"))
    stated = next((unit for unit, names in _UNITS.items() if re.fullmatch(names, word)), None)
    scale, offset, is_float = dataset.scales[0], dataset.offsets[0], dataset.dtypes[0].startswith("float")
    known = sample[::3, ::3][np.isfinite(sample[::3, ::3]) & (sample[::3, ::3] > -200)]
    unit = stated or (usual_unit(known * scale + offset) if (is_float or scale != 1) and RELATIVE not in tags else None)
    own = unit and (scale * TO_CELSIUS[unit][0], offset * TO_CELSIUS[unit][0] + TO_CELSIUS[unit][1])
    if not (conversion := options.conversion or own):
        return lambda values: values, {
            "kind": "counts",
            "why_relative": _NO_SCALE,
            "least_contrast": as_number(tags.get(RELATIVE)) or 4.0 * (not is_float),
        }
    if known.size and not -100 < (middle := np.median(known) * conversion[0] + conversion[1]) < 150:
        raise InputError(f"{dataset.name} would be at {middle:,.0f} °C. Check --scale, --offset and --unit.")
    try:
        optics = Optics.stated({name: float(tags[name]) for name in asdict(Optics())})
    except KeyError, ValueError:
        optics = None
    taken = "" if stated or options.conversion else f", taken as {'kelvin' if unit == 'K' else '°C'}"
    return lambda values: as_celsius(values, conversion), {"kind": f"temperatures{taken}", "optics": optics}


def _picture(
    path: Path, sample: Array, size: tuple[int, int], options: Reading, *, has_overlays: bool, may_be_photo: bool
) -> tuple[Callable[[Array], Array], dict[str, Any]]:
    colours = np.ascontiguousarray(sample[..., :3])
    bar = find_bar(colours) if has_overlays else None
    shown = colours[sample[..., 3] > 0] if sample.shape[2] == 4 and sample[..., 3].any() else colours.reshape(-1, 3)
    if not (chosen := choose_palette(shown, bar.colours if bar else None)):
        if np.median(np.ptp(shown[:: len(shown) // 2000 + 1], axis=1)) < _VIVID and not bar:
            raise PhotographError(f"{path} is a photograph, with no temperatures. Use the thermal camera's own file.")
        raise NotThermalError(
            f"{path} is a vivid photograph, or a thermogram in unknown colours. Give --kind photo for the one. For the "
            "other, use the camera's own file, or export it in grey or iron, without the photograph blended in."
        )
    name, palette = chosen
    if may_be_photo and name == "grey" and not (bar or options.black_hot) and is_photograph(colours[..., 1], size):
        raise PhotographError(f"{path} is a grey photograph, with no temperatures.")
    palette = palette[::-1] if options.black_hot and name == "grey" and not bar else palette

    def convert(pixels: Array) -> Array:
        rgb = np.ascontiguousarray(pixels[..., :3])
        values = levels(rgb, palette)
        if has_overlays:
            overlays = drawn_over(rgb, values, bar)
            values = np.where(np.isnan(values), cv2.medianBlur(np.nan_to_num(values, nan=128), 5), values)
            values[overlays] = np.nan
        else:
            blank = cv2.max(*(cv2.inRange(rgb, (level,) * 3, (level,) * 3) for level in (0, 255)))
            values[cv2.morphologyEx(blank, cv2.MORPH_OPEN, np.ones((31, 31), np.uint8)) > 0] = np.nan
        if pixels.shape[2] == 4:
            values[pixels[..., 3] < 255] = np.nan
        return values

    kind = "grey picture" if name == "grey" else f"false-colour picture ({name})"
    return convert, {"kind": kind, "why_relative": _A_PICTURE, "least_contrast": _PICTURE_CONTRAST}
