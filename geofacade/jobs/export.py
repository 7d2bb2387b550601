"""Surveys in other programs' formats."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from geofacade.errors import InputError
from geofacade.geo.coordinates import typed_crs
from geofacade.geo.measure import WGS84, reprojected, same_crs
from geofacade.jobs.options import PathLike, as_path
from geofacade.jobs.reading import read_surveys
from geofacade.progress import Progress, silent
from geofacade.publish.exports import check_export, write_export
from geofacade.store.contents import Contents
from geofacade.store.joining import common_crs, joined
from geofacade.store.rows import word
from geofacade.store.schema import (
    BUILDINGS,
    CHANGES,
    DETECTIONS,
    FACADE_ANOMALIES,
    LAYERS,
    PICTURES,
    REGISTER,
    ROOF_DAMAGE,
    ROOF_PARTS,
    Layer,
)

_USUAL = (BUILDINGS, CHANGES, DETECTIONS, ROOF_DAMAGE, FACADE_ANOMALIES, REGISTER)


@dataclass(frozen=True)
class Export:
    """What was written."""

    path: Path
    crs: str
    counts: dict[str, int]
    """The features of each layer."""


def export(
    gpkg: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    layer: str | None = None,
    crs: str | None = None,
    reviewed_only: bool = False,
    progress: Progress = silent,
) -> Export:
    """Write a layer of one survey, or of many ranked together, in another format.

    Parameters
    ----------
    gpkg
        GeoPackages from geofacade, or the folder of a batch.
    output
        A name that ends in ``.geojson``, ``.shp``, ``.kml``, ``.csv`` or ``.xlsx``.
    layer
        By default ``buildings``, or else what the file has. A workbook by default has a sheet for each kind of finding.
    crs
        Such as ``EPSG:4490``. By default the survey's own for a Shapefile, and otherwise WGS 84.
    reviewed_only, progress
        As for `map`.

    Returns
    -------
    Export
        The path, the name of the CRS, and the count of each layer.

    Raises
    ------
    InputError, OutputError
        As for `survey`.
    """
    path, wanted = as_path(output), typed_crs(crs, "--crs")
    check_export(path)
    unread = [PICTURES, *[ROOF_PARTS] * (layer is None)]
    surveys = read_surveys(gpkg, progress, reviewed_only=reviewed_only, without=unread)
    whole = joined(surveys, _crs(surveys, wanted, path.suffix.lower()))
    layers = _layers(whole, layer, is_workbook=path.suffix.lower() == ".xlsx")
    progress("Writing", 0, 1)
    write_export(path, whole, layers)
    progress("Writing", 1, 1)
    return Export(path, whole.crs.name, {each.name: len(whole[each].rows) for each in layers})


def _crs(surveys: Sequence[Contents], wanted: CRS | None, ending: str) -> CRS:
    own = common_crs([each.crs for each in surveys])
    crs = wanted or (own if ending == ".shp" or (own.geodetic_crs is None and ending != ".kml") else WGS84)
    if ending == ".kml" and not same_crs(crs, WGS84):
        raise InputError("KML is always in WGS 84. Leave out --crs, or choose another format.")
    if ending in (".geojson", ".json") and not crs.to_authority():
        raise InputError(f"GeoJSON cannot name {crs.name}, which has no code. Export a Shapefile.")
    for survey in surveys:
        shapes = np.concatenate([survey[each].geometries for each in _USUAL])
        corners = shapely.envelope(shapes[np.isfinite(shapely.bounds(shapes)).all(axis=1)])
        if not same_crs(survey.crs, crs) and shapely.is_missing(reprojected(corners, survey.crs, crs)).any():
            raise InputError(
                f"{survey.path} is in {survey.crs.name}, and has no place in {crs.name}. Give another --crs."
            )
    return crs


def _layers(survey: Contents, name: str | None, *, is_workbook: bool) -> list[Layer]:
    present = {each.name: each for each in LAYERS if each.name in survey.tables and each.geometry and each.on_map}
    if name is not None and word(name) in present:
        return [present[word(name)]]
    usual = [each for each in _USUAL if each.name in present]
    if name is not None or not usual:
        raise InputError(
            f"{survey.path} has no layer {name or BUILDINGS.name}. Give --layer one of {', '.join(present)}."
        )
    return [usual[0], *(each for each in usual[1:] if is_workbook and survey[each].rows)]
