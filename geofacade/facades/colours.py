"""Temperatures as colours, and as the PNG that a GeoPackage keeps."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.files.palettes import usual_palettes
from geofacade.facades.files.radiometry import ZERO_C_IN_K

_EMPTY = (128, 128, 128)


def colour_range(values: Array) -> tuple[float, float]:
    """Return the range of all but the sky and the hottest spots."""
    sample = values[::4, ::4][np.isfinite(values[::4, ::4])]
    low, lower, high = np.percentile(sample, [2, 25, 99.8]).tolist() if sample.size else (0, 0, 1)
    low = max(low, lower - (high - lower))
    return low, high if high > low else low + 1


def coloured(values: Array) -> Array:
    """Return BGR in the iron palette, or a photograph's."""
    if values.ndim == 3:
        return np.where(values[..., 3:] == 255, values[..., 2::-1], np.array(_EMPTY, np.uint8))
    low, high = colour_range(values)
    grey = cv2.convertScaleAbs(np.fmax(values - np.float32(low), 0), alpha=255 / (high - low))
    bgr = cv2.applyColorMap(grey, np.ascontiguousarray(usual_palettes()["iron"][:, None, ::-1]))
    bgr[np.isnan(values)] = _EMPTY
    return np.asarray(bgr)


def to_png(celsius: Array) -> bytes:
    """Return tenths of a kelvin in 16 bits, with 0 for none."""
    tenths = np.nan_to_num((celsius + np.float32(ZERO_C_IN_K)) * 10 + 0.5).clip(0, 65535).astype(np.uint16)
    return cv2.imencode(".png", tenths)[1].tobytes()


def from_png(png: bytes) -> Array:
    """Undo `to_png`."""
    tenths = np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED))
    return np.where(tenths > 0, tenths / 10 - ZERO_C_IN_K, np.nan).astype(np.float32)
