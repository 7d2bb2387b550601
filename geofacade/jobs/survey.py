"""The survey of one orthophoto."""

import datetime

import geopandas

from geofacade.geo.raster import open_raster
from geofacade.jobs.options import PathLike, as_date, as_path, as_source, check_register, maybe_path, worker_count
from geofacade.jobs.orders import Choices, Order
from geofacade.jobs.surveyor import Surveyor
from geofacade.networks.runtime import Device, Precision
from geofacade.progress import Progress, silent
from geofacade.store.frames import to_frame
from geofacade.store.imagery import remember
from geofacade.store.schema import BUILDINGS
from geofacade.store.transaction import reading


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
        A georeferenced raster, a folder of its sheets, or the URL of a cloud-optimised GeoTIFF.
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
        styles for classes, or else the one that `output` or `previous` was last given, or the bundled ``style``.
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
    choices = Choices(
        building_model=building_model,
        roof_model=roof_model,
        style_model=style_model,
        resolution=resolution,
        conf=conf,
        roof_resolution=roof_resolution,
        roof_conf=roof_conf,
        device=device,
        precision=precision,
    )
    order = Order(
        output=as_path(output),
        village=village,
        date=as_date(date),
        area=maybe_path(area),
        footprints=maybe_path(footprints),
        register=maybe_path(register),
        id_field=id_field,
        register_crs=register_crs,
        previous=maybe_path(previous),
        choices=choices,
    )
    workers = worker_count(workers)
    check_register(register, id_field, register_crs)
    raster = open_raster(as_source(ortho))
    remember(order.output, Surveyor(raster, order, workers=workers, progress=progress).run(), raster.path)
    with reading(order.output) as package:
        return to_frame(package, BUILDINGS)
