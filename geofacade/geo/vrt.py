"""A VRT that only lays files side by side, read as those files.

Through the VRT, GDAL hides their blocks and their overviews, and decodes most blocks twice.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import shapely
from affine import Affine
from rasterio.windows import Window

from geofacade.errors import InputError
from geofacade.geo.grid import Grid
from geofacade.geo.sheet import Sheet, open_sheet

_SOURCES = {"SimpleSource", "ComplexSource"}
_OF_A_BAND = {*_SOURCES, "ColorInterp", "Description", "Metadata", "NoDataValue", "Histograms"}
_OF_A_SOURCE = {"SourceFilename", "SourceBand", "SourceProperties", "SrcRect", "DstRect", "NODATA", "UseMaskBand"}


class _Source(NamedTuple):
    path: Path
    taken: Window
    place: Window


def laid_sheets(vrt: Sheet) -> list[Sheet]:
    """Return the files of a plain mosaic, the topmost first. Any other raster is its own only sheet."""
    if any(Path(name).name.lower() == f"{vrt.path.name}.ovr".lower() for name in vrt.files):  # those are faster still
        return [vrt]
    with vrt.open() as dataset:
        text = dataset.tags(ns="xml:VRT").get("xml:VRT") if dataset.driver == "VRT" and not vrt.warped else None
    bands = ElementTree.fromstring(text).findall("VRTRasterBand") if text else []
    sources = {_sources(band, vrt.path.parent) for band in bands}
    if len(sources) != 1 or not (listed := sources.pop()):
        return [vrt]
    sheets = []
    for source in reversed(listed):
        if (sheet := _laid(source, vrt)) is None:
            return [vrt]
        sheets.append(sheet)
    return [replace(sheets[0], files=(str(vrt.path), *sheets[0].files)), *sheets[1:]]


def _sources(band: ElementTree.Element, folder: Path) -> tuple[_Source, ...]:
    """Return what a band is made of, or nothing if it does more than copy the same band of each file."""
    if band.get("subClass") or {child.tag for child in band} - _OF_A_BAND:
        return ()
    sources = []
    for source in (child for child in band if child.tag in _SOURCES):
        name, boxes = source.find("SourceFilename"), [*source.iter("SrcRect"), *source.iter("DstRect")]
        numbers = [[float(box.attrib[key]) for key in ("xOff", "yOff", "xSize", "ySize")] for box in boxes]
        is_plain = {child.tag for child in source} <= _OF_A_SOURCE and source.findtext("SourceBand") == band.get("band")
        if name is None or len(boxes) != 2 or not is_plain or not all(min(box[2:]) >= 1 for box in numbers):
            return ()
        path = Path(folder if name.get("relativeToVRT") == "1" else "", name.text or "")
        sources.append(_Source(path, *(Window(*box) for box in numbers)))
    return tuple(sources)


def _laid(source: _Source, vrt: Sheet) -> Sheet | None:
    """Return a file where the VRT puts it, unless the VRT hides a part of it or reads its bands otherwise."""
    try:
        sheet = open_sheet(source.path) if source.path.is_file() else None
    except InputError:  # it may have no place of its own. If it is damaged, reading the VRT says so.
        return None
    if sheet is None or sheet.warped or not sheet.bands.reads_like(vrt.bands):
        return None
    taken, place = source.taken, source.place
    step = Affine.translation(place.col_off, place.row_off)
    step @= Affine.scale(place.width / taken.width, place.height / taken.height)
    step @= Affine.translation(-taken.col_off, -taken.row_off)
    grid = Grid(vrt.grid.transform @ step, sheet.grid.width, sheet.grid.height, vrt.grid.crs)
    within = vrt.grid.to_pixels(grid.outline) & shapely.box(0, 0, vrt.grid.width, vrt.grid.height)
    shown = shapely.box(place.col_off, place.row_off, place.col_off + place.width, place.row_off + place.height)
    return replace(sheet, grid=grid) if shown.buffer(0.5).covers(within) else None
