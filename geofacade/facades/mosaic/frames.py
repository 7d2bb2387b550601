"""A frame as matching sees it. All geometry is in its working pixels, of which it has at most 640 a side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from geofacade.arrays import Array
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.files.rasters import MAX_FRAME_PX
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.mosaic.features import Features, detail_of, lines_of, sharpness_of
from geofacade.facades.mosaic.lens import Lens
from geofacade.facades.subject import LARGEST_CAMERA_PX, Subject, reduced
from geofacade.inference.pictures import resized
from geofacade.progress import Progress
from geofacade.workers import in_parallel

MAX_HELD_BYTES = 3 * 2**30

_WORK_PX, _BLURRED_WORK_PX = 640, 280
_BLURRED = 0.62


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """A picture at the size at which it would be examined, and what it is matched by."""

    subject: Subject
    values: Array
    """Floats with NaN, or RGBA."""
    detail: Array
    """Its fine pattern as bytes, equally strong everywhere, and 128 where it shows nothing."""
    features: Features
    turned_features: Callable[[], Features]
    """Those that match however the camera was turned. They and the lines are found when they are first needed."""
    lines: Callable[[], Array]
    lens: Lens | None

    @classmethod
    def of(cls, subject: Subject, lens: Lens | None, work_px: int = _WORK_PX) -> Frame:
        """Read a picture, and find its features."""
        picture = subject.picture
        values = reduced(picture, subject.reduction)
        if lens:
            lens.check(picture.size, picture.path)
            values = lens.straightened(values)
        detail = detail_of(_at_most(values, work_px))
        return cls(
            subject=subject,
            values=values,
            detail=detail,
            features=Features.of(detail, any_turn=False),
            turned_features=cache(partial(Features.of, detail, any_turn=True)),
            lines=cache(partial(lines_of, detail)),
            lens=lens,
        )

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

    def located(self, points: Array) -> Array:
        """Return points, as a viewer shows the file, in working pixels."""
        own = points * self.picture.size / (self.picture.shown_size or self.picture.size)
        return mapped(self.from_own, self.lens.straight_points(own, self.picture.size) if self.lens else own)


def read_frames(subjects: Sequence[Subject], lens: Lens | None, workers: int, progress: Progress) -> list[Frame]:
    """Read pictures, and find their features. The finest pattern of blurred frames is noise, so they are reduced."""
    work_px = {size: _work_px(subjects, size) for size in {subject.picture.size for subject in subjects}}
    frames = []
    for frame in in_parallel(lambda each: Frame.of(each, lens, work_px[each.picture.size]), subjects, workers):
        frames.append(frame)
        progress("Reading", len(frames), len(subjects))
    return frames


def _work_px(subjects: Sequence[Subject], size: tuple[int, int]) -> int:
    """One for all the frames of a camera, since only like patterns agree."""
    own = [each for each in subjects if each.picture.size == size and isinstance(each.picture, Thermogram)]
    sample = (_at_most(reduced(each.picture, each.reduction), _WORK_PX) for each in own[:: len(own) // 5 + 1])
    return _BLURRED_WORK_PX if own and np.median(list(map(sharpness_of, sample))) < _BLURRED else _WORK_PX


def _at_most(values: Array, side_px: int) -> Array:
    return resized(values, side_px / max(values.shape)) if max(values.shape) > side_px else values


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
