"""Limits on labels, far above real use. Past them, mending an outline or tracing a mask could take hours."""

from pathlib import Path

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.errors import InputError

MAX_LABEL_MB, MAX_SETTINGS_MB = 1024, 1
MAX_PIXELS = 170_000_000  # just below what Pillow opens
MAX_SIDE_PX = 1_000_000
MAX_PATCHES = 10_000
_MOST_COVER = 30
_SEGMENTS_AT_ONCE = 64


def label_bytes(path: Path, most_mb: int = MAX_LABEL_MB) -> bytes:
    """Return a label file's content."""
    if path.stat().st_size > most_mb * 2**20:
        raise InputError(f"{path} is larger than the limit of {most_mb:,} MB for a file of its kind. Split it.")
    return path.read_bytes()


def check_pixels(width: int, height: int) -> None:
    """Refuse a mask before it is unpacked."""
    if width * height > MAX_PIXELS:
        raise ValueError(f"it has {width:,} × {height:,} pixels, and the limit is {MAX_PIXELS // 10**6} megapixels")


def check_specks(mask: Array) -> None:
    """Refuse a mask of noise or hatching."""
    rings = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    if len(rings) > MAX_PATCHES:
        raise ValueError(f"it is all specks: {len(rings):,} patches and holes, where the limit is {MAX_PATCHES:,}")
    if sum(width * height for *_, width, height in map(cv2.boundingRect, rings)) > _MOST_COVER * max(mask.size, 2**22):
        raise ValueError(f"it is hatched: the boxes of its patches cover it more than {_MOST_COVER} times")


def check_coordinates(xy: Array) -> None:
    """Refuse what no picture has."""
    if not np.isfinite(xy).all():
        raise ValueError("its coordinates are not all numbers")
    if np.abs(xy).max(initial=0) > 2 * MAX_SIDE_PX:
        raise ValueError("it lies far outside the picture")


def check_scribble(xy: Array) -> None:
    """Refuse a line that crosses itself all over. A contour that doubles back along a crack touches itself far less."""
    if len(xy) < _SEGMENTS_AT_ONCE or shapely.is_simple(shapely.linestrings(xy)):
        return
    segments = shapely.linestrings(np.stack([xy[:-1], xy[1:]], axis=1)[(xy[:-1] != xy[1:]).any(axis=1)])
    tree, left = shapely.STRtree(segments), 2000 + 10 * len(segments)
    for start in range(0, len(segments), _SEGMENTS_AT_ONCE):
        if (left := left - tree.query(segments[start : start + _SEGMENTS_AT_ONCE], "intersects").shape[1]) < 0:
            raise ValueError("it is a scribble, which crosses itself thousands of times")
