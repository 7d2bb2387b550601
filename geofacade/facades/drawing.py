"""Walls as pictures for people: the one that a GeoPackage keeps, and one with the anomalies outlined."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine

from geofacade.errors import InputError, OutputError
from geofacade.facades.colours import coloured, to_png
from geofacade.facades.files.opening import DRAWING_MARK
from geofacade.facades.methods.pixels import warped
from geofacade.facades.scan import Examined
from geofacade.geo.grid import projected
from geofacade.store.pictures import Picture

_FRAME_PX, _MOSAIC_PX = 640, 2048


def face_on(done: Examined) -> tuple[Picture, bytes | None]:
    """Return a small picture in the wall's plane and, if they are known, its temperatures as a PNG."""
    plane, (height, width) = done.subject.plane, done.preview.shape[:2]
    left, bottom, right, top = plane.outline.bounds
    is_small = done.subject.is_frame or max(done.subject.picture.size) <= _MOSAIC_PX
    is_frame = is_small and not (done.subject.members or done.subject.picture.is_mosaic)
    longest = min(max(height, width), _FRAME_PX if is_frame else _MOSAIC_PX)
    step = max(right - left, top - bottom) / longest
    size = max(round((right - left) / step), 1), max(round((top - bottom) / step), 1)
    transform = Affine((right - left) / size[0], 0, left, 0, (bottom - top) / size[1], top)
    to_picture = np.diag([*np.divide(done.subject.picture.size, (width, height)), 1])
    matrix = np.array(tuple(~transform)).reshape(3, 3) @ plane.homography @ to_picture
    is_photo = done.preview.ndim == 3
    flags, blank = (cv2.INTER_LINEAR, 0) if is_photo else (cv2.INTER_NEAREST, np.nan)
    values = warped(done.preview, matrix, size[::-1], flags=flags, borderValue=(blank,))
    picture = Picture(cv2.imencode(".jpg", coloured(values), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(), transform)
    return picture, to_png(values) if done.subject.picture.degrees else None


class Drawings:
    """A folder of pictures with their anomalies outlined."""

    def __init__(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"{folder} is a file. Name a folder for --plots.")
        self._folder, self._names = folder, Counter[str]()

    def add(self, done: Examined) -> None:
        """Draw a picture. Frames from two folders may have one name."""
        stem = done.subject.picture.path.stem
        self._names[stem.casefold()] += 1
        count = self._names[stem.casefold()]
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / f"{stem}{f'-{count}' * (count > 1)}{DRAWING_MARK}.png").write_bytes(_outlined(done))
        except OSError as error:
            raise OutputError(f"{self._folder} cannot take the plots ({error}). Name another folder.") from error


def _outlined(done: Examined) -> bytes:
    """Return a PNG of the picture as it was taken, with each anomaly's outline, class and difference."""
    zoom = max(_FRAME_PX / max(done.preview.shape), 1)
    bgr = cv2.resize(coloured(done.preview), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    matrix = np.diag([*np.divide(bgr.shape[1::-1], done.subject.picture.size), 1])
    for anomaly in done.anomalies:
        outline = projected(anomaly.outline, matrix)
        rings = [
            shapely.get_coordinates(ring).astype(np.int32) for ring in shapely.get_rings(shapely.get_parts(outline))
        ]
        text = anomaly.name + f" {anomaly.mean - anomaly.reference:+.1f} K" * done.subject.picture.degrees
        place = min(int(outline.bounds[0]), bgr.shape[1] - 8 * len(text)), max(int(outline.bounds[1]) - 5, 14)
        cv2.polylines(bgr, rings, True, (0, 0, 0), 3, cv2.LINE_AA)
        cv2.polylines(bgr, rings, True, (120, 255, 120), 1, cv2.LINE_AA)
        for shift, colour in ((1, (0, 0, 0)), (0, (255, 255, 255))):
            cv2.putText(
                bgr, text, (place[0] + shift, place[1] + shift), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA
            )
    return cv2.imencode(".png", bgr)[1].tobytes()
