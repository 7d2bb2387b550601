"""Learning roof styles from a few examples, and choosing the examples that teach most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geofacade.arrays import Array

_RIDGE = 1.0
_FOLDS = 5
_SHORTLIST = 4


@dataclass(frozen=True)
class Descriptions:
    """The features of all roofs at hand, labelled or not, scaled so that every stage of the network counts alike."""

    features: Array
    centre: Array
    scale: Array

    @classmethod
    def of(cls, stages: Sequence[Array]) -> Descriptions:
        """Scale features by their spread among these roofs. The floor keeps nearly dead channels small."""
        spreads = [stage.std(axis=0) for stage in stages]
        scale = np.concatenate([(s + 0.1 * s.mean() + 1e-6) * np.sqrt(len(s) * len(stages)) for s in spreads])
        features = np.hstack(stages)  # a county's are hundreds of megabytes, so they are scaled in place
        features -= (centre := features.mean(axis=0, dtype=float))
        features /= scale
        return cls(features, centre, scale)

    def fit(self, examples: Array, labels: Array, count: int, weights: Array | None = None) -> tuple[Array, Array]:
        """Return the weights and biases of a ridge regression in which a rare class counts as much as a common one."""
        weights = np.ones(len(labels)) if weights is None else weights
        weights = weights * weights.sum() / count / np.bincount(labels, weights, count)[labels]
        targets, features = 2.0 * np.eye(count)[labels] - 1, self.features[examples].astype(float)
        middle, level, root = (
            np.average(features, 0, weights),
            np.average(targets, 0, weights),
            np.sqrt(weights)[:, None],
        )
        x, y = (features - middle) * root, (targets - level) * root
        if len(x) < x.shape[1]:  # the same answer, from the smaller system
            slopes = x.T @ np.linalg.solve(x @ x.T + _RIDGE * np.eye(len(x)), y)
        else:
            slopes = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T @ y)
        return slopes, level - middle @ slopes

    def head(self, slopes: Array, biases: Array) -> list[list[float]]:
        """Return a fit as a model file holds it, for features that are not scaled."""
        slopes = slopes / self.scale[:, None]
        rows: list[list[float]] = np.vstack([slopes, biases - self.centre @ slopes]).T.tolist()
        return rows

    def cross_validate(self, examples: Array, labels: Array, count: int) -> Array:
        """Return the class that each example gets from a fit that did not see it."""
        folds, guesses = np.argsort(np.argsort(labels, kind="stable")) % _FOLDS, np.zeros_like(labels)
        for fold in np.unique(folds):
            slopes, biases = self.fit(examples[folds != fold], labels[folds != fold], count)
            guesses[folds == fold] = (self.features[examples[folds == fold]] @ slopes + biases).argmax(axis=1)
        return guesses

    def most_useful(self, candidates: Array, count: int, fit: tuple[Array, Array] | None) -> Array:
        """Choose roofs to review: among those that a fit is least sure of, typical ones that differ from each other."""
        if fit is not None:
            ranked = np.sort((self.features @ fit[0].astype(np.float32))[candidates] + fit[1], axis=1)
            candidates = candidates[np.argsort(ranked[:, -1] - ranked[:, -2])[: _SHORTLIST * count]]
        candidates = candidates[:: len(candidates) // 2000 + 1]
        unit = self.features[candidates] / (np.linalg.norm(self.features[candidates], axis=1, keepdims=True) + 1e-9)
        likeness, covered = unit @ unit.T, np.zeros(len(unit))
        chosen: list[int] = []
        for _ in range(min(count, len(unit))):  # each time, the roof that best stands for those not yet stood for
            gains = np.maximum(likeness, covered).sum(axis=1)
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
            covered = np.maximum(covered, likeness[chosen[-1]])
        return candidates.take(chosen)


def accuracies(labels: Array, guesses: Array) -> tuple[float, float]:
    """Return the share that is right, and the mean of that share over the classes."""
    right = labels == guesses
    return float(right.mean()), float(np.mean([right[labels == label].mean() for label in np.unique(labels)]))
