"""The least that any tool must spend: decoding every block, then one forward pass a tile, each on all cores.

Usage: floor.py RASTER MODEL TILE OVERLAP. Prints the seconds, which leave out starting Python and loading the model.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import rasterio

from geofacade.geo.tiles import plan_tiles
from geofacade.networks.runtime import load_model
from geofacade.workers import cores


def decode(path, worker):
    with rasterio.open(path) as file:
        for _, window in list(file.block_windows())[worker :: cores()]:
            pixels = np.empty((window.height, window.width, file.count), file.dtypes[0])
            file.read(window=window, out=pixels.transpose(2, 0, 1))


def main(path, model, tile_px, overlap_px):
    runtime = load_model(model, device="cpu", workers=cores()).runtime
    with rasterio.open(path) as file:
        tiles = len(plan_tiles(file.width, file.height, tile_px=tile_px, overlap_px=overlap_px))
    picture = np.random.default_rng(0).integers(0, 255, (1, *runtime.spec.input_px, 3), np.uint8)
    start = time.perf_counter()
    with rasterio.Env(GDAL_CACHEMAX=2**26), ThreadPoolExecutor(cores()) as pool:
        list(pool.map(decode, [path] * cores(), range(cores())))
        list(pool.map(lambda _: len(runtime(picture)), range(tiles)))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
