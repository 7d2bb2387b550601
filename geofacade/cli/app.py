"""The program, and the options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import geofacade

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

StyleModel = Annotated[str | None, Option(metavar="MODEL", help="A model of roof styles, from learn or train.")]
Output = Annotated[Path, Option("--output", "-o", metavar="OUT.gpkg", help="A rerun keeps people's work in it.")]
Conf = Annotated[float | None, Option(help="The least confidence, 0 to 1.  [default: the model's own]")]
Resolution = Annotated[float | None, Option(metavar="METRES", help="The pixel size that the model sees.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where the model runs.")]
Precision = Annotated[Literal["auto", "f32"], Option(help="auto is 8 or 16 bits where the hardware has them.")]
Workers = Annotated[int | None, Option(help="Threads to work with.  [default: one for each core]")]
Json = Annotated[bool, Option("--json", help="One JSON object a line: progress, warnings, the result.")]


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
