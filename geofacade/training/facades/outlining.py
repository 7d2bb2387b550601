"""What the recipes that find defects share: scoring pictures, tuning the confidence, and writing the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import shapely
from torch import nn

from geofacade.arrays import Array
from geofacade.inference.pictures import objects
from geofacade.labels.confusion import best_confidence, quiet_confidence
from geofacade.labels.layers import Outlines
from geofacade.labels.samples import LEAST_CONFIDENCE, Sample
from geofacade.labels.scores import class_scores
from geofacade.networks.architectures import runnable
from geofacade.networks.output import save_with_spec
from geofacade.networks.runtime import Runtime
from geofacade.networks.torch_runtime import TorchRuntime
from geofacade.training.course import Course, mean_scores
from geofacade.training.facades.legend import name_of
from geofacade.training.facades.plates import Plate
from geofacade.training.trainer import History


def labels_of(plate: Plate, classes: Sequence[str], zoom: float) -> Outlines:
    """Return a plate's labels of some classes, so many times as large."""
    named = [(name, s.outline) for s in plate.photo.shapes if (name := name_of(s, plate.photo)) in classes]
    shapes = shapely.transform(np.array([outline for _, outline in named], object), lambda xy: xy * zoom)
    return Outlines(shapes, np.array([name for name, _ in named], object), np.ones(len(named)))


@dataclass(frozen=True, kw_only=True)
class Exam:
    """The plates that were held out, and how a network sees one."""

    course: Course
    tune: Sequence[Plate]
    score: Sequence[Plate]
    seen: Callable[[Plate], Array]
    as_boxes: bool

    def samples(self, runtime: Runtime, plates: Sequence[Plate]) -> list[Sample]:
        """Run a network. A set that has no labels of a class says nothing of it, unless it has no defects at all."""
        samples, classes = [], runtime.spec.classes
        for plate in plates:
            rgb, photo = self.seen(plate), plate.photo
            found, zoom = objects(runtime, rgb, LEAST_CONFIDENCE), max(rgb.shape) / max(photo.size)
            outlines = Outlines(found.outlines, np.array(classes, object)[found.labels], found.scores)
            outlines = outlines[np.isin(outlines.classes, list(plate.named.intersection(classes) or classes))]
            known = shapely.box(0, 0, *photo.size).difference(shapely.union_all(list(photo.ignored)))
            area = shapely.transform(known, lambda xy, zoom=zoom: xy * zoom)
            truth = labels_of(plate, classes, zoom)
            counts = shapely.area(shapely.intersection(outlines.shapes, area)) > shapely.area(outlines.shapes) / 2
            sample = Sample(photo.name, outlines[counts | _at(outlines, truth)], truth)
            samples.append(sample.as_boxes() if self.as_boxes else sample)
        return samples

    def check(self, network: nn.Module) -> float:
        """Return the mAP50 on the tuning plates."""
        runtime = TorchRuntime(runnable(network), self.course.spec, str(next(network.parameters()).device), half=False)
        return mean_scores(self.samples(runtime, self.tune), 1.0).map50 or 0.0

    def finish(self, runtime: Runtime, history: History, target: Path) -> dict[str, object]:
        """Tune the confidence, so that sets of sound facades stay quiet. Then score, and write the model."""
        tuned, samples = self.samples(runtime, self.tune), self.samples(runtime, self.score)
        is_sound = (plate.named.isdisjoint(runtime.spec.classes) for plate in self.tune)
        alarms = [sample.found.confidence.max(initial=0) for sample in compress(tuned, is_sound)]
        confidence = round(max(best_confidence(tuned), min(quiet_confidence(alarms), 0.95)), 3)
        card = self.course.card(history) | self.course.report(samples, confidence, history)
        scores = class_scores(samples, confidence=confidence)
        card["scores"] |= {f"{name}_map50": round(each.map50 or 0, 3) for name, each in scores.items() if each.labels}
        thresholds = {**runtime.spec.thresholds, "confidence": confidence}
        save_with_spec(self.course.draft, replace(runtime.spec, thresholds=thresholds, card=card), target)
        return card


def _at(found: Outlines, truth: Outlines) -> Array:
    return np.asarray(shapely.intersects(found.shapes, shapely.union_all(truth.shapes)))
