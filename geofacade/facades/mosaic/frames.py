"""A frame as matching sees it. All geometry is in its working pixels, of which it has at most 640 a side."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.files.rasters import MAX_FRAME_PX
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.methods.pixels import blurred, middle
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.subject import LARGEST_CAMERA_PX, Subject, reduced
from geofacade.inference.pictures import resized

MAX_HELD_BYTES = 3 * 2**30

_WORK_PX = 640
_FEATURES = 500
_SHORTEST_PX, _LINES_A_FRAME = 30, 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """A picture at the size at which it would be examined, and what it is matched by."""

    subject: Subject
    values: Array
    """Floats with NaN, or RGBA."""
    detail: Array
    """Its fine pattern as bytes, equally strong everywhere, and 128 where it shows nothing."""
    points: Array
    descriptors: Array
    lens: Lens | None

    @classmethod
    def of(cls, subject: Subject, lens: Lens | None) -> "Frame":
        """Read a picture, and find its features."""
        picture = subject.picture
        values = reduced(picture, subject.reduction)
        if lens:
            lens.check(picture.size, picture.path)
            values = lens.straightened(values)
        detail, shown = _detail(resized(values, min(_WORK_PX / max(values.shape), 1)))
        # SIFT doubles a picture to begin with, which would only find the sensor's noise.
        half, inner = resized(detail, 0.5), cv2.erode(resized(shown.view(np.uint8), 0.5), np.ones((7, 7), np.uint8))
        found, descriptors = cv2.SIFT.create(_FEATURES, contrastThreshold=0.02).detectAndCompute(half, inner)
        descriptors = np.zeros((0, 128), np.float32) if descriptors is None else descriptors
        points = (np.reshape([each.pt for each in found], (-1, 2)) + 0.5) * np.divide(detail.shape, half.shape)[::-1]
        roots = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
        return cls(subject=subject, values=values, detail=detail, points=points, descriptors=roots, lens=lens)

    @property
    def picture(self) -> Thermogram | Photograph:
        """The file."""
        return self.subject.picture

    @property
    def size(self) -> Array:
        """The width and height, in working pixels."""
        return np.array(self.detail.shape[::-1], float)

    @property
    def corners(self) -> Array:
        """In working pixels."""
        return np.asarray([[0, 0], [1, 0], [1, 1], [0, 1]] * self.size)

    @property
    def from_own(self) -> Array:
        """The matrix from the picture's own pixels to working pixels."""
        return np.diag([*self.size / self.values.shape[1::-1] / self.subject.reduction, 1])

    @property
    def from_centre(self) -> Array:
        """The matrix to working pixels from coordinates that count from the middle, in longer sides."""
        centre = self.size / 2 if self.lens is None else self.size * self.lens.centre / self.lens.size
        return np.array([[self.size.max(), 0, centre[0]], [0, self.size.max(), centre[1]], [0, 0, 1]])

    @property
    def family(self) -> str:
        """Only frames of one family are joined."""
        return "photograph" if self.values.ndim == 3 else "degrees" if self.picture.degrees else "relative"

    @cached_property
    def lines(self) -> Array:
        """The two ends of its longest straight edges, but none along its own rim."""
        half = resized(self.detail, 0.5)
        found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE, 1.0).detect(half)[0]
        ends = (np.reshape([] if found is None else found, (-1, 2, 2)) + 0.5) * self.size / half.shape[::-1]
        lengths = np.hypot(*(ends[:, 1] - ends[:, 0]).T)
        lengths *= (np.abs(ends.mean(axis=1) - self.size / 2) < self.size / 2 - 12).all(axis=1)
        longest = np.argsort(-lengths, kind="stable")[:_LINES_A_FRAME]
        return np.asarray(ends[longest[lengths[longest] > _SHORTEST_PX]])

    def located(self, points: Array) -> Array:
        """Return points, as a viewer shows the file, in working pixels."""
        own = points * self.picture.size / (self.picture.shown_size or self.picture.size)
        return mapped(self.from_own, self.lens.straight_points(own, self.picture.size) if self.lens else own)


def is_joinable(subject: Subject) -> bool:
    """Whether a picture is a camera's frame, and no mosaic."""
    picture = subject.picture
    longest = LARGEST_CAMERA_PX if isinstance(picture, Photograph) else MAX_FRAME_PX
    return (
        picture.transform is None and not picture.is_mosaic and 64 <= min(picture.size) <= max(picture.size) <= longest
    )


def held_bytes(subject: Subject) -> int:
    """Return about what a frame takes in memory until its mosaic is done."""
    pixels = subject.picture.size[0] * subject.picture.size[1]
    return 4 * pixels // subject.reduction**2 + 4 * pixels * isinstance(subject.picture, Thermogram) + 2**20


def zoom(place: Array, frame: Frame) -> float:
    """Return the size, in a plane, of the working pixel in a frame's middle."""
    return float(np.sqrt(abs(np.linalg.det(place) / (place[2] @ (*frame.size / 2, 1)) ** 3)))


def mapped(homography: Array, points: Array) -> Array:
    """Apply a projective matrix to points."""
    scaled = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(scaled[..., :2] / scaled[..., 2:])


def _detail(values: Array) -> tuple[Array, Array]:
    if values.ndim == 3:
        shown, grey = values[..., 3] == 255, cv2.cvtColor(values, cv2.COLOR_RGBA2GRAY).astype(np.float32)
    else:
        shown = np.isfinite(values)
        grey = np.where(shown, values - np.float32(middle(values[shown])), np.float32(0))
    weight = shown.astype(np.float32)

    def mean(sigma_px: float) -> Array:
        return (
            blurred(grey, sigma_px)
            if shown.all()
            else blurred(grey * weight, sigma_px) / (blurred(weight, sigma_px) + 1e-6)
        )

    fine = mean(0.9) - mean(4)
    strength = cv2.blur(cv2.blur(np.abs(fine) * weight, (13, 13)), (13, 13))
    detail = 128 + 36 * weight * fine / (strength + 0.5 * middle(strength[shown]) + 1e-12)
    return detail.clip(0, 255).astype(np.uint8), shown
