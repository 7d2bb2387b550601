"""The pictures of a report that need the orthophoto: the whole village, and sharp crops of single roofs."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import Grid, transformed
from geofacade.geo.measure import local_metres
from geofacade.geo.raster import Raster
from geofacade.geo.reader import read_tiles
from geofacade.geo.thumbnail import Thumbnail
from geofacade.publish.figures import data_url, path_data, rings_of
from geofacade.publish.subjects import Building
from geofacade.roofs.views import windows_around
from geofacade.store.contents import Contents
from geofacade.store.pictures import Picture
from geofacade.store.styles import CONDITION_COLOURS

_SIDE_PX = 1400
_NUMBERED = 20
_ROOF_PX, _ROOF_PIXEL_M, _ROOF_RIM_M = 480, 0.05, 2.5
_MOST_OUTLINES = 20_000


@dataclass(frozen=True, kw_only=True)
class Overview:
    """A plan with north up, in its own pixels."""

    width: int
    height: int
    background: str | None
    paths: list[tuple[str | None, str]]
    """A colour, or None for buildings without symptoms, and their outlines."""
    numbers: list[tuple[int, float, float]]
    bar_m: float
    bar_px: float


def overview(survey: Contents, buildings: Sequence[Building], rasters: Sequence[Raster]) -> Overview | None:
    """Draw the buildings over the orthophotos or, without any, over the coarse picture that the file has."""
    outlines = np.array([building.outline for building in buildings], object)
    everything = np.append(outlines, survey.ground)
    if shapely.is_empty(everything).all():
        return None
    to_metres = local_metres(everything, survey.crs)
    left, bottom, right, top = shapely.total_bounds(transformed(everything, to_metres))
    pixel_m = max(right - left, top - bottom, 20) / _SIDE_PX
    size = max(math.ceil((right - left) / pixel_m), 300), max(math.ceil((top - bottom) / pixel_m), 200)
    grid = Grid(~to_metres @ Affine(pixel_m, 0, left, 0, -pixel_m, top), *size, crs=survey.crs)
    shapes = grid.to_pixels(outlines)
    paths: dict[str | None, list[str]] = {colour: [] for colour in (None, *reversed(CONDITION_COLOURS.values()))}
    for building, rings in zip(buildings, rings_of(shapes[:_MOST_OUTLINES]), strict=False):
        paths[CONDITION_COLOURS[building.row["condition"]] if building.row["risk_score"] else None] += [
            path_data(rings)
        ]
    first = zip(buildings[:_NUMBERED], shapely.bounds(shapes).tolist(), strict=False)
    bar_m = 2 * 10 ** math.floor(math.log10(size[0] * pixel_m / 8))
    return Overview(
        width=size[0],
        height=size[1],
        background=_background(grid, rasters, survey.flights),
        paths=[(colour, "".join(parts)) for colour, parts in paths.items() if parts],
        numbers=[
            (each.row["priority"], min(max(box[2] + 12, 16), size[0] - 16), max(box[1] - 12, 16))
            for each, box in first
            if each.row["risk_score"] and each.rings
        ][::-1],
        bar_m=bar_m,
        bar_px=bar_m / pixel_m,
    )


def _background(grid: Grid, rasters: Sequence[Raster], flights: Sequence[Thumbnail]) -> str | None:
    if not rasters and not flights:
        return None
    rgb: Array = np.full((grid.height, grid.width, 3), 255, np.uint8)
    for flight in () if rasters else flights:
        layers = flight.on(grid.transform, (grid.width, grid.height))
        rgb[layers[..., 3] > 0.99] = layers[layers[..., 3] > 0.99, :3]
    for raster in rasters:
        (tile,) = read_tiles(raster, grid, np.array([[0, 0, grid.width, grid.height]]))
        rgb = tile.rgb if tile.valid is None else cv2.copyTo(tile.rgb, tile.valid, rgb)
    return data_url(cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())


def sharp_pictures(outlines: Geometries, rasters: Sequence[Raster]) -> dict[int, Picture]:
    """Return a picture, fit to print, of each outline that an orthophoto shows."""
    pictures: dict[int, Picture] = {}
    for raster in rasters:
        grid = raster.grid.at_resolution(max(raster.grid.resolution_m, _ROOF_PIXEL_M))
        shapes = grid.to_pixels(outlines)
        own: Array = np.flatnonzero(shapely.intersects(raster.outline, outlines) & (shapely.length(shapes) < 20_000))
        windows = windows_around(shapes[own], _ROOF_RIM_M / grid.resolution_m)
        with closing(read_tiles(raster, grid, windows)) as tiles:
            for tile in tiles if len(own) else ():
                if tile.valid is None or tile.valid.mean() > 127:
                    picture = Picture.of(tile.rgb, grid.window(tile.window).transform, side_px=_ROOF_PX)
                    pictures.setdefault(int(own[tile.index]), picture)
    return pictures
