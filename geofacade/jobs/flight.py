"""A drone's frames, put on the walls that they face in the survey that they are added to."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pyproj import CRS

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.files.thermogram import WallPicture
from geofacade.facades.flights import Sighting, Village
from geofacade.geo.outlines import multipolygons
from geofacade.jobs.placing import buildings_of
from geofacade.store.schema import FACADES, VIEWS
from geofacade.store.transaction import reading


@dataclass
class Flight:
    """The survey is read when the first frame with a drone's pose comes."""

    survey: Path
    crs: CRS
    eaves_m: float
    _unplaced: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not 1 <= self.eaves_m <= 200:
            raise InputError(f"--wall-height is {self.eaves_m}. Give the usual height of the eaves, in metres.")

    def sighting(self, picture: WallPicture) -> Sighting | None:
        """Return the wall that a frame faces. The drone's record does not overrule a person who has placed it."""
        if picture.shot.pitch_deg is None or not self._village or picture.path.name in self._placed_by_hand:
            return None
        if not (sighting := self._village.sighting(picture)):
            self._unplaced.append(picture.path.name)
        return sighting

    def warn(self) -> None:
        """Name the frames that have a pose, and got no wall."""
        if self._unplaced:
            message = f"Frames that face no one wall stay unplaced: {some(self._unplaced)}."
            warnings.warn(message, GeofacadeWarning, stacklevel=3)

    @cached_property
    def _village(self) -> Village | None:
        if not (table := buildings_of(self.survey)).rows:
            return None
        ids = [row["building_id"] for row in table.rows]
        return Village(ids, multipolygons(table.geometries), self.crs, self.eaves_m)

    @cached_property
    def _placed_by_hand(self) -> set[str]:
        with reading(self.survey) as package:
            facades, views = package.read(FACADES), package.read(VIEWS).rows
        placed = {row["facade_id"] for row, foot in zip(facades.rows, facades.geometries, strict=True) if foot}
        flown = {row["facade_id"] for row in views if "placed_by" in (row["conditions"] or "")}
        return {row["source"] for row in views if row["facade_id"] in placed - flown}


def some(names: Sequence[str]) -> str:
    """Return the first few of some names, for a message."""
    return ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)
