"""One village on its way through a batch, from its plan to its row in the summary."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from geofacade.errors import GeofacadeWarning
from geofacade.geo.measure import area_m2
from geofacade.geo.raster import Raster
from geofacade.jobs.batching.records import Record
from geofacade.jobs.batching.tasks import Planner, Task
from geofacade.jobs.batching.totals import DONE, FAILED, NOT_COVERED, SKIPPED, totals
from geofacade.jobs.batching.villages import Village
from geofacade.jobs.batching.work import Outcome
from geofacade.store.contents import Contents
from geofacade.store.county import for_county
from geofacade.store.imagery import remember
from geofacade.store.rows import Row


@dataclass
class Entry:
    """A village, its file, and how far it has come."""

    village: Village
    path: Path
    record: Record
    task: Task | None = None
    status: str = SKIPPED
    outcome: Outcome = field(default_factory=Outcome)

    def plan(self, planner: Planner) -> None:
        """Find what remains to be done."""
        ortho, territory = self.village.ortho, self.village.territory
        if territory and isinstance(ortho, Raster) and not ortho.outline.intersection(territory.ground).area:
            self.status = NOT_COVERED
        elif self.village.error:
            self.outcome.errors.append(self.village.error)
        else:
            with self.outcome.noting():
                self.task = planner.task(self.village, self.path, self.record)

    def finish(self, outcome: Outcome) -> None:
        """Take the outcome of its task."""
        outcome.warnings[:0] = self.outcome.warnings
        self.status, self.outcome = DONE, outcome
        if outcome.run_id and self.task and self.task.raster:
            remember(self.path, outcome.run_id, self.task.raster.path)
        for message in dict.fromkeys(outcome.warnings):
            warnings.warn(f"{self.village.name}: {message}", GeofacadeWarning, stacklevel=3)

    def contents(self) -> Contents | None:
        """Read the village's file. One that failed this time may have a result from before."""
        if self.status != NOT_COVERED and (not self.outcome.errors or Record.of(self.path)):
            with self.outcome.noting():
                return for_county(Contents.read(self.path, is_derived=self.status == DONE and not self.outcome.errors))
        return None

    def row(self, contents: Contents | None) -> Row:
        """Return its row in the summary."""
        territory, errors = self.village.territory, self.outcome.errors
        wanted_m2 = float(area_m2(np.array([territory.ground]), contents.crs)[0]) if contents and territory else None
        return (totals(contents, wanted_m2) if contents else {}) | {
            "village": self.village.name,
            "file": contents and self.path.name,
            "status": FAILED if errors else self.status,
            "error": " ".join(errors) or None,
            "seconds": round(self.outcome.seconds, 1) if self.status == DONE else None,
            "warnings": " ".join(dict.fromkeys(self.outcome.warnings)) or None,
        }
