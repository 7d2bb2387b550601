"""From the marks on each tile to whole anomalies, measured and classed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from geofacade.arrays import groups_of
from geofacade.facades.conditions import Conditions
from geofacade.facades.form import Form
from geofacade.facades.methods.pixels import edge_of, padded, quantile
from geofacade.facades.methods.view import Marked, View
from geofacade.geo.outlines import overlaps, trace
from geofacade.geo.tiles import Tiling
from geofacade.inference.findings import Findings
from geofacade.inference.stitch import stitch

_MARGIN_PX = 7


@dataclass(frozen=True, kw_only=True)
class Piece:
    """What one tile saw of an anomaly. Values are the picture's own."""

    outline: shapely.Geometry
    component: str
    confidence: float | None
    label: int
    """Pieces of one anomaly have the same."""
    claim: str | None
    is_linear: bool | None = None
    is_doubted: bool = False
    mean: float = 0.0
    reference: float = 0.0
    peak: float = 0.0
    """The greatest difference from the reference, with its sign."""
    sharpness: float = 0.0
    along: float = 0.0
    """The share of its edge that lies at a window or a door."""


@dataclass(frozen=True, kw_only=True)
class Anomaly:
    """An outline in the picture's pixels, with its class and the picture's own values."""

    outline: shapely.Geometry
    name: str
    component: str
    confidence: float | None
    mean: float
    reference: float
    peak: float


def measured(view: View, marked: Marked, corner: Sequence[int]) -> list[Piece]:
    """Measure a tile's marks, and outline them from the tile's corner."""
    patches = ((mask, x + corner[0], y + corner[1]) for mask, x, y in (mark.patch for mark in marked.marks))
    pieces = []
    for mark, outline in zip(marked.marks, trace(patches), strict=True):
        mask, where = padded(mark.patch, _MARGIN_PX, view.values.shape)
        contrast = view.fine[where] - marked.reference[where]
        mean, reference = (view.level + float(each[where][mask].mean()) for each in (view.filled, marked.reference))
        piece = Piece(
            outline=outline,
            component=mark.component,
            confidence=mark.confidence,
            label=int(mean > reference),
            claim=mark.claim,
            is_linear=mark.is_linear,
            is_doubted=mark.is_doubted,
            mean=mean,
            reference=reference,
            peak=quantile(contrast[mask], 0.99 if mean > reference else 0.01),
            sharpness=edge_of(mask, contrast, marked.examined[where]),
            along=view.along_openings(mark.patch),
        )
        pieces.append(piece)
    return pieces


def joined(
    by_tile: Mapping[int, Sequence[Piece]], tiling: Tiling, conditions: Conditions | None, reduction: int
) -> list[Anomaly]:
    """Stitch the pieces, and give each anomaly the measures of those that lie on it, by their areas.

    A photograph has no conditions, and its network's word stands.
    """
    pieces = [piece for tile in by_tile.values() for piece in tile]
    findings = {
        tile: Findings(
            np.array([piece.outline for piece in own], object),
            np.array([piece.label for piece in own], int),
            np.array([piece.confidence or 1.0 for piece in own]),
        )
        for tile, own in by_tile.items()
    }
    found, parts = stitch(findings, tiling, boxes=False), Findings.joined(list(findings.values()))
    cores = shapely.box(*np.repeat(tiling.cores[list(by_tile)], [len(own) for own in by_tile.values()], axis=0).T)
    whole, part, shared = overlaps(found.outlines, shapely.intersection(parts.outlines, cores))
    weights = shared * np.where(found.labels[whole] == parts.labels[part], 1, 1e-9) + 1e-12
    anomalies = []
    for pairs in groups_of(whole):
        own, outline = [pieces[index] for index in part[pairs]], found.outlines[whole[pairs[0]]]
        main = own[weights[pairs].argmax()]
        traits = [(piece.mean, piece.reference, piece.sharpness, piece.along) for piece in own]
        mean, reference, edge, along = np.average(traits, axis=0, weights=weights[pairs]).tolist()
        sign = 1 if mean > reference else -1
        name = main.claim
        if conditions:
            form, is_doubted = Form.of(outline), all(piece.is_doubted for piece in own)
            name = conditions.allowed(main.claim, sign=sign, form=form, sharpness=edge) or conditions.cause(
                sign=sign, form=form, sharpness=edge, along=along, is_linear=main.is_linear, is_doubted=is_doubted
            )
        assert name
        anomaly = Anomaly(
            outline=shapely.transform(outline, lambda xy: xy * reduction),
            name=name,
            component=main.component,
            confidence=main.confidence,
            mean=mean,
            reference=reference,
            peak=sign
            * max(sign * p.peak for p, weight in zip(own, weights[pairs], strict=True) if weight > 1 or p is main),
        )
        anomalies.append(anomaly)
    return anomalies
