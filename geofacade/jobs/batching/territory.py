"""Villages' boundaries, and which village a building on one belongs to."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import shapely

from geofacade.arrays import Array, Geometries, groups_of
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.grid import Grid
from geofacade.geo.outlines import multipolygons, overlaps
from geofacade.geo.vectors import read_layer, source_file

_REACH_M = 30
_NEIGHBOURHOOD_M = 1000  # longer than any building
_USUAL_NAMES = (
    "village",
    "villagename",
    "name",
    "村名",
    "村庄",
    "村庄名称",
    "行政村",
    "名称",
    "xzqmc",
    "zldwmc",
    "nom",
)


@dataclass(frozen=True)
class Territory:
    """A village's ground among that of its neighbours. No two overlap, and all villages know them in one order."""

    grounds: Geometries
    own: int
    metre: float
    """In the map's unit."""

    @property
    def ground(self) -> shapely.Geometry:
        """The village's own."""
        return self.grounds[self.own]

    def around(self, region: shapely.Geometry) -> shapely.Geometry:
        """Return what to look at, so that both villages give the same outline to a building between them."""
        return region.buffer(_REACH_M * self.metre, quad_segs=2)

    @property
    def neighbourhood(self) -> shapely.Geometry:
        """All the ground that the village's buildings can reach."""
        return self.ground.envelope.buffer(_NEIGHBOURHOOD_M * self.metre, join_style="mitre")

    def owns(self, outlines: Geometries) -> Array:
        """Return which buildings lie more in this village than in any other, and mostly in some village."""
        shapely.prepare(self.ground)
        owned: Array = shapely.covers(self.ground, outlines)
        astride = np.flatnonzero(~owned & shapely.intersects(self.ground, outlines))
        shares = np.zeros((len(astride), len(self.grounds)))
        building, village, shared = overlaps(outlines[astride], self.grounds)
        shares[building, village] = (shared / shapely.area(outlines[astride[building]])).round(6)
        owned[astride] = (shares.argmax(axis=1) == self.own) & (shares.sum(axis=1) >= 0.5)
        return owned


def read_territories(source: Path, name_field: str | None, grid: Grid) -> list[tuple[str, Territory]]:
    """Return each village's name and ground. Ground that two claim goes to the smaller."""
    frame, path = read_layer(source, grid.crs, layers=["villages"]), source_file(source)
    grounds = frame.geometry.to_numpy()
    if not shapely.intersects(grid.outline, grounds).any():
        raise InputError(
            f"No village of {path} lies on the orthophoto. Check that they are of the same place, and that each "
            "states the right coordinate system."
        )
    column = frame[_name_field(frame, name_field, path)]
    names = [
        (str(name).strip() if is_set else "") or f"village {number + 1}"
        for number, name, is_set in zip(frame.index, column, column.notna(), strict=True)
    ]
    parted, metre = _parted(grounds), abs(grid.transform.determinant) ** 0.5 / grid.resolution_m
    if len(shrunk := np.flatnonzero(shapely.area(parted) < 0.99 * shapely.area(grounds))):
        message = f"Villages of {path} overlap, and the smaller gets the ground. {names[shrunk[0]]} loses some."
        warnings.warn(message, GeofacadeWarning, stacklevel=3)
    tree, territories = shapely.STRtree(parted), []
    for index, name in enumerate(names):
        near = np.union1d(tree.query(parted[index], "dwithin", 3 * _REACH_M * metre), [index])
        territories.append((name, Territory(parted[near], int(np.searchsorted(near, index)), metre)))
    return territories


def _parted(grounds: Geometries) -> Geometries:
    order, parted = np.argsort(np.argsort(shapely.area(grounds), kind="stable")), grounds.copy()
    loser, winner = shapely.STRtree(grounds).query(grounds, "intersects")
    loses = order[loser] > order[winner]
    for pairs in groups_of(loser[loses]):
        index = loser[loses][pairs[0]]
        parted[index] = grounds[index].difference(shapely.union_all(grounds[winner[loses][pairs]]))
    return multipolygons(parted)


def _name_field(frame: geopandas.GeoDataFrame, wanted: str | None, path: Path) -> str:
    fields = [str(name) for name in frame if name != frame.geometry.name]
    bare = {re.sub(r"[\W_]", "", name.casefold()): name for name in reversed(fields)}
    for word in _USUAL_NAMES if wanted is None else [re.sub(r"[\W_]", "", wanted.casefold())]:
        if word in bare:
            return wanted if wanted in fields else bare[word]
    if wanted is None and len(fields) == 1:
        return fields[0]
    problem = "no field that is plainly the village's name" if wanted is None else f"no field {wanted!r}"
    raise InputError(f"{path} has {problem}. Name one with --name-field, from: {', '.join(fields[:40]) or 'none'}.")
