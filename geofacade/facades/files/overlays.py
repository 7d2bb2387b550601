"""What a camera draws over its picture: the scale bar, lettering, logos, cursors and margins."""

from dataclasses import dataclass

import cv2
import numpy as np

from geofacade.arrays import Array

_EDGE_SHARE = 0.25
_BAR_LEAST_LENGTH = 0.25
_BAR_MOST_WIDTH = 0.09
_JUMP = 50
_LEAST_INK_PX = 14
_LETTERING_GAP = 0.025


@dataclass(frozen=True)
class Bar:
    """A scale bar."""

    where: tuple[slice, slice]
    colours: Array
    """From the cold end, which is at the bottom or on the left."""


def find_bar(rgb: Array) -> Bar | None:
    """Look along the edges for a narrow strip whose colour is even across it, and runs far along it."""
    if bar := _upright_bar(rgb):
        return Bar(bar.where, bar.colours[::-1])
    bar = _upright_bar(np.asarray(cv2.transpose(rgb)))
    return bar and Bar(bar.where[::-1], bar.colours)


def _upright_bar(rgb: Array) -> Bar | None:
    width = rgb.shape[1]
    edge = round(_EDGE_SHARE * width) + 1
    found = np.concatenate([_runs(rgb[:, :edge]), _runs(rgb[:, -edge:]) + (width - edge, 0, 0)])
    strips = np.split(found, np.flatnonzero(np.diff(found[:, 0]) > 2) + 1)
    for strip in sorted(strips, key=len, reverse=True):
        if 2 <= len(strip) <= _BAR_MOST_WIDTH * width:
            (left, right), (middle, top, bottom) = strip[[0, -1], 0], np.median(strip, axis=0).astype(int)
            colours, reach = rgb[top:bottom, middle].astype(int), max(width // 80, 4)
            sides = rgb[top:bottom, max(left - reach, 0) : left], rgb[top:bottom, right + 1 : right + 1 + reach]
            jumps = [np.abs(side - colours[:, None]).max(axis=(1, 2)).mean() for side in sides if side.size]
            if min(jumps) > _JUMP:
                pad = reach // 2 + 1
                where = slice(max(top - pad, 0), bottom + pad), slice(max(left - pad, 0), right + 1 + pad)
                return Bar(where, np.median(rgb[top:bottom, left : right + 1], axis=1).astype(np.uint8))
    return None


def _runs(rgb: Array) -> Array:
    """Return the column, top and bottom of each column's longest even run, where that goes through a palette."""
    soft, height = cv2.blur(rgb, (1, 3)), len(rgb)
    across, along = _most(cv2.absdiff(soft[1:, 1:], soft[1:, :-1])), _most(cv2.absdiff(soft[1:, 1:], soft[:-1, 1:]))
    even = np.pad(cv2.transpose(((across <= 24) & (along <= 24 + 1500 // height)).view(np.uint8)), ((0, 0), (1, 1)))
    columns, rows = np.divmod(np.flatnonzero(even[:, 1:] != even[:, :-1]), height)
    runs = np.column_stack([columns[::2], rows[::2], rows[1::2]]) + 1
    runs = runs[np.argsort(runs[:, 1] - runs[:, 2], kind="stable")]
    runs = runs[np.unique(runs[:, 0], return_index=True)[1]]
    runs = runs[runs[:, 2] - runs[:, 1] >= _BAR_LEAST_LENGTH * height]
    stops = soft[np.linspace(runs[:, 1], runs[:, 2] - 1, 13).astype(int), runs[:, 0]].astype(np.float32)
    steps, span = np.linalg.norm(np.diff(stops, axis=0), axis=2), np.linalg.norm(stops[0] - stops[-1], axis=1)
    return np.asarray(runs[(span > 150) & (steps.sum(axis=0) > 330) & (np.sort(steps, axis=0)[2] > 12)])


def _most(bands: Array) -> Array:
    first, second, third = cv2.split(bands)
    return np.asarray(cv2.max(cv2.max(first, second), third))


def drawn_over(rgb: Array, values: Array, bar: Bar | None) -> Array:
    """Return a mask of the overlays, given each pixel's level or NaN.

    White and black are in most palettes. Where they are temperatures, the picture climbs to them by the colours
    between; where they are ink, it jumps.
    """
    height, width = values.shape
    if (mask := np.isnan(values).view(np.uint8)).any():
        _, numbers, boxes, _ = cv2.connectedComponentsWithStats(mask)
        mask &= (boxes[:, 4] >= _LEAST_INK_PX).take(np.asarray(numbers))
    around = np.ones((5, 5), np.uint8)
    white, black = cv2.inRange(rgb, (215, 215, 215), (255, 255, 255)), cv2.inRange(rgb, (0, 0, 0), (22, 22, 22))
    for ink, level in ((white, 255), (black, 0)):
        if not ink.any():
            continue
        count, numbers, boxes, _ = cv2.connectedComponentsWithStats(ink)
        rim = (ink > 0) & (cv2.erode(ink, np.ones((3, 3), np.uint8)) == 0)
        in_colour = cv2.dilate(_most(rgb ^ np.uint8(level)), around)[rim] > 2 * _JUMP
        jumps = np.bincount(numbers[rim], in_colour, count) > 0.7 * np.bincount(numbers[rim], minlength=count)
        # A sharp patch may be white or black too. In the middle of the picture, only strokes count.
        middles = (boxes[:, :2] + boxes[:, 2:4] / 2) / (width, height)
        is_outer = (np.abs(middles - 0.5).max(axis=1) > 0.35) | (boxes[:, 2] > 0.9 * width)
        is_stroke = boxes[:, 4] < 1.5 * np.bincount(numbers[rim], minlength=count)
        mask |= (jumps & (is_outer | is_stroke)).take(np.asarray(numbers))
    if bar:
        mask[bar.where] = 1
    gap = np.ones((round(_LETTERING_GAP * max(height, width)) | 1,) * 2, np.uint8)
    return np.asarray(cv2.dilate(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, gap), np.ones((7, 7), np.uint8)) > 0)
