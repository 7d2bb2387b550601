"""What the recipes for networks that find things share: the schedule, the run, the card and the plots."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import torch
from torch import Tensor, nn

from geofacade.arrays import Array
from geofacade.jobs.options import worker_count
from geofacade.labels.confusion import confusion_matrix, outcomes
from geofacade.labels.samples import Sample
from geofacade.labels.scores import Scores, class_scores, overall
from geofacade.labels.sites import Site
from geofacade.networks.architectures import runnable
from geofacade.networks.model_file import save_model
from geofacade.networks.openvino_runtime import OpenVinoRuntime, with_ranges
from geofacade.networks.output import save_with_spec
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress
from geofacade.training import outcome
from geofacade.training.chips import Chip
from geofacade.training.losses.criterion import Criterion
from geofacade.training.recipes import Settings
from geofacade.training.starting import Start
from geofacade.training.trainer import History, Lesson, Schedule, fit

_TYPICAL = 8


def mean_scores(samples: Sequence[Sample], confidence: float) -> Scores:
    """Return the scores over all classes."""
    return overall(class_scores(samples, confidence=confidence))


def typical_inputs(draw: Callable[[np.random.Generator], Sequence[Chip]], spec: ModelSpec) -> Iterator[Array]:
    """Yield some pictures of the model's input size, each filled with training chips."""
    rng, (height, width) = np.random.default_rng(0), spec.input_px
    chips = (chip.rgb for _ in count() for chip in draw(rng))
    for first in islice(chips, _TYPICAL):
        rows = [np.hstack(list(islice(chips, math.ceil(width / len(first))))) for _ in range(0, height, len(first))]
        yield np.vstack(rows)[:height, :width]


@dataclass(frozen=True)
class Material:
    """What a model learns from: in words, with its credits, and as bytes that tell it from any other."""

    words: str
    credits: Sequence[str]
    labels: bytes

    @classmethod
    def of(cls, sites: Sequence[Site], credit: str) -> Material:
        """Describe labelled ground."""
        places, pictures = sorted({s.name for s in sites if not s.photo}), sum(bool(s.photo) for s in sites)
        sources = ", ".join(places + [f"{pictures} pictures"] * bool(pictures))
        layers = [each for site in sites for each in (site.labels, site.marks) if each is not None]
        return cls(
            f"{sum(len(site.labels) for site in sites):,} labels of {sources}",
            [*(site.credit for site in sites), credit],
            b"".join(repr(e.classes.tolist()).encode() + shapely.get_coordinates(e.shapes).tobytes() for e in layers),
        )


@dataclass(frozen=True)
class Course:
    """One training: its settings, the model to be, what it learns from, and its folders."""

    settings: Settings
    start: Start
    spec: ModelSpec
    material: Material
    work: Path
    scratch: Path

    @property
    def draft(self) -> Path:
        """The trained model, before it has its thresholds and card."""
        return self.scratch / "model.onnx"

    def run(
        self,
        *,
        draw: Callable[[np.random.Generator], Sequence[Chip]],
        criterion: Callable[[nn.Module], Criterion],
        check: Callable[[nn.Module], float],
        per_epoch: int,
        device: str,
        progress: Progress,
    ) -> tuple[OpenVinoRuntime, History]:
        """Train on the batches that `draw` gives. Returns the model as users will run it."""
        network = self.start.network(len(self.spec.classes), self.settings.seed)
        network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        targets, judge = criterion(network)

        def batch(rng: np.random.Generator) -> tuple[Array, Any]:
            chips = draw(rng)
            return np.stack([chip.rgb for chip in chips]), targets(chips)

        def loss(batch: tuple[Array, Any]) -> Tensor:
            return judge(network, torch.from_numpy(batch[0]).to(device).permute(0, 3, 1, 2) / 255, batch[1])

        lesson = Lesson(network=network, draw=batch, loss=loss, check=check, identity=self._identity())
        best, history = fit(
            lesson, self._schedule(per_epoch), checkpoint=self.work / "checkpoint.pt", progress=progress
        )
        progress("Scoring", 0, 1)
        save_model(runnable(best), self.spec, self.draft)
        if self.spec.task in ("maps", "regions", "classes"):
            save_with_spec(self.draft, with_ranges(self.draft, typical_inputs(draw, self.spec)), self.draft)
        return OpenVinoRuntime(self.draft, f32=False, streams=worker_count(None)), history

    def card(self, history: History) -> dict[str, Any]:
        """Say what the model learned from, and how."""
        settings = self.settings
        steps = f"{len(history.losses):,} steps of {settings.batch}"
        without = f", without {' and '.join(settings.without)}" * bool(settings.without)
        return {
            "training_data": self.material.words,
            "training": f"{steps} from {self.start.origin}, seed {settings.seed}{without}",
            **outcome.terms(self.material.credits, self.start.spec),
        }

    def report(self, samples: Sequence[Sample], confidence: float, history: History) -> dict[str, Any]:
        """Draw the plots, and return the card's scores."""
        classes = class_scores(samples, confidence=confidence)
        pairs = [(each.true_class, each.found_class) for s in samples for each in outcomes(s, confidence=confidence)]
        outcome.plot_loss(history.losses, history.checks, self.work)
        outcome.plot_precision({name: each.precision_at_recall for name, each in classes.items()}, self.work)
        outcome.plot_confusion(confusion_matrix(pairs), self.work)
        whole, boxes = overall(classes), mean_scores([sample.as_boxes() for sample in samples], confidence)
        scores = {name: getattr(whole, name) for name in ("map50", "map50_95", "precision", "recall", "f1")}
        return {
            "scored_on": f"{whole.labels:,} labels that were neither trained nor tuned on",
            "scores": {name: round(value or 0, 3) for name, value in (scores | {"box_map50": boxes.map50}).items()},
        }

    def _schedule(self, per_epoch: int) -> Schedule:
        settings = self.settings
        usual_rate = (1.2e-3 if self.spec.task == "maps" else 2e-3) / (3 if self.start.weights else 1)
        return Schedule(
            steps=settings.epochs * math.ceil(per_epoch / settings.batch) if settings.epochs else settings.steps,
            minutes=settings.minutes,
            learning_rate=settings.learning_rate or usual_rate,
            optimiser=settings.optimiser,
            checks=(settings.epochs or 10) if settings.patience else 1,
            patience=settings.patience,
            seed=settings.seed,
        )

    def _identity(self) -> str:
        return hashlib.sha256(repr(self.settings).encode() + self.material.labels).hexdigest()
