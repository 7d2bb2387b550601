"""Write a village-sized orthophoto for timing: a real one enlarged to 5 cm pixels, RGBA, DEFLATE, tiled."""

import argparse

import cv2
import numpy as np
import rasterio
from affine import Affine

ZOOM = 2.65
BLOCK_PX = 512


def make_large_ortho(source, output, size_px=26_000):
    with rasterio.open(source) as file:
        picture = np.ascontiguousarray(file.read().transpose(1, 2, 0))
    # Light noise keeps the enlarged picture from compressing better than a real one.
    noise = np.random.default_rng(0).integers(0, 4, (BLOCK_PX, size_px, 1), dtype="uint8").repeat(3, 2)
    place = "EPSG:32645", Affine(0.05, 0, 353_000, 0, -0.05, 3_058_000)
    layout = {"tiled": True, "blockxsize": BLOCK_PX, "blockysize": BLOCK_PX, "bigtiff": "yes", "alpha": "yes"}
    packing = {"compress": "deflate", "predictor": 2, "zlevel": 1, "num_threads": "all_cpus", "photometric": "rgb"}
    with rasterio.open(output, "w", "GTiff", size_px, size_px, 4, *place, "uint8", **layout, **packing) as file:
        for top in range(0, size_px, BLOCK_PX):
            rows = min(BLOCK_PX, size_px - top)
            enlarge = np.array([[ZOOM, 0, 0], [0, ZOOM, -top]])
            band = cv2.warpAffine(picture, enlarge, (size_px, rows), borderMode=cv2.BORDER_REFLECT)
            band = cv2.cvtColor(cv2.add(band, noise[:rows]), cv2.COLOR_RGB2RGBA)
            file.write(band.transpose(2, 0, 1), window=((top, top + rows), (0, size_px)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("output")
    parser.add_argument("--size", type=int, default=26_000)
    arguments = parser.parse_args()
    make_large_ortho(arguments.source, arguments.output, arguments.size)
