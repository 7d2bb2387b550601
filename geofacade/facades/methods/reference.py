"""The temperature that sound wall has at each place, whatever the gradients of the wall and of the lens.

It is worked out on cells of 16 pixels. Drift is gentle and an anomaly has an edge, so a stiff surface is fitted to the
gentle slopes alone. It therefore runs on under an anomaly of any size. Nearby medians then take up what it has missed.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import continued, grown, middle

_CELL_PX = 16
_REACH_CELLS = 5
_KNOT_CELLS = 10
_STIFFNESS = 0.1
_ROUNDS = 4
_LEAN = 0.12
_GENTLE = 5.0
_APART = 2.5
_SECOND_LEVEL = 0.6


def sound_wall(values: Array, wall: Array, least: float, loss_sign: int) -> tuple[Array, Array]:
    """Return the reference, and a mask of the seams between two levels of wall, such as sun and shade.

    `least` is the least contrast that matters. Shelter and defects mostly have one sign, which medians lean away from.
    """
    cell_px = max(min(_CELL_PX, round(max(values.shape) / 40)), 2)
    size = max(round(values.shape[1] / cell_px), 2), max(round(values.shape[0] / cell_px), 2)
    sparse = (slice(cell_px // 8, None, max(cell_px // 4, 1)),) * 2
    mask = wall[sparse].astype(np.float32)
    share = cv2.resize(mask, size, interpolation=cv2.INTER_AREA)
    known = share > min(0.4, 0.99 * share.max())
    if not known.any():
        return values, np.zeros_like(wall)
    cells = cv2.resize(values[sparse] * mask, size, interpolation=cv2.INTER_AREA) / np.maximum(share, 1e-6)
    surface, gentle = _surface(cells, known, 0.15 * least)
    level, seams = _levels(cells - surface, known, gentle)
    rest = np.where(known, cells - surface - level, np.nan)
    rest[(np.abs(rest) > _APART * gentle) & ~_is_joined(rest, known, gentle)] = np.nan
    # Twice, the second time without what stands out, since a median leans towards an anomaly within its reach.
    stray = np.abs(rest - _quantiles(rest, 0.5 - _LEAN * loss_sign))
    rest[stray > 4 * max(middle(stray[np.isfinite(stray)]), gentle / 10)] = np.nan
    reference = (surface + level + _quantiles(rest, 0.5)).astype(np.float32)
    seams = cv2.resize(seams.view(np.uint8), values.shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
    return _enlarged(reference, values.shape), seams


def _enlarged(cells: Array, shape: tuple[int, ...]) -> Array:
    """Interpolate, and go on beyond the middles of the outer cells, where a lens's gradient is steepest."""
    down, across = (round(pixels / count) for pixels, count in zip(shape, cells.shape, strict=True))
    wider = np.pad(cells, 1, mode="reflect", reflect_type="odd")
    return np.asarray(cv2.resize(wider, (shape[1] + 2 * across, shape[0] + 2 * down))[down:-down, across:-across])


def _surface(cells: Array, known: Array, floor: float) -> tuple[Array, float]:
    """Fit a cubic spline, whose penalty leaves a bowl free, to the steps between cells. Returns a gentle step too."""
    down, across = (_basis(count) for count in cells.shape)
    rows, columns = down.shape[1], across.shape[1]
    bending = [np.kron(_roughness(rows, order), _roughness(columns, 3 - order)) for order in range(4)]
    penalty = _STIFFNESS * (bending[0] + 3 * bending[1] + 3 * bending[2] + bending[3]) + 1e-6 * np.eye(rows * columns)
    ways = [(np.diff(down, axis=0), across), (down, np.diff(across, axis=0))]
    links, surface = _links(known), np.zeros(cells.shape)
    for _ in range(_ROUNDS):
        strays = [np.abs(np.diff(cells - surface, axis=axis)) for axis in (0, 1)]
        sample = np.concatenate([stray[link] for stray, link in zip(strays, links, strict=True)])
        gentle = max(_GENTLE * middle(sample), floor, 1e-9)
        normal, moments = penalty.copy(), np.zeros((rows, columns))
        for axis, (first, second) in enumerate(ways):
            weights = links[axis] * (1 - np.minimum(strays[axis] / gentle, 1) ** 2) ** 2
            pairs = (_pairs(first).T @ weights @ _pairs(second)).reshape(rows, rows, columns, columns)
            normal += pairs.transpose(0, 2, 1, 3).reshape(normal.shape)
            moments += first.T @ (weights * np.diff(cells, axis=axis)) @ second
        surface = down @ np.linalg.solve(normal, moments.ravel()).reshape(rows, columns) @ across.T
    return surface, gentle


def _links(known: Array) -> tuple[Array, Array]:
    return known[1:] & known[:-1], known[:, 1:] & known[:, :-1]


def _plateaus(values: Array, known: Array, gentle: float) -> Array:
    """Number the groups of cells that gentle steps join, with 0 for those that are not known."""
    joined = np.zeros((2 * len(known) - 1, 2 * known.shape[1] - 1), np.uint8)
    down, across = (link & (np.abs(np.diff(values, axis=axis)) < gentle) for axis, link in enumerate(_links(known)))
    joined[::2, ::2], joined[1::2, ::2], joined[::2, 1::2] = known, down, across
    return np.asarray(cv2.connectedComponents(joined, connectivity=4)[1][::2, ::2])


def _main(plateaus: Array, known: Array) -> list[int]:
    """Return the plateaus that are sound wall: the largest of each stretch of it, and any nearly as large."""
    stretches, sizes = _plateaus(np.zeros(known.shape), known, 1), np.bincount(plateaus.ravel())
    stretch_of, largest = np.zeros(len(sizes), int), np.zeros(stretches.max() + 1)
    stretch_of[plateaus] = stretches
    np.maximum.at(largest, stretch_of, sizes)
    is_main = (sizes >= _SECOND_LEVEL * largest[stretch_of]) & (sizes >= sizes[1:].max() / 12) & (stretch_of > 0)
    return [int(number) for number in np.flatnonzero(is_main)]


def _is_joined(rest: Array, known: Array, gentle: float) -> Array:
    plateaus = _plateaus(rest, known, gentle)
    return np.isin(plateaus, _main(plateaus, known))


def _levels(rest: Array, known: Array, gentle: float) -> tuple[Array, Array]:
    """Return for each cell the level of the nearest plateau of sound wall, and where two levels meet."""
    plateaus = _plateaus(rest, known, gentle)
    levels = np.full(rest.shape, np.nan, np.float32)
    for number in _main(plateaus, known):
        levels[plateaus == number] = middle(rest[plateaus == number])
    gaps = np.isnan(levels)
    levels = continued(levels, ~gaps)
    # Between two plateaus lies a step, which is no anomaly, or a band that stands out from both, which is.
    low, high = (extreme(levels, np.ones((7, 7), np.uint8)) for extreme in (cv2.erode, cv2.dilate))
    is_band = gaps & known & ((rest > high + _APART * gentle) | (rest < low - _APART * gentle))
    steps = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _APART * gentle
    seams = (steps | (grown(steps, 3) & gaps & known)) & ~grown(is_band, 2)
    return np.where(gaps & grown(is_band, 2), cv2.blur(levels, (5, 5)), levels), seams


def _basis(count: int) -> Array:
    spans = max(round(count / _KNOT_CELLS), 1)
    away = np.abs((np.arange(count)[:, None] + 0.5) * spans / count - np.arange(-1, spans + 2))
    return np.asarray(((2 - away).clip(0) ** 3 - 4 * (1 - away).clip(0) ** 3) / 6)


def _pairs(basis: Array) -> Array:
    return np.asarray((basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1))


def _roughness(count: int, order: int) -> Array:
    steps = np.diff(np.eye(count), order, axis=0)
    return np.asarray(steps.T @ steps)


def _quantiles(cells: Array, share: float) -> Array:
    """Return a quantile of the known cells within reach of each, or 0 where there are none."""
    side = 2 * _REACH_CELLS + 1
    around = sliding_window_view(np.pad(cells.astype(np.float32), _REACH_CELLS, constant_values=np.nan), (side, side))
    ordered = np.sort(around.reshape(*cells.shape, -1))  # NaN goes last
    counts = cv2.boxFilter(np.isfinite(cells).astype(np.float32), -1, (side, side), normalize=False, borderType=0)
    return np.asarray(np.nan_to_num(np.take_along_axis(ordered, (counts[..., None] * share).astype(int), 2)[..., 0]))
