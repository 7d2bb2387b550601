"""The survey of one orthophoto."""

import datetime
import functools
from pathlib import Path

import geopandas
import shapely

from geofacade.arrays import Geometries
from geofacade.errors import InputError
from geofacade.geo.raster import Raster, open_raster
from geofacade.geo.vectors import read_polygons, source_file
from geofacade.inference.layout import Scale
from geofacade.inference.loop import Scanner
from geofacade.jobs.options import PathLike, as_path, check_confidence, worker_count
from geofacade.jobs.saving import recorded
from geofacade.networks.runtime import Device, Precision, load_model
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress, silent
from geofacade.roofs.buildings import BUILDING_RESOLUTION_M, GAP_M, detected_buildings, given_buildings
from geofacade.roofs.imagery import check_for_buildings, ground_for_damage, shows_styles
from geofacade.roofs.inspection import Inspector
from geofacade.roofs.records import Records
from geofacade.roofs.register import read_register
from geofacade.store.frames import to_frame
from geofacade.store.previous import Previous, carry_over
from geofacade.store.register import save_register
from geofacade.store.rerun import Batch, save
from geofacade.store.runs import Run, latest
from geofacade.store.schema import BUILDINGS, REGISTER, SURVEY_LAYERS
from geofacade.store.transaction import check_output, writing

_NO_MODEL = ModelSpec(task="maps", architecture="", classes=())


def survey(
    ortho: PathLike,
    output: PathLike,
    *,
    village: str | None = None,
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
) -> geopandas.GeoDataFrame:
    """Find the buildings in an orthophoto, assess their roofs, and save them in a GeoPackage.

    Parameters
    ----------
    ortho
        A georeferenced raster, or a folder of its sheets.
    output
        The GeoPackage. In one that exists, only untouched findings on the surveyed ground are replaced.
    village
        By default the name that the GeoPackage already has, or else that of `previous`, or the orthophoto's.
    date
        The day of the flight, as a date or as ``YYYY-MM-DD``.
    area
        A file of polygons. Only buildings whose middle lies in them are surveyed.
    footprints
        A file of building outlines to use in place of detection.
    register
        The listed buildings: a layer of polygons or points, or a CSV or XLSX file with coordinates.
    id_field, register_crs
        The register's field of ids, unless it has a usual name; and its CRS, such as ``EPSG:4490``. A table is by
        default in WGS 84, or in the orthophoto's CRS if its coordinates are not degrees.
    previous
        The survey of an earlier flight, whose ids, corrected classes, register links and notes are carried over.
    building_model, roof_model
        A bundled model's name, or an ``.onnx`` or ``.pt`` file, to find buildings and to find damage on them.
    style_model
        A model from `learn` or `train` that names each roof's style. By default the building model does, if it has
        styles for classes, and otherwise the bundled ``style``.
    resolution, roof_resolution
        The metres a pixel that each of those models sees. By default its own, or else 0.2 and 0.125.
    conf, roof_conf
        The least confidence of a building, and of damage. By default each model's own.
    device, precision, workers
        Where the models run, whether in full precision, and on how many threads.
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
    check_confidence(roof_conf, "--roof-conf")
    survey_date, workers, output = _parsed(date), worker_count(workers), as_path(output)
    if register is None and (id_field or register_crs):
        raise InputError("--id-field and --register-crs describe a register. Give --register too.")
    raster = open_raster(as_path(ortho))
    files = (area, footprints, register, previous)
    inputs = [raster.path, *(source_file(as_path(name)) for name in files if name is not None)]
    earlier = None if previous is None else Previous.read(as_path(previous), raster, survey_date)
    layers = [*SURVEY_LAYERS, *[REGISTER] * (register is not None or bool(earlier and earlier.register))]
    check_output(output, inputs, layers, raster.grid.crs)
    listed = None if register is None else read_register(as_path(register), raster, id_field=id_field, crs=register_crs)
    region = None if area is None else shapely.union_all(_on_raster(as_path(area), raster, "area"))
    given = None if footprints is None else _on_raster(as_path(footprints), raster, BUILDINGS.name)

    load = functools.partial(load_model, device=device, precision=precision, workers=workers)
    finder, roofer = load(building_model) if given is None else None, load(roof_model)
    spec = finder.runtime.spec if finder else _NO_MODEL
    knows_styles = len(spec.classes) > 1 or any(name.lower() in BUILDINGS.classes for name in spec.classes)
    styler = None if style_model is None and knows_styles else load(style_model or "style", for_styles=True)
    scale = Scale(resolution_m=(spec.resolution_m or BUILDING_RESOLUTION_M) if resolution is None else resolution)
    check_for_buildings(raster, scale.resolution_m if finder else None)
    grid, tiling = scale.lay_out(raster, spec)
    inspector = Inspector(
        runtime=roofer.runtime, workers=workers, confidence=roof_conf, pixel_m=roof_resolution, progress=progress
    )
    sharp_ground, why_not = ground_for_damage(raster, inspector.resolution_m)
    if sharp_ground.is_empty:
        inspector = Inspector(runtime=None, workers=workers, progress=progress)

    scanner = Scanner(runtime=finder.runtime if finder else None, workers=workers, confidence=conf, progress=progress)
    with raster.keeping_for(inspector.resolution_m) as raster:
        if given is None:
            scan = scanner.scan(raster, grid, tiling, region)
            buildings = detected_buildings(scan, spec.classes if knows_styles else None, boxes=spec.task == "detect")
        else:  # a footprint may reach out of the area, and all of it must be looked at
            reach = region and shapely.union_all([region, *given[shapely.intersects(given, region)]])
            scan = scanner.scan(raster, grid, tiling, reach)
            buildings = given_buildings(given, scan)
    buildings, seen = buildings.within(region), scan.coverage
    coverage = seen if region is None else seen.intersection(region)
    earlier = earlier and earlier.aligned(buildings.outlines, coverage, grid.crs)
    records = Records(inspector, raster, seen.intersection(sharp_ground) if why_not else seen)
    pictures = records.pictures(buildings.outlines[buildings.shown])
    if styler and shows_styles(raster):
        buildings = buildings.styled(styler.runtime, pictures, workers=workers, progress=progress)
    gap = GAP_M / grid.resolution_m * abs(grid.transform.determinant) ** 0.5 if finder else None
    notes = {"roofs_not_assessed": why_not, "shift_m": earlier and earlier.shift_m}

    progress("Saving", 0, 1)
    with writing(output, layers, grid.crs) as package:
        village = village or latest(package, "village") or (earlier and earlier.village) or raster.path.resolve().stem
        run = Run(
            command="survey",
            inputs=inputs,
            models={model.name: model.sha256 for model in (finder, styler, inspector.runtime and roofer) if model},
            settings=scanner.settings(grid) | inspector.settings | {name: note for name, note in notes.items() if note},
            flight=(coverage, scan.thumbnail),
            village=village,
            survey_date=survey_date,
        )
        rows = [{"village": village, **row} for row in buildings.rows]
        with recorded(package, run):
            save(package, Batch(layer=BUILDINGS, rows=rows, outlines=buildings.outlines, ground=coverage, gap=gap))
            if earlier:
                carry_over(package, earlier, coverage)
            records.save(package, coverage)
            if listed:
                save_register(package, listed)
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
