"""At what scale, and in what tiles, a model looks at a raster."""

import math
from dataclasses import dataclass

from geofacade.errors import InputError
from geofacade.geo.grid import Grid
from geofacade.geo.raster import Raster
from geofacade.geo.tiles import Tiling, plan_tiles
from geofacade.networks.spec import ModelSpec

MAX_TILES = 1_000_000
_DEFAULT_OVERLAP = 0.2
_MAP_OVERLAP = 0.1  # a map is right close to its tile's edge, where a box may be cut or doubted
_MIN_OVERLAP_PX = 16
_MIN_SIDE_PX = 8


@dataclass(frozen=True, kw_only=True)
class Scale:
    """A user's choice of scale. With none, a model sees its own ground resolution, or else the raster's pixels."""

    tile_px: int | None = None
    """In the raster's own pixels, like `overlap_px`."""
    overlap_px: int | None = None
    resolution_m: float | None = None

    def __post_init__(self) -> None:
        if self.tile_px is not None and self.resolution_m is not None:
            raise InputError("--tile and --resolution both set the scale. Give only one of them.")
        for option, value in (("--tile", self.tile_px), ("--resolution", self.resolution_m)):
            if value is not None and not 0 < value < 1e7:
                raise InputError(f"{option} is {value}. Give a positive size.")

    def lay_out(self, raster: Raster, spec: ModelSpec) -> tuple[Grid, Tiling]:
        """Return the grid that the model sees, and its tiles."""
        if spec.task == "regions":
            raise InputError("That model looks for damage on one roof at a time. Give it to `survey` as --roof-model.")
        spec.check_for_maps()
        own_m = raster.grid.resolution_m
        resolution_m = self.resolution_m or spec.resolution_m
        if self.tile_px or not resolution_m:
            factor = (self.tile_px or spec.tile_px) / spec.tile_px
            square = math.isclose(*raster.grid.pixel_size_m, rel_tol=0.01)
            grid = raster.grid.coarsened(factor, factor) if square else raster.grid.at_resolution(own_m * factor)
        else:
            factor, grid = resolution_m / own_m, raster.grid.at_resolution(resolution_m)
        if min(grid.width, grid.height) < _MIN_SIDE_PX:
            raise InputError(
                f"{raster.path} is only {grid.width} × {grid.height} pixels at {grid.resolution_m:.3g} m a pixel. "
                "Check its coordinate system, and that any --resolution is in metres."
            )
        share = _MAP_OVERLAP if spec.task == "maps" else _DEFAULT_OVERLAP
        overlap_px = round(spec.tile_px * share if self.overlap_px is None else self.overlap_px / factor)
        least = _MIN_OVERLAP_PX if max(grid.width, grid.height) > spec.tile_px else 0
        if not least <= overlap_px <= spec.tile_px - _MIN_OVERLAP_PX:
            raise InputError(
                f"--overlap is {self.overlap_px}, but tiles must share a strip to be stitched, and must move on. Give "
                f"{math.ceil(_MIN_OVERLAP_PX * factor)} to {int((spec.tile_px - _MIN_OVERLAP_PX) * factor)} pixels."
            )
        count = math.prod(math.ceil(side / (spec.tile_px - overlap_px)) for side in (grid.width, grid.height))
        if count > MAX_TILES:
            raise InputError(
                f"{raster.path} would take {count:,} tiles at {grid.resolution_m:.3g} m a pixel, and the limit is "
                f"{MAX_TILES:,}. Check the scale, or split the raster."
            )
        return grid, plan_tiles(grid.width, grid.height, tile_px=spec.tile_px, overlap_px=overlap_px)
