"""Totals, condition and priority again, after people's edits."""

from pathlib import Path

import geopandas

from geofacade.geo.outlines import multipolygons
from geofacade.jobs.options import PathLike, as_path, worker_count
from geofacade.networks.runtime import Runtime, load_model
from geofacade.progress import Progress, silent
from geofacade.roofs.local_styles import keep_styles
from geofacade.roofs.style import name_styles
from geofacade.store.condition import Rules
from geofacade.store.derive import derive
from geofacade.store.edits import reclassify
from geofacade.store.frames import to_frame
from geofacade.store.pictures import read_pictures
from geofacade.store.schema import BUILDINGS
from geofacade.store.transaction import editing, reading


def refresh(
    gpkg: PathLike,
    *,
    style_model: PathLike | None = None,
    progress: Progress = silent,
    moderate: float | None = None,
    major: float | None = None,
    major_collapse: float | None = None,
) -> geopandas.GeoDataFrame:
    """Derive areas, damage, condition and priority from what a GeoPackage now holds. No imagery is needed.

    Parameters
    ----------
    gpkg
        A GeoPackage that geofacade wrote.
    style_model
        A model from `learn` or `train`, to name again the style of each building whose class nobody has reviewed.
        The file keeps it for later surveys.
    progress
        As for `survey`.
    moderate, major
        The damaged share of a roof from which it is CC2, and CC3. At first 0.05 and 0.25.
    major_collapse
        The collapsed share from which it is CC3. At first 0.02. The file keeps all three for later runs.

    Returns
    -------
    geopandas.GeoDataFrame
        The layer ``buildings``, without those that a review has rejected.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    options = {"moderate": moderate, "major": major, "major_collapse": major_collapse}
    model = None if style_model is None else load_model(style_model, workers=worker_count(None), for_styles=True)
    styles = _styles(as_path(gpkg), model.runtime, progress) if model else {}
    with editing(as_path(gpkg)) as package:
        if changes := {name: value for name, value in options.items() if value is not None}:
            Rules.stored(package).changed(**changes).save(package)
        if model:
            reclassify(package, styles)
            keep_styles(package, model)
        derive(package)
        return to_frame(package, BUILDINGS)


def _styles(path: Path, runtime: Runtime, progress: Progress) -> dict[str, str]:
    """Name the styles before the file is locked, since QGIS may be waiting to save."""
    workers = worker_count(None)
    with reading(path) as package:
        table, pictures = package.read(BUILDINGS), read_pictures(package)
    outlines = multipolygons(table.geometries)
    shown = {
        row["building_id"]: i for i, row in enumerate(table.rows) if row.get("building_id") in pictures and outlines[i]
    }
    names = name_styles(
        runtime, [pictures[id_] for id_ in shown], outlines[list(shown.values())], workers=workers, progress=progress
    )
    return dict(zip(shown, names, strict=True))
