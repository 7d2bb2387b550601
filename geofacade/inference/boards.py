"""Many small pictures through one network: packed side by side on boards, so that no pass is spent on padding."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import batched

import numpy as np
import shapely

from geofacade.arrays import Array, groups_of
from geofacade.geo.reader import EMPTY_GREY
from geofacade.inference.decode import decode
from geofacade.inference.findings import Findings
from geofacade.networks.runtime import Runtime
from geofacade.workers import in_parallel

# Each picture starts on the network's coarsest cells, and has grey around it. Packed tighter, its findings would
# depend on where it lay and beside which others: on Mashiki, a fifth of the flagged roofs came and went.
_LATTICE_PX, _GAP_PX = 16, 8
_BOARDS_AT_ONCE = 16

_Board = list[tuple[int, Array, Array]]
"""Pictures, each with its key and its box on the board."""


def pack(pictures: Sequence[Array], side_px: int, *, lattice_px: int = 4, gap_px: int = 1) -> tuple[Array, Array]:
    """Put pictures on shelves, the tallest first. Returns the number of each one's board, and its box there.

    >>> pictures = [np.empty((30, 50)), np.empty((60, 40)), np.empty((70, 70))]
    >>> boards, boxes = pack(pictures, 100)
    >>> boards.tolist(), boxes.tolist()
    ([1, 1, 0], [[44, 0, 94, 30], [0, 0, 40, 60], [0, 0, 70, 70]])
    """
    sizes = np.array([picture.shape[1::-1] for picture in pictures])
    spaces = np.minimum(-(-(sizes + gap_px) // lattice_px) * lattice_px, side_px).tolist()
    places = np.zeros((len(sizes), 3), int)
    shelves: list[list[int]] = []  # the board, the first free column and the top row
    filled: list[int] = []
    for index in np.argsort(-sizes[:, 1], kind="stable").tolist():
        width, height = spaces[index]
        shelf = next((shelf for shelf in shelves if shelf[1] + width <= side_px), None)
        if shelf is None:
            board = next((board for board, top in enumerate(filled) if top + height <= side_px), len(filled))
            filled += [0] * (board == len(filled))
            shelves.append(shelf := [board, 0, filled[board]])
            filled[board] += height
        places[index] = shelf
        shelf[1] += width
    return places[:, 0], np.hstack([places[:, 1:], places[:, 1:] + sizes])


def find_on_pictures(
    runtime: Runtime, pictures: Iterable[tuple[int, Array]], *, confidence: float, workers: int
) -> Generator[tuple[Array, Findings]]:
    """Run a network on pictures that each have a key and fit its input.

    Yields, for each board, the key of each finding, and the findings in their own pictures' pixels.
    """
    spec = runtime.spec
    whole = (0, 0, spec.tile_px, spec.tile_px)

    def work(batch: tuple[_Board, ...]) -> list[tuple[Array, Findings]]:
        canvases = np.full((len(batch), *spec.input_px, 3), EMPTY_GREY, np.uint8)
        for canvas, board in zip(canvases, batch, strict=True):
            for _, rgb, (left, top, right, bottom) in board:
                canvas[top:bottom, left:right] = rgb
        return [
            _shared_out(decode(outputs, spec, whole, confidence), board)
            for board, *outputs in zip(batch, *runtime(canvases), strict=True)
        ]

    boards = _boards(pictures, spec.tile_px)
    with closing(in_parallel(work, batched(boards, runtime.batch_size, strict=False), workers)) as results:
        for result in results:
            yield from result


def _boards(pictures: Iterable[tuple[int, Array]], side_px: int) -> Iterator[_Board]:
    """Pack a few boards' worth at a time. The last board of each round is seldom full, and joins the next."""
    waiting: list[tuple[int, Array]] = []

    def packed() -> list[_Board]:
        numbers, boxes = pack([rgb for _, rgb in waiting], side_px, lattice_px=_LATTICE_PX, gap_px=_GAP_PX)
        return [[(*waiting[index], boxes[index]) for index in members] for members in groups_of(numbers)]

    pixels, most = 0, 3 * side_px**2 * _BOARDS_AT_ONCE
    for key, rgb in pictures:
        waiting.append((key, rgb))
        if (pixels := pixels + rgb.size) > most:
            *full, last = packed()
            yield from full
            waiting, pixels = [entry[:2] for entry in last], 0
    if waiting:
        yield from packed()


def _shared_out(found: Findings, board: _Board) -> tuple[Array, Findings]:
    """Give each finding to the picture that its middle lies on."""
    keys, boxes = np.array([key for key, _, _ in board]), np.array([box for _, _, box in board])
    bounds = shapely.bounds(found.outlines)
    middles = ((bounds[:, :2] + bounds[:, 2:]) / 2)[:, None]
    which, picture = np.nonzero(((middles >= boxes[:, :2]) & (middles < boxes[:, 2:])).all(axis=2))
    found = found[which]
    corners = np.repeat(boxes[picture, :2], shapely.get_num_coordinates(found.outlines), axis=0)
    return keys[picture], found.with_outlines(shapely.transform(found.outlines, lambda xy: xy - corners))
