"""What makes a mosaic true to scale: control points, corners, one length, a pixel's size, or a drone's record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.files.thermogram import WallPicture
from geofacade.facades.flights import BY_THE_DRONE
from geofacade.facades.mosaic.adjustment import Group
from geofacade.facades.mosaic.control import Control
from geofacade.facades.mosaic.frames import Frame, mapped, zoom
from geofacade.facades.plane import Scaling, from_corners
from geofacade.files import folded
from geofacade.geo.grid import shifted

_ASTRAY_M = 0.15
_FLIP = np.diag([1.0, -1, 1])


@dataclass(frozen=True)
class Metres:
    """The step from an unscaled mosaic's pixels to metres, with y upward."""

    homography: Array
    by: str
    is_located: bool
    """Whether they count from a known corner, and not from the mosaic's own."""
    error_m: float | None = None


@dataclass(frozen=True, kw_only=True)
class Ruler:
    """What a user says of the scale. Pixels are those of the frame that is named, or else of the unscaled mosaic."""

    scaling: Scaling
    length: Array | None = None
    control: Control | None = None
    frame: str | None = None

    def __post_init__(self) -> None:
        given = [each is not None for each in (self.scaling.pixel_m, self.scaling.corners, self.length, self.control)]
        if sum(given) > 1:
            raise InputError(
                "--pixel-size, --corners, --length and --control all set the scale. Give only one of them."
            )
        if self.frame and not any(given[1:3]):
            raise InputError("--frame says whose pixels --corners or --length count. Give one of them too.")
        if self.length is not None and not (
            0 < self.length[4] <= 500 and np.hypot(*self.length[:2] - self.length[2:4]) >= 10
        ):
            raise InputError("--length is two points at least 10 pixels apart, and their distance in metres. Check it.")

    @property
    def needs_a_mosaic(self) -> bool:
        """Whether it says something that only a mosaic can use."""
        return self.length is not None or self.control is not None or self.frame is not None

    @property
    def fits_one(self) -> bool:
        """Whether it places one picture, and so cannot serve for several that stay apart."""
        return self.needs_a_mosaic or self.scaling.corners is not None or self.scaling.origin_m is not None

    def its_own_first(self, frames: Sequence[Frame], groups: list[Group]) -> list[Group]:
        """Put first the group whose frames it names."""
        meant = [named(name, frames) for name in (self.control.images if self.control else [self.frame or ""])]
        return sorted(groups, key=lambda group: -sum(index in meant for index in group[0].tolist()))

    def metres(self, frames: Sequence[Frame], places: Array, size: tuple[int, int]) -> Metres | None:
        """Measure a mosaic of some size, to whose pixels `places` lead."""
        if self.control:
            return _by_control(self.control, frames, places)
        if self.scaling.corners is not None and self.scaling.size_m is not None:
            corners = self._on_mosaic(self.scaling.corners.reshape(4, 2), frames, places, size)
            mosaic = WallPicture(path=frames[0].picture.path.with_name("the mosaic"), kind="", size=size)
            return Metres(from_corners(corners, self.scaling.size_m, mosaic)[0], "corners", is_located=True)
        if self.length is not None:
            ends = self._on_mosaic(self.length[:4].reshape(2, 2), frames, places, size)
            return _of_pixel(self.length[4] / np.hypot(*ends[1] - ends[0]), "length")
        if self.scaling.pixel_m:
            zooms = [zoom(place, frame) * frame.from_own[0, 0] for frame, place in zip(frames, places, strict=True)]
            return _of_pixel(self.scaling.pixel_m / np.median(zooms), "pixel size")
        return None

    def _on_mosaic(self, points: Array, frames: Sequence[Frame], places: Array, size: tuple[int, int]) -> Array:
        if self.frame:
            if (index := named(self.frame, frames)) is None:
                raise InputError(
                    f"--frame is {self.frame!r}, which is not among the frames of the mosaic. Name one that is."
                )
            return mapped(places[index], frames[index].located(points))
        if (np.abs(points / size - 0.5) > 0.6).any():
            raise InputError(f"The points lie outside the mosaic, which has {size[0]} × {size[1]} pixels. Check them.")
        return points


def by_the_drone(frames: Sequence[Frame], places: Array) -> Metres | None:
    """Measure a mosaic by where a drone's record puts its frames, if it does."""
    pairs = [
        (mapped(place @ frame.from_own, own), mapped(sighting.plane.homography, own))
        for frame, place in zip(frames, places, strict=True)
        if (sighting := frame.subject.sighting)
        for own in [shapely.get_coordinates(sighting.plane.shown)]
    ]
    if not pairs:
        return None
    found, wanted = (np.concatenate(each) for each in zip(*pairs, strict=True))
    # With no turn, since the wall's own lines know better what is level.
    pixel_m = np.hypot(*_similarity(found * (1, -1), wanted)[:2, 0])
    x, y = np.median(wanted - found * (pixel_m, -pixel_m), axis=0)
    return Metres(np.array([[pixel_m, 0, x], [0, -pixel_m, y], [0, 0, 1]]), BY_THE_DRONE, is_located=True)


def _of_pixel(pixel_m: float, by: str) -> Metres:
    return Metres(np.diag([pixel_m, -pixel_m, 1]), by, is_located=False)


def named(name: str, frames: Sequence[Frame]) -> int | None:
    """Return the frame that a name means, with or without its folder and its ending."""
    word = folded(re.split(r"[/\\]", name.strip())[-1])
    paths = [frame.picture.path for frame in frames]
    found = [index for index, path in enumerate(paths) if word in (folded(path.name), folded(path.stem))]
    if len(found) > 1:
        raise InputError(f"Several frames are named {name}. Rename them, so that it is clear which is meant.")
    return found[0] if found else None


def _by_control(control: Control, frames: Sequence[Frame], places: Array) -> Metres:
    """Four points that span the wall fix the whole view. Fewer fix its scale and place, and the lines do the rest."""
    owners = [named(name, frames) for name in control.images]
    seen = [(row, owner) for row, owner in enumerate(owners) if owner is not None]
    rows = [row for row, _ in seen]
    if len(np.unique(control.places[rows], axis=0)) < 2:
        raise InputError(
            f"Fewer than two points of {control.path} are in frames of the mosaic. Check the frames' names."
        )
    found = np.concatenate([mapped(places[owner], frames[owner].located(control.pixels[[row]])) for row, owner in seen])
    wanted = control.on_wall(rows, found[:, 0] - found[:, 0].mean())
    if _spans_a_plane(np.unique(wanted, axis=0)):
        homography = cv2.findHomography(found, wanted - wanted.mean(axis=0))[0]
        homography = shifted(homography, *wanted.mean(axis=0))
    else:
        homography = _similarity(found * (1, -1), wanted) @ _FLIP
    errors = np.hypot(*(mapped(homography, found) - wanted).T)
    if errors.max() > _ASTRAY_M:
        raise InputError(
            f"Row {control.rows[rows[errors.argmax()]]} of {control.path} is {errors.max():.2f} m from where the other "
            "points put it. Check the points, and leave out any that stands off the wall's plane."
        )
    if np.linalg.det(homography) * (homography[2] @ (*found[0], 1)) > 0:
        raise InputError(f"The points of {control.path} show the wall in a mirror. Count x to the right, and y upward.")
    return Metres(homography, "control points", is_located=True, error_m=round(float(np.sqrt(np.mean(errors**2))), 4))


def _spans_a_plane(points: Array) -> bool:
    """Whether there are four points, and no one of them is all that keeps them from a line."""
    rests = (np.delete(points, index, axis=0) for index in range(len(points)))
    spreads = (np.linalg.svd(rest - rest.mean(axis=0), compute_uv=False) for rest in rests)
    return len(points) >= 4 and all(spread[1] > 0.05 * spread[0] for spread in spreads)


def _similarity(found: Array, wanted: Array) -> Array:
    """Return the turn, scale and shift that best take some points to others."""
    source, target = found @ (1, 1j), wanted @ (1, 1j)
    turn = np.vdot(source - source.mean(), target - target.mean()) / (np.abs(source - source.mean()) ** 2).sum()
    shift = target.mean() - turn * source.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])
