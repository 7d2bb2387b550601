"""The commands that write a survey."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geofacade
from geofacade.cli.app import Conf, Device, Json, Output, Precision, Resolution, StyleModel, Workers, app
from geofacade.cli.reporting import reporting
from geofacade.cli.summaries import facade_summary, layer_summary, survey_summary


@app.command()
def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")] = Path(
        "geofacade-demo"
    ),
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Survey a simulated sample village and one of its walls."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.demo(output, device=device, progress=reporter.progress)
        hint = f"\nThe village is simulated. Open the file in QGIS, over {done.orthophoto}."
        text, fields = survey_summary(done.buildings, done.geopackage)
        on_wall, wall_fields = facade_summary(done.anomalies, done.geopackage)
        counts = "\n".join(on_wall.splitlines()[:2])
        reporter.result(f"{text}\n{counts}{hint}", fields | {"facade": wall_fields})


@app.command()
def survey(
    ortho: Annotated[Path, Argument(help="An orthophoto, or a folder of its sheets.")],
    output: Output,
    village: Annotated[str | None, Option(help="Its name.  [default: the orthophoto's]")] = None,
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The day of the flight.")] = None,
    area: Annotated[Path | None, Option(metavar="FILE", help="Survey only inside these polygons.")] = None,
    footprints: Annotated[Path | None, Option(metavar="FILE", help="Use these outlines instead of detecting.")] = None,
    register: Annotated[Path | None, Option(metavar="FILE", help="Listed buildings: a layer, CSV or XLSX.")] = None,
    id_field: Annotated[str | None, Option(metavar="NAME", help="The register's field of ids.")] = None,
    register_crs: Annotated[str | None, Option(metavar="CRS", help="The register's, such as EPSG:4490.")] = None,
    previous: Annotated[Path | None, Option(metavar="OLD.gpkg", help="An earlier flight's survey.")] = None,
    building_model: Annotated[str, Option(metavar="MODEL", help="A bundled name, .onnx or .pt.")] = "buildings",
    roof_model: Annotated[str, Option(metavar="MODEL", help="The same, for roof damage.")] = "damage",
    style_model: StyleModel = None,
    resolution: Resolution = None,
    conf: Conf = None,
    roof_resolution: Annotated[float | None, Option(metavar="METRES", help="As --resolution, for damage.")] = None,
    roof_conf: Annotated[float | None, Option(help="As --conf, for damage.")] = None,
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
def detect(
    raster: Annotated[Path, Argument(help="A georeferenced raster, or a folder of its sheets.")],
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
