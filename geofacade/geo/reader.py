"""Windows of a raster on any grid, decoded ahead on all cores, in bounded memory."""

import threading
from collections import Counter, deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import rasterio
import shapely
from rasterio.io import DatasetReader

from geofacade.arrays import Array
from geofacade.geo.chunks import Chunks, Pixels
from geofacade.geo.grid import Box, Grid
from geofacade.geo.raster import Raster
from geofacade.geo.sheet import GDAL_OPTIONS, reading
from geofacade.workers import cores

EMPTY_GREY = 114
"""What a model sees where there is no imagery: the grey that Ultralytics pads with."""

# A wide raster is read in swathes this wide, so that memory does not grow with its width. Only the chunks on the
# border between two swathes are decoded twice.
_SWATHE_PX = 16_384
_OPEN_FILES_A_THREAD = 8
_CHUNKS_AHEAD_A_THREAD = 6
_LEAST_ALPHA = 60  # under a quarter, so that a pixel on the corner of four sheets still belongs to one of them

_Origin = tuple[int, int]


@dataclass(frozen=True)
class Tile:
    """The pixels of one window, with their place."""

    index: int
    """The window's place in the list that was asked for."""
    window: Box
    rgb: Array
    valid: Array | None
    """255 where there is imagery and 0 elsewhere; None if there is imagery everywhere."""


@dataclass(frozen=True)
class _Need:
    """What one window takes from one sheet."""

    sheet: int
    box: Box
    origins: list[_Origin]


def read_tiles(raster: Raster, grid: Grid, windows: Array, *, workers: int | None = None) -> Generator[Tile]:
    """Yield windows of `grid`, in the order that the files are read fastest."""
    workers = workers or cores()
    with rasterio.Env(**GDAL_OPTIONS):
        plans = [Chunks.plan(sheet, grid) for sheet in raster.sheets]
        footprints = shapely.STRtree(grid.to_pixels(np.array([sheet.grid.outline for sheet in raster.sheets])))
        with _Decoder(raster, plans, workers) as decoder:
            for swathe in _swathes(windows, plans):
                needs = {int(i): _needs(_box(windows[i]), plans, footprints) for i in swathe}
                for index, parts in decoder.gather(needs):
                    yield _compose(index, _box(windows[index]), parts)


def _box(window: Array) -> Box:
    left, top, right, bottom = window.tolist()
    return left, top, right, bottom


def _swathes(windows: Array, plans: list[Chunks]) -> list[Array]:
    whole_rows = len(plans) == 1 and plans[0].striped
    swathe = np.zeros(len(windows), int) if whole_rows else windows[:, 0].clip(0) // _SWATHE_PX
    order = np.lexsort((windows[:, 0], windows[:, 1] * np.sign(plans[0].from_grid[1, 1]), swathe))
    return np.split(order, np.flatnonzero(np.diff(swathe[order])) + 1)


def _needs(window: Box, plans: list[Chunks], footprints: shapely.STRtree) -> list[_Need]:
    boxes = {int(sheet): plans[sheet].box_under(window) for sheet in np.sort(footprints.query(shapely.box(*window)))}
    return [_Need(sheet, box, origins) for sheet, box in boxes.items() if (origins := plans[sheet].origins_in(box))]


_Part = tuple[Chunks, Box, Pixels]


class _Decoder(ExitStack):
    """Threads that decode chunks, each through its own handles, since GDAL's cannot be shared."""

    def __init__(self, raster: Raster, plans: list[Chunks], workers: int) -> None:
        super().__init__()
        self._stretch, self._plans, self._ahead = raster.stretch, plans, _CHUNKS_AHEAD_A_THREAD * workers
        self._reserve = raster.reserve
        self._handles: dict[int, dict[tuple[int, int | None], tuple[ExitStack, DatasetReader]]] = {}
        threads = 1 if len(plans) == 1 and plans[0].sheet.sequential else workers
        # GDAL's options belong to a thread, and end with it.
        self._pool = ThreadPoolExecutor(threads, initializer=lambda: rasterio.Env(**GDAL_OPTIONS).__enter__())
        self.callback(self._finish)

    def gather(self, needs: dict[int, list[_Need]]) -> Iterator[tuple[int, list[_Part]]]:
        """Yield each window's pixels from each of its sheets. A chunk is held until its last window has it."""
        uses = Counter((need.sheet, at) for listed in needs.values() for need in listed for at in need.origins)
        chunks: dict[tuple[int, _Origin], Future[Pixels]] = {}
        unasked, untouched = deque(needs.values()), set[tuple[int, _Origin]]()
        for done, (index, listed) in enumerate(needs.items()):
            while unasked and (len(needs) - len(unasked) <= done or len(untouched) < self._ahead):
                for key in ((need.sheet, at) for need in unasked.popleft() for at in need.origins):
                    if key not in chunks:
                        chunks[key] = self._pool.submit(self._read, *key)
                        untouched.add(key)
            parts = []
            for need in listed:
                pixels = _assemble(need.box, {at: chunks[need.sheet, at].result() for at in need.origins})
                parts.append((self._plans[need.sheet], need.box, pixels))
                for at in need.origins:
                    untouched.discard((need.sheet, at))
                    uses[need.sheet, at] -= 1
                    if not uses[need.sheet, at]:
                        del chunks[need.sheet, at]
            yield index, parts

    def _read(self, sheet: int, origin: _Origin) -> Pixels:
        plan, decode = self._plans[sheet], partial(self._decode, sheet)
        return self._reserve.chunk(plan, origin, decode) if self._reserve else decode(plan, origin)

    def _decode(self, sheet: int, plan: Chunks, origin: _Origin) -> Pixels:
        with reading(plan.sheet.path):
            return plan.read(partial(self._opened, sheet), origin, self._stretch)

    def _opened(self, sheet: int, overview: int | None) -> DatasetReader:
        """Return this thread's handle. That which it has not used for longest makes room."""
        handles = self._handles.setdefault(threading.get_ident(), {})
        if (handle := handles.pop((sheet, overview), None)) is None:
            if len(handles) == _OPEN_FILES_A_THREAD:
                handles.pop(next(iter(handles)))[0].close()
            stack = ExitStack()
            handle = stack, self._plans[sheet].sheet.open_in(stack, overview)
        handles[sheet, overview] = handle
        return handle[1]

    def _finish(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        for handles in self._handles.values():
            for stack, _ in handles.values():
                stack.close()


def _assemble(box: Box, chunks: dict[_Origin, Pixels]) -> Pixels:
    left, top, right, bottom = box
    rgb = np.empty((bottom - top, right - left, 3), np.uint8)
    alpha = None if all(chunk.alpha is None for chunk in chunks.values()) else np.full(rgb.shape[:2], 255, np.uint8)
    for (x, y), chunk in chunks.items():
        part = np.s_[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
        place = np.s_[max(y - top, 0) : y - top + len(chunk.rgb), max(x - left, 0) : x - left + chunk.rgb.shape[1]]
        rgb[place] = chunk.rgb[part]
        if alpha is not None and chunk.alpha is not None:
            alpha[place] = chunk.alpha[part]
    return Pixels(rgb, alpha)


def _compose(index: int, window: Box, parts: list[_Part]) -> Tile:
    shape = window[3] - window[1], window[2] - window[0]
    layers = [_resample(window, *part) for part in parts]
    if layers and layers[0].alpha is None:
        return Tile(index, window, layers[0].rgb, None)
    rgb, valid = np.full((*shape, 3), EMPTY_GREY, np.uint8), np.zeros(shape, np.uint8)
    for colours, shown in reversed(layers):
        shown = np.full(shape, 255, np.uint8) if shown is None else shown
        cv2.copyTo(colours, shown, rgb)
        valid |= shown
    return Tile(index, window, rgb, None if valid.all() else valid)


def _resample(window: Box, plan: Chunks, box: Box, pixels: Pixels) -> Pixels:
    """Return one sheet's pixels on a window. Each is then imagery, or not."""
    size, (rgb, alpha) = (window[2] - window[0], window[3] - window[1]), pixels
    if not plan.is_aligned or rgb.shape[1::-1] != size:
        matrix = plan.from_grid.copy()  # OpenCV counts from the centres of pixels
        matrix[:, 2] = plan.from_grid @ (window[0] + 0.5, window[1] + 0.5, 1) - box[:2] - 0.5
        if alpha is None and (0 in box[:2] or box[2] == plan.size[0] or box[3] == plan.size[1]):  # the sheet ends here
            alpha = np.full(rgb.shape[:2], 255, np.uint8)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        rgb = cv2.warpAffine(rgb, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        alpha = None if alpha is None else cv2.warpAffine(alpha, matrix, size, flags=flags)
    if alpha is None or alpha.min() > _LEAST_ALPHA:
        return Pixels(rgb, None)
    return Pixels(rgb, cv2.threshold(alpha, _LEAST_ALPHA, 255, cv2.THRESH_BINARY)[1])
