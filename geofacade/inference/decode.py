"""From a network's outputs for one tile to outlines in the grid's pixels."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.geo.grid import Box
from geofacade.geo.outlines import Patch, multipolygons, regions, trace
from geofacade.inference.findings import Findings
from geofacade.networks.spec import ModelSpec

_MIN_SEED_PX = 24
_GROWTH_PX = 6
_MARK_CHANCE = 0.4
_MIN_REGION_CELLS = 4
_DOUBTFUL_CELLS = 4.0
_FAINT, _GAP, _DOUBTFUL_PX = 0.2, np.ones((5, 5), np.uint8), 150
_CROSS, _SQUARE = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), np.ones((3, 3), np.uint8)


def decode(
    outputs: Sequence[Array], spec: ModelSpec, window: Box, confidence: float, core: Box | None = None
) -> Findings:
    """Return what a network found in a window, which lay in the upper left of its input.

    What lies wholly outside `core` may be left out, since the stitcher would drop it.
    """
    if spec.task == "maps":
        found = _from_maps(outputs, spec, window, confidence)
    elif spec.task == "regions":
        found = _from_regions(outputs[0], window, confidence)
    else:
        found = _from_anchors(outputs, spec, window, confidence, core or window)
    return found[shapely.area(found.outlines) > 0]


def from_classes(chances: Array, confidence: float) -> Findings:
    """Take the regions of each class but the first as objects. Pieces that nearly touch are one, as a crack's are."""
    patches, labels, scores = [], [], []
    for label, chance in enumerate(chances[1:], 1):
        for group, x, y in regions(cv2.dilate((chance > _FAINT).view(np.uint8), _GAP)):
            own = chance[y : y + group.shape[0], x : x + group.shape[1]] * group
            count = cv2.countNonZero(mask := (own > _MARK_CHANCE).view(np.uint8))
            if (score := cv2.mean(own, mask)[0] * count / (count + _DOUBTFUL_PX)) > confidence:
                patches.append((mask, x, y))
                labels.append(label)
                scores.append(score)
    return Findings(trace(patches), np.array(labels, int), np.array(scores))


def _from_anchors(outputs: Sequence[Array], spec: ModelSpec, window: Box, confidence: float, core: Box) -> Findings:
    """Decode YOLO's rows of box, class scores and mask coefficients as Ultralytics does, but keep any number."""
    (left, top, right, bottom), end = window, 4 + len(spec.classes)
    rows = outputs[0][:, outputs[0][4:end].max(axis=0) > confidence].T
    labels, scores = rows[:, 4:end].argmax(axis=1), rows[:, 4:end].max(axis=1)
    first, second = rows[:, :2], rows[:, 2:4]
    corner, size = (first, second - first) if spec.corner_boxes else (first - second / 2, second)
    apart = corner + labels[:, None] * 4.0 * max(spec.input_px)  # so that classes never suppress each other
    rectangles = np.hstack([apart, size]).tolist()
    kept = np.array(cv2.dnn.NMSBoxes(rectangles, scores.tolist(), 0, spec.thresholds["nms_iou"]), dtype=np.intp)
    boxes = np.hstack([corner, corner + size.clip(0)])[kept].clip(0, (right - left, bottom - top) * 2)
    near = (boxes[:, :2] + window[:2] <= core[2:]).all(axis=1) & (boxes[:, 2:] + window[:2] + 1 >= core[:2]).all(axis=1)
    kept, boxes = kept[near], boxes[near]
    if spec.task == "detect":
        outlines = multipolygons(shapely.box(*(boxes + np.array([left, top] * 2)).T))
    else:
        scale = spec.input_px[0] // outputs[1].shape[1]
        outlines = trace(_masks(rows[kept, end:], outputs[1], np.ceil(boxes).astype(int), scale, window))
    return Findings(outlines, labels[kept], scores[kept].astype(float))


def _masks(coefficients: Array, prototypes: Array, boxes: Array, scale: int, window: Box) -> Iterator[Patch]:
    """Yield each mask, computed only inside its box and the rim that interpolation needs."""
    rims = np.hstack([((boxes[:, :2] - scale // 2) // scale).clip(0), (boxes[:, 2:] + scale // 2) // scale + 1])
    for weights, (x0, y0, x1, y1), (u0, v0, u1, v1) in zip(coefficients, boxes.tolist(), rims.tolist(), strict=True):
        if x0 == x1 or y0 == y1:
            yield np.zeros((1, 1), np.uint8), 0, 0
            continue
        logits = prototypes[:, v0:v1, u0:u1].transpose(1, 2, 0) @ weights
        logits = cv2.resize(logits, None, fx=scale, fy=scale)
        mask = logits[y0 - v0 * scale : y1 - v0 * scale, x0 - u0 * scale : x1 - u0 * scale] > 0
        yield mask.view(np.uint8), window[0] + x0, window[1] + y0


def _from_maps(outputs: Sequence[Array], spec: ModelSpec, window: Box, confidence: float) -> Findings:
    """Take each patch of roof that edges enclose as a seed, and grow the seeds back over the edges."""
    left, top, right, bottom = window
    roof, edge = 0.5 + 0.5 * np.tanh(outputs[0] / 2)
    roof, inner = (
        cv2.resize(m, spec.input_px[::-1])[: bottom - top, : right - left] for m in (roof, roof * (1 - edge))
    )
    seeds = (inner > spec.thresholds["seed"]).view(np.uint8)
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(seeds, connectivity=4, ltype=cv2.CV_16U)
    wanted = np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= _MIN_SEED_PX) + 1
    table = np.zeros(count, np.uint16)
    table[wanted] = wanted
    numbers = np.asarray(table.take(numbers))
    free = ((roof > spec.thresholds["roof"]) & (numbers == 0)).view(np.uint8)
    for step in range(_GROWTH_PX):
        cv2.copyTo(cv2.dilate(numbers, _CROSS if step % 2 else _SQUARE), free, numbers)
        free &= numbers == 0
    patches, scores = [], []
    for number, (x, y, width, height, _) in zip(wanted.tolist(), stats[wanted].tolist(), strict=True):
        x0, y0 = max(x - _GROWTH_PX, 0), max(y - _GROWTH_PX, 0)
        around = np.s_[y0 : y + height + _GROWTH_PX, x0 : x + width + _GROWTH_PX]
        mask = (numbers[around] == number).view(np.uint8)
        score = cv2.mean(inner[around], mask & seeds[around])[0]
        if score > confidence:
            patches.append((mask, left + x0, top + y0))
            scores.append(score)
    return Findings(trace(patches), np.zeros(len(scores), int), np.array(scores))


def _from_regions(chances: Array, window: Box, confidence: float) -> Findings:
    """Take each connected region of a class as an object. The surface runs on under the marks that lie on it."""
    left, top, right, bottom = window
    chances = chances[:, : (bottom - top + 1) // 2, : (right - left + 1) // 2]
    surface = 1 - chances[0]
    marked = surface - chances[1]
    found = [(0, score, patch) for score, patch in _regions(surface, 0.5)]
    for _, (mask, x, y) in _regions(marked, _MARK_CHANCE):
        # A mark is found as a whole first, since a doubt between two kinds of damage is no doubt that it is damage.
        around = np.s_[y // 2 : (y + mask.shape[0]) // 2, x // 2 : (x + mask.shape[1]) // 2]
        inside = cv2.resize(mask, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        kinds = np.argmax([cv2.blur(kind[around] * inside, (9, 9)) for kind in chances[2:]], axis=0).astype(np.uint8)
        for kind in np.unique(kinds[inside > 0]).tolist():
            cells = inside & (kinds == kind)
            count = cv2.countNonZero(cells)
            score = cv2.mean(marked[around], cells)[0] * count / (count + _DOUBTFUL_CELLS)  # specks are mostly wrong
            if score > confidence and count >= _MIN_REGION_CELLS:
                own = cv2.resize(kinds, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST) == kind
                found.append((kind + 1, score, (mask & own, x, y)))
    patches = ((mask[: bottom - top - y, : right - left - x], left + x, top + y) for _, _, (mask, x, y) in found)
    return Findings(trace(patches), np.array([r[0] for r in found], int), np.array([r[1] for r in found], float))


def _regions(chance: Array, least: float) -> Iterator[tuple[float, Patch]]:
    """Yield the mean chance and the mask, at twice the map's size, of each region that is above a level."""
    above = (chance > least).view(np.uint8)
    if not cv2.countNonZero(above):
        return
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(above, ltype=cv2.CV_16U)
    for number, (x, y, width, height, cells) in enumerate(stats.tolist()):
        if number and cells >= _MIN_REGION_CELLS:
            x0, y0 = max(x - 1, 0), max(y - 1, 0)
            around = np.s_[y0 : y + height + 1, x0 : x + width + 1]
            own = numbers[around] == number
            mask = cv2.resize(chance[around] * (own | (above[around] == 0)), None, fx=2, fy=2) > least
            yield cv2.mean(chance[around], own.view(np.uint8))[0], (mask.view(np.uint8), 2 * x0, 2 * y0)
