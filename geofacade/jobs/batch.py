"""The survey of many villages."""

import datetime
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.files import begins_with, check_replaceable
from geofacade.geo.measure import area_m2
from geofacade.geo.raster import Raster, open_raster
from geofacade.geo.remote import Url
from geofacade.geo.tables import TABLE_ENDINGS
from geofacade.geo.vectors import source_file
from geofacade.jobs.batching.dispatch import dispatch
from geofacade.jobs.batching.lists import in_list
from geofacade.jobs.batching.paths import COUNTY, SUMMARY
from geofacade.jobs.batching.records import Record, assign_files
from geofacade.jobs.batching.tasks import Planner, Task
from geofacade.jobs.batching.territory import read_territories
from geofacade.jobs.batching.totals import COLUMNS, COUNTS, DONE, FAILED, NOT_COVERED, SKIPPED, totals
from geofacade.jobs.batching.villages import MAX_VILLAGES, Village, in_folder
from geofacade.jobs.batching.work import Outcome
from geofacade.jobs.options import PathLike, as_date, as_path, as_source, check_register, worker_count
from geofacade.jobs.surveyor import Choices, Order
from geofacade.networks.runtime import Device, Precision, bundled_models
from geofacade.progress import Progress, silent
from geofacade.publish.sheets import write_csv
from geofacade.store.contents import Contents
from geofacade.store.county import check_county, for_county, save_county
from geofacade.store.imagery import remember
from geofacade.store.package import Row


@dataclass(frozen=True)
class Batch:
    """What a batch leaves."""

    folder: Path
    county: Path | None
    """None if no village has a result."""
    summary: Path
    villages: pandas.DataFrame
    """The rows of the summary."""

    @property
    def failed(self) -> list[str]:
        """The villages that could not be done."""
        return list(self.villages["village"][self.villages["status"] == FAILED])


def batch(
    input: PathLike,
    output: PathLike,
    *,
    villages: PathLike | None = None,
    name_field: str | None = None,
    scheduler: str | None = None,
    date: datetime.date | str | None = None,
    area: PathLike | None = None,
    footprints: PathLike | None = None,
    register: PathLike | None = None,
    id_field: str | None = None,
    register_crs: str | None = None,
    previous: PathLike | None = None,
    building_model: PathLike = "buildings",
    roof_model: PathLike = "damage",
    style_model: PathLike | None = None,
    resolution: float | None = None,
    conf: float | None = None,
    roof_resolution: float | None = None,
    roof_conf: float | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: int | None = None,
    progress: Progress = silent,
) -> Batch:
    """Survey many villages into a folder, and rank all their buildings together. A rerun does only what has changed.

    Parameters
    ----------
    input
        A folder of orthophotos, a CSV or XLSX list of villages, or one raster: a file, a URL or, with `villages`,
        a folder of sheets.
    output
        The folder for each village's GeoPackage, ``county.gpkg`` and ``summary.csv``.
    villages, name_field
        A file of boundaries that divide the raster; and its field of names, unless that has a usual name.
    scheduler
        The address of a Dask scheduler. By default, this machine's cores do the work.
    previous
        The folder of an earlier flight's batch.
    date, area, footprints, register, id_field, register_crs
        As for `survey`, for each village that a list gives none of its own.
    building_model, roof_model, style_model, resolution, conf, roof_resolution, roof_conf, device, precision, progress
        As for `survey`.
    workers
        The cores of this machine to use.

    Returns
    -------
    Batch
        The files, and the summary as a table. A village that fails is listed in ``failed``, and raises nothing.

    Raises
    ------
    InputError
        If the input as a whole, an option or the scheduler cannot be used.
    OutputError
        If the county's file or the summary cannot be saved. The villages' files then stay.
    """
    choices = Choices(
        building_model=_model(building_model),
        roof_model=_model(roof_model),
        style_model=style_model and _model(style_model),
        resolution=resolution,
        conf=conf,
        roof_resolution=roof_resolution,
        roof_conf=roof_conf,
        device=device,
        precision=precision,
    )
    folder, cores = as_path(output).absolute(), worker_count(workers)
    shared = Order(
        output=folder,
        date=as_date(date),
        area=_existing(area),
        footprints=_existing(footprints),
        register=_existing(register),
        id_field=id_field,
        register_crs=register_crs,
        previous=_existing(previous),
        choices=choices,
    )
    if shared.previous and (not shared.previous.is_dir() or shared.previous.resolve() == folder.resolve()):
        raise InputError(f"--previous is {previous}. Give the folder of an earlier batch, and write to a new one.")
    source, planner = as_source(input), Planner(shared)
    listed = _villages(
        source if isinstance(source, Url) else source.absolute(), _existing(villages), name_field, folder
    )
    check_register(register or any("register" in each.options for each in listed), id_field, register_crs)
    check_replaceable(folder / SUMMARY, "a summary", begins_with(b"coverage_m2"))
    check_county(folder / COUNTY)

    entries = [_Entry(village, *own) for village, own in zip(listed, assign_files(listed, folder), strict=True)]
    for done, entry in enumerate(entries):
        progress("Checking villages", done, len(entries))
        entry.plan(planner)
    todo = {index: entry.task for index, entry in enumerate(entries) if entry.task and not entry.task.is_done}
    folder.mkdir(parents=True, exist_ok=True)
    for index, outcome in dispatch(todo, folder, scheduler=scheduler, cores=cores, progress=progress):
        entries[index].finish(outcome)
    return _summed_up(entries, folder, progress)


def _model(name: PathLike) -> PathLike:
    """Return a model as a worker in another folder finds it."""
    return name if str(name) in bundled_models() else as_path(name).absolute()


def _existing(name: PathLike | None) -> Path | None:
    if name is not None and not source_file(as_path(name)).exists():
        raise InputError(f"{source_file(as_path(name))} does not exist. Check the name and the folder.")
    return None if name is None else as_path(name).absolute()


def _villages(source: Path | Url, boundaries: Path | None, name_field: str | None, folder: Path) -> list[Village]:
    path = source.label if isinstance(source, Url) else source_file(source)
    is_list = isinstance(source, Path) and path.suffix.lower() in TABLE_ENDINGS
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the batch.")
    if (name_field and not boundaries) or (boundaries and is_list):
        raise InputError("--villages divides one raster, and --name-field is a field of it. A list needs neither.")
    if boundaries:
        raster = open_raster(source)
        villages = [
            Village(name=name, mark=territory.ground.centroid.wkt, ortho=raster, territory=territory)
            for name, territory in read_territories(boundaries, name_field, raster.grid)
        ]
    elif isinstance(source, Path) and (is_list or source.is_dir()):
        villages = in_list(source) if is_list else in_folder(source, folder)
    else:
        villages = [Village(name=path.stem, mark=path.name, ortho=open_raster(source))]
    if len(villages) > MAX_VILLAGES:
        raise InputError(f"There are {len(villages):,} villages, and the limit is {MAX_VILLAGES:,}. Split them.")
    return villages


@dataclass
class _Entry:
    """One village on its way through the batch."""

    village: Village
    path: Path
    record: Record
    task: Task | None = None
    status: str = SKIPPED
    outcome: Outcome = field(default_factory=Outcome)

    def plan(self, planner: Planner) -> None:
        ortho, territory = self.village.ortho, self.village.territory
        if territory and isinstance(ortho, Raster) and not ortho.outline.intersection(territory.ground).area:
            self.status = NOT_COVERED
        elif self.village.error:
            self.outcome.errors.append(self.village.error)
        else:
            with self.outcome.noting():
                self.task = planner.task(self.village, self.path, self.record)

    def finish(self, outcome: Outcome) -> None:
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


def _summed_up(entries: Sequence[_Entry], folder: Path, progress: Progress) -> Batch:
    rows, parts = [], []
    for done, entry in enumerate(entries):
        progress("The county", done, len(entries))
        parts += [contents] if (contents := entry.contents()) else []
        rows.append(dict.fromkeys(COLUMNS) | entry.row(contents))
    write_csv(folder / SUMMARY, COLUMNS, (row.values() for row in rows))
    if parts:
        save_county(folder / COUNTY, parts)
    progress("The county", len(entries), len(entries))
    table = pandas.DataFrame(rows).astype(dict.fromkeys(COUNTS, "Int64"))
    return Batch(folder, folder / COUNTY if parts else None, folder / SUMMARY, table)
