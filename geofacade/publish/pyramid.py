"""An orthophoto as the tiles of a web map, at every zoom down to its own pixels."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import shapely
from affine import Affine
from pyproj import CRS, Transformer

from geofacade.arrays import Array, groups_of
from geofacade.geo.grid import Grid, transformed
from geofacade.geo.measure import WGS84, reprojected
from geofacade.geo.outlines import multipolygons, painted
from geofacade.geo.raster import Raster
from geofacade.geo.reader import EMPTY_GREY, read_tiles
from geofacade.progress import Progress
from geofacade.publish.imagery import Imagery
from geofacade.workers import in_parallel

TILE_PX = 512
_MERCATOR, _EQUATOR_M = CRS.from_epsg(3857), 2 * math.pi * 6_378_137
_FINEST_M = 0.04
_FLAT_ZOOM = 15  # within a tile of this zoom, about a kilometre, any projection is affine to a few centimetres
_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 82]
_CLEAR = np.full((TILE_PX, TILE_PX, 4), (EMPTY_GREY, EMPTY_GREY, EMPTY_GREY, 0), np.uint8)

_Key = tuple[int, int, int]
"""The zoom, the column and the row."""


def write_pyramid(imagery: Imagery, folder: Path, *, workers: int, progress: Progress) -> dict[str, object]:
    """Write `zoom/column_row.jpg`. Returns what the page needs to know.

    A tile that is partly clear has its mask beside it as `.png`, which is sixteen times as fast as a WebP with alpha.
    """
    raster, crs = imagery.raster, imagery.raster.grid.crs
    outline = np.array([shapely.segmentize(imagery.ground, imagery.ground.envelope.length / 100)])
    west, south, east, north = shapely.total_bounds(reprojected(outline, crs, WGS84)).tolist()
    whole_px = _EQUATOR_M * math.cos(math.radians(north)) / max(min(raster.grid.pixel_size_m), _FINEST_M)
    zoom = max(math.ceil(math.log2(whole_px / TILE_PX) - 0.15), 0)
    side_m = _EQUATOR_M / 2**zoom
    to_mercator = Affine(side_m, 0, -_EQUATOR_M / 2, 0, -side_m, _EQUATOR_M / 2)
    (ground,) = multipolygons(transformed(reprojected(outline, crs, _MERCATOR), ~to_mercator))
    places, is_inner = _tiles_on(ground, zoom)
    lowest = max(zoom - math.ceil(math.log2(max(np.ptp(places, axis=0)) + 1)) - 1, 0)
    writer = _Writer(folder, [(zoom, x, y) for x, y in places.tolist()], lowest)

    def finish(tile: tuple[int, Array, Array | None]) -> tuple[_Key, Array]:
        (index, rgb, valid), (x, y) = tile, places[tile[0]].tolist()
        pixels: Array = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA)
        if not is_inner[index]:
            valid = _mask(ground, x, y) if valid is None else _mask(ground, x, y) & valid
        if valid is not None:  # ground that was not surveyed is not only hidden, but left out
            pixels = cv2.copyTo(pixels, valid, _CLEAR.copy())
        return (zoom, x, y), writer.write((zoom, x, y), pixels)

    with closing(in_parallel(finish, _read(raster, places, zoom, to_mercator, workers), workers)) as halves:
        for done, (key, half) in enumerate(halves, 1):
            writer.pass_up(key, half)
            progress("Imagery", done, len(places))
    return {"bounds": [[south, west], [north, east]], "levels": writer.index()}


def _tiles_on(ground: shapely.Geometry, zoom: int) -> tuple[Array, Array]:
    """Return the column and row of each tile that has some ground, and whether that is all ground."""
    shapely.prepare(ground)
    places = np.zeros((1, 2), int)
    for level in range(1, zoom + 1):
        places = (2 * places[:, None] + [[0, 0], [1, 0], [0, 1], [1, 1]]).reshape(-1, 2)
        boxes = shapely.box(*(np.hstack([places, places + 1]) << (zoom - level)).T)
        places = places[shapely.intersects(ground, boxes)]
    return places, shapely.covers(ground, shapely.box(*np.hstack([places, places + 1]).T))


def _mask(ground: shapely.Geometry, x: int, y: int) -> Array:
    part = shapely.clip_by_rect(ground, x - 0.01, y - 0.01, x + 1.01, y + 1.01)
    (part,) = multipolygons(np.array([shapely.transform(part, lambda xy: (xy - (x, y)) * TILE_PX)]))
    mask = np.zeros((TILE_PX, TILE_PX), np.uint8)
    if not part.is_empty:
        patch, left, top = painted(part, mask.shape)
        mask[top : top + patch.shape[0], left : left + patch.shape[1]] = patch * 255
    return mask


def _read(
    raster: Raster, places: Array, zoom: int, to_mercator: Affine, workers: int
) -> Iterator[tuple[int, Array, Array | None]]:
    to_raster = Transformer.from_crs(_MERCATOR, raster.grid.crs.to_2d(), always_xy=True).transform
    blocks = places >> max(zoom - _FLAT_ZOOM, 0)
    for block in groups_of(blocks[:, 1] * 2**_FLAT_ZOOM + blocks[:, 0]):
        first, size = places[block].min(axis=0), np.ptp(places[block], axis=0) + 1
        lattice = np.mgrid[0:1:3j, 0:1:3j].reshape(2, -1).T * size
        on_map = np.column_stack(to_raster(*(to_mercator @ tuple((first + lattice).T))))
        fit = np.linalg.lstsq(np.column_stack([lattice * TILE_PX, np.ones(9)]), on_map - on_map[0])[0].T
        transform = Affine.translation(*on_map[0]) @ Affine(*fit.ravel())
        grid = Grid(transform, int(size[0]) * TILE_PX, int(size[1]) * TILE_PX, raster.grid.crs)
        corners, near = (places[block] - first) * TILE_PX, raster.near(grid.outline)
        windows = np.hstack([corners, corners + TILE_PX])
        with closing(read_tiles(near if near.sheets else raster, grid, windows, workers=workers)) as tiles:
            yield from ((int(block[tile.index]), tile.rgb, tile.valid) for tile in tiles)


class _Writer:
    """Each tile is halved into its parent, which is written as soon as it has all its children."""

    def __init__(self, folder: Path, keys: list[_Key], lowest: int) -> None:
        self._folder, self._lowest = folder, lowest
        self._formats: dict[_Key, str] = {}
        self._open: dict[_Key, Array] = defaultdict(_CLEAR.copy)
        self._awaited = Counter[_Key]()
        for zoom in range(keys[0][0], lowest - 1, -1):
            (folder / str(zoom)).mkdir(parents=True)
            parents = Counter((zoom - 1, x // 2, y // 2) for _, x, y in keys)
            self._awaited += parents
            keys = list(parents)

    def write(self, key: _Key, pixels: Array) -> Array:
        """Write a tile unless it is all clear, and return it at half the size."""
        shown, name = cv2.extractChannel(pixels, 3) > 127, f"{key[0]}/{key[1]}_{key[2]}"
        if shown.any():
            self._formats[key] = "j" if shown.all() else "m"
            (self._folder / f"{name}.jpg").write_bytes(cv2.imencode(".jpg", pixels, _QUALITY)[1].tobytes())
            if self._formats[key] == "m":
                PIL.Image.fromarray(shown).save(self._folder / f"{name}.png", transparency=0, compress_level=1)
        return cv2.resize(pixels, (TILE_PX // 2, TILE_PX // 2), interpolation=cv2.INTER_AREA)

    def pass_up(self, key: _Key, half: Array) -> None:
        """Give a written tile to its parent."""
        zoom, x, y = key
        if zoom > self._lowest:
            parent, side = (zoom - 1, x // 2, y // 2), TILE_PX // 2
            self._open[parent][y % 2 * side :, x % 2 * side :][:side, :side] = half
            self._awaited[parent] -= 1
            if not self._awaited[parent]:
                self.pass_up(parent, self.write(parent, self._open.pop(parent)))

    def index(self) -> dict[int, dict[int, tuple[int, str]]]:
        """Return for each zoom and row its first column, and a letter for the format of each tile from there on."""
        rows: dict[int, dict[int, dict[int, str]]] = defaultdict(lambda: defaultdict(dict))
        for (zoom, x, y), letter in sorted(self._formats.items()):
            rows[zoom][y][x] = letter
        return {
            zoom: {
                y: (min(row), "".join(row.get(x, " ") for x in range(min(row), max(row) + 1)))
                for y, row in level.items()
            }
            for zoom, level in rows.items()
        }
