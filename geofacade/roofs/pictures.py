"""A small picture of each roof, so that a GeoPackage can be reviewed and learned from without its orthophoto."""

from collections.abc import Collection
from contextlib import closing
from itertools import compress

import numpy as np
import shapely

from geofacade.arrays import Geometries
from geofacade.geo.outlines import multipolygons
from geofacade.geo.raster import Raster
from geofacade.geo.reader import read_tiles
from geofacade.progress import Progress, silent
from geofacade.store.package import Package, is_rejected
from geofacade.store.pictures import Picture
from geofacade.store.schema import BUILDINGS

_PIXEL_M = 0.1
_MAX_SIDE_M = 120
_MARGIN_M = 1.0


def roof_pictures(raster: Raster, outlines: Geometries, *, workers: int, progress: Progress = silent) -> list[Picture]:
    """Cut a JPEG around each outline on the map."""
    if not len(outlines):
        return []
    grid = raster.grid.at_resolution(_PIXEL_M)
    bounds = shapely.bounds(grid.to_pixels(outlines))
    middles = (bounds[:, :2] + bounds[:, 2:]) / 2
    reach = np.minimum(bounds[:, 2:] - middles + _MARGIN_M / _PIXEL_M, _MAX_SIDE_M / _PIXEL_M / 2)
    windows = np.rint(np.hstack([middles - reach, middles + reach])).astype(int)
    pictures = {}
    with closing(read_tiles(raster, grid, windows, workers=workers)) as tiles:
        for tile in tiles:
            pictures[tile.index] = Picture.of(tile.rgb, grid.window(tile.window).transform)
            progress("Picturing roofs", len(pictures), len(windows))
    return [pictures[index] for index in range(len(windows))]


def peoples_pictures(
    package: Package, raster: Raster, ground: shapely.Geometry, generated: Collection[str], *, workers: int
) -> dict[str, Picture]:
    """Return new pictures, by id, of the buildings on some ground that a run left alone: people may have drawn them."""
    table = package.read(BUILDINGS)
    theirs = [i for i, row in enumerate(table.rows) if row["building_id"] not in generated and not is_rejected(row)]
    outlines = multipolygons(table.geometries[theirs])
    seen = shapely.intersects(ground, shapely.point_on_surface(outlines))
    ids = [table.rows[index]["building_id"] for index in compress(theirs, seen)]
    return dict(zip(ids, roof_pictures(raster, outlines[seen], workers=workers), strict=True))
