"""One pass over the imagery of all buildings, which gives their pictures and what the roof model finds on them."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from affine import Affine

from geofacade.arrays import Array, Geometries, groups_of
from geofacade.errors import InputError
from geofacade.geo.grid import Grid, each_transformed, transformed
from geofacade.geo.raster import Raster
from geofacade.geo.reader import read_tiles
from geofacade.inference.boards import find_on_pictures
from geofacade.inference.findings import Findings
from geofacade.inference.stitch import stitch
from geofacade.networks.runtime import Runtime
from geofacade.progress import Progress, silent
from geofacade.roofs.damage import Roofs, settle, usual_name
from geofacade.roofs.views import RIM_M, Views, alone, outer_rings, plan_views, warped, windows_around
from geofacade.store.pictures import Picture
from geofacade.store.schema import ROOF_PARTS

ROOF_RESOLUTION_M = 0.125
"""For roof pictures, and for a roof model that states none of its own."""

_MAX_PICTURE_PX = 1024
_STAGE = "Inspecting roofs"


@dataclass(frozen=True, kw_only=True)
class Inspector:
    """A roof model, or none to take only pictures, and how to run it."""

    runtime: Runtime | None
    workers: int
    confidence: float | None = None
    pixel_m: float | None = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        if self.pixel_m is not None and not 0.005 <= self.pixel_m <= 1:
            raise InputError(f"The roof model's resolution is {self.pixel_m}. Give 0.005 to 1, in metres.")
        if self.runtime:
            self.runtime.spec.check_for_maps()
        if self.runtime and {usual_name(name) for name in self.runtime.spec.classes} <= set(ROOF_PARTS.classes):
            raise InputError(
                f"The roof model knows no damage, only {', '.join(self.runtime.spec.classes)}. "
                "Give --roof-model one from `geofacade train damage`, or a YOLO with classes of damage."
            )

    @property
    def resolution_m(self) -> float:
        """The size of the pixels that the model sees."""
        return self.pixel_m or (self.runtime and self.runtime.spec.resolution_m) or ROOF_RESOLUTION_M

    @property
    def settings(self) -> dict[str, object]:
        """What the record of a run should say about the roof model."""
        if not self.runtime:
            return {}
        confidence = self.runtime.spec.confidence(self.confidence)
        return {"roof_resolution_m": self.resolution_m, "roof_confidence": confidence}

    def inspect(self, raster: Raster, outlines: Geometries) -> tuple[list[Picture], Roofs]:
        """Return a picture of each outline on the map, and the parts and damage of their roofs."""
        if not len(outlines):
            return [], Roofs.none()
        grid = raster.grid.at_resolution(self.resolution_m)
        shapes, rim_px = grid.to_pixels(outlines), RIM_M / self.resolution_m
        views = plan_views(
            shapes if self.runtime else shapes[:0], rim_px, self.runtime.spec.tile_px if self.runtime else 0
        )
        pictures: dict[int, Picture] = {}
        with closing(self._cut(raster, grid, shapes, views, pictures)) as cutouts:
            roofs = self._find(self.runtime, cutouts, views, grid, outlines) if self.runtime else Roofs.none()
            for _ in cutouts:  # with no model, nothing else has run the pass
                pass
        return [pictures[index] for index in range(len(outlines))], roofs

    def _cut(
        self, raster: Raster, grid: Grid, shapes: Geometries, views: Views, pictures: dict[int, Picture]
    ) -> Generator[tuple[int, Array]]:
        """Yield each view with its index, and fill `pictures` on the way. Most share their window with a view."""
        rim_px, rings = RIM_M / self.resolution_m, outer_rings(shapes)
        frames = windows_around(shapes, rim_px)
        excess = np.maximum(frames[:, 2:] - frames[:, :2] - _MAX_PICTURE_PX, 0) // 2
        frames += np.hstack([excess, -excess])
        windows, which = np.unique(np.vstack([views.windows, frames]), axis=0, return_inverse=True)
        users = groups_of(which.ravel())
        with closing(read_tiles(raster, grid, windows, workers=self.workers)) as tiles:
            for done, tile in enumerate(tiles, 1):
                for user in users[tile.index].tolist():
                    if user >= len(views.roofs):
                        pictures[user - len(views.roofs)] = Picture.of(tile.rgb, grid.window(tile.window).transform)
                        continue
                    matrix = views.matrices[user].copy()
                    corners = [(ring - matrix[:, 2]) @ matrix[:, :2] for ring in rings[views.roofs[user]]]
                    matrix[:, 2] -= tile.window[:2]
                    yield user, alone(warped(tile.rgb, matrix, views.sizes[user]), corners, rim_px)
                self.progress(_STAGE, done, len(windows))

    def _find(
        self, runtime: Runtime, cutouts: Iterator[tuple[int, Array]], views: Views, grid: Grid, outlines: Geometries
    ) -> Roofs:
        confidence = runtime.spec.confidence(self.confidence)
        keys, parts = zip(*find_on_pictures(runtime, cutouts, confidence=confidence, workers=self.workers), strict=True)
        seen_in, found = np.concatenate(keys), Findings.joined(parts)
        found = found.with_outlines(each_transformed(found.outlines, views.matrices[seen_in]))
        owners, found = _stitched(seen_in, found, views, boxes=runtime.spec.task == "detect")
        return settle(outlines, owners, found.with_outlines(grid.to_map(found.outlines)), runtime.spec.classes, grid)


def _stitched(seen_in: Array, found: Findings, views: Views, *, boxes: bool) -> tuple[Array, Findings]:
    """Join what the tiles of each large building found. Returns each finding's building, and the findings."""
    owners = views.roofs[seen_in]
    whole = ~np.isin(owners, list(views.tilings))
    results = [(owners[whole], found[whole])]
    for members in groups_of(np.where(whole, -1, owners))[int(whole.any()) :]:
        roof, pieces = owners[members[0]], found[members]
        first, tiling = views.tilings[roof]
        move = Affine.translation(*views.windows[first, :2])
        pieces = pieces.with_outlines(transformed(pieces.outlines, ~move))
        joined = stitch(
            {tile: pieces[seen_in[members] == first + tile] for tile in range(len(tiling))}, tiling, boxes=boxes
        )
        results.append((np.full(len(joined), roof), joined.with_outlines(transformed(joined.outlines, move))))
    return np.concatenate([roofs for roofs, _ in results]), Findings.joined([each for _, each in results])
