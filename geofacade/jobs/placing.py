"""Where a wall stands, from a user's options and the survey that it is added to."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.mosaic.control import Control
from geofacade.facades.mosaic.scale import Ruler
from geofacade.facades.plane import Scaling
from geofacade.facades.wall import bearing, building_behind, checked_foot, side_of
from geofacade.geo.coordinates import typed_crs
from geofacade.geo.grid import transformed
from geofacade.geo.measure import WGS84, local_metres, reprojected
from geofacade.geo.outlines import multipolygons
from geofacade.jobs.options import PathLike, as_path
from geofacade.store.facades import Wall
from geofacade.store.package import is_ours
from geofacade.store.rows import Table, word
from geofacade.store.schema import BUILDINGS
from geofacade.store.transaction import reading

Numbers = str | Sequence[float] | Sequence[Sequence[float]]

_FAR_M = 20_000


def numbers(given: Numbers | None, option: str, form: str) -> Array | None:
    """Read as many numbers as a form such as `X,Y` has, from text or from a sequence."""
    if given is None:
        return None
    try:
        parts = re.split(r"[\s,;，×xX()\[\]]+", given.replace("−", "-")) if isinstance(given, str) else given
        values = np.array([part for part in parts if not isinstance(part, str) or part], float).ravel()
    except ValueError, TypeError:
        values = np.empty(0)
    if len(values) != form.count(",") + 1 or not np.isfinite(values).all():
        raise InputError(f"{option} is {given!r}. Give {form}, with points for decimals.")
    return values


def ruler_of(
    *,
    pixel_size: float | None,
    corners: Numbers | None,
    size: Numbers | None,
    length: Numbers | None,
    control: PathLike | None,
    frame: str | None,
    origin: Numbers | None = None,
    inside: bool = False,
) -> Ruler:
    """Read the options that give a scale."""
    scaling = Scaling(
        pixel_m=pixel_size,
        corners=numbers(corners, "--corners", "X1,Y1,X2,Y2,X3,Y3,X4,Y4"),
        size_m=numbers(size, "--size", "WIDTH,HEIGHT"),
        origin_m=numbers(origin, "--origin", "X,Y"),
        mirrored=inside,
    )
    points = None if control is None else Control.read(as_path(control))
    return Ruler(scaling=scaling, length=numbers(length, "--length", "X1,Y1,X2,Y2,METRES"), control=points, frame=frame)


def place_wall(
    output: Path,
    stored: CRS | None,
    *,
    wall: Numbers | None,
    crs: str | None,
    building: str | None,
    side: str | float | None,
) -> tuple[Wall | None, CRS]:
    """Return the wall, if the options place one, and the CRS of the file's map layers. `stored` is theirs so far."""
    ends = numbers(wall, "--wall", "X1,Y1,X2,Y2")
    if (ends is not None and side is not None) or (ends is None and (building is None) != (side is None)):
        raise InputError("Place the wall with --wall, or else with both --building and --side.")
    given = typed_crs(crs, "--crs")
    if ends is not None and not (given or stored):
        raise InputError("--wall needs --crs, such as EPSG:4326 for longitudes and latitudes.")
    own = stored or given or WGS84
    if ends is None and building is None:
        return None, own
    table = buildings_of(output) if stored else Table.empty()
    outlines, index = multipolygons(table.geometries), None if building is None else _find(table, building, output)
    if ends is not None:
        foot = checked_foot(shapely.LineString(ends.reshape(2, 2)), given or own)
        (foot,) = reprojected(np.array([foot]), given or own, own)
        if foot is None:
            raise InputError(f"--wall cannot be converted to {own.name}, which {output} is in. Give it in that.")
        behind = building_behind(foot, outlines, own)
        _check_near(foot, outlines, own, output)
        index = behind if index is None else index
    else:
        assert index is not None
        assert side is not None
        foot = side_of(outlines[index], bearing(side), own, f"{building}")
    return Wall(foot, None if index is None else table.rows[index]["building_id"]), own


def _check_near(foot: shapely.LineString, outlines: Array, crs: CRS, output: Path) -> None:
    to_metres = local_metres(np.array([foot]), crs)
    if (
        len(outlines)
        and not np.nanmin(shapely.distance(transformed(outlines, to_metres), transformed(foot, to_metres))) < _FAR_M
    ):
        raise InputError(
            f"--wall lies far from every building of {output}. Give it as X1,Y1,X2,Y2, longitude or easting first, "
            "with its --crs."
        )


def buildings_of(path: Path) -> Table:
    """Return the buildings of a survey that count."""
    with reading(path) as package:
        table = package.read(BUILDINGS).counted
        return table if is_ours(package, BUILDINGS) else table[[]]


def _find(table: Table, name: str, path: Path) -> int:
    for field in ("building_id", "register_id"):
        found = [i for i, row in enumerate(table.rows) if word(row[field]) == word(name) != "" and table.geometries[i]]
        if len(found) == 1:
            return found[0]
        if found:
            ids = ", ".join(str(table.rows[index]["building_id"]) for index in found[:5])
            raise InputError(f"Several buildings of {path} have the id {name!r} ({ids}). Give one's own building_id.")
    raise InputError(
        f"{path} has no building {name!r} that counts. Give the village's survey as the output, and a building_id or "
        "register_id from it."
    )
