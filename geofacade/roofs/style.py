"""Roof styles: a fixed network describes each roof's picture, and a linear head names the style."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import transformed
from geofacade.geo.reader import EMPTY_GREY
from geofacade.networks.runtime import Runtime
from geofacade.progress import Progress, silent
from geofacade.store.pictures import Picture

_MARGIN = 1.06
_CHUNK = 4096


def describe(
    runtime: Runtime, pictures: Sequence[Picture], outlines: Geometries, *, workers: int, progress: Progress = silent
) -> list[Array]:
    """Return, for each stage of the network, every roof's features averaged inside its outline."""

    def work(start: int) -> list[Array]:
        batch = slice(start, start + runtime.batch_size)
        views = [_upright(*roof, runtime.spec.tile_px) for roof in zip(pictures[batch], outlines[batch], strict=True)]
        masks, pooled = np.stack([mask for _, mask in views], axis=2).astype(np.float32), []
        for maps in runtime(np.stack([rgb for rgb, _ in views])):
            side, step = maps.shape[-1], len(masks) // maps.shape[-1]
            weights = masks.reshape(side, step, side, step, -1).sum(axis=(1, 3)).transpose(2, 0, 1) + 1e-3
            weights = (weights / weights.sum(axis=(1, 2), keepdims=True)).reshape(len(views), -1, 1)
            pooled.append((maps.reshape(*maps.shape[:2], -1) @ weights)[..., 0])
        return pooled

    batches = []
    with ThreadPoolExecutor(workers) as pool:
        for batch in pool.map(work, range(0, len(pictures), runtime.batch_size)):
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


def _upright(picture: Picture, outline: shapely.Geometry, side_px: int) -> tuple[Array, Array]:
    """Return a roof turned square to the frame and filling it, with grey all around, and its mask."""
    shape, rgb = transformed(np.array([outline]), ~picture.transform), picture.rgb
    corners = shapely.get_coordinates(shapely.oriented_envelope(shape))[:4]
    x, y = max(corners[1] - corners[0], corners[3] - corners[0], key=lambda side: side @ side) * _MARGIN / side_px
    linear = np.array([[x, -y], [y, x]])
    matrix = np.column_stack([linear, corners.mean(axis=0) - 0.5 - linear @ np.full(2, side_px / 2 - 0.5)])
    rings = [
        np.rint(shapely.get_coordinates(r) - 0.5).astype(np.int32) for r in shapely.get_rings(shapely.get_parts(shape))
    ]
    mask = cv2.fillPoly(np.zeros(rgb.shape[:2], np.uint8), rings, (255,))
    roof = cv2.copyTo(rgb, mask, np.full_like(rgb, EMPTY_GREY))
    size, flags = (side_px, side_px), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(roof, matrix, size, flags=flags, borderValue=(EMPTY_GREY,) * 3), cv2.warpAffine(
        mask, matrix, size, flags=flags
    )
