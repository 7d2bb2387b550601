"""From the frames of one wall to its mosaic."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from affine import Affine

from geofacade.arrays import Array
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.mosaic.adjustment import errors_px
from geofacade.facades.mosaic.canvas import painted
from geofacade.facades.mosaic.frames import Frame, mapped, zoom
from geofacade.facades.mosaic.levels import Levels, as_colours, levels_of
from geofacade.facades.mosaic.matching import Link
from geofacade.facades.mosaic.scale import Metres
from geofacade.facades.mosaic.upright import upright

MAX_PIXELS = 400_000_000
_MOST_STRETCH = 3.0

Measure = Callable[[Sequence[Frame], Array, tuple[int, int]], Metres | None]


class UnfitError(InputError):
    """A mosaic would be far too large, or too small."""


@dataclass(frozen=True, kw_only=True)
class Mosaic:
    """A face-on picture, and how it came about."""

    frames: Sequence[Frame]
    places: Array
    """From each frame's working pixels to the mosaic's."""
    values: Array
    """Floats with NaN, or RGBA."""
    metres: Metres | None
    transform: Affine | None
    """From its pixels to metres."""
    has_lines: bool
    levels: Levels
    error_px: float
    """The median distance between the same point in two frames."""

    @property
    def drifts(self) -> list[float]:
        """What was taken from each frame."""
        return list(self.levels.offsets.mean(axis=1).round(3).tolist())

    @property
    def vignetting(self) -> float:
        """How much more was taken from a frame's corners than from its middle."""
        return round(self.levels.corner(self.frames[0]), 3)


def joined(
    frames: Sequence[Frame],
    places: Array,
    links: Sequence[Link],
    measure: Measure,
    *,
    workers: int,
    resolution_m: float | None = None,
) -> Mosaic:
    """Turn arranged frames face-on, scale them, level them and paint them. By default a pixel is like the frames'."""
    face_on = upright(frames, places, workers)
    places, size, _ = _fitted(frames, face_on.homography @ places, None)
    transform = None
    if metres := measure(frames, places, size):
        places, size, step = _fitted(frames, np.diag([1, -1, 1]) @ metres.homography @ places, resolution_m)
        transform = Affine(step.a, 0, step.c, 0, -step.e, -step.f)
        if not metres.is_located:
            transform = Affine(step.a, 0, 0, 0, -step.e, step.e * size[1])
    levels = levels_of(frames, places, links)
    values = painted(frames, places, size, lambda index: levels.corrected(frames[index], index), workers)
    return Mosaic(
        frames=frames,
        places=places,
        values=as_colours(values) if values.shape[2] == 3 else values[..., 0],
        metres=metres,
        transform=transform,
        has_lines=face_on.has_lines,
        levels=levels,
        error_px=float(np.median(errors_px(places, links))),
    )


def warn_if_askew(mosaic: Mosaic) -> None:
    """Say so if nothing bears out the face-on view."""
    if not mosaic.has_lines and not (mosaic.metres and mosaic.metres.is_located):
        message = "The wall shows too few level and plumb lines, so it may not be face-on. Give --corners or --control."
        warnings.warn(message, GeofacadeWarning, stacklevel=3)


def keeps_its_frames(mosaic: Mosaic) -> bool:
    """Whether next to all of each frame is in a mosaic, and none is much reduced."""
    for frame, place in zip(mosaic.frames, mosaic.places, strict=True):
        depths = frame.corners @ place[2, :2] + place[2, 2]
        zooms = np.linalg.det(place) / depths**3 * (frame.size[0] / frame.values.shape[1]) ** 2
        if zooms.min() < _MOST_STRETCH**-2 or zooms.max() > _MOST_STRETCH**2 * zooms.min() * 4:
            return False
    return True


def _fitted(frames: Sequence[Frame], places: Array, pixel: float | None) -> tuple[Array, tuple[int, int], Affine]:
    """Return places on a canvas that just holds the frames, its size, and the step from its pixels to the plane."""
    pairs, shown = list(zip(frames, places, strict=True)), []
    usual = float(np.median([zoom(place, frame) * frame.size[0] / frame.values.shape[1] for frame, place in pairs]))
    for frame, place in pairs:  # towards a tilted frame's horizon, each pixel would cover metres
        points = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T * frame.size
        nearness = (points @ place[2, :2] + place[2, 2]) / (place[2] @ (*frame.size / 2, 1))
        shown.append(mapped(place, points[nearness > _MOST_STRETCH ** (-2 / 3)]))
    (low, high), pixel = np.percentile(np.concatenate(shown), [0, 100], axis=0), pixel or usual
    width, height = np.ceil((high - low) / pixel).tolist()
    if not 16 <= min(width, height) <= width * height <= MAX_PIXELS:
        raise UnfitError(
            f"The mosaic would have {width:,.0f} × {height:,.0f} pixels, and the limit is {MAX_PIXELS:,}. Check the "
            "scale and --resolution, or join the wall in parts."
        )
    step = Affine(pixel, 0, low[0], 0, pixel, low[1])
    return np.reshape(~step, (3, 3)) @ places, (int(width), int(height)), step
