"""Scores of findings against labels, by the COCO evaluator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from faster_coco_eval import COCO, COCOeval_faster
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geofacade.arrays import Array, groups_of
from geofacade.geo.outlines import overlaps
from geofacade.labels.layers import Outlines
from geofacade.labels.samples import Sample

_BATCH_OBJECTS = 200


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Average precision over all findings; the rest for those above a confidence, matched at IoU 0.5.

    What has no labels, or no findings, to be measured on is None.
    """

    labels: int
    found: int
    hits: int
    precision: float | None
    recall: float | None
    f1: float | None
    map50: float | None
    map50_95: float | None
    iou: float | None
    """Of all the ground found and all the ground labelled."""
    precision_at_recall: Sequence[float] = field(default=(), repr=False)
    """At 101 recalls from 0 to 1."""


def class_scores(samples: Sequence[Sample], *, confidence: float) -> dict[str, Scores]:
    """Score each class over all samples together."""
    scores = {}
    for name in sorted({name for sample in samples for side in (sample.found, sample.truth) for name in side.classes}):
        pairs = [(s.found[s.found.classes == name], s.truth[s.truth.classes == name]) for s in samples]
        batches = [batch for pair in pairs for batch in _batches(*pair)]
        sure = [(found[found.confidence >= confidence], truth) for found, truth in batches]
        labels, found = sum(len(truth) for _, truth in sure), sum(len(found) for found, _ in sure)
        precisions = _evaluate(batches)["precision"][:, :, 0, 0, 0].clip(0)
        hits = round(max(_evaluate(sure)["recall"][0, 0, 0, 0], 0) * labels)
        grounds = np.array([[shapely.union_all(side.shapes) for side in batch] for batch in sure])
        shared, both = shapely.area(shapely.intersection(*grounds.T)).sum(), shapely.area(grounds).sum()
        map50, map50_95 = (float(precisions[0].mean()), float(precisions.mean())) if labels else (None, None)
        scores[name] = _scores(
            labels, found, hits, map50, map50_95, _ratio(shared, both - shared), precisions[0].tolist()
        )
    return scores


def overall(scores: Mapping[str, Scores]) -> Scores:
    """Add up the counts of all classes, and average the rest over those that have labels."""
    labelled = [each for each in scores.values() if each.labels]
    labels, found, hits = (sum(getattr(each, name) for each in scores.values()) for name in ("labels", "found", "hits"))
    means = (
        _ratio(sum(getattr(each, name) for each in labelled), len(labelled)) for name in ("map50", "map50_95", "iou")
    )
    map50, map50_95, iou = means
    return _scores(labels, found, hits, map50, map50_95, iou, ())


def _scores(
    labels: int,
    found: int,
    hits: int,
    map50: float | None,
    map50_95: float | None,
    iou: float | None,
    curve: Sequence[float],
) -> Scores:
    return Scores(
        labels=labels,
        found=found,
        hits=hits,
        precision=_ratio(hits, found),
        recall=_ratio(hits, labels),
        f1=_ratio(2 * hits, found + labels),
        map50=map50,
        map50_95=map50_95,
        iou=iou,
        precision_at_recall=curve,
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _batches(found: Outlines, truth: Outlines) -> Iterator[tuple[Outlines, Outlines]]:
    """Cut a county into groups that share no overlap, since the evaluator compares all with all within each."""
    shapes = np.concatenate([found.shapes, truth.shapes])
    if len(shapes) <= _BATCH_OBJECTS:
        yield found, truth
        return
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    groups = connected_components(coo_array((np.ones(len(first)), (first, second)), shape=(len(shapes),) * 2))[1]
    batches = (np.cumsum(np.bincount(groups)) // _BATCH_OBJECTS)[groups]
    for members in groups_of(batches):
        yield found[members[members < len(found)]], truth[members[members >= len(found)] - len(found)]


class _OutlineEvaluator(COCOeval_faster):  # type: ignore[misc]
    """COCO's matching and averaging, on the exact overlap of polygons: a village is too large to rasterise."""

    batches: Sequence[tuple[Outlines, Outlines]]

    def computeIoU(self, image: int, category: int) -> Array:
        found, truth = self.batches[image - 1]
        ranked = found.shapes[np.argsort(-found.confidence, kind="stable")]
        rows, columns, shared = overlaps(ranked, truth.shapes)
        table = np.zeros((len(found), len(truth)))
        table[rows, columns] = shared / (shapely.area(ranked[rows]) + shapely.area(truth.shapes[columns]) - shared)
        return table


def _evaluate(batches: Sequence[tuple[Outlines, Outlines]]) -> dict[str, Any]:
    def dataset(sides: Sequence[Outlines]) -> Any:
        rows = [(image, value) for image, side in enumerate(sides, 1) for value in side.confidence.tolist()]
        fixed = {"category_id": 1, "area": 1, "iscrowd": 0, "bbox": [0, 0, 1, 1]}
        entries = [{"id": n, "image_id": image, "score": score, **fixed} for n, (image, score) in enumerate(rows, 1)]
        images = [{"id": image + 1} for image in range(len(sides))]
        return COCO({"images": images, "categories": [{"id": 1, "name": "object"}], "annotations": entries})

    found, truth = zip(*batches, strict=True)
    evaluator = _OutlineEvaluator(dataset(truth), dataset(found), "bbox", print_function=lambda *_: None)
    evaluator.batches = batches
    evaluator.params.maxDets = [max(map(len, found)) + 1]
    evaluator.evaluate()
    evaluator.accumulate()
    results: dict[str, Any] = evaluator.eval
    return results
