"""The least that any tool must spend: decoding every block, then one forward pass a tile, each on all cores.

Usage: floor.py RASTER MODEL TILE OVERLAP PRECISION. Prints the seconds of decoding, and then of both. They leave out
starting Python and loading the model. The decoding is of the overview that has the model's scale, if there is one.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import rasterio

from geofacade.geo.tiles import plan_tiles
from geofacade.networks.runtime import load_model
from geofacade.workers import cores


def decode(path, level, worker, workers):
    with rasterio.Env(GDAL_CACHEMAX=2**26), rasterio.open(path, **level) as file:
        height, width = file.block_shapes[0]
        height *= max(2**18 // (height * width), 1)  # several strips to a call
        corners = [(y, x) for y in range(0, file.height, height) for x in range(0, file.width, width)]
        for y, x in corners[worker::workers]:
            file.read(window=((y, y + height), (x, x + width)))


def main(path, model, tile_px, overlap_px, precision):
    runtime = load_model(model, device="cpu", precision=precision, workers=cores()).runtime
    with rasterio.open(path) as file:
        tiles = len(plan_tiles(file.width, file.height, tile_px=tile_px, overlap_px=overlap_px))
        usable = [factor for factor in file.overviews(1) if factor <= tile_px / runtime.spec.tile_px]
        level, readers = {"overview_level": len(usable) - 1} if usable else {}, 1 if file.driver == "JPEG" else cores()
    picture = np.random.default_rng(0).integers(0, 255, (1, *runtime.spec.input_px, 3), np.uint8)
    start = time.perf_counter()
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(lambda worker: decode(path, level, worker, readers), range(readers)))
        print(time.perf_counter() - start)
        list(pool.map(lambda _: len(runtime(picture)), range(tiles)))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:5]), sys.argv[5])
