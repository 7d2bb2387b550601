"""The commands and their options."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import geofacade
from geofacade.cli.reporting import Reporter, reporting

if TYPE_CHECKING:
    import geopandas

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

_Output = Annotated[Path, Option("--output", "-o", metavar="OUT.gpkg", help="A rerun keeps people's work in it.")]
_Conf = Annotated[float | None, Option(help="The least confidence, 0 to 1.  [default: the model's own]")]
_Resolution = Annotated[float | None, Option(metavar="METRES", help="The pixel size that the model sees.")]
_Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where the model runs.")]
_Precision = Annotated[Literal["auto", "f32"], Option(help="auto is 16 bits where the hardware has them.")]
_Workers = Annotated[int | None, Option(help="Threads to work with.  [default: one for each core]")]
_Json = Annotated[bool, Option("--json", help="One JSON object a line: progress, warnings, the result.")]


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, Option("--version", help="Show the version.")] = False
) -> None:
    """Building surveys of villages from drone orthophotos, one GeoPackage for each."""
    if version:
        typer.echo(f"geofacade {geofacade.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit(2)


@app.command()
def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")] = Path(
        "geofacade-demo"
    ),
    device: _Device = "auto",
    as_json: _Json = False,
) -> None:
    """Survey a simulated sample village."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.demo(output, device=device, progress=reporter.progress)
        hint = f"\nThe village is simulated. Open the file in QGIS, over {done.orthophoto}."
        _summarise(reporter, done.buildings, "buildings", done.geopackage, hint)


@app.command()
def survey(
    ortho: Annotated[Path, Argument(help="An orthophoto, or a folder of its sheets.")],
    output: _Output,
    village: Annotated[str | None, Option(help="Its name.  [default: the orthophoto's]")] = None,
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="The day of the flight.")] = None,
    area: Annotated[Path | None, Option(metavar="FILE", help="Survey only inside these polygons.")] = None,
    footprints: Annotated[Path | None, Option(metavar="FILE", help="Use these outlines instead of detecting.")] = None,
    building_model: Annotated[str, Option(metavar="MODEL", help="A bundled name, .onnx or .pt.")] = "buildings",
    resolution: _Resolution = None,
    conf: _Conf = None,
    device: _Device = "auto",
    precision: _Precision = "auto",
    workers: _Workers = None,
    as_json: _Json = False,
) -> None:
    """Find the buildings in an orthophoto."""
    with reporting(as_json=as_json) as reporter:
        buildings = geofacade.survey(
            ortho,
            output,
            village=village,
            date=date,
            area=area,
            footprints=footprints,
            building_model=building_model,
            resolution=resolution,
            conf=conf,
            device=device,
            precision=precision,
            workers=workers,
            progress=reporter.progress,
        )
        _summarise(reporter, buildings, "buildings", output)


@app.command()
def detect(
    raster: Annotated[Path, Argument(help="A georeferenced raster, or a folder of its sheets.")],
    model: Annotated[str, Option("--model", metavar="MODEL", help="A bundled name, or a YOLO as .onnx or .pt.")],
    output: _Output,
    tile: Annotated[int | None, Option(metavar="PIXELS", help="In the raster's pixels; scaled to the model.")] = None,
    overlap: Annotated[int | None, Option(metavar="PIXELS", help="In the raster's pixels.  [default: a fifth]")] = None,
    resolution: _Resolution = None,
    conf: _Conf = None,
    device: _Device = "auto",
    precision: _Precision = "auto",
    workers: _Workers = None,
    as_json: _Json = False,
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
        _summarise(reporter, detections, "detections", output)


@app.command()
def refresh(
    gpkg: Annotated[Path, Argument(help="The GeoPackage of a survey.")],
    moderate: Annotated[float | None, Option(help="The damaged share of a roof that is CC2; at first 0.05.")] = None,
    major: Annotated[float | None, Option(help="The damaged share that is CC3; at first 0.25.")] = None,
    major_collapse: Annotated[float | None, Option(help="The collapsed share that is CC3; at first 0.02.")] = None,
    as_json: _Json = False,
) -> None:
    """Derive areas, condition and priority again after edits."""
    with reporting(as_json=as_json) as reporter:
        buildings = geofacade.refresh(gpkg, moderate=moderate, major=major, major_collapse=major_collapse)
        _summarise(reporter, buildings, "buildings", gpkg)


@app.command()
def models(as_json: _Json = False) -> None:
    """List the bundled models and their cards."""
    with reporting(as_json=as_json) as reporter:
        listed, lines = geofacade.models(), []
        for model in listed:
            lines.append(f"{model.name}: {model.architecture} at {model.resolution_m} m a pixel")
            for key, value in model.card.items():
                shown = (
                    ", ".join(f"{name} {entry}" for name, entry in value.items()) if isinstance(value, dict) else value
                )
                lines.append(f"  {key.replace('_', ' ')}: {shown}")
        reporter.result("\n".join(lines), {"models": [asdict(model) for model in listed]})


def _summarise(reporter: Reporter, frame: "geopandas.GeoDataFrame", layer: str, output: Path, hint: str = "") -> None:
    area_m2 = round(float(frame["area_m2"].sum()), 1)
    counts = {
        field: frame[field].value_counts().sort_index().to_dict() for field in ("class", "condition") if field in frame
    }
    lines = [f"{output}: {len(frame):,} {layer if len(frame) != 1 else layer[:-1]}, {area_m2:,.0f} m² in all"]
    lines += ["  " + ", ".join(f"{name}: {n:,}" for name, n in each.items()) for each in counts.values() if each]
    reporter.result(
        "\n".join(lines) + hint, {"output": output, "layer": layer, "count": len(frame), "area_m2": area_m2, **counts}
    )
