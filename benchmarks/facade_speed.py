"""Time `facade` beside the plain bridge method, in one run. See docs/speed.md."""

import argparse
import os
import statistics
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import peer_bridges
import rasterio
from affine import Affine
from PIL import Image
from speed import GEOFACADE, measure
from tables import table

from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.methods.bridges import abnormal, bridges
from geofacade.facades.methods.dbscan import dbscan
from geofacade.facades.methods.view import View
from geofacade.networks.shapes import ShapeModel

API = "import sys, geofacade; geofacade.facade(*sys.argv[1:], scale=0.025, offset=-100)"
DECODE = """
import sys, rasterio
with rasterio.open(sys.argv[1]) as file:
    for _, window in file.block_windows():
        file.read(1, window=window)
"""


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def make_mosaic(frames, path):
    """Write 200 megapixels of mirrored frames, a row at a time."""
    layout = {"transform": Affine.scale(0.0085, -0.0085), "tiled": True, "compress": "deflate"}
    with rasterio.open(path, "w", "GTiff", 25_600, 8192, 1, dtype="float32", nodata=np.nan, **layout) as file:
        for row in range(16):
            strip = np.hstack([frames[(row + n) % len(frames)][:, :: (-1) ** n] for n in range(40)])
            file.write(strip, 1, window=((512 * row, 512 * row + 512), (0, 25_600)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the mosaic")
    work, house = parser.parse_args().work, Path(os.environ["GEOFACADE_DATA"], "data/thermal/house")
    paths, reading, network = (
        sorted(house.glob("*.tiff")),
        Reading(scale=0.025, offset=-100),
        ShapeModel.load("bridges"),
    )
    frames = [open_thermogram(path, reading).read((0, 0, 640, 512)) for path in paths]
    runs, agreement = {"Plain scikit-learn": [], "`bridge`": []}, []
    for celsius in frames[::9]:
        (mask, labels), seconds = timed(peer_bridges.clusters, celsius)
        runs["Plain scikit-learn"].append(seconds)
        for _ in range(3):
            runs["`bridge`"].append(timed(bridges, View(values=celsius, degrees=True), network)[1])
        others = abnormal(celsius, np.isfinite(celsius), 1)[0], peer_bridges.clusters(celsius, 1)[0]
        agreement.append((*(np.mean(mask == other) for other in others), np.mean(dbscan(mask)[mask] - 1 == labels)))
    peer = statistics.median(runs["Plain scikit-learn"])
    times = {name: statistics.median(each) for name, each in runs.items()}
    table(
        ["One frame in memory", "Seconds", "Times the peer's speed"],
        [(n, t, round(peer / t)) for n, t in times.items()],
    )
    table(["Abnormal pixels: ours and seed 0", "Seed 1 and seed 0", "DBSCAN's labels"], agreement)

    work.mkdir(parents=True, exist_ok=True)
    mosaic, output, counts = work / "wall.tif", work / "walls.gpkg", ["--scale", 0.025, "--offset", -100]
    if not mosaic.exists():
        make_mosaic(frames, mosaic)
    (photos := work / "photos").mkdir(exist_ok=True)
    for path in sorted(house.parents[1].glob("facade/cmp/images/*"))[:10]:
        Image.open(path).resize((4000, 3000)).save(photos / path.name, quality=92)
    command = [*GEOFACADE, "facade", "-o", output]
    lines = {
        "`geofacade facade`, one frame": (1, [*command, paths[1], *counts]),
        "`geofacade facade`, 45 frames": (45, [*command, house, *counts]),
        "`geofacade facade --separate`, 45 frames": (45, [*command, house, *counts, "--separate"]),
        "`geofacade.facade()`, 45 frames": (45, [sys.executable, "-c", API, house, output]),
        "`--method bridge`, 45 frames": (45, [*command, house, *counts, "--method", "bridge"]),
        "`geofacade facade`, 60 frames, each with its photograph": (
            60,
            [*command, house.with_name("campus"), "--separate"],
        ),
        "`geofacade facade`, 10 photographs of 12 megapixels": (0, [*command, photos]),
        "`geofacade facade`, a mosaic of 210 megapixels": (640, [*command, mosaic]),
        "Only decoding that mosaic": (640, [sys.executable, "-c", DECODE, mosaic]),
    }
    results = [(name, count, *measure(line, output)[:2]) for name, (count, line) in lines.items()]
    rows = [
        (name, f"{seconds:.1f}", round(count * peer / seconds) or "", f"{peak:.2f}")
        for name, count, seconds, peak in results
    ]
    table(["Whole process", "Seconds", "Times the peer's speed, by pixels", "Peak GB"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
