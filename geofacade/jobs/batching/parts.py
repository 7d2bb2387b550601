"""The three passes of a survey, cut into parts that any worker can do. The cuts depend on the raster alone."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries, groups_of
from geofacade.geo.chunks import Chunks
from geofacade.geo.grid import Grid
from geofacade.geo.raster import Raster
from geofacade.geo.thumbnail import Thumbnail
from geofacade.geo.tiles import Tiling
from geofacade.inference.loop import Scanner, TileResult
from geofacade.jobs.batching.checkpoints import Checkpoints
from geofacade.jobs.batching.records import signature
from geofacade.jobs.orders import Choices
from geofacade.roofs.damage import Roofs
from geofacade.roofs.inspection import Inspector
from geofacade.roofs.style import name_styles
from geofacade.store.pictures import Picture

_SIDE_PX = 4096  # about 50 tiles, which take a few seconds
_ROOFS = 1024


@dataclass(frozen=True, kw_only=True)
class ScannerInParts(Scanner):
    """The first pass."""

    choices: Choices
    checkpoints: Checkpoints

    def run(self, raster: Raster, grid: Grid, tiling: Tiling, thumbnail: Thumbnail) -> Generator[TileResult]:
        parts = {signature(tiling.windows[each].tolist()): each for each in _blocks(raster, grid, tiling.windows)}
        jobs = {
            key: partial(
                _scan,
                self.choices,
                self.runtime is not None,
                _under(raster, grid, tiling.windows[tiles]),
                grid,
                tiling.select(tiles),
            )
            for key, tiles in parts.items()
        }
        for key, (results, seen) in self.checkpoints.finish("Scanning", jobs):
            thumbnail.paste(seen)
            yield from ((int(parts[key][index]), cover, findings) for index, cover, findings in results)


def _scan(
    choices: Choices, detects: bool, raster: Raster, grid: Grid, tiling: Tiling, threads: int
) -> tuple[list[TileResult], Thumbnail]:
    scanner, thumbnail = choices.scanner(choices.finder(threads) if detects else None, threads), Thumbnail.blank(grid)
    return list(scanner.run(raster, grid, tiling, thumbnail)), thumbnail.cropped()


@dataclass(frozen=True, kw_only=True)
class InspectorInParts(Inspector):
    """The second pass."""

    choices: Choices
    checkpoints: Checkpoints

    def inspect(self, raster: Raster, outlines: Geometries) -> tuple[list[Picture], Roofs]:
        grid = raster.grid.at_resolution(self.resolution_m)
        boxes = shapely.bounds(grid.to_pixels(outlines))
        cuts = (part for block in _blocks(raster, grid, boxes) for part in _at_most(block, _ROOFS))
        parts = {signature("roofs", shapely.to_wkb(outlines[each]).tolist()): each for each in cuts}
        jobs = {
            key: partial(
                _inspect, self.choices, self.runtime is not None, _under(raster, grid, boxes[own]), outlines[own]
            )
            for key, own in parts.items()
        }
        pictures, found = dict[int, Picture](), [Roofs.none()]
        for key, (taken, roofs) in self.checkpoints.finish("Inspecting roofs", jobs):
            pictures |= zip(parts[key].tolist(), taken, strict=True)
            found.append(replace(roofs, owners=parts[key][roofs.owners]))
        return [pictures[index] for index in range(len(outlines))], Roofs.joined(found)


def _inspect(
    choices: Choices, judges: bool, raster: Raster, outlines: Geometries, threads: int
) -> tuple[list[Picture], Roofs]:
    return choices.inspector(choices.roofer(threads) if judges else None, threads).inspect(raster, outlines)


def styles_in_parts(
    choices: Choices, checkpoints: Checkpoints, pictures: Sequence[Picture], outlines: Geometries
) -> list[str]:
    """The third pass."""
    jobs = {
        signature("styles", shapely.to_wkb(outlines[own]).tolist(), own[0].item()): partial(
            _styles, choices, [pictures[index] for index in own], outlines[own]
        )
        for own in _at_most(np.arange(len(outlines)), _ROOFS)
    }
    names = dict(checkpoints.finish("Roof styles", jobs))
    return [name for key in jobs for name in names[key]]


def _styles(choices: Choices, pictures: Sequence[Picture], outlines: Geometries, threads: int) -> list[str]:
    return name_styles(choices.styler(threads).runtime, pictures, outlines, workers=threads)


def _blocks(raster: Raster, grid: Grid, boxes: Array) -> list[Array]:
    """Group boxes by the square that they begin in or, since a striped file decodes whole rows, by the band."""
    is_striped = len(raster.sheets) == 1 and Chunks.plan(raster.sheets[0], grid).striped
    size = (2 * grid.width, _SIDE_PX // 2) if is_striped else (_SIDE_PX, _SIDE_PX)
    column, row = (boxes[:, :2].clip(0) // size).astype(int).T
    return groups_of(row * (column.max(initial=0) + 1) + column)


def _at_most(items: Array, count: int) -> list[Array]:
    return [items[start : start + count] for start in range(0, len(items), count)]


def _under(raster: Raster, grid: Grid, boxes: Array) -> Raster:
    """Return what a worker needs of a raster for some boxes and their surroundings."""
    near = raster.near(grid.to_map(shapely.box(*boxes[:, :2].min(axis=0) - 512, *boxes[:, 2:].max(axis=0) + 512)))
    return replace(near, sheets=near.sheets or raster.sheets[:1], reserve=None)
