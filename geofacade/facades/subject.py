"""A picture to examine, and its tiles."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from geofacade.arrays import Array, groups_of
from geofacade.facades.components import Components
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.files.rasters import MAX_FRAME_PX
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.flights import BY_THE_DRONE, Sighting
from geofacade.facades.plane import METRES, Plane
from geofacade.facades.recognition import FINE_PHOTO_PX, FRAME_PX
from geofacade.geo.grid import Box
from geofacade.geo.tiles import Tiling, plan_tiles
from geofacade.store.facades import Wall

TILE_PX = 1344
"""Every camera's frame is one tile, since the papers' methods take a frame as a whole."""

_OVERLAP_PX = 192
_FINEST_M, _FINEST_IN_PHOTO_M = 0.005, 0.001
_NETWORK_M = 0.02
_ENLARGED_PX = 700
LARGEST_CAMERA_PX = 13_000
_SWATHE_PX = 16_384
_STRIP_PIXELS = 2**24


@dataclass(frozen=True, eq=False)
class Member:
    """A frame of a mosaic."""

    subject: Subject
    homography: Array
    """From its own pixels to the mosaic's."""
    drift_k: float | None


@dataclass(frozen=True, eq=False)
class Subject:
    """A picture, and what is known of it."""

    picture: Thermogram | Photograph
    plane: Plane
    components: Components | None = None
    photo: Callable[[], Array | None] | None = None
    """Gives RGB of the photograph that was taken with a thermogram, if that can be read."""
    wall: Wall | None = None
    sighting: Sighting | None = None
    """Its place on that wall, if a drone's record gives one."""
    is_located: bool = False
    """Whether its plane counts from the wall's own corner, even among other pictures."""
    members: Sequence[Member] = ()
    """The frames that it was joined from. It is examined at their scale."""
    shared: tuple[int, Array] | None = None
    """Of a frame that overlaps others and is in no mosaic: their group's number, and the homography to their plane."""
    notes: Mapping[str, object] = field(default_factory=dict)

    @property
    def alone(self) -> Subject:
        """A frame that is in no mosaic: at the place and, if it has no other, at the scale that a drone gives it."""
        if not self.sighting:
            return self
        if self.plane.unit == METRES:
            return replace(self, notes={"placed_by": BY_THE_DRONE})
        notes = dict.fromkeys(("placed_by", "scaled_by"), BY_THE_DRONE)
        return replace(self, plane=self.sighting.plane, is_located=True, notes=notes)

    @property
    def reduction(self) -> int:
        """How many pixels a side are taken as one, where they are finer than any pattern of heat, or any crack."""
        longest, shortest, pixel_m = max(self.picture.size), min(self.picture.size), self.plane.pixel_m
        if self.members:
            return 1
        if isinstance(self.picture, Photograph):
            wanted = math.ceil(min(longest, 2 * shortest, LARGEST_CAMERA_PX) / FINE_PHOTO_PX)
            wanted = min(wanted, max(math.ceil(_FINEST_IN_PHOTO_M / pixel_m - 1e-6), 1)) if pixel_m else wanted
        elif longest > MAX_FRAME_PX:
            wanted = math.ceil(_FINEST_M / (pixel_m or 1))
        else:  # cameras enlarge the pictures that they draw
            wanted = longest // _ENLARGED_PX + (longest % _ENLARGED_PX > 300) if "picture" in self.picture.kind else 1
        return max(min(wanted, shortest // 64), 1)

    @property
    def is_frame(self) -> bool:
        """Whether it is one tile."""
        return max(self.picture.size) // self.reduction <= TILE_PX

    @property
    def zoom(self) -> float:
        """The size at which networks see a thermal tile. Of a frame that is their input's, and of a mosaic 2 cm."""
        if self.members:
            return self.members[0].subject.zoom
        if self.is_frame and self.picture.transform is None:
            width, height = (side // self.reduction for side in self.picture.size)
            whole = min(FRAME_PX[0] / height, FRAME_PX[1] / width)
            return max(whole, min(FRAME_PX) / 2 / min(width, height))  # a strip is seen in several pieces
        return min(max((self.plane.pixel_m or _NETWORK_M / 2) * self.reduction / _NETWORK_M, 0.25), 1)


@dataclass(frozen=True)
class Tile:
    """A thermogram's values, or a photograph's RGBA, in a window of the reduced picture."""

    subject: Subject
    tiling: Tiling
    index: int
    values: Array
    components: dict[str, Array] | None

    @property
    def window(self) -> Box:
        """Its left, top, right and bottom."""
        left, top, right, bottom = self.tiling.windows[self.index].tolist()
        return left, top, right, bottom


def tiles_of(subject: Subject) -> Iterator[Tile]:
    """Read a row of tiles at a time, and of each row only what the one above has not read."""
    width, height = (side // subject.reduction for side in subject.picture.size)
    tiling = plan_tiles(width, height, tile_px=TILE_PX, overlap_px=_OVERLAP_PX)
    for swathe in groups_of(tiling.windows[:, 0] // _SWATHE_PX):
        left, right = int(tiling.windows[swathe, 0].min()), int(tiling.windows[swathe, 2].max())
        band, end = np.empty(0), 0
        for row in groups_of(tiling.windows[swathe, 1]):
            _, top, _, bottom = tiling.windows[swathe[row[0]]].tolist()
            kept = [band[len(band) - (end - top) :]] if end else []
            band, end = (
                np.concatenate([*kept, *_strips(subject.picture, subject.reduction, (left, end, right, bottom))]),
                bottom,
            )
            for index in swathe[row].tolist():
                first, _, last, _ = tiling.windows[index].tolist()
                # Here, and not in the workers: GDAL's rasteriser swaps the process's warning filters.
                parts = subject.components
                masks = parts.masks((first, top, last, bottom), subject.reduction) if parts else None
                yield Tile(subject, tiling, index, band[:, first - left : last - left].copy(), masks)


def reduced(picture: Thermogram | Photograph, factor: int) -> Array:
    """Return a whole picture with so many pixels a side taken as one."""
    return np.concatenate([*_strips(picture, factor, (0, 0, picture.size[0] // factor, picture.size[1] // factor))])


def _strips(picture: Thermogram | Photograph, factor: int, box: Box) -> Iterator[Array]:
    left, top, right, bottom = box
    step = max(_STRIP_PIXELS // ((right - left) * factor**2), 1)
    for row in range(top, bottom, step):
        end = min(row + step, bottom)
        if isinstance(picture, Photograph):
            yield picture.read((left, row, right, end), factor)
        else:
            values = picture.read((left * factor, row * factor, right * factor, end * factor))
            yield cv2.resize(values, (right - left, end - row), interpolation=cv2.INTER_AREA) if factor > 1 else values
