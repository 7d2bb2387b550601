"""A lens calibration, from Metashape or from OpenCV."""

import functools
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.errors import InputError

_MOST_BYTES, _MOST_NODES = 2**22, 1000


@dataclass(frozen=True, eq=False)
class Lens:
    """In the pixels of a picture of `size`, counted from their corners."""

    path: Path
    size: tuple[int, int]
    focal_px: tuple[float, float]
    centre: tuple[float, float]
    distortion: Array
    """In OpenCV's order."""

    @classmethod
    def read(cls, path: Path) -> Lens:
        """Read Metashape's XML, or OpenCV's YAML, XML or JSON."""
        if not path.is_file():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(_MOST_BYTES).strip()
            lens = _of_metashape(path, text) if "<calibration" in text else _of_opencv(path, text)
            if lens._is_ordinary:
                return lens
        except ValueError, TypeError, AttributeError, OverflowError, SystemError, ElementTree.ParseError, cv2.error:
            pass
        raise InputError(
            f"{path} is no calibration of an ordinary lens. Give Metashape's XML, or OpenCV's file with camera_matrix, "
            "distortion_coefficients, image_width and image_height."
        )

    @property
    def _is_ordinary(self) -> bool:
        if not all(0 < side < 1e6 for side in self.size):
            return False
        focals, centre = np.divide(self.focal_px, max(self.size)), np.divide(self.centre, self.size)
        is_centred = (np.abs(centre - 0.5) < 0.5).all()
        return bool(is_centred and ((focals > 0.1) & (focals < 100)).all() and (np.abs(self.distortion) < 1e6).all())

    def check(self, size: tuple[int, int], picture: Path) -> None:
        """Refuse a picture of another shape."""
        if abs(size[0] * self.size[1] / (size[1] * self.size[0]) - 1) > 0.01:
            raise InputError(
                f"{self.path} is for pictures of {self.size[0]} × {self.size[1]} pixels, and {picture} has "
                f"{size[0]} × {size[1]}. Give this camera's calibration."
            )

    def _matrix(self, size: tuple[int, int]) -> Array:
        (fx, fy), (cx, cy) = (np.multiply(each, size) / self.size for each in (self.focal_px, self.centre))
        return np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])

    @functools.lru_cache(4)  # noqa: B019 - a run has one lens
    def _maps(self, size: tuple[int, int]) -> tuple[Array, Array]:
        matrix = self._matrix(size)
        return cv2.initUndistortRectifyMap(matrix, self.distortion, np.eye(3), matrix, size, cv2.CV_32FC1)

    def straightened(self, pixels: Array) -> Array:
        """Return a picture without its distortion."""
        blank = (np.nan,) if pixels.ndim == 2 else (0,)
        return cv2.remap(pixels, *self._maps((pixels.shape[1], len(pixels))), cv2.INTER_LINEAR, borderValue=blank)

    def straight_points(self, points: Array, size: tuple[int, int]) -> Array:
        """Return where points of a picture lie without its distortion."""
        matrix = self._matrix(size)
        return np.asarray(cv2.undistortPoints(points[:, None] - 0.5, matrix, self.distortion, P=matrix)[:, 0] + 0.5)


def _of_metashape(path: Path, text: str) -> Lens:
    root = ElementTree.fromstring(text)
    if root.findtext("projection", "frame") != "frame":
        raise ValueError(path)
    names = ("width", "height", "f", "b1", "cx", "cy", "k1", "k2", "p2", "p1", "k3")  # its p1 is OpenCV's p2
    width, height, focal, stretch, x, y, *distortion = (float(root.findtext(name, "0")) for name in names)
    centre = width / 2 + x, height / 2 + y
    return Lens(path, (int(width), int(height)), (focal + stretch, focal), centre, np.array(distortion))


def _of_opencv(path: Path, text: str) -> Lens:
    if sum(map(text.count, "[{<")) + text.count(": ") + text.count("- ") > _MOST_NODES:  # its parser recurses
        raise ValueError(path)
    file = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    matrix, distortion = (file.getNode(name).mat() for name in ("camera_matrix", "distortion_coefficients"))
    if distortion.size not in (4, 5, 8, 12, 14) or matrix.shape != (3, 3):
        raise ValueError(path)
    size = int(file.getNode("image_width").real()), int(file.getNode("image_height").real())
    focal, centre = (float(matrix[0, 0]), float(matrix[1, 1])), (matrix[0, 2] + 0.5, matrix[1, 2] + 0.5)
    return Lens(path, size, focal, centre, distortion.ravel().astype(float))
