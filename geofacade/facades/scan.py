"""From thermograms of any size to their anomalies, through the tiler and the stitcher of orthophotos."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array, groups_of
from geofacade.facades.anomalies import Anomaly, Piece, joined, measured
from geofacade.facades.components import Components
from geofacade.facades.conditions import Conditions
from geofacade.facades.files.rasters import MAX_FRAME_PX
from geofacade.facades.files.thermogram import Thermogram
from geofacade.facades.methods.view import Method, View
from geofacade.facades.plane import Plane
from geofacade.geo.chunks import Box
from geofacade.geo.outlines import multipolygons
from geofacade.geo.tiles import Tiling, plan_tiles
from geofacade.inference.workers import in_parallel
from geofacade.progress import Progress, silent

TILE_PX = 1344
"""Every camera's frame is one tile, since the papers' methods take a frame as a whole."""

_OVERLAP_PX = 192
_FINEST_M = 0.005
_ENLARGED_PX = 700
_PREVIEW_PX = 2048
_SWATHE_PX = 16_384
_STRIP_PIXELS = 2**24


@dataclass(frozen=True, eq=False)
class Subject:
    """A picture to examine."""

    picture: Thermogram
    plane: Plane
    components: Components | None = None

    @property
    def reduction(self) -> int:
        """How many pixels a side are taken as one, where they are finer than any pattern of heat."""
        longest = max(self.picture.size)
        if longest > MAX_FRAME_PX:
            wanted = math.ceil(_FINEST_M / (self.plane.pixel_m or 1))
        else:  # cameras enlarge the pictures that they draw
            wanted = (
                max(longest // _ENLARGED_PX + (longest % _ENLARGED_PX > 300), 1)
                if "picture" in self.picture.kind
                else 1
            )
        return max(min(wanted, min(self.picture.size) // 64), 1)


@dataclass(frozen=True)
class Examined:
    """A picture's anomalies, in its own pixels, and a copy of its values that is small enough to keep."""

    subject: Subject
    anomalies: list[Anomaly]
    preview: Array
    examined_share: float


@dataclass(frozen=True)
class _Tile:
    subject: Subject
    tiling: Tiling
    index: int
    values: Array
    components: dict[str, Array] | None


@dataclass(frozen=True)
class _Result:
    subject: Subject
    tiling: Tiling
    index: int
    pieces: list[Piece]
    preview: Array
    shown_px: int
    examined_px: int


@dataclass(frozen=True, kw_only=True)
class Examiner:
    """A method, the conditions, and how to run."""

    method: Method
    conditions: Conditions
    workers: int
    progress: Progress = silent

    def examine(self, subjects: Iterable[Subject], count: int) -> Generator[Examined, None, None]:
        """Yield each picture's result. Workers take tiles, so a folder of frames and one mosaic both fill them."""
        tiles = (tile for subject in subjects for tile in _tiles(subject))
        self.progress("Examining", 0, 100 * count)
        with closing(in_parallel(self._work, tiles, self.workers)) as results:
            for number, (subject, own) in enumerate(groupby(results, lambda result: result.subject)):
                done = []
                for result in own:
                    done.append(result)
                    self.progress("Examining", 100 * number + 100 * len(done) // len(result.tiling), 100 * count)
                yield self._whole(subject, done)

    def _work(self, tile: _Tile) -> _Result:
        subject, window = tile.subject, tuple(tile.tiling.windows[tile.index].tolist())
        left, top, right, bottom = tile.tiling.cores[tile.index] - window[:2] * 2
        core = np.s_[top:bottom, left:right]
        view = View(
            values=tile.values,
            degrees=subject.picture.degrees,
            least_contrast=subject.picture.least_contrast,
            components=tile.components,
            loss_sign=self.conditions.loss_sign,
        )
        pieces, examined_px = [], 0
        if np.count_nonzero(view.valid) >= 256:
            marked = self.method(view)
            pieces, examined_px = measured(view, marked, window[:2]), int(np.count_nonzero(marked.examined[core]))
        x0, y0, x1, y1 = _in_preview(tile.tiling.cores[tile.index], tile.tiling)
        preview = cv2.resize(tile.values[core], (max(x1 - x0, 1), max(y1 - y0, 1)), interpolation=cv2.INTER_AREA)
        shown_px = int(np.count_nonzero(view.valid[core]))
        return _Result(subject, tile.tiling, tile.index, pieces, preview[: y1 - y0, : x1 - x0], shown_px, examined_px)

    def _whole(self, subject: Subject, results: list[_Result]) -> Examined:
        tiling = results[0].tiling
        _, _, width, height = _in_preview(np.array([0, 0, tiling.width, tiling.height]), tiling)
        preview = np.empty((height, width), np.float32)
        for result in results:
            left, top, right, bottom = _in_preview(tiling.cores[result.index], tiling)
            preview[top:bottom, left:right] = result.preview
        anomalies = joined({r.index: r.pieces for r in results}, tiling, self.conditions, subject.reduction)
        shown = multipolygons(shapely.intersection([each.outline for each in anomalies], subject.plane.shown))
        anomalies = [replace(each, outline=part) for each, part in zip(anomalies, shown, strict=True) if part.area > 1]
        share = sum(result.examined_px for result in results) / max(sum(result.shown_px for result in results), 1)
        return Examined(subject, anomalies, preview, share)


def _in_preview(box: Array, tiling: Tiling) -> list[int]:
    return [math.ceil(side * min(_PREVIEW_PX / max(tiling.width, tiling.height), 1) - 1e-9) for side in box]


def _tiles(subject: Subject) -> Iterator[_Tile]:
    """Read a row of tiles at a time, and of each row only what the one above has not read."""
    width, height = (side // subject.reduction for side in subject.picture.size)
    tiling = plan_tiles(width, height, tile_px=TILE_PX, overlap_px=_OVERLAP_PX)
    for swathe in groups_of(tiling.windows[:, 0] // _SWATHE_PX):
        left, right = int(tiling.windows[swathe, 0].min()), int(tiling.windows[swathe, 2].max())
        band, end = np.empty((0, right - left), np.float32), 0
        for row in groups_of(tiling.windows[swathe, 1]):
            _, top, _, bottom = tiling.windows[swathe[row[0]]].tolist()
            band = np.concatenate([band[len(band) - (end - top) :], *_strips(subject, (left, end, right, bottom))])
            end = bottom
            for index in swathe[row].tolist():
                first, _, last, _ = tiling.windows[index].tolist()
                # Here, and not in the workers: GDAL's rasteriser swaps the process's warning filters.
                parts = subject.components
                masks = parts.masks((first, top, last, bottom), subject.reduction) if parts else None
                yield _Tile(subject, tiling, index, band[:, first - left : last - left].copy(), masks)


def _strips(subject: Subject, box: Box) -> Iterator[Array]:
    (left, top, right, bottom), factor = box, subject.reduction
    step = max(_STRIP_PIXELS // ((right - left) * factor**2), 1)
    for row in range(top, bottom, step):
        end = min(row + step, bottom)
        values = subject.picture.read((left * factor, row * factor, right * factor, end * factor))
        yield cv2.resize(values, (right - left, end - row), interpolation=cv2.INTER_AREA) if factor > 1 else values
