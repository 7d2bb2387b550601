"""Scores of found outlines against labels, by the COCO evaluator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from faster_coco_eval import COCO, COCOeval_faster

from geofacade.arrays import Array, Geometries
from geofacade.geo.coverage import clip_to
from geofacade.geo.outlines import overlaps

_MIN_AREA_SHARE = 0.5


@dataclass(frozen=True)
class Sample:
    """Findings and labels on one piece of ground, in one planar CRS or in pixels."""

    found: Geometries
    confidence: Array
    truth: Geometries

    @classmethod
    def within(cls, area: shapely.Geometry, found: Geometries, confidence: Array, truth: Geometries) -> "Sample":
        """Keep, on both sides alike, the outlines that lie mostly in the labelled area, and cut them at its edge."""
        found_in, truth_in = clip_to(found, area), clip_to(truth, area)
        kept = shapely.area(found_in) > _MIN_AREA_SHARE * shapely.area(found)
        return cls(
            found_in[kept], confidence[kept], truth_in[shapely.area(truth_in) > _MIN_AREA_SHARE * shapely.area(truth)]
        )

    def as_boxes(self) -> "Sample":
        """Return the same sample with each outline's upright box."""
        return Sample(shapely.envelope(self.found), self.confidence, shapely.envelope(self.truth))


@dataclass(frozen=True)
class Scores:
    """Average precision over all findings; precision, recall and F1 at IoU 0.5 for those above a confidence."""

    map50: float
    map50_95: float
    precision: float
    recall: float
    f1: float
    labels: int


class _OutlineEvaluator(COCOeval_faster):  # type: ignore[misc]
    """COCO's matching and averaging, on the exact overlap of polygons: a village is too large to rasterise."""

    samples: Sequence[Sample]

    def computeIoU(self, image: int, category: int) -> Array:
        sample = self.samples[image - 1]
        found = sample.found[np.argsort(-sample.confidence, kind="stable")]
        rows, columns, shared = overlaps(found, sample.truth)
        table = np.zeros((len(found), len(sample.truth)))
        table[rows, columns] = shared / (shapely.area(found[rows]) + shapely.area(sample.truth[columns]) - shared)
        return table


def score(samples: Sequence[Sample], *, confidence: float) -> Scores:
    """Score one class over all samples together."""
    labels = sum(len(sample.truth) for sample in samples)
    precisions = _evaluate(samples)["precision"][:, :, 0, 0, 0].clip(0)
    sure = [
        Sample(s.found[s.confidence > confidence], s.confidence[s.confidence > confidence], s.truth) for s in samples
    ]
    hits, found = max(float(_evaluate(sure)["recall"][0, 0, 0, 0]), 0) * labels, sum(len(s.found) for s in sure)
    return Scores(
        map50=float(precisions[0].mean()),
        map50_95=float(precisions.mean()),
        precision=hits / max(found, 1),
        recall=hits / max(labels, 1),
        f1=2 * hits / max(found + labels, 1),
        labels=labels,
    )


def _evaluate(samples: Sequence[Sample]) -> dict[str, Any]:
    def dataset(scores: list[Array]) -> Any:
        rows = [(image, value) for image, values in enumerate(scores, 1) for value in values.tolist()]
        fixed = {"category_id": 1, "area": 1, "iscrowd": 0, "bbox": [0, 0, 1, 1]}
        return COCO(
            {
                "images": [{"id": image + 1} for image in range(len(scores))],
                "categories": [{"id": 1, "name": "object"}],
                "annotations": [
                    {"id": n, "image_id": image, "score": s, **fixed} for n, (image, s) in enumerate(rows, 1)
                ],
            }
        )

    truth, found = dataset([np.ones(len(s.truth)) for s in samples]), dataset([s.confidence for s in samples])
    evaluator = _OutlineEvaluator(truth, found, "bbox", print_function=lambda *_: None)
    evaluator.samples = samples
    evaluator.params.maxDets = [max(len(sample.found) for sample in samples) + 1]
    evaluator.evaluate()
    evaluator.accumulate()
    results: dict[str, Any] = evaluator.eval
    return results
