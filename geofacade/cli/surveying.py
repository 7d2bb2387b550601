"""The commands that write a survey."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import geofacade
from geofacade.cli.app import Conf, Device, Json, Output, Precision, Resolution, StyleModel, Workers, app
from geofacade.cli.reporting import reporting
from geofacade.cli.summaries import batch_summary, facade_summary, layer_summary, survey_summary

_Date = Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The day of the flight.")]
_Area = Annotated[Path | None, Option(metavar="FILE", help="Survey only inside these polygons.")]
_Footprints = Annotated[Path | None, Option(metavar="FILE", help="Use these outlines instead of detecting.")]
_Register = Annotated[Path | None, Option(metavar="FILE", help="Listed buildings: a layer, CSV or XLSX.")]
_IdField = Annotated[str | None, Option(metavar="NAME", help="The register's field of ids.")]
_RegisterCrs = Annotated[str | None, Option(metavar="CRS", help="The register's, such as EPSG:4490.")]
_BuildingModel = Annotated[str, Option(metavar="MODEL", help="A bundled name, .onnx or .pt.")]
_RoofModel = Annotated[str, Option(metavar="MODEL", help="The same, for roof damage.")]
_RoofResolution = Annotated[float | None, Option(metavar="METRES", help="As --resolution, for damage.")]
_RoofConf = Annotated[float | None, Option(help="As --conf, for damage.")]


@app.command()
def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")] = Path(
        "geofacade-demo"
    ),
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Survey a simulated sample village and one of its walls, and make its map and report."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.demo(output, device=device, progress=reporter.progress)
        hint = f"\nThe village is simulated. Open the file in QGIS, over {done.orthophoto}."
        hint += f"\nMap: {done.map.absolute()}\nReport: {done.report.absolute()}"
        text, fields = survey_summary(done.buildings, done.geopackage)
        on_wall, wall_fields = facade_summary(done.anomalies, done.geopackage)
        counts = "\n".join(on_wall.splitlines()[:2])
        reporter.result(
            f"{text}\n{counts}{hint}", fields | {"facade": wall_fields, "map": done.map, "report": done.report}
        )


@app.command()
def survey(
    ortho: Annotated[str, Argument(help="An orthophoto, a folder of its sheets, or a URL.")],
    output: Output,
    village: Annotated[str | None, Option(help="Its name.  [default: the orthophoto's]")] = None,
    date: _Date = None,
    area: _Area = None,
    footprints: _Footprints = None,
    register: _Register = None,
    id_field: _IdField = None,
    register_crs: _RegisterCrs = None,
    previous: Annotated[Path | None, Option(metavar="OLD.gpkg", help="An earlier flight's survey.")] = None,
    building_model: _BuildingModel = "buildings",
    roof_model: _RoofModel = "damage",
    style_model: StyleModel = None,
    resolution: Resolution = None,
    conf: Conf = None,
    roof_resolution: _RoofResolution = None,
    roof_conf: _RoofConf = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Find the buildings in an orthophoto, their roof styles and damage, and which to visit first."""
    with reporting(as_json=as_json) as reporter:
        buildings = geofacade.survey(
            ortho,
            output,
            village=village,
            date=date,
            area=area,
            footprints=footprints,
            register=register,
            id_field=id_field,
            register_crs=register_crs,
            previous=previous,
            building_model=building_model,
            roof_model=roof_model,
            style_model=style_model,
            resolution=resolution,
            conf=conf,
            roof_resolution=roof_resolution,
            roof_conf=roof_conf,
            device=device,
            precision=precision,
            workers=workers,
            progress=reporter.progress,
        )
        reporter.result(*survey_summary(buildings, output))


@app.command()
def batch(
    source: Annotated[
        str, Argument(metavar="INPUT", help="A folder of orthophotos, a CSV or XLSX list, or one raster.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A rerun does only what has changed.")],
    villages: Annotated[Path | None, Option(metavar="FILE", help="Boundaries that divide one raster.")] = None,
    name_field: Annotated[str | None, Option(metavar="NAME", help="Their field of names.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    date: _Date = None,
    area: _Area = None,
    footprints: _Footprints = None,
    register: _Register = None,
    id_field: _IdField = None,
    register_crs: _RegisterCrs = None,
    previous: Annotated[Path | None, Option(metavar="DIR", help="An earlier flight's batch.")] = None,
    building_model: _BuildingModel = "buildings",
    roof_model: _RoofModel = "damage",
    style_model: StyleModel = None,
    resolution: Resolution = None,
    conf: Conf = None,
    roof_resolution: _RoofResolution = None,
    roof_conf: _RoofConf = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Survey many villages, and rank all their buildings together."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.batch(
            source,
            output,
            villages=villages,
            name_field=name_field,
            scheduler=scheduler,
            date=date,
            area=area,
            footprints=footprints,
            register=register,
            id_field=id_field,
            register_crs=register_crs,
            previous=previous,
            building_model=building_model,
            roof_model=roof_model,
            style_model=style_model,
            resolution=resolution,
            conf=conf,
            roof_resolution=roof_resolution,
            roof_conf=roof_conf,
            device=device,
            precision=precision,
            workers=workers,
            progress=reporter.progress,
        )
        reporter.result(*batch_summary(done))
    if done.failed:
        raise Exit(1)


@app.command()
def detect(
    raster: Annotated[str, Argument(help="A georeferenced raster, a folder of its sheets, or a URL.")],
    model: Annotated[str, Option("--model", metavar="MODEL", help="A bundled name, or a YOLO as .onnx or .pt.")],
    output: Output,
    tile: Annotated[int | None, Option(metavar="PIXELS", help="In the raster's pixels; scaled to the model.")] = None,
    overlap: Annotated[
        int | None, Option(metavar="PIXELS", help="In the raster's pixels.  [default: the model's]")
    ] = None,
    resolution: Resolution = None,
    conf: Conf = None,
    device: Device = "auto",
    precision: Precision = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Run any model over any raster."""
    with reporting(as_json=as_json) as reporter:
        detections = geofacade.detect(
            raster,
            output,
            model=model,
            tile=tile,
            overlap=overlap,
            resolution=resolution,
            conf=conf,
            device=device,
            precision=precision,
            workers=workers,
            progress=reporter.progress,
        )
        reporter.result(*layer_summary(detections, "detections", output))


@app.command()
def refresh(
    gpkg: Annotated[Path, Argument(help="The GeoPackage of a survey.")],
    style_model: StyleModel = None,
    moderate: Annotated[float | None, Option(help="The damaged share of a roof that is CC2; at first 0.05.")] = None,
    major: Annotated[float | None, Option(help="The damaged share that is CC3; at first 0.25.")] = None,
    major_collapse: Annotated[float | None, Option(help="The collapsed share that is CC3; at first 0.02.")] = None,
    as_json: Json = False,
) -> None:
    """Derive areas, condition and priority again after edits."""
    with reporting(as_json=as_json) as reporter:
        buildings = geofacade.refresh(
            gpkg,
            moderate=moderate,
            major=major,
            major_collapse=major_collapse,
            style_model=style_model,
            progress=reporter.progress,
        )
        reporter.result(*survey_summary(buildings, gpkg))
