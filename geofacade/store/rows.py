"""A layer's rows in memory, and what their reviews mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geofacade.arrays import Geometries

Row = dict[str, Any]


def word(value: object) -> str:
    """Return a typed value without regard to case or stray spaces. NULL gives an empty word."""
    return "" if value is None else str(value).strip().lower()


def is_rejected(row: Row) -> bool:
    """Whether a review has rejected a finding."""
    return (review := row.get("review")) != "unreviewed" and word(review) == "rejected"


def is_reviewed(row: Row) -> bool:
    """Whether a person has accepted a finding, or has drawn it."""
    return word(row.get("review")) == "accepted" or not (row.get("run_id") or word(row.get("review")))


def is_shown(building: Row) -> bool:
    """Whether the imagery shows the most of a building, as far as is known."""
    return building["seen_fraction"] is None or building["seen_fraction"] >= 0.5


@dataclass(frozen=True)
class Table:
    """All rows of a layer, with every field that it has, named in lower case."""

    fids: list[int]
    rows: list[Row]
    geometries: Geometries

    def __getitem__(self, which: Sequence[int]) -> Table:
        return Table([self.fids[i] for i in which], [self.rows[i] for i in which], self.geometries[list(which)])

    @staticmethod
    def empty() -> Table:
        """Return no rows."""
        return Table([], [], np.empty(0, object))

    @staticmethod
    def joined(parts: Sequence[Table]) -> Table:
        """Return the rows of several tables."""
        fids, rows = [fid for part in parts for fid in part.fids], [row for part in parts for row in part.rows]
        return Table(fids, rows, np.concatenate([part.geometries for part in parts]))

    def where(self, holds: Callable[[Row], object]) -> Table:
        """Return the rows for which a condition holds."""
        return self[[index for index, row in enumerate(self.rows) if holds(row)]]

    @property
    def counted(self) -> Table:
        """The rows that no review has rejected."""
        return self.where(lambda row: not is_rejected(row))
