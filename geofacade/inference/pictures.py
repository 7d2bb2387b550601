"""A network over a picture that is in memory, whatever its size."""

from collections.abc import Iterator

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.geo.tiles import Tiling, plan_tiles
from geofacade.inference.decode import decode, from_classes
from geofacade.inference.findings import Findings
from geofacade.inference.stitch import stitch
from geofacade.networks.runtime import Runtime

_MAP_OVERLAP, _BOX_OVERLAP = 0.12, 0.3


def resized(pixels: Array, zoom: float) -> Array:
    """Return a picture so many times as large, and at least 8 pixels each way."""
    size = [max(round(side * zoom), 8) for side in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR))


def chances(runtime: Runtime, rgb: Array) -> Array:
    """Return a map for each class at the picture's size, from a network that gives each pixel a class."""
    tiling, maps = _tiling(runtime, rgb, _MAP_OVERLAP), np.empty((len(runtime.spec.classes), *rgb.shape[:2]), "f4")
    for index, (answer,) in _answers(runtime, rgb, tiling, cv2.BORDER_REFLECT):
        (x, y, _, _), (left, top, right, bottom) = tiling.windows[index], tiling.cores[index]
        for whole, part in zip(maps, answer, strict=True):
            enlarged = cv2.resize(part, runtime.spec.input_px[::-1])
            whole[top:bottom, left:right] = enlarged[top - y : bottom - y, left - x : right - x]
    return maps


def objects(runtime: Runtime, rgb: Array, confidence: float | None = None) -> Findings:
    """Return what any network finds, above its own confidence or another."""
    spec, least = runtime.spec, runtime.spec.confidence(confidence)
    if spec.task == "classes":
        return from_classes(chances(runtime, rgb), least)
    tiling = _tiling(runtime, rgb, _BOX_OVERLAP)
    pieces = {
        index: decode(outputs, spec, tuple(tiling.windows[index].tolist()), least)
        for index, outputs in _answers(runtime, rgb, tiling, cv2.BORDER_CONSTANT)
    }
    return stitch(pieces, tiling, boxes=spec.task == "detect")


def _tiling(runtime: Runtime, rgb: Array, overlap: float) -> Tiling:
    (height, width), spec = rgb.shape[:2], runtime.spec
    fits = height <= spec.input_px[0] and width <= spec.input_px[1]
    tile_px = max(spec.input_px) if fits else spec.tile_px
    return plan_tiles(width, height, tile_px=tile_px, overlap_px=round(overlap * tile_px))


def _answers(runtime: Runtime, rgb: Array, tiling: Tiling, border: int) -> Iterator[tuple[int, list[Array]]]:
    height, width = runtime.spec.input_px
    for first in range(0, len(tiling), runtime.batch_size):
        tiles = [
            cv2.copyMakeBorder(rgb[top:bottom, left:right], 0, height - bottom + top, 0, width - right + left, border)
            for left, top, right, bottom in tiling.windows[first : first + runtime.batch_size].tolist()
        ]
        yield from enumerate(map(list, zip(*runtime(np.stack(tiles)), strict=True)), first)
