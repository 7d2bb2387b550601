"""Places from a CSV file or a workbook."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
lazy import geopandas

from geofacade.errors import InputError
from geofacade.geo.coordinates import Axis, axis_of, coordinate
from geofacade.geo.tables import BLANKS, read_sheet
from geofacade.geo.vectors import source_file

_PLACES: tuple[tuple[Axis, ...], ...] = (("lon", "lat"), ("wkt",), ("x", "y"))


def read_places(source: Path, crs: CRS | None) -> geopandas.GeoDataFrame:
    """Read each row that is not blank as text, indexed by its number, with its place if it has one.

    The columns are numbered, and `attrs["names"]` has their headings, which may repeat.
    Without `crs`, longitudes and latitudes are WGS 84, and other coordinates are left with no CRS.
    """

    missing = "no columns of coordinates. Head them longitude and latitude, or x and y, or give one of WKT"
    path, sheet = source_file(source), read_sheet(source, _axes, of="places", missing=missing)
    rows, names = sheet.rows, [" ".join(name.split()) for name in sheet.heading]
    used = [i for i, name in enumerate(names) if name or any(row[i] for row in rows.values())]
    frame = geopandas.GeoDataFrame(
        [[row[i] or None for i in used] for row in rows.values()], list(rows), range(len(used)), dtype=object
    )
    shapes = np.array([_place(row, sheet.columns, f"Row {number} of {path}") for number, row in rows.items()], object)
    frame.attrs["names"] = [names[i] or f"column_{i + 1}" for i in used]
    return frame.set_geometry(shapes, crs=crs or ("EPSG:4326" if "lon" in sheet.columns else None))


def _axes(heading: list[str]) -> dict[str, int]:
    axes = [axis_of(cell) for cell in heading]
    wanted = next((place for place in _PLACES if all(axis in axes for axis in place)), ())
    return {axis: axes.index(axis) for axis in wanted}


def _place(row: list[str], columns: Mapping[str, int], where: str) -> shapely.Geometry | None:
    cells = [row[column] for column in columns.values()]
    if all(cell.lower() in BLANKS for cell in cells):
        return None
    try:
        place = shapely.from_wkt(cells[0]) if "wkt" in columns else shapely.Point(*map(coordinate, cells))
    except (ValueError, shapely.errors.GEOSException) as error:
        given = " and ".join(repr(cell[:40]) for cell in cells)
        raise InputError(
            f"{where} has the place {given}, which cannot be read. Correct it, or leave it empty."
        ) from error
    return None if place == shapely.Point(0, 0) else place  # which is how many systems write "not known"
