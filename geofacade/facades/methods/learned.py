"""The methods that ask a network for the defects on the masked wall, and the default, which joins one to `local`."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.facades.conditions import SOFT
from geofacade.facades.inputs import masked_wall
from geofacade.facades.methods.contrast import Contrast
from geofacade.facades.methods.local import least_contrast, local
from geofacade.facades.methods.pixels import cropped, edge_of, grown, padded, quantile
from geofacade.facades.methods.softness import SURELY_WALL
from geofacade.facades.methods.view import Mark, Marked, View
from geofacade.geo.outlines import Patch, painted, regions
from geofacade.inference.findings import Findings
from geofacade.inference.pictures import objects
from geofacade.networks.runtime import Runtime

_LEAST_PX = 60
_SPARE_PX = 4
_FAINTEST = 0.6
_SAME = 0.4
_SURE, _PERHAPS = 0.7, 0.45


def by_network(view: View, network: Runtime) -> Marked:
    """Mark what a network finds. Within a box, the outline lies at half of the contrast."""
    wall = view.wall
    found = _found(view, network, wall)
    if not len(found):
        return Marked(marks=[], reference=view.fine, examined=wall)
    reference = Contrast.of(view, wall, least_contrast(view, 0))[1]
    bare = Marked(marks=[], reference=reference, examined=wall)
    return replace(bare, marks=list(_marks(view, bare, found, network, least=0)))


def default(view: View, network: Runtime) -> Marked:
    """Mark what stands out, and what the network finds besides. Where both find a thing, the network names it."""
    marked = local(view)
    marks, found = list(marked.marks), Findings.joined([])
    if view.loss_sign >= 0:  # it has learned only from walls on which lost heat looks warm
        found = _found(view, network, marked.examined)
    for new in _marks(view, marked, found[found.scores > _SURE], network, least=_FAINTEST * least_contrast(view, 0)):
        shares = [_shared(new.patch, old.patch) for old in marks]
        if new.claim == "seepage" and not _is_soft(view, marked, new):
            continue
        if not any(shares):
            marks.append(new)
        elif max(shares) > _SAME and not (old := marks[index := int(np.argmax(shares))]).claim:
            marks[index] = replace(old, claim=new.claim, confidence=max(old.confidence or 0, new.confidence or 0))
    marks = [mark for mark in marks if _is_on_wall(view, mark)]
    if view.loss_sign >= 0:
        marks = [replace(mark, is_doubted=not (mark.claim or _is_hinted(mark, found))) for mark in marks]
    return replace(marked, marks=marks)


def _is_hinted(mark: Mark, found: Findings) -> bool:
    """Whether the network sees some defect where most of a mark lies, though it may not be sure."""
    mask, x, y = mark.patch
    rows, columns = np.nonzero(mask)
    hints = shapely.union_all(found.outlines[found.scores > _PERHAPS])
    return bool(shapely.intersects_xy(hints, columns[::7] + x + 0.5, rows[::7] + y + 0.5).mean() > 0.5)


def _is_soft(view: View, marked: Marked, mark: Mark) -> bool:
    """Whether an edge is as soft as that of damp. A vent's or a bush's is not."""
    mask, where = padded(mark.patch, _SPARE_PX + 1, view.values.shape)
    return edge_of(mask, view.fine[where] - marked.reference[where], marked.examined[where]) < SOFT


def _is_on_wall(view: View, mark: Mark) -> bool:
    """What a network hardly takes for wall is mostly the rest of a window, a roof or a cloud.

    It doubts cracks too, since they look like cables, so one that the other network is sure of stays.
    """
    mask, where = padded(mark.patch, 0, view.values.shape)
    return view.certainty is None or mark.claim == "crack" or bool(view.certainty[where][mask].mean() > SURELY_WALL)


def _found(view: View, network: Runtime, wall: Array) -> Findings:
    """Return a network's findings in the view's pixels, the surest first."""
    small = view.small * (view.loss_sign or 1)
    seen = cv2.resize(wall.view(np.uint8), small.shape[::-1], interpolation=cv2.INTER_AREA).view(bool)
    if not seen.any():
        return Findings.joined([])
    found = objects(network, masked_wall(small, seen | (not network.spec.masked)))
    zoom = np.divide(wall.shape[::-1], small.shape[::-1])
    return found.with_outlines(shapely.transform(found.outlines, lambda xy: xy * zoom))[np.argsort(-found.scores)]


def _marks(view: View, marked: Marked, found: Findings, network: Runtime, *, least: float) -> Iterator[Mark]:
    taken = np.zeros_like(view.valid)
    for outline, label, score in zip(found.outlines, found.labels, found.scores.tolist(), strict=True):
        name = network.spec.classes[label]
        inside, where = padded(painted(outline, taken.shape), _SPARE_PX, taken.shape)
        sign = (view.loss_sign or 1) * (-1 if name == "seepage" else 1)
        values = view.fine if name == "crack" else view.soft
        contrast = sign * (values[where] - marked.reference[where]) * marked.examined[where]
        top = quantile(contrast[inside], 0.98 if name == "crack" else 0.9)
        region = inside & marked.examined[where]
        if network.spec.task == "detect":
            region = _main_parts(grown(inside, _SPARE_PX) & (contrast > max(top / 2, 0)))
        count = np.count_nonzero(region)
        if top > least and count >= _LEAST_PX and np.count_nonzero(taken[where] & region) < count / 2:
            taken[where] |= region
            yield Mark(cropped(region, where), view.surface_under(region, where), score, claim=name)


def _main_parts(mask: Array) -> Array:
    kept, parts = np.zeros_like(mask), regions(mask)
    largest = max((cv2.countNonZero(part[0]) for part in parts), default=0)
    for part in parts:
        own, where = padded(part, 0, mask.shape)
        kept[where] |= own & (np.count_nonzero(own) > largest / 5)
    return kept


def _shared(first: Patch, second: Patch) -> float:
    """Return the IoU of two patches."""
    (one, x, y), (other, u, v) = first, second
    left, top = max(x, u), max(y, v)
    right, bottom = min(x + one.shape[1], u + other.shape[1]), min(y + len(one), v + len(other))
    if right <= left or bottom <= top:
        return 0.0
    both = np.count_nonzero(
        one[top - y : bottom - y, left - x : right - x] & other[top - v : bottom - v, left - u : right - u]
    )
    return float(both / (np.count_nonzero(one) + np.count_nonzero(other) - both))
