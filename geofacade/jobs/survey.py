"""The survey of one orthophoto."""

import datetime
import functools
import warnings
from pathlib import Path

import geopandas
import shapely

from geofacade.arrays import Geometries
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.raster import Raster, open_raster
from geofacade.geo.vectors import read_polygons, source_file
from geofacade.inference.layout import Scale
from geofacade.inference.loop import Scanner
from geofacade.jobs.options import PathLike, as_path, check_confidence, worker_count
from geofacade.jobs.saving import save_run
from geofacade.networks.runtime import Device, Precision, load_model
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress, silent
from geofacade.roofs.buildings import GAP_M, detected_buildings, given_buildings
from geofacade.roofs.pictures import peoples_pictures
from geofacade.store.frames import to_frame
from geofacade.store.pictures import save_pictures
from geofacade.store.rerun import Batch
from geofacade.store.runs import Run, latest
from geofacade.store.schema import BUILDINGS, SURVEY_LAYERS
from geofacade.store.transaction import check_output, writing

# The village paper's scale (2,560 pixels of 5 cm in a tile of 640), for models that do not state their own.
_USUAL = ModelSpec(task="maps", architecture="", classes=(), resolution_m=0.2)
_COARSE_FACTOR = 2.5
_TOO_COARSE_FACTOR = 5.5
_COARSEST_FOR_STYLES_M = 0.31


def survey(
    ortho: PathLike,
    output: PathLike,
    *,
    village: str | None = None,
    date: datetime.date | str | None = None,
    area: PathLike | None = None,
    footprints: PathLike | None = None,
    building_model: PathLike = "buildings",
    style_model: PathLike | None = None,
    resolution: float | None = None,
    conf: float | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: int | None = None,
    progress: Progress = silent,
) -> geopandas.GeoDataFrame:
    """Find the buildings in an orthophoto, and save them in a GeoPackage.

    Parameters
    ----------
    ortho
        A georeferenced raster, or a folder of its sheets.
    output
        The GeoPackage. In one that exists, only untouched findings on the surveyed ground are replaced.
    village
        By default the name that the GeoPackage already has, or else the orthophoto's.
    date
        The day of the flight, as a date or as ``YYYY-MM-DD``.
    area
        A file of polygons. Only buildings whose middle lies in them are surveyed.
    footprints
        A file of building outlines to use in place of detection.
    building_model
        A bundled model's name, or an ``.onnx`` or ``.pt`` file.
    style_model
        A model from `learn` or `train` that names each roof's style. By default the building model does, if it has
        styles for classes, and otherwise the bundled ``style``.
    resolution
        The metres a pixel that the model sees. By default the model's own, or 0.2.
    conf
        The least confidence of a building. By default the model's own.
    device, precision, workers
        Where the model runs, whether in full precision, and on how many threads.
    progress
        Called with the stage, the steps done and the steps in all.

    Returns
    -------
    geopandas.GeoDataFrame
        The layer ``buildings`` as it was saved, without those that a review has rejected.

    Raises
    ------
    InputError
        If a file or an option cannot be used. The output is then as it was.
    OutputError
        If the result cannot be saved. The output is then as it was.
    """
    check_confidence(conf)
    survey_date, workers, output = _parsed(date), worker_count(workers), as_path(output)
    raster = open_raster(as_path(ortho))
    inputs = [raster.path, *(source_file(as_path(name)) for name in (area, footprints) if name is not None)]
    check_output(output, inputs, SURVEY_LAYERS, raster.grid.crs)
    region = None if area is None else shapely.union_all(_on_raster(as_path(area), raster, "area"))
    given = None if footprints is None else _on_raster(as_path(footprints), raster, BUILDINGS.name)
    load = functools.partial(load_model, device=device, precision=precision, workers=workers)
    finder = load(building_model) if given is None else None
    spec = finder.runtime.spec if finder else _USUAL
    knows_styles = len(spec.classes) > 1 or any(name.lower() in BUILDINGS.classes for name in spec.classes)
    styler = None if style_model is None and knows_styles else load(style_model or "style", for_styles=True)
    scale = Scale(resolution_m=(spec.resolution_m or _USUAL.resolution_m) if resolution is None else resolution)
    _check_picture(raster, scale.resolution_m if finder else None)
    grid, tiling = scale.lay_out(raster, spec)

    scanner = Scanner(runtime=finder.runtime if finder else None, workers=workers, confidence=conf, progress=progress)
    if given is None:
        scan = scanner.scan(raster, grid, tiling, region)
        buildings = detected_buildings(scan, spec.classes if knows_styles else None, boxes=spec.task == "detect")
    else:  # a footprint may reach out of the area, and all of it must be looked at
        reach = region and shapely.union_all([region, *given[shapely.intersects(given, region)]])
        scan = scanner.scan(raster, grid, tiling, reach)
        buildings = given_buildings(given, scan)
    buildings = buildings.within(region)
    pictures = buildings.pictures(raster, workers=workers, progress=progress)
    if styler and _shows_styles(raster):
        buildings = buildings.styled(styler.runtime, pictures, workers=workers, progress=progress)
    coverage = shapely.make_valid(grid.to_map(scan.seen))
    coverage = coverage if region is None else coverage.intersection(region)
    gap = GAP_M / grid.resolution_m * abs(grid.transform.determinant) ** 0.5 if finder else None

    progress("Saving", 0, 1)
    with writing(output, SURVEY_LAYERS, grid.crs) as package:
        village = village or latest(package, "village") or raster.path.resolve().stem
        run = Run(
            command="survey",
            inputs=inputs,
            models={model.name: model.sha256 for model in (finder, styler) if model},
            settings=scanner.settings(grid),
            coverage=coverage,
            thumbnail=scan.thumbnail,
            village=village,
            survey_date=survey_date,
        )
        rows = [{"village": village, **row} for row in buildings.rows]
        ids = save_run(
            package, run, Batch(layer=BUILDINGS, rows=rows, outlines=buildings.outlines, ground=coverage, gap=gap)
        )
        saved = {ids[index]: picture for index, picture in pictures.items() if index in ids}
        save_pictures(package, saved | peoples_pictures(package, raster, coverage, set(ids.values()), workers=workers))
        progress("Saving", 1, 1)
        return to_frame(package, BUILDINGS)


def _parsed(date: datetime.date | str | None) -> datetime.date | None:
    if date is None or isinstance(date, datetime.date):
        return date.date() if isinstance(date, datetime.datetime) else date
    try:  # with the year first, nothing is ambiguous
        return datetime.datetime.strptime(date.strip().replace("/", "-").replace(".", "-"), "%Y-%m-%d").date()
    except ValueError as error:
        raise InputError(f"--date is {date!r}. Give the year, month and day, such as 2026-04-30.") from error


def _on_raster(source: Path, raster: Raster, layer: str) -> Geometries:
    polygons: Geometries = read_polygons(source, raster.grid.crs, layers=[layer])
    polygons = polygons.compress(shapely.intersects(polygons, raster.outline))
    if not len(polygons):
        raise InputError(
            f"No polygon of {source} lies on {raster.path}. Check that they are of the same place, and that each "
            "states the right coordinate system."
        )
    return polygons


def _check_picture(raster: Raster, wanted_m: float | None) -> None:
    if all(sheet.bands.is_measurement for sheet in raster.sheets):
        raise InputError(
            f"{raster.path} has one band of measurements, as an elevation model has. Give the colour orthophoto."
        )
    if wanted_m is None:
        return
    pixel_m = raster.grid.resolution_m
    sizes = f"{raster.path} has pixels of {pixel_m:.3g} m, and the model looks at pixels of {wanted_m:.3g} m"
    if pixel_m > _TOO_COARSE_FACTOR * wanted_m:
        raise InputError(
            f"{sizes}, so it could not see buildings. Use sharper imagery, or check the coordinate system."
        )
    if pixel_m > _COARSE_FACTOR * wanted_m:
        warnings.warn(f"{sizes}, so it will miss small buildings and join close ones.", GeofacadeWarning, stacklevel=3)


def _shows_styles(raster: Raster) -> bool:
    has_colour = any(len(sheet.bands.colours) == 3 or sheet.bands.palette is not None for sheet in raster.sheets)
    if has_colour and raster.grid.resolution_m <= _COARSEST_FOR_STYLES_M:
        return True
    message = f"Roof styles need colour, and pixels of 0.3 m or finer, so `class` is left empty for {raster.path}."
    warnings.warn(message, GeofacadeWarning, stacklevel=3)
    return False
