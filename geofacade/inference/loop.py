"""The only tile loop. Threads read ahead, while workers each run the network on a batch and trace its outlines."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain

import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.geo.coverage import Cover, clip_to, seen_ground, tile_cover
from geofacade.geo.grid import Grid
from geofacade.geo.raster import Raster
from geofacade.geo.reader import EMPTY_GREY, Tile, read_tiles
from geofacade.geo.thumbnail import Thumbnail
from geofacade.geo.tiles import Tiling
from geofacade.inference.decode import decode
from geofacade.inference.findings import Findings
from geofacade.inference.stitch import stitch
from geofacade.networks.runtime import Runtime
from geofacade.progress import Progress, silent
from geofacade.workers import in_parallel

MAX_FINDINGS = 1_000_000

TileResult = tuple[int, Cover, Findings]
"""A tile's place in its tiling, the ground that it shows, and what was found on it."""


@dataclass(frozen=True)
class Scan:
    """What a model found, and the ground that it saw, both in the pixels of `grid`."""

    grid: Grid
    findings: Findings
    seen: shapely.MultiPolygon
    thumbnail: Thumbnail

    @property
    def coverage(self) -> shapely.Geometry:
        """The ground that was seen, on the map."""
        return shapely.make_valid(self.grid.to_map(self.seen))


@dataclass(frozen=True, kw_only=True)
class Scanner:
    """A model, or none to learn only what ground a raster shows, and how to run it."""

    runtime: Runtime | None
    workers: int
    confidence: float | None = None
    progress: Progress = silent

    def settings(self, grid: Grid) -> dict[str, object]:
        """Return what the record of a run should say about this scan."""
        settings: dict[str, object] = {"resolution_m": round(grid.resolution_m, 5)}
        if runtime := self.runtime:
            settings |= {"confidence": runtime.spec.confidence(self.confidence), "runtime": runtime.description}
        return settings

    def scan(self, raster: Raster, grid: Grid, tiling: Tiling, area: shapely.Geometry | None = None) -> Scan:
        """Find the objects in a raster or, whole, those that touch an area on the map."""
        cores = shapely.STRtree(shapely.box(*tiling.cores.T))
        area = None if area is None else grid.to_pixels(area)
        wanted = np.arange(len(tiling)) if area is None else cores.query(area, "intersects")
        covers: dict[int, Cover] = {}
        pieces: dict[int, Findings] = {}
        found, count, thumbnail = Findings.joined([]), 0, Thumbnail.blank(grid)
        boxes = self.runtime is not None and self.runtime.spec.task == "detect"
        while len(wanted):
            total = len(covers) + len(wanted)
            self.progress("Scanning", len(covers), total)
            with closing(self.run(raster, grid, tiling.select(wanted), thumbnail)) as results:
                for index, cover, findings in results:
                    covers[wanted[index]], pieces[wanted[index]] = cover, findings
                    _check_count(count := count + len(findings), raster)
                    self.progress("Scanning", len(covers), total)
            found = stitch(pieces, tiling, boxes=boxes, workers=self.workers)
            if area is None:
                break
            found = found[np.sort(shapely.STRtree(found.outlines).query(area, "intersects"))]
            wanted = np.setdiff1d(cores.query(found.outlines, "intersects")[1], list(covers))  # follow them outward
        seen = seen_ground([covers[tile] for tile in sorted(covers)], grid.to_pixels(raster.outline), grid.resolution_m)
        clipped = found.with_outlines(clip_to(found.outlines, seen))
        mostly_seen = shapely.area(clipped.outlines) > shapely.area(found.outlines) / 2
        return Scan(grid, clipped[mostly_seen], seen, thumbnail if area is None else thumbnail.cropped())

    def run(self, raster: Raster, grid: Grid, tiling: Tiling, thumbnail: Thumbnail) -> Generator[TileResult]:
        """Yield what each tile shows and holds, in any order, and paint it into a thumbnail."""

        def batches(tiles: Iterator[Tile]) -> Iterator[Sequence[Tile]]:
            for batch in batched(tiles, self.runtime.batch_size if self.runtime else 1, strict=False):
                for tile in batch:
                    thumbnail.add(tile, grid)
                yield batch

        with (
            closing(read_tiles(raster, grid, tiling.windows, workers=self.workers)) as tiles,
            closing(in_parallel(partial(self._work, cores=tiling.cores), batches(tiles), self.workers)) as results,
        ):
            yield from chain.from_iterable(results)

    def _work(self, tiles: Sequence[Tile], cores: Array) -> list[TileResult]:
        covers = {tile.index: tile_cover(tile, tuple(cores[tile.index].tolist())) for tile in tiles}
        shown = [tile for tile in tiles if not covers[tile.index].is_empty]
        found = dict.fromkeys(covers, Findings.joined([]))
        if shown and self.runtime:
            spec, confidence = self.runtime.spec, self.runtime.spec.confidence(self.confidence)
            pictures = np.full((len(shown), *spec.input_px, 3), EMPTY_GREY, np.uint8)
            for picture, tile in zip(pictures, shown, strict=True):
                picture[: tile.rgb.shape[0], : tile.rgb.shape[1]] = tile.rgb
            for tile, *outputs in zip(shown, *self.runtime(pictures), strict=True):
                found[tile.index] = decode(outputs, spec, tile.window, confidence, tuple(cores[tile.index].tolist()))
        return [(index, cover, found[index]) for index, cover in covers.items()]


def _check_count(count: int, raster: Raster) -> None:
    if count > MAX_FINDINGS:
        raise InputError(
            f"The model finds more than {MAX_FINDINGS:,} objects in {raster.path}, which is the limit. "
            "Raise --conf, or split the raster by village."
        )
