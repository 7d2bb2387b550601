"""The work on one village, wherever it runs."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress

import shapely

from geofacade.arrays import Geometries
from geofacade.errors import GeofacadeWarning, InputError, explained
from geofacade.files import unused
from geofacade.inference.loop import Scanner
from geofacade.jobs.batching.checkpoints import Checkpoints
from geofacade.jobs.batching.parts import InspectorInParts, ScannerInParts, styles_in_parts
from geofacade.jobs.batching.pools import Pool, here
from geofacade.jobs.batching.records import Record
from geofacade.jobs.batching.tasks import Task
from geofacade.jobs.surveyor import Surveyor
from geofacade.networks.runtime import Model
from geofacade.progress import Progress, silent
from geofacade.roofs.buildings import Buildings
from geofacade.roofs.inspection import Inspector
from geofacade.store.derive import derive
from geofacade.store.edits import has_peoples_work
from geofacade.store.layers import clear
from geofacade.store.package import Package
from geofacade.store.pictures import Picture
from geofacade.store.runs import Run, is_another_flight
from geofacade.store.schema import BUILDINGS, COVERAGE
from geofacade.store.transaction import back_up, editing
from geofacade.store.walls import forget_views
lazy from geofacade.jobs.facade import facade

PARTS_FOLDER, EARLIER_FOLDER = ".parts", "earlier"


@dataclass
class Outcome:
    """How the work on a village went."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    run_id: str | None = None

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Take down a block's warnings, and the error that ends it."""
        start = time.perf_counter()
        with warnings.catch_warnings(record=True, action="ignore") as caught:
            warnings.simplefilter("always", GeofacadeWarning)
            try:
                yield
            except Exception as error:  # one bad village does not stop the rest
                if os.environ.get("GEOFACADE_DEBUG"):
                    raise
                self.errors.append(explained(error))
        self.warnings += [str(warning.message) for warning in caught]
        self.seconds += time.perf_counter() - start


def work(task: Task, threads: int, *, pool: Pool | None = None, progress: Progress = silent) -> Outcome:
    """Survey a village and examine its walls, as far as that is not done. `pool` takes the parts of a large one."""
    outcome, is_asked = Outcome(), task.needs_survey
    with outcome.noting():
        # Dask and loky give a job out again when its worker dies, which may have saved some of it.
        if stored := Record.of(task.order.output):
            task = replace(task, record=replace(stored, mark=task.record.mark))
        if is_asked and not task.needs_survey:
            outcome.run_id = task.record.runs[-1]
    if task.needs_survey and not outcome.errors:
        with outcome.noting():
            if task.is_large:
                folder = task.order.output.parent / PARTS_FOLDER / task.order.output.stem
                checkpoints = Checkpoints(pool or here(threads), folder, task.survey or "", progress)
                outcome.run_id = _SurveyorInParts(task, threads, checkpoints).run()
                checkpoints.discard()
            else:
                outcome.run_id = _VillageSurveyor(task, threads, progress).run()
    if not outcome.errors:
        _examine_walls(task, threads, progress, outcome)
    return outcome


def _examine_walls(task: Task, threads: int, progress: Progress, outcome: Outcome) -> None:
    path, record = task.order.output, task.record
    for key in [key for key in task.walls if key not in record.walls]:
        with outcome.noting():
            wall, device = task.walls[key], task.order.choices.device
            found = facade(wall.pictures, path, **wall.options, device=device, workers=threads, progress=progress)
            record.walls[key] = [view["view_id"] for view in found.attrs["views"]]
            with editing(path) as package:
                record.save(package)
    # After a failure the earlier results stay, since the pictures may only be out of reach.
    if (outdated := set(record.walls) - set(task.walls)) and not outcome.errors:
        with outcome.noting(), editing(path) as package:
            views = {id_ for key in outdated for id_ in record.walls.pop(key)}
            forget_views(package, views.difference(*record.walls.values()))
            derive(package)
            record.save(package)


class _VillageSurveyor(Surveyor):
    def __init__(self, task: Task, threads: int, progress: Progress) -> None:
        assert task.raster
        super().__init__(task.raster, task.order, workers=threads, progress=progress)
        self._task = task

    def region(self) -> shapely.Geometry | None:
        self._area, territory = super().region(), self._task.territory
        return shapely.intersection_all([self._area, territory.ground]) if territory else self._area

    def reach(self, region: shapely.Geometry | None) -> shapely.Geometry | None:
        return self._task.territory.around(region) if self._task.territory else region

    def own(self, buildings: Buildings, region: shapely.Geometry | None) -> Buildings:
        buildings, territory = buildings.within(self._area), self._task.territory
        return buildings[territory.owns(buildings.outlines)] if territory else buildings

    def make_way(self, package: Package, run: Run, coverage: shapely.Geometry) -> set[str]:
        """Replace all that earlier batches found, since the village may have shrunk."""
        record = self._task.record
        if record.survey and run.flight and is_another_flight(package, run.flight[1]):
            self._put_away(package)
        package.delete(COVERAGE, package.read(COVERAGE).where(lambda row: row["run_id"] in record.runs).fids)
        if record.runs:
            package.sql.execute("DELETE FROM geofacade_flights WHERE run_id = ?", record.runs[-1:])
        table = package.read(BUILDINGS)
        shapely.prepare(coverage)
        covered = shapely.intersects(coverage, shapely.point_on_surface(table.geometries))
        ours = table.where(lambda row: row["run_id"] in record.runs).rows
        record.survey, record.runs = self._task.survey, [*record.runs, package.token]
        record.save(package)
        return {row["building_id"] for row in (*ours, *compress(table.rows, covered))}

    def _put_away(self, package: Package) -> None:
        path = self.order.output
        if has_peoples_work(package):
            raise InputError(
                f"{self.raster.path} is another flight than {path} holds, and that file has been reviewed, so it was "
                "left as it is. Write the new flight to another folder, with this one as --previous."
            )
        back_up(path, copy := unused(path.parent / EARLIER_FOLDER / path.name))
        warnings.warn(f"The imagery has changed. The former survey is kept as {copy}.", GeofacadeWarning, stacklevel=2)
        clear(package)
        self._task.record.walls.clear()


class _SurveyorInParts(_VillageSurveyor):
    def __init__(self, task: Task, threads: int, checkpoints: Checkpoints) -> None:
        super().__init__(task, threads, checkpoints.progress)
        self._checkpoints = checkpoints

    def scanner(self, model: Model | None) -> Scanner:
        whole = vars(replace(super().scanner(model), progress=silent))
        return ScannerInParts(**whole, choices=self.order.choices, checkpoints=self._checkpoints)

    def inspector(self, model: Model | None) -> Inspector:
        whole = vars(super().inspector(model))
        return InspectorInParts(**whole, choices=self.order.choices, checkpoints=self._checkpoints)

    def styles(self, model: Model, pictures: Sequence[Picture], outlines: Geometries) -> list[str]:
        return styles_in_parts(self.order.choices, self._checkpoints, pictures, outlines)
