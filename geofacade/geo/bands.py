"""From a raster's bands, whatever their order and type, to 8-bit red, green, blue and validity."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike
from rasterio.enums import ColorInterp, Compression, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geofacade.arrays import Array
from geofacade.errors import GeofacadeWarning

_COLOURS = ("red", "green", "blue")
_FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)

Stretch = tuple[float, float]
"""The values that become black and white."""


@dataclass(frozen=True)
class Bands:
    """Which bands hold the colours, and how empty ground is marked."""

    colours: tuple[int, ...]
    alpha: int | None
    has_mask: bool
    nodata: float | None
    dtype: str
    palette: Array | None
    halves_itself: bool
    """Whether it is a TIFF in JPEG, which decodes to half its size in half the time."""

    @classmethod
    def of(cls, dataset: DatasetReader) -> Bands:
        """Settle the bands of an open raster."""
        kinds = dataset.colorinterp
        colours = _colour_bands(dataset)
        alpha = kinds.index(ColorInterp.alpha) + 1 if ColorInterp.alpha in kinds else None
        dtype, nodata, palette = dataset.dtypes[colours[0] - 1], dataset.nodata, None
        if kinds[0] == ColorInterp.palette:
            entries = dataset.colormap(1)
            palette = np.zeros((np.iinfo(dtype).max + 1, 4), np.uint8)
            palette[list(entries)] = list(entries.values())
        elif dtype == "uint8" and nodata == 255 and len(colours) == 3:
            nodata = None  # sunlit metal roofs reach 255 too; `coverage` tells them from a white collar
        # What is left is a mask of the file or of the band, or one colour that NODATA_VALUES names.
        flags = set(dataset.mask_flag_enums[colours[0] - 1])
        has_mask = not flags & {MaskFlags.all_valid, MaskFlags.alpha} and flags != {MaskFlags.nodata}
        is_jpeg = dataset.driver == "GTiff" and dataset.compression == Compression.jpeg and dtype == "uint8"
        halves_itself = is_jpeg and dataset.count == 3 and nodata is None and not dataset.overviews(1)
        return cls(colours, None if alpha in colours else alpha, has_mask, nodata, dtype, palette, halves_itself)

    def reads_like(self, other: Bands) -> bool:
        """Return whether the same values are the same colours, and the same empty ground, in another raster."""
        own, others = ((b.colours, b.alpha, b.has_mask, str(b.nodata), b.dtype) for b in (self, other))
        return own == others and self.palette is None and other.palette is None

    @property
    def needs_stretch(self) -> bool:
        """Whether the values are anything but 8-bit colours."""
        return self.dtype != "uint8" and self.palette is None

    @property
    def is_measurement(self) -> bool:
        """Whether this is one band of heights or other measurements, not a picture."""
        return len(self.colours) == 1 and self.needs_stretch and self.dtype != "uint16"

    def read_values(
        self, dataset: DatasetReader, window: Window, whole: DatasetReader | None = None
    ) -> tuple[Array, Array | None]:
        """Return the colour bands as they are stored, as rows × columns × bands; and what marks the valid pixels.

        For an overview, `whole` is the raster itself, whose mask is read. The overview's own is blank, with no sign of
        that, if the two were made apart, as by QGIS's external pyramids.
        """
        indexes = [*self.colours, self.alpha] if self.alpha else list(self.colours)
        valid = self._read_mask(dataset, window, whole or dataset) if self.has_mask else None
        if valid is not None and not valid.any():
            return np.zeros((len(self.colours), *valid.shape), self.dtype).transpose(1, 2, 0), valid
        planes = dataset.read(indexes, window=window, out_dtype=self.dtype)  # as GDAL's cache holds them
        values = planes[: len(self.colours)]
        if values.dtype.kind == "f":
            valid = _both(valid, _levels(np.isfinite(planes).all(axis=0)))
        if self.nodata is not None and not np.isnan(self.nodata):
            valid = _both(valid, _levels((values != self.nodata).any(axis=0)))
        if self.alpha:
            is_plain = self.dtype == "uint8" and len(values) == 3
            valid = _both(valid, planes[-1] if is_plain else _levels(planes[-1] > 0))
        return values.transpose(1, 2, 0), valid

    def _read_mask(self, dataset: DatasetReader, window: Window, whole: DatasetReader) -> Array:
        scaled = Window(
            *np.multiply(window.flatten(), (whole.width / dataset.width, whole.height / dataset.height) * 2)
        )
        return np.asarray(whole.read_masks(self.colours[0], out_shape=(window.height, window.width), window=scaled))

    def read_planes(
        self, dataset: DatasetReader, window: Window, stretch: Stretch, whole: DatasetReader | None = None
    ) -> list[Array]:
        """Return 8-bit red, green and blue, and then validity if the raster marks empty ground."""
        values, valid = self.read_values(dataset, window, whole)
        planes = list(values.transpose(2, 0, 1))
        if self.palette is not None:
            *planes, shown = cv2.split(self.palette[planes[0]])
            valid = _both(valid, shown)
        elif self.needs_stretch:
            planes = [_stretched(plane, stretch) for plane in planes]
        return planes * (3 // len(planes)) + ([] if valid is None else [valid])

    def read_rgba(self, dataset: DatasetReader, window: Window, stretch: Stretch) -> Array:
        """Return the planes as one picture, with three channels or four."""
        return cv2.merge(self.read_planes(dataset, window, stretch))

    def read_half(self, dataset: DatasetReader, window: Window) -> list[Array]:
        """Return the planes at half the size, if the raster `halves_itself`. The window starts evenly."""
        size = (window.width + 1) // 2, (window.height + 1) // 2
        valid = self._read_mask(dataset, window, dataset) if self.has_mask else None
        planes = np.zeros((3, *size[::-1]), np.uint8)
        if valid is None or valid.any():
            # GDAL stretches the half over the whole, which for an odd size is a little less than twice.
            across, down = (side / ((side + 1) // 2) for side in (dataset.width, dataset.height))
            exact = Window(window.col_off / 2 * across, window.row_off / 2 * down, size[0] * across, size[1] * down)
            dataset.read(list(self.colours), window=exact, out=planes)
        return [*planes, *([] if valid is None else [cv2.resize(valid, size, interpolation=cv2.INTER_AREA)])]


def _stretched(plane: Array, stretch: Stretch) -> Array:
    low, high = stretch
    if plane.dtype != np.uint16 or low:  # the conversion takes the absolute value, and does not remove NaN
        plane = np.fmin(np.fmax(plane.astype(np.float32), low), high)
    return cv2.convertScaleAbs(plane, alpha=255 / (high - low), beta=-255 * low / (high - low))


def choose_stretch(samples: Iterable[Array]) -> Stretch:
    """Choose one stretch for all colours and the whole raster, so that red stays red and tiles match.

    >>> choose_stretch([np.arange(100, 3900)])  # 12 bits keep their own scale
    (0.0, 4095.0)
    >>> choose_stretch([])
    (0.0, 255.0)
    """
    values = np.concatenate([np.zeros(0), *(sample.ravel() for sample in samples)])
    if not values.size:
        return 0.0, 255.0
    low, high = (float(value) for value in np.percentile(values, [0.1, 99.9]))
    for full in _FULL_SCALES:
        if 0 <= low < full / 2 < high <= full:
            return 0.0, float(full)
    low = 0.0 if 0 <= low < high / 2 else low
    return low, high if high > low else low + 1


def _levels(flags: ArrayLike) -> Array:
    return np.asarray(flags).view(np.uint8) * np.uint8(255)


def _both(valid: Array | None, other: Array) -> Array:
    return other if valid is None else cv2.min(valid, other)


def _colour_bands(dataset: DatasetReader) -> tuple[int, ...]:
    # Names come first: GDAL tags the first three bands of any 8-bit TIFF as RGB unless it is told otherwise.
    names = [(name or "").strip().lower() for name in dataset.descriptions]
    for labels in (names, [kind.name for kind in dataset.colorinterp]):
        if all(colour in labels for colour in _COLOURS):
            return tuple(labels.index(colour) + 1 for colour in _COLOURS)
    if dataset.count < 3:
        return (1,)
    if dataset.count > 4:
        warnings.warn(
            f"{dataset.name} does not say which of its {dataset.count} bands are red, green and blue, so the first "
            "three are used. To choose others, set their colour interpretation or name them Red, Green and Blue.",
            GeofacadeWarning,
            stacklevel=2,
        )
    return 1, 2, 3
