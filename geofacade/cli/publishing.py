"""The commands that read surveys: map, report, compare and export."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geofacade
from geofacade.cli.app import Json, Output, app
from geofacade.cli.reporting import reporting
from geofacade.cli.summaries import changes_summary

_Surveys = Annotated[list[Path], Argument(help="Surveys, or the folder of a batch.")]
_Page = Annotated[Path, Option("--output", "-o", metavar="OUT.html", help="The page.")]
_ReviewedOnly = Annotated[bool, Option("--reviewed-only", help="Only what a person has accepted or graded.")]
_Title = Annotated[str | None, Option(metavar="TEXT", help="[default: from the village's name]")]
_Ortho = Annotated[
    list[str] | None, Option(metavar="FILE", help="An orthophoto that has moved, or a folder of them. Repeatable.")
]
_Language = Annotated[str, Option(metavar="en|zh|FILE", help="Or a translation file.")]


@app.command("map")
def map_(
    gpkg: _Surveys,
    output: _Page,
    reviewed_only: _ReviewedOnly = False,
    fields: Annotated[str | None, Option(metavar="A,B,…", help="The fields of a building's popup.")] = None,
    title: _Title = None,
    attribution: Annotated[str | None, Option(metavar="TEXT", help="The credit for the imagery.")] = None,
    ortho: _Ortho = None,
    language: _Language = "en",
    as_json: Json = False,
) -> None:
    """Make a web map that opens with no network."""
    with reporting(as_json=as_json) as reporter:
        made = geofacade.map(
            gpkg,
            output,
            reviewed_only=reviewed_only,
            fields=fields,
            title=title,
            attribution=attribution,
            ortho=ortho or (),
            language=language,
            progress=reporter.progress,
        )
        text = f"{output}: open it in a browser. To publish it, copy the folder {made.folder.name} with it."
        reporter.result(text, {"output": output, "folder": made.folder})


@app.command()
def report(
    gpkg: Annotated[Path, Argument(help="A survey, or the folder of a batch.")],
    output: _Page,
    reviewed_only: _ReviewedOnly = False,
    title: _Title = None,
    ortho: _Ortho = None,
    language: _Language = "en",
    as_json: Json = False,
) -> None:
    """Write a condition report to print or hand in."""
    with reporting(as_json=as_json) as reporter:
        page = geofacade.report(
            gpkg,
            output,
            reviewed_only=reviewed_only,
            title=title,
            ortho=ortho or (),
            language=language,
            progress=reporter.progress,
        )
        reporter.result(f"{page}: open it in a browser, and print it for a PDF.", {"output": page})


@app.command()
def compare(
    old: Annotated[Path, Argument(help="The earlier survey, or the folder of a batch.")],
    new: Annotated[Path, Argument(help="The later one.")],
    output: Output,
    as_json: Json = False,
) -> None:
    """Find the buildings that are new, gone, worse or better."""
    with reporting(as_json=as_json) as reporter:
        reporter.result(*changes_summary(geofacade.compare(old, new, output, progress=reporter.progress), output))


@app.command()
def export(
    gpkg: _Surveys,
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help=".geojson, .shp, .kml, .csv or .xlsx.")],
    layer: Annotated[str | None, Option(metavar="NAME", help="[default: buildings]")] = None,
    crs: Annotated[
        str | None, Option("--crs", metavar="CRS", help="[default: WGS 84; for a Shapefile, the survey's]")
    ] = None,
    reviewed_only: _ReviewedOnly = False,
    as_json: Json = False,
) -> None:
    """Write a layer as GeoJSON, Shapefile, KML, CSV or XLSX."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.export(
            gpkg, output, layer=layer, crs=crs, reviewed_only=reviewed_only, progress=reporter.progress
        )
        counts = ", ".join(f"{name}: {count:,}" for name, count in done.counts.items())
        reporter.result(f"{done.path}: {counts} ({done.crs})", asdict(done))
