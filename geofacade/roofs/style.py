"""Roof styles: a fixed network describes each roof's picture, and a linear head names the style."""

from collections.abc import Sequence
from contextlib import closing

import cv2
import numpy as np

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import each_transformed
from geofacade.geo.reader import EMPTY_GREY
from geofacade.networks.runtime import Runtime
from geofacade.progress import Progress, silent
from geofacade.roofs.views import least_rectangles, ring_corners, view_matrices, warped
from geofacade.store.pictures import Picture
from geofacade.workers import in_parallel

_MARGIN = 1.06
_CHUNK = 4096


def describe(
    runtime: Runtime, pictures: Sequence[Picture], outlines: Geometries, *, workers: int, progress: Progress = silent
) -> list[Array]:
    """Return, for each stage of the network, every roof's features averaged inside its outline."""
    side_px = runtime.spec.tile_px
    rings, matrices = _frames(pictures, outlines, side_px)

    def work(start: int) -> list[Array]:
        batch = slice(start, start + runtime.batch_size)
        views = [_upright(*roof, side_px) for roof in zip(pictures[batch], rings[batch], matrices[batch], strict=True)]
        sums, pooled = np.concatenate([mask for _, mask in views], dtype=np.float32), []
        for maps in runtime(np.stack([rgb for rgb, _ in views])):
            side = maps.shape[-1]
            step = sums.shape[1] // side
            sums = cv2.resize(sums, (side, side * len(views)), interpolation=cv2.INTER_AREA) * step**2
            weights = sums.reshape(len(views), -1, 1) + 1e-3
            pooled.append((maps.reshape(*maps.shape[:2], -1) @ weights)[..., 0] / weights.sum(axis=1))
        return pooled

    batches = []
    with closing(in_parallel(work, range(0, len(pictures), runtime.batch_size), workers)) as results:
        for batch in results:
            batches.append(batch)
            progress("Roof styles", min(len(batches) * runtime.batch_size, len(pictures)), len(pictures))
    return [np.concatenate(stage) for stage in zip(*batches, strict=True)]


def name_styles(
    runtime: Runtime, pictures: Sequence[Picture], outlines: Geometries, *, workers: int, progress: Progress = silent
) -> list[str]:
    """Return the style of each roof."""
    head, names = np.array(runtime.spec.head), []
    for start in range(0, len(pictures), _CHUNK):  # a county's features would not fit in memory at once

        def report(stage: str, done: int, _: int, start: int = start) -> None:
            progress(stage, start + done, len(pictures))

        part = slice(start, start + _CHUNK)
        features = np.hstack(describe(runtime, pictures[part], outlines[part], workers=workers, progress=report))
        names += [runtime.spec.classes[best] for best in (features @ head[:, :-1].T + head[:, -1]).argmax(axis=1)]
    return names


def _frames(pictures: Sequence[Picture], outlines: Geometries, side_px: int) -> tuple[list[list[Array]], Array]:
    """Return each roof's rings in its picture, and the matrix of a square view that the roof lies along and fills."""
    places = np.array([tuple(~picture.transform)[:6] for picture in pictures]).reshape(-1, 2, 3)
    shapes = each_transformed(outlines, places)
    middles, long_sides, _ = least_rectangles(shapes)
    return ring_corners(shapes), view_matrices(middles, long_sides * _MARGIN / side_px, np.full_like(middles, side_px))


def _upright(picture: Picture, rings: Sequence[Array], matrix: Array, side_px: int) -> tuple[Array, Array]:
    """Return a roof's view, with grey all around, and its mask."""
    rgb, size = picture.rgb, (side_px, side_px)
    mask = cv2.fillPoly(np.zeros(rgb.shape[:2], np.uint8), [np.rint(r - 0.5).astype(np.int32) for r in rings], (255,))
    roof = cv2.copyTo(rgb, mask, np.full_like(rgb, EMPTY_GREY))
    return warped(roof, matrix, size, beyond=EMPTY_GREY), warped(mask, matrix, size, beyond=0)
