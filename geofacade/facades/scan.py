"""From pictures of any size to their anomalies, through the tiler and the stitcher of orthophotos."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.anomalies import Anomaly, Piece, joined
from geofacade.facades.files.photographs import Photograph
from geofacade.facades.looking import Looking, Seen
from geofacade.facades.subject import Subject, Tile, tiles_of
from geofacade.geo.outlines import multipolygons
from geofacade.geo.tiles import Tiling
from geofacade.progress import Progress, silent
from geofacade.workers import in_parallel

MAX_FINDINGS = 100_000

_PREVIEW_PX = 2048


@dataclass(frozen=True)
class Examined:
    """A picture's anomalies, in its own pixels, and a copy of its values or colours that is small enough to keep."""

    subject: Subject
    anomalies: list[Anomaly]
    preview: Array
    examined_share: float
    is_registered: bool | None


@dataclass(frozen=True)
class _Result:
    subject: Subject
    tiling: Tiling
    index: int
    pieces: list[Piece]
    preview: Array
    shown_px: int
    examined_px: int
    is_registered: bool | None


def examine(
    subjects: Iterable[Subject], count: int, looking: Looking, *, workers: int, progress: Progress = silent
) -> Generator[Examined]:
    """Yield each picture's result. Workers take tiles, so a folder of frames and one mosaic both fill them."""
    jobs = ((look, tile) for subject in subjects for look in [looking.at(subject)] for tile in tiles_of(subject))
    progress("Examining", 0, 100 * count)
    with closing(in_parallel(lambda job: _work(*job), jobs, workers)) as results:
        before = found = 0
        for subject, own in groupby(results, lambda result: result.subject):
            done, share = [], 100 * max(len(subject.members), 1)
            for result in own:
                done.append(result)
                if (found := found + len(result.pieces)) > MAX_FINDINGS:
                    raise InputError(
                        f"{subject.picture.path} takes this run past the limit of {MAX_FINDINGS:,} findings. Check "
                        "that it shows a wall, or examine less at a time."
                    )
                progress("Examining", before + share * len(done) // len(result.tiling), 100 * count)
            before += share
            yield _whole(subject, done, looking)


def _work(look: Callable[[Tile], Seen], tile: Tile) -> _Result:
    left, top, right, bottom = tile.tiling.cores[tile.index] - tile.window[:2] * 2
    core, seen = np.s_[top:bottom, left:right], look(tile)
    x0, y0, x1, y1 = _in_preview(tile.tiling.cores[tile.index], tile.tiling)
    preview = cv2.resize(tile.values[core], (max(x1 - x0, 1), max(y1 - y0, 1)), interpolation=cv2.INTER_AREA)
    shown_px, examined_px = (int(np.count_nonzero(mask[core])) for mask in (seen.shown, seen.examined))
    preview = preview[: y1 - y0, : x1 - x0]
    return _Result(
        tile.subject, tile.tiling, tile.index, seen.pieces, preview, shown_px, examined_px, seen.is_registered
    )


def _whole(subject: Subject, results: list[_Result], looking: Looking) -> Examined:
    tiling, first = results[0].tiling, results[0].preview
    _, _, width, height = _in_preview(np.array([0, 0, tiling.width, tiling.height]), tiling)
    preview = np.empty((height, width, *first.shape[2:]), first.dtype)
    for result in results:
        left, top, right, bottom = _in_preview(tiling.cores[result.index], tiling)
        preview[top:bottom, left:right] = result.preview
    conditions = None if isinstance(subject.picture, Photograph) else looking.conditions
    anomalies = joined({r.index: r.pieces for r in results}, tiling, conditions, subject.reduction)
    shown = multipolygons(shapely.intersection([each.outline for each in anomalies], subject.plane.shown))
    anomalies = [replace(each, outline=part) for each, part in zip(anomalies, shown, strict=True) if part.area > 1]
    share = sum(result.examined_px for result in results) / max(sum(result.shown_px for result in results), 1)
    return Examined(subject, anomalies, preview, share, results[0].is_registered)


def _in_preview(box: Array, tiling: Tiling) -> list[int]:
    return [math.ceil(side * min(_PREVIEW_PX / max(tiling.width, tiling.height), 1) - 1e-9) for side in box]
