"""Placed frames as one picture. Each pixel's detail is one frame's, so nothing is blurred or doubled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import blurred, grown, middle, warped
from geofacade.facades.mosaic.frames import Frame, mapped
from geofacade.workers import in_parallel

_CELLS_ACROSS = 80  # a frame's
_DRIFT_CELLS = 5
_GAIN = 0.3
_FEATHER_CELLS = 0.5

_Where = tuple[slice, slice]


@dataclass(frozen=True)
class _Layer:
    """One frame on the coarse grid of cells."""

    where: _Where
    values: Array
    merit: Array
    """How good its view of each cell is, and 0 where it has none."""


def painted(
    frames: Sequence[Frame], places: Array, size: tuple[int, int], read: Callable[[int], Array], workers: int
) -> Array:
    """Return the mosaic, a channel for each colour. `places` lead to its pixels, and `read` gives a frame's values."""
    spans = [np.ptp(mapped(place, frame.corners), axis=0).max() for frame, place in zip(frames, places, strict=True)]
    cell = max(round(np.median(spans) / _CELLS_ACROSS), 2)
    shape, shrink = (-(-size[1] // cell), -(-size[0] // cell)), np.diag([1 / cell, 1 / cell, 1])
    layers = list(
        in_parallel(lambda i: _layer(frames[i], shrink @ places[i], read(i), shape), range(len(frames)), workers)
    )
    agreed, doubt = _consensus(layers, shape)
    owners = _owners(layers, doubt)

    def paint(index: int) -> tuple[_Where, Array, Array]:
        layer, values = layers[index], read(index)
        rows, columns = layer.where
        place = np.array([[1, 0, -columns.start * cell], [0, 1, -rows.start * cell], [0, 0, 1]]) @ places[index]
        fine = layer.merit.shape[0] * cell, layer.merit.shape[1] * cell
        share = blurred((owners[layer.where] == index).astype(np.float32), _FEATHER_CELLS) + 1e-4 * (layer.merit > 0)
        laid = _laid(frames[index], values, place, fine) - _enlarged(_drift(layer, agreed[layer.where]), fine)
        weight = np.where(np.isfinite(laid[..., :1]), _enlarged(share[..., None], fine) ** 2, np.float32(0))
        return (
            np.s_[rows.start * cell : rows.stop * cell, columns.start * cell : columns.stop * cell],
            np.nan_to_num(laid) * weight,
            weight,
        )

    total = np.zeros((shape[0] * cell, shape[1] * cell, agreed.shape[2]), np.float32)
    weights = np.zeros((*total.shape[:2], 1), np.float32)
    for where, values, weight in in_parallel(paint, np.unique(owners[owners >= 0]).tolist(), workers):
        total[where] += values
        weights[where] += weight
    with np.errstate(invalid="ignore"):
        total /= weights
    return total[: size[1], : size[0]]


def _enlarged(values: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(values, shape[1::-1]).reshape(*shape[:2], -1)


def _laid(frame: Frame, values: Array, place: Array, shape: tuple[int, ...]) -> Array:
    matrix = place @ np.diag([*frame.size / values.shape[1::-1], 1])
    return warped(values, matrix, shape, borderValue=(np.nan,) * 4).reshape(*shape[:2], -1)


def _layer(frame: Frame, place: Array, values: Array, shape: tuple[int, int]) -> _Layer:
    corners = mapped(place, frame.corners)
    (left, top), (right, bottom) = np.clip([corners.min(axis=0), corners.max(axis=0) + 1], 0, shape[::-1]).astype(int)
    left, top = min(left, shape[1] - 1), min(top, shape[0] - 1)
    own = max(bottom - top, 1), max(right - left, 1)
    place = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]]) @ place
    small = cv2.resize(
        values, (frame.size * _CELLS_ACROSS / frame.size.max()).astype(int), interpolation=cv2.INTER_AREA
    )
    laid = _laid(frame, small, place, own)
    inward = cv2.distanceTransform(np.pad(np.isfinite(laid[..., 0]), 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    back, (rows, columns) = np.linalg.inv(place), np.ogrid[: own[0], : own[1]]
    sharpness = np.sqrt(np.abs(np.linalg.det(back) / (back[2, 0] * columns + back[2, 1] * rows + back[2, 2]) ** 3))
    merit = np.minimum(inward / (0.25 * _CELLS_ACROSS), 1 + inward / 200) * sharpness * _CELLS_ACROSS / frame.size.max()
    return _Layer(np.s_[top : top + own[0], left : left + own[1]], laid, merit.astype(np.float32))


def _consensus(layers: Sequence[_Layer], shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return the frames' mean in each cell, and whether they disagree there, as they do on what stands off the wall."""
    total, weights = np.zeros((*shape, layers[0].values.shape[2]), np.float32), np.full((*shape, 1), 1e-9, np.float32)
    for layer in layers:
        total[layer.where] += np.nan_to_num(layer.values) * layer.merit[..., None]
        weights[layer.where] += layer.merit[..., None]
    mean, spread = total / weights, np.zeros(shape, np.float32)
    for layer in layers:
        spread[layer.where] += np.nan_to_num(np.abs(layer.values - mean[layer.where]).mean(axis=2)) * layer.merit
    spread = blurred(spread / weights[..., 0], 1)
    return mean, spread > 2 * middle(spread[spread > 1e-4]) + 1e-4


def _drift(layer: _Layer, agreed: Array) -> Array:
    """Return the smooth rest of a frame's difference from the others, which would show as a step at its seams."""
    apart = np.nan_to_num(layer.values - agreed)
    size, is_shown = np.abs(apart).mean(axis=2), layer.merit > 0
    weight = is_shown / (1 + (size / (2 * middle(size[is_shown]) + 1e-4)) ** 4)
    total = blurred(apart * weight[..., None], _DRIFT_CELLS).reshape(apart.shape)
    return np.asarray(total / (blurred(weight, _DRIFT_CELLS)[..., None] + 1e-3), np.float32)


def _owners(layers: Sequence[_Layer], doubt: Array) -> Array:
    """Give each cell to a frame with a good view of it, in few and large pieces, and cut through no porch or bush."""
    best, owners = np.zeros(doubt.shape, np.float32), np.full(doubt.shape, -1)
    for index in np.argsort([-layer.merit.sum() for layer in layers], kind="stable").tolist():
        layer = layers[index]
        if (layer.merit - best[layer.where]).max() > _GAIN * best[layer.where].max() or (layer.merit > 0)[
            owners[layer.where] < 0
        ].any():
            is_better = layer.merit > best[layer.where]
            owners[layer.where][is_better], best[layer.where][is_better] = index, layer.merit[is_better]
    count, things = cv2.connectedComponents(grown(doubt, 1).view(np.uint8))
    sizes, views = np.bincount(np.asarray(things, np.int32).ravel()), np.zeros(count)
    for index in np.unique(owners[owners >= 0]).tolist():
        layer, own = layers[index], things[layers[index].where]
        view = np.bincount(own.ravel(), np.minimum(layer.merit, 0.5).ravel(), count)
        takes = (view > views) & (np.bincount(own.ravel(), (layer.merit > 0).ravel(), count) > 0.9 * sizes)
        takes[0], views = False, np.where(takes, view, views)
        owners[layer.where][takes[own] & (layer.merit > 0)] = index
    return owners
