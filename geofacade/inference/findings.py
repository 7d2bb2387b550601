"""Objects that a model found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geofacade.arrays import Array, Geometries


@dataclass(frozen=True)
class Findings:
    """Outlines in pixels, each with the number of its class and its score."""

    outlines: Geometries
    labels: Array
    scores: Array

    def __len__(self) -> int:
        return len(self.outlines)

    def __getitem__(self, which: Array) -> Findings:
        return Findings(self.outlines[which], self.labels[which], self.scores[which])

    def with_outlines(self, outlines: Geometries) -> Findings:
        """Return the same findings with other outlines."""
        return replace(self, outlines=outlines)

    @staticmethod
    def joined(parts: Sequence[Findings]) -> Findings:
        """Return many findings as one list. No parts give no findings."""
        return Findings(
            np.concatenate([np.empty(0, object), *(part.outlines for part in parts)]),
            np.concatenate([np.empty(0, int), *(part.labels for part in parts)]),
            np.concatenate([np.empty(0), *(part.scores for part in parts)]),
        )
