"""The commands for pictures of walls."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import geofacade
from geofacade.cli.app import Device, Json, Output, Workers, app
from geofacade.cli.reporting import reporting
from geofacade.cli.summaries import facade_summary, mosaic_summary

_Emissivity = Annotated[float | None, Option(help="The wall's, such as 0.93.  [default: the file's]")]
_Reflected = Annotated[float | None, Option(metavar="°C", help="The reflected temperature.  [default: the file's]")]
_Distance = Annotated[float | None, Option(metavar="METRES", help="To the wall.  [default: the file's]")]
_Scale = Annotated[float | None, Option(help="For counts: °C is count × scale + offset.")]
_Offset = Annotated[float | None, Option(help="With --scale.")]
_Unit = Annotated[Literal["C", "F", "K"] | None, Option(case_sensitive=False, help="Of numbers that state none.")]
_Visible = Annotated[Path | None, Option(metavar="FILE", help="A frame's photograph, or a folder of them.")]
_Kind = Annotated[Literal["auto", "thermal", "photo"], Option(help="What the pictures are.")]
_Models = Annotated[
    list[str] | None, Option("--model", metavar="MODEL", help="From train, for a bundled one. Repeatable.")
]
_Calibration = Annotated[Path | None, Option(metavar="FILE", help="The lens, from Metashape or OpenCV.")]
_Control = Annotated[Path | None, Option(metavar="FILE", help="Points: image, column, row, x, y and perhaps z.")]
_Length = Annotated[str | None, Option(metavar="X1,Y1,X2,Y2,METRES", help="Two pixels, and their distance.")]
_Frame = Annotated[str | None, Option(metavar="NAME", help="Whose pixels those are.  [default: the mosaic's]")]
_Corners = Annotated[str | None, Option(metavar="X1,Y1,…,X4,Y4", help="Of a rectangle, in pixels.")]
_Size = Annotated[str | None, Option(metavar="WIDTH,HEIGHT", help="Of that rectangle, in metres.")]
_PixelSize = Annotated[float | None, Option(metavar="METRES", help="On the wall, in a face-on picture.")]
_BlackHot = Annotated[bool, Option("--black-hot", help="Grey pictures show warmth as black.")]
_Method = Literal["default", "whole-image", "component", "bridge", "hollow", "two-stage", "hollow-network"]


@app.command()
def temperatures(
    image: Annotated[Path, Argument(help="A radiometric JPEG, a TIFF, or a table of temperatures.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT.tif", help="Float32, in °C.")],
    emissivity: _Emissivity = None,
    reflected: _Reflected = None,
    distance: _Distance = None,
    scale: _Scale = None,
    offset: _Offset = None,
    unit: _Unit = None,
    as_json: Json = False,
) -> None:
    """Write a thermal camera's file as degrees."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.temperatures(
            image,
            output,
            emissivity=emissivity,
            reflected=reflected,
            distance=distance,
            scale=scale,
            offset=offset,
            unit=unit,
        )
        span = f"{done.min_c:.1f} to {done.max_c:.1f} °C, mean {done.mean_c:.1f}"
        reporter.result(f"{done.path}: {done.width} × {done.height} pixels, {span} ({done.kind})", asdict(done))


@app.command()
def preview(
    image: Annotated[Path, Argument(help="A thermogram of any format, or a photograph.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT.png", help="At most 2,048 pixels.")],
    kind: _Kind = "auto",
    as_json: Json = False,
) -> None:
    """Draw a picture of a wall, to find its corners on."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.preview(image, output, kind=kind)
        reporter.result(f"{done.path}: a {done.kind} of {done.width} × {done.height} pixels", asdict(done))


@app.command()
def components(
    image: Annotated[Path, Argument(help="A photograph or a thermogram.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT.png", help="A mask, or .json for LabelMe.")],
    visible: _Visible = None,
    kind: _Kind = "auto",
    model: _Models = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Tell the wall from windows, doors, plants and the rest."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.components(image, output, visible=visible, kind=kind, models=model or (), device=device)
        shares = ", ".join(f"{name} {share:.0%}" for name, share in done.shares.items())
        reporter.result(f"{done.path}: {shares} ({done.kind})", asdict(done))


@app.command()
def facade(
    images: Annotated[list[Path], Argument(help="Thermograms or photographs, folders of them, or mosaics.")],
    output: Output,
    conditions: Annotated[
        Literal["heating", "cooling", "sunlit"] | None, Option(help="Without them, anomalies are only warm or cold.")
    ] = None,
    inside: Annotated[bool, Option("--inside", help="The camera stood indoors.")] = False,
    indoor: Annotated[float | None, Option(metavar="°C", help="The air inside.")] = None,
    outdoor: Annotated[float | None, Option(metavar="°C", help="The air outside.")] = None,
    wind: Annotated[float | None, Option(metavar="M/S", help="The wind's speed.")] = None,
    hours_since_sun: Annotated[float | None, Option(metavar="HOURS", help="Since sun last fell on the wall.")] = None,
    pixel_size: _PixelSize = None,
    corners: _Corners = None,
    size: _Size = None,
    origin: Annotated[str | None, Option(metavar="X,Y", help="The lower left corner's place on the wall.")] = None,
    separate: Annotated[bool, Option("--separate", help="Do not join frames that overlap.")] = False,
    calibration: _Calibration = None,
    control: _Control = None,
    length: _Length = None,
    frame: _Frame = None,
    wall: Annotated[str | None, Option(metavar="X1,Y1,X2,Y2", help="Its foot, left to right from outside.")] = None,
    crs: Annotated[str | None, Option("--crs", metavar="CRS", help="Of --wall.  [default: the output's]")] = None,
    building: Annotated[str | None, Option(metavar="ID", help="A building in the output, with --side.")] = None,
    side: Annotated[str | None, Option(metavar="N|NE|…", help="The way that the wall faces, or degrees.")] = None,
    wall_height: Annotated[float, Option(metavar="METRES", help="Of the eaves, to place a drone's frames.")] = 7.0,
    components: Annotated[
        Path | None, Option(metavar="FILE", help="Outlines of wall and windows, or a folder.")
    ] = None,
    visible: _Visible = None,
    kind: _Kind = "auto",
    model: _Models = None,
    method: Annotated[_Method, Option(help="Our own, or a paper's as published.")] = "default",
    bridge_model: Annotated[str | None, Option(metavar="MODEL", help="From train bridges.")] = None,
    emissivity: _Emissivity = None,
    reflected: _Reflected = None,
    distance: _Distance = None,
    scale: _Scale = None,
    offset: _Offset = None,
    unit: _Unit = None,
    black_hot: _BlackHot = False,
    plots: Annotated[Path | None, Option(metavar="DIR", help="Draw each picture with its anomalies here.")] = None,
    device: Device = "auto",
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Find thermal bridges, leaks, hollows and damp in thermograms, and cracks and spalling in photographs."""
    with reporting(as_json=as_json) as reporter:
        anomalies = geofacade.facade(
            images,
            output,
            method=method,
            bridge_model=bridge_model,
            models=model or (),
            components=components,
            visible=visible,
            kind=kind,
            conditions=conditions,
            inside=inside,
            indoor=indoor,
            outdoor=outdoor,
            wind=wind,
            hours_since_sun=hours_since_sun,
            pixel_size=pixel_size,
            corners=corners,
            size=size,
            origin=origin,
            separate=separate,
            calibration=calibration,
            control=control,
            length=length,
            frame=frame,
            wall_height=wall_height,
            wall=wall,
            crs=crs,
            building=building,
            side=side,
            emissivity=emissivity,
            reflected=reflected,
            distance=distance,
            scale=scale,
            offset=offset,
            unit=unit,
            black_hot=black_hot,
            plots=plots,
            device=device,
            workers=workers,
            progress=reporter.progress,
        )
        reporter.result(*facade_summary(anomalies, output))


@app.command()
def mosaic(
    images: Annotated[list[Path], Argument(help="Overlapping frames of one wall, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="OUT.tif", help="Float32, or RGB.")],
    corners: _Corners = None,
    size: _Size = None,
    calibration: _Calibration = None,
    control: _Control = None,
    length: _Length = None,
    frame: _Frame = None,
    pixel_size: _PixelSize = None,
    resolution: Annotated[float | None, Option(metavar="METRES", help="Of the output.  [default: the frames']")] = None,
    kind: _Kind = "auto",
    emissivity: _Emissivity = None,
    reflected: _Reflected = None,
    distance: _Distance = None,
    scale: _Scale = None,
    offset: _Offset = None,
    unit: _Unit = None,
    black_hot: _BlackHot = False,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Join overlapping frames of one wall into one face-on picture."""
    with reporting(as_json=as_json) as reporter:
        done = geofacade.mosaic(
            images,
            output,
            corners=corners,
            size=size,
            calibration=calibration,
            control=control,
            length=length,
            frame=frame,
            pixel_size=pixel_size,
            resolution=resolution,
            kind=kind,
            emissivity=emissivity,
            reflected=reflected,
            distance=distance,
            scale=scale,
            offset=offset,
            unit=unit,
            black_hot=black_hot,
            workers=workers,
            progress=reporter.progress,
        )
        reporter.result(*mosaic_summary(done))
