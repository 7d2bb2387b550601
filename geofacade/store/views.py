"""A picture of a wall on its way into a GeoPackage, and what the file already has of it."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from affine import Affine

from geofacade.arrays import Array, Geometries
from geofacade.geo.grid import projected, shifted
from geofacade.store.package import Package
from geofacade.store.pictures import Picture
from geofacade.store.rows import Row
from geofacade.store.schema import PHOTOGRAPH, VIEWS


@dataclass(frozen=True)
class FrameView:
    """A frame of a mosaic."""

    row: Row
    homography: Array
    """From its pixels to the mosaic's."""
    size: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class WallView:
    """One picture, ready to be saved. Its outlines are in its own pixels."""

    row: Row
    """Its fields in `views`."""
    homography: Array
    unit: str
    shown: shapely.Polygon
    picture: Picture
    temperatures: bytes | None
    findings: Sequence[Row]
    outlines: Geometries
    is_located: bool = False
    """Whether its place on the wall is known, even among other pictures."""
    members: Sequence[FrameView] = ()

    @property
    def is_photograph(self) -> bool:
        """Whether it is in visible light."""
        return bool(self.row["kind"] == PHOTOGRAPH)

    @cached_property
    def ground(self) -> shapely.Polygon:
        """The picture in the plane of its wall."""
        return projected(self.shown, self.homography)

    def moved(self, right: float) -> WallView:
        """Return the picture further along the plane."""
        t = self.picture.transform
        picture = replace(self.picture, transform=Affine(t.a, t.b, t.c + right, t.d, t.e, t.f))
        return replace(self, homography=shifted(self.homography, right, 0), picture=picture)


def homography_of(row: Row) -> Array:
    """Return a stored view's step from its pixels to the plane."""
    return np.reshape(json.loads(row["homography"]), (3, 3))


class StoredViews:
    """The views that a file has, each with its `fid`. `fits` says whether a facade may be the wall in question."""

    def __init__(self, package: Package, fits: Callable[[str], bool]) -> None:
        table, self._fits = package.read(VIEWS), fits
        rows: list[Row] = [row | {"fid": fid} for fid, row in zip(table.fids, table.rows, strict=True)]
        self.by_id: dict[str, Row] = {row["view_id"]: row for row in rows if row["view_id"] and row["bounds"]}
        self._known: dict[str, list[Row]] = defaultdict(list)
        for row in self.by_id.values():
            for name in ("file_hash", "place_hash"):
                self._known[row[name]].append(row)

    def twin(self, row: Row, taken: Collection[str]) -> Row | None:
        """Return the stored view of the same picture."""
        twins = (each for name in ("file_hash", "place_hash") for each in reversed(self._known[row[name]]))
        return next((each for each in twins if self._fits(each["facade_id"]) and each["view_id"] not in taken), None)

    def forerunners(self, view: WallView, taken: Collection[str]) -> list[Row]:
        """Return the views that have a mosaic's findings so far, earlier mosaics first, as if they had its pixels."""
        found: dict[str, Row] = {}
        for member in view.members:
            if twin := self.twin(member.row, taken):
                own = self.by_id.get(twin["mosaic_id"], twin)
                homography = homography_of(twin) @ np.linalg.inv(member.homography)
                moved = {"homography": json.dumps(homography.ravel().tolist()), "is_mosaic": own is not twin}
                found.setdefault(own["view_id"], own | moved)
        return sorted(
            (row for row in found.values() if row["view_id"] not in taken), key=lambda row: not row["is_mosaic"]
        )
