"""The survey of many villages."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas

from geofacade.errors import InputError
from geofacade.files import begins_with, check_replaceable
from geofacade.geo.remote import Url
from geofacade.geo.vectors import source_file
from geofacade.jobs.batching.dispatch import dispatch
from geofacade.jobs.batching.entries import Entry
from geofacade.jobs.batching.inputs import villages_of
from geofacade.jobs.batching.paths import COUNTY, SUMMARY
from geofacade.jobs.batching.records import assign_files
from geofacade.jobs.batching.tasks import Planner
from geofacade.jobs.batching.totals import COLUMNS, COUNTS, FAILED, MEASURES
from geofacade.jobs.options import PathLike, as_date, as_path, as_source, check_register, worker_count
from geofacade.jobs.orders import Choices, Order
from geofacade.networks.runtime import Device, Precision, bundled_models
from geofacade.progress import Progress, silent
from geofacade.publish.sheets import write_csv
from geofacade.store.county import carry_edits, check_county, save_county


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
    listed = villages_of(
        source if isinstance(source, Url) else source.absolute(), _existing(villages), name_field, folder
    )
    check_register(register or any("register" in each.options for each in listed), id_field, register_crs)
    check_replaceable(folder / SUMMARY, "a summary", begins_with(b"coverage_m2"))
    check_county(folder / COUNTY)
    receipt = carry_edits(folder / COUNTY)  # first, since a survey replaces what nobody has touched

    entries = [Entry(village, *own) for village, own in zip(listed, assign_files(listed, folder), strict=True)]
    for done, entry in enumerate(entries):
        progress("Checking villages", done, len(entries))
        entry.plan(planner)
    todo = {index: entry.task for index, entry in enumerate(entries) if entry.task and not entry.task.is_done}
    folder.mkdir(parents=True, exist_ok=True)
    for index, outcome in dispatch(todo, folder, scheduler=scheduler, cores=cores, progress=progress):
        entries[index].finish(outcome)
    if todo:  # somebody may have gone on reviewing meanwhile
        receipt = carry_edits(folder / COUNTY) or receipt
    return _summed_up(entries, folder, receipt, progress)


def _model(name: PathLike) -> PathLike:
    """Return a model as a worker in another folder finds it."""
    return name if str(name) in bundled_models() else as_path(name).absolute()


def _existing(name: PathLike | None) -> Path | None:
    if name is not None and not source_file(as_path(name)).exists():
        raise InputError(f"{source_file(as_path(name))} does not exist. Check the name and the folder.")
    return None if name is None else as_path(name).absolute()


def _summed_up(entries: Sequence[Entry], folder: Path, receipt: str | None, progress: Progress) -> Batch:
    rows, parts = [], []
    for done, entry in enumerate(entries):
        progress("The county", done, len(entries))
        parts += [contents] if (contents := entry.contents()) else []
        rows.append(dict.fromkeys(COLUMNS) | entry.row(contents))
    try:
        write_csv(folder / SUMMARY, COLUMNS, (row.values() for row in rows))
    finally:  # on Windows, that fails whenever a spreadsheet has the last one open
        if parts:
            save_county(folder / COUNTY, parts, receipt)
    progress("The county", len(entries), len(entries))
    table = pandas.DataFrame(rows).astype(dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(MEASURES, float))
    return Batch(folder, folder / COUNTY if parts else None, folder / SUMMARY, table)
