"""Which frames overlap, and which of their points are the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import middle, warped
from geofacade.facades.mosaic.frames import Frame, mapped, zoom

_NEXT, _ALIKE, _WORDS = 4, 3, 32
_RATIO = 0.85
_NEAR_PX, _PLANES = 1.2, 3
_LEAST_MATCHES = 10
_CELL_PX = 32
_AGREES, _DISTINCT = 0.5, 0.15
_FIRM = 0.3
_CLOSE_UP = 1.6
_MOST_APART_S = 3600
_ASIDE_PX = 5
_LEAST_CELLS, _LEAST_SHARE = 10, 0.1
_STILL_PX, _STILL_SHARE = 2, 0.5
_MOST_POINTS = 80


@dataclass(frozen=True)
class Link:
    """The same points of the wall in two frames."""

    first: int
    second: int
    homography: Array
    """From the first to the second."""
    starts: Array
    ends: Array
    cells: int
    """In how many cells of the overlap the patterns agree."""
    is_firm: bool
    """Whether most of the overlap agrees, and not only a window that may be another's twin."""


def likely_pairs(frames: Sequence[Frame]) -> list[tuple[int, int]]:
    """Return each frame with the next few, and with those whose features are most alike as a whole (VLAD)."""
    pairs = {(a, b) for a in range(len(frames)) for b in range(a + 1, min(a + _NEXT + 1, len(frames)))}
    described = [frame.features.descriptors for frame in frames]
    sample = np.concatenate([own[:: len(frames) // 4 + 1] for own in described])
    if len(sample) >= _WORDS:
        words, sums = sample[:: len(sample) // _WORDS][:_WORDS], []
        for own in described:
            members = np.eye(_WORDS, dtype=np.float32)[(own @ words.T).argmax(axis=1)]
            sums.append((members.T @ own / np.sqrt(members.sum(axis=0)[:, None] + 1)).ravel())
        wholes = np.array(sums) - np.mean(sums, axis=0)
        wholes /= np.linalg.norm(wholes, axis=1, keepdims=True) + 1e-9
        likeness = wholes @ wholes.T
        likeness[np.abs(np.subtract.outer(*[np.arange(len(frames))] * 2)) <= _NEXT] = -np.inf
        best = np.argsort(-likeness, axis=1, kind="stable")[:, : _ALIKE + 40 // len(frames)].tolist()
        pairs |= {(min(a, b), max(a, b)) for a, own in enumerate(best) for b in own if a != b}
    return sorted((a, b) for a, b in pairs if _belong_together(frames[a], frames[b]))


def _belong_together(first: Frame, second: Frame) -> bool:
    """A wall at noon and at night is two thermal pictures."""
    times = [datetime.fromisoformat(time) for each in (first, second) if (time := each.picture.shot.time)]
    is_later = len(times) == 2 and first.values.ndim == 2 and abs(times[0] - times[1]).total_seconds() > _MOST_APART_S
    return first.family == second.family and not is_later


def matched(frames: Sequence[Frame], pair: tuple[int, int], *, any_turn: bool = False) -> list[Link]:
    """Match two frames by their features, with a link for each plane that these lie in."""
    first, second = (frames[index].turned_features() if any_turn else frames[index].features for index in pair)
    if min(len(first.points), len(second.points)) < _LEAST_MATCHES:
        return []
    likeness, rows = first.descriptors @ second.descriptors.T, np.arange(len(first.points))
    nearest = likeness.argmax(axis=1)
    best = likeness[rows, nearest]
    is_mutual = likeness.max(axis=0)[nearest] == best
    likeness[rows, nearest] = 0
    doubts = (1 - best) / (1 - likeness.max(axis=1) + 1e-6)
    kept = np.flatnonzero(is_mutual & (doubts < _RATIO**2))
    kept = kept[np.argsort(doubts[kept], kind="stable")]  # PROSAC tries the surest first
    starts, ends, planes = first.points[kept], second.points[nearest[kept]], list[Array]()
    while len(starts) >= _LEAST_MATCHES and len(planes) < _PLANES:
        homography, agree = cv2.findHomography(starts, ends, cv2.USAC_PROSAC, _NEAR_PX, maxIters=200)
        if homography is None or agree.sum() < _LEAST_MATCHES:
            break
        planes.append(homography)
        starts, ends = starts[agree.ravel() == 0], ends[agree.ravel() == 0]
    return sorted(filter(None, (followed(frames, pair, plane) for plane in planes)), key=lambda link: -link.cells)


def followed(frames: Sequence[Frame], pair: tuple[int, int], guess: Array) -> Link | None:
    """Match two frames all over their overlap from a good guess, unless their fine patterns disagree."""
    first, second = frames[pair[0]], frames[pair[1]]
    if min(first.size) < _CELL_PX or not _is_plausible(guess, first) or _is_close_up(guess, first, second):
        return None
    laid = warped(second.detail, np.linalg.inv(guess), first.detail.shape, borderValue=(128,))
    grid = (np.mgrid[: len(laid) // _CELL_PX, : laid.shape[1] // _CELL_PX].reshape(2, -1).T[:, ::-1] + 0.5) * _CELL_PX
    inside = (np.abs(mapped(guess, grid) - second.size / 2) < second.size / 2 - _CELL_PX / 2).all(axis=1)
    # Courses of brick and straight edges agree just as well some way along themselves, and so prove nothing.
    here, *aside = _agreement(first.detail, laid)
    agreeing = inside & (here > _AGREES) & (here - np.max(aside, axis=0) > _DISTINCT)
    # A camera's own pattern, and its lettering, agree between any two frames that are not moved.
    is_still = np.abs(mapped(guess, first.corners) - first.corners).mean() < _STILL_PX
    if agreeing.sum() < max(_LEAST_CELLS, inside.sum() * (_STILL_SHARE if is_still else _LEAST_SHARE)):
        return None
    starts = grid[agreeing][np.linspace(0, agreeing.sum() - 1, min(agreeing.sum(), _MOST_POINTS)).astype(int)]
    centres = (starts - 0.5).astype(np.float32)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        first.detail, laid, centres, centres.copy(), winSize=(25, 25), maxLevel=0
    )
    sound = (found.ravel() > 0) & (np.abs(moved - centres).max(axis=1) < 3)
    if sound.sum() < _LEAST_CELLS:
        return None
    return Link(
        *pair,
        guess,
        starts[sound],
        mapped(guess, moved[sound] + 0.5),
        int(agreeing.sum()),
        middle(here[inside]) > _FIRM,
    )


def _is_close_up(homography: Array, first: Frame, second: Frame) -> bool:
    """Whether one photograph is from much nearer. At the other's scale, its fine cracks would be lost."""
    scale = zoom(homography, first) * second.values.shape[1] / second.size[0] * first.size[0] / first.values.shape[1]
    return first.values.ndim == 3 and max(scale, 1 / scale) > _CLOSE_UP


def _is_plausible(homography: Array, frame: Frame) -> bool:
    """Whether a frame stays before the camera, unmirrored, and of a like size."""
    depths = frame.corners @ homography[2, :2] + homography[2, 2]
    with np.errstate(all="ignore"):
        zooms = np.linalg.det(homography) / depths**3
    return bool((zooms > 1 / 12).all() and (zooms < 12).all())


def _agreement(first: Array, second: Array) -> list[Array]:
    """Return the correlation of two patterns in each cell: as they lie, and moved aside. Every other row will do."""
    rows, columns = len(first) // _CELL_PX, first.shape[1] // _CELL_PX
    height, width = rows * _CELL_PX, columns * _CELL_PX
    wider = cv2.copyMakeBorder(second, _ASIDE_PX, 0, _ASIDE_PX, _ASIDE_PX, cv2.BORDER_REFLECT)
    own, above, level = (
        np.subtract(part, 128, dtype=np.float32).reshape(rows, _CELL_PX // 2, -1)
        for part in (first[:height:2, :width], wider[:height:2], wider[_ASIDE_PX : _ASIDE_PX + height : 2])
    )

    def summed(one: Array, other: Array) -> Array:
        return np.asarray(np.einsum("ijk,ijk->ik", one, other).reshape(-1, _CELL_PX).sum(axis=1))

    moved = [each[..., x * _ASIDE_PX :][..., :width] for each, x in ((level, 1), (level, 0), (level, 2), (above, 1))]
    strength = np.sqrt(summed(own, own) * summed(moved[0], moved[0]) + (_CELL_PX**2 / 2) ** 2)
    return [summed(own, each) / strength for each in moved]
