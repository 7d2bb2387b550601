"""A roof model beside inspected roofs: its outlines, and which buildings it flags."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.labels.layers import Outlines
from geofacade.labels.roofs import Inspected
from geofacade.labels.samples import LEAST_CONFIDENCE, Sample
from geofacade.networks.runtime import Runtime
from geofacade.roofs.damage import Roofs
from geofacade.roofs.inspection import Inspector
from geofacade.store.schema import ATRIUM, ROOFING


@dataclass(frozen=True)
class Flags:
    """How many damaged and sound buildings there are, and how many of each were given any damage."""

    damaged: int
    damaged_flagged: int
    sound: int
    sound_flagged: int

    @classmethod
    def of(cls, damaged: Array, flagged: Array) -> Flags:
        """Count from a truth and a finding for each building."""
        return cls(*(int(np.sum(each)) for each in (damaged, damaged & flagged, ~damaged, ~damaged & flagged)))

    @property
    def recall(self) -> float:
        """The share of the damaged buildings that were flagged."""
        return self.damaged_flagged / max(self.damaged, 1)

    @property
    def false_alarm_rate(self) -> float:
        """The share of the sound buildings that were flagged."""
        return self.sound_flagged / max(self.sound, 1)

    @property
    def precision(self) -> float:
        """The share of the flagged buildings that are damaged."""
        return self.damaged_flagged / max(self.damaged_flagged + self.sound_flagged, 1)


@dataclass(frozen=True)
class Trial:
    """All that a model found, however doubtful, on the roofs of a site, whose outlines it was given."""

    truth: Inspected
    found: Roofs

    @classmethod
    def run(cls, truth: Inspected, runtime: Runtime, *, workers: int, pixel_m: float | None = None) -> Trial:
        """Inspect the roofs as a survey does."""
        roofs = np.flatnonzero(truth.kinds == ROOFING)
        inspector = Inspector(runtime=runtime, workers=workers, confidence=LEAST_CONFIDENCE, pixel_m=pixel_m)
        found = inspector.inspect(truth.raster, truth.outlines[roofs])[1]
        return cls(truth, Roofs(roofs[found.owners], found.classes, found.scores, found.outlines))

    @property
    def sample(self) -> Sample:
        """Both sides' outlines, for average precision."""
        marks, roofing = self.truth.marks, self.truth.outlines.copy()
        for owner, court in zip(
            marks.owners[marks.classes == ATRIUM], marks.outlines[marks.classes == ATRIUM], strict=True
        ):
            roofing[owner] = shapely.difference(roofing[owner], court)
        roofing = roofing[self.truth.kinds == ROOFING]
        names = np.concatenate([np.full(len(roofing), ROOFING, object), marks.classes])
        truth = Outlines(np.concatenate([roofing, marks.outlines]), names, np.ones(len(names)))
        return Sample(self.truth.name, Outlines(self.found.outlines, self.found.classes, self.found.scores), truth)


def flags_by_class(trials: Sequence[Trial], confidence: float) -> dict[str, Flags]:
    """Count the flags for `any` damage, and for each class that either side has."""
    sides = [side for trial in trials for side in (trial.truth.marks, trial.found)]
    names = sorted({name for side in sides for name in side.classes[side.is_damage]})
    results = {name or "any": strongest(trials, name) for name in [None, *names] if trials}
    return {name: Flags.of(damaged, scores >= confidence) for name, (damaged, scores) in results.items()}


def strongest(trials: Sequence[Trial], name: str | None = None) -> tuple[Array, Array]:
    """Return for each roof whether it has damage, of one class or any, and the score of the surest that was found."""
    truths, scores = [], []
    for trial in trials:
        best = np.zeros((2, len(trial.truth.outlines)))
        for row, side in zip(best, (trial.truth.marks, trial.found), strict=True):
            chosen = side[side.is_damage if name is None else side.classes == name]
            np.maximum.at(row, chosen.owners, chosen.scores)
        truths.append(best[0, trial.truth.kinds == ROOFING] > 0)
        scores.append(best[1, trial.truth.kinds == ROOFING])
    return np.concatenate(truths), np.concatenate(scores)
