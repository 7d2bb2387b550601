"""What was taken for what: each finding and label paired without regard to class."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from geofacade.geo.outlines import overlaps
from geofacade.labels.samples import Sample

BACKGROUND = "(background)"
_MATCH_IOU = 0.5
_SMALL_SITE = 20
_F1_SLACK = 0.02
_MOST_FALSE_ALARMS = 0.03


@dataclass(frozen=True)
class Outcome:
    """A label with its finding, or either alone."""

    source: str
    outline: shapely.Geometry
    true_class: str | None
    found_class: str | None
    confidence: float | None
    iou: float
    """With its partner or, for one alone, the best that it reached with anything."""

    @property
    def error(self) -> str | None:
        """The kind of error, if it is one."""
        if self.true_class == self.found_class:
            return None
        return "miss" if self.found_class is None else "false_alarm" if self.true_class is None else "wrong_class"


def outcomes(sample: Sample, *, confidence: float) -> Iterator[Outcome]:
    """Pair the findings above a confidence with labels: those of the same class first, and the surest first."""
    found, truth = sample.found[sample.found.confidence >= confidence], sample.truth
    rows, columns, shared = overlaps(found.shapes, truth.shapes)
    iou = shared / (shapely.area(found.shapes[rows]) + shapely.area(truth.shapes[columns]) - shared)
    best_found, best_truth = np.zeros(len(found)), np.zeros(len(truth))
    np.maximum.at(best_found, rows, iou)
    np.maximum.at(best_truth, columns, iou)
    free_found, free_truth = np.ones(len(found), bool), np.ones(len(truth), bool)
    for pair in np.lexsort((-iou, -found.confidence[rows], found.classes[rows] != truth.classes[columns])):
        row, column = rows[pair], columns[pair]
        if iou[pair] >= _MATCH_IOU and free_found[row] and free_truth[column]:
            free_found[row] = free_truth[column] = False
            yield Outcome(
                sample.name,
                found.shapes[row],
                truth.classes[column],
                found.classes[row],
                found.confidence[row],
                iou[pair],
            )
    for row in np.flatnonzero(free_found):
        yield Outcome(sample.name, found.shapes[row], None, found.classes[row], found.confidence[row], best_found[row])
    for column in np.flatnonzero(free_truth):
        yield Outcome(sample.name, truth.shapes[column], truth.classes[column], None, None, best_truth[column])


def best_confidence(samples: Sequence[Sample]) -> float:
    """Return the lowest threshold whose F1 is nearly the best, since a model is less sure away from its own ground.

    Sites count alike, so that one dense town does not set it for all.
    """
    weights = [1 / max(len(sample.truth), _SMALL_SITE) for sample in samples]
    found = [
        (each.confidence, weight, weight * (each.error is None))
        for sample, weight in zip(samples, weights, strict=True)
        for each in outcomes(sample, confidence=0)  # pairs are made surest first, so they serve every threshold
        if each.confidence is not None
    ]
    if not found:
        return 0.25
    confidence, counts, hits = np.array(sorted(found, reverse=True)).T
    labels = sum(weight * len(sample.truth) for sample, weight in zip(samples, weights, strict=True))
    f1 = 2 * hits.cumsum() / (counts.cumsum() + labels)
    return max(math.floor(1000 * confidence[f1 >= (1 - _F1_SLACK) * f1.max()].min()) / 1000, 0.01)


def confusion_matrix(pairs: Sequence[tuple[str | None, str | None]]) -> dict[str, dict[str, int]]:
    """Count pairs of true and found class. The outer key is the true class."""
    counts = Counter((true or BACKGROUND, found or BACKGROUND) for true, found in pairs)
    names = sorted({name for pair in counts for name in pair}, key=lambda name: (name == BACKGROUND, name))
    return {true: {found: counts[true, found] for found in names} for true in names}


def quiet_confidence(alarms: Sequence[float]) -> float:
    """Return the confidence that few sound things reach, given the strongest finding on each."""
    return float(np.quantile(alarms or [0], 1 - _MOST_FALSE_ALARMS, method="higher")) + 0.001
