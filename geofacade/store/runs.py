"""The record of each run, and the rule that one file holds one flight of any ground."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import cv2
import numpy as np
import shapely

from geofacade.errors import InputError
from geofacade.geo.outlines import multipolygons
from geofacade.geo.thumbnail import Thumbnail
from geofacade.store.package import Package, now
from geofacade.store.pictures import as_text, decoded, from_text
from geofacade.store.schema import COVERAGE, FORMAT, RUNS
from geofacade.version import __version__


@dataclass(frozen=True, kw_only=True)
class Run:
    """What was run, and on what."""

    command: str
    inputs: Sequence[Path]
    """The raster first."""
    models: Mapping[str, str]
    """The SHA-256 of each model, by its file's name."""
    settings: Mapping[str, object]
    flight: tuple[shapely.Geometry, Thumbnail] | None = None
    """The ground that it saw, and how that looked."""
    village: str | None = None
    survey_date: date | None = None


def latest(package: Package, field: str) -> str | None:
    """Return the last value that a run gave to a field."""
    return next((row[field] for row in reversed(package.read(RUNS).rows) if row.get(field)), None)


def surveyed_ground(package: Package) -> shapely.Geometry:
    """Return all the ground on which buildings were looked for."""
    others = {row["run_id"] for row in package.read(RUNS).rows if row.get("command") != "survey"}
    table = package.read(COVERAGE)
    own = table.geometries[[row["run_id"] not in others for row in table.rows]]
    grounds = multipolygons(np.array(list(dict.fromkeys(own)), object))  # a rerun repeats its ground
    return grounds[0] if len(grounds) == 1 else shapely.union_all(grounds)


def record(package: Package, run: Run) -> None:
    """Add a run and its coverage under the package's token, unless it is another flight over surveyed ground."""
    survey_date = _register_flight(package, run, run.flight[1]) if run.flight else None
    row = {
        "run_id": package.token,
        "format_version": FORMAT,
        "software_version": __version__,
        "command": run.command,
        "run_time": now(),
        "village": run.village,
        "survey_date": survey_date,
        # Names without folders: the file is sent on, and a folder tells of the sender's computer.
        "inputs": json.dumps([path.resolve().name for path in run.inputs], ensure_ascii=False),
        "models": json.dumps(run.models, ensure_ascii=False),
        "settings": json.dumps(run.settings),
    }
    package.insert(RUNS, [row])
    if run.flight and not run.flight[0].is_empty:
        package.insert(COVERAGE, [{"run_id": package.token}], multipolygons(np.array([run.flight[0]])))


def flights(package: Package) -> dict[str, Thumbnail]:
    """Return how the ground looked to each run."""
    query, found = "SELECT run_id, transform, CAST(thumbnail AS BLOB) FROM geofacade_flights", {}
    for run_id, transform, png in package.sql.execute(query) if package.columns("geofacade_flights") else ():
        found[run_id] = Thumbnail(decoded(png, cv2.IMREAD_COLOR), from_text(transform))
    return found


def is_another_flight(package: Package, thumbnail: Thumbnail) -> bool:
    """Return whether a file has ground of a flight, and shows it otherwise."""
    return any(thumbnail.compare(earlier) is False for earlier in flights(package).values())


def _register_flight(package: Package, run: Run, thumbnail: Thumbnail) -> str | None:
    """Keep the run's thumbnail, and return its date, which an earlier run of the same flight may supply."""
    survey_date = run.survey_date.isoformat() if run.survey_date else None
    dates = {row["run_id"]: row["survey_date"] for row in package.read(RUNS).rows}
    for run_id, earlier in flights(package).items():
        same, dated = thumbnail.compare(earlier), dates.get(run_id)
        if same is None:
            continue
        if not same or (dated and survey_date and dated != survey_date):
            sign = f"is dated {dated}" if same else "looks different"
            raise InputError(
                f"{package.path} holds another flight of this ground than {run.inputs[0]} (it {sign}), and was left "
                "as it is. A new flight is a new file: give the output another name, and this file as --previous."
            )
        survey_date = survey_date or dated
        if earlier.transform == thumbnail.transform and np.array_equal(earlier.rgb, thumbnail.rgb):
            package.sql.execute("DELETE FROM geofacade_flights WHERE run_id = ?", [run_id])
    png = cv2.imencode(".png", thumbnail.rgb)[1].tobytes()
    transform = as_text(thumbnail.transform)
    package.sql.execute("INSERT INTO geofacade_flights VALUES (?, ?, ?)", [package.token, transform, png])
    return survey_date
