"""The timings of `facade`, `mosaic` and their kin."""

import statistics
import sys
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from tables import table

from geofacade.facades.methods.bridges import abnormal, bridges
from geofacade.facades.methods.dbscan import dbscan
from geofacade.facades.methods.view import View
from geofacade.networks.shapes import ShapeModel
from timing import peer_bridges
from timing.runs import EVERY, Job, Run, Target, measure, script, side_by_side, timed

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from frames import along, drawn_wall, write_frames
from house import COUNTS


def _celsius(path):
    with rasterio.open(path) as file:
        return (file.read(1) * COUNTS["scale"] + COUNTS["offset"]).astype(np.float32)


def _write_wall(frames, path):
    """Write 210 megapixels of mirrored frames, a row at a time."""
    layout = {"transform": Affine.scale(0.0085, -0.0085), "tiled": True, "compress": "deflate"}
    with rasterio.open(path, "w", "GTiff", 25_600, 8192, 1, dtype="float32", nodata=np.nan, **layout) as file:
        for row in range(16):
            strip = np.hstack([frames[(row + n) % len(frames)][:, :: (-1) ** n] for n in range(40)])
            file.write(strip, 1, window=((512 * row, 512 * row + 512), (0, 25_600)))


def _write_photos(source, folder):
    folder.mkdir()
    for path in sorted(source.iterdir())[:10]:
        Image.open(path).resize((4000, 3000)).save(folder / path.name, quality=92)


def _peer_seconds(frames):
    """Return the plain method's median for a frame. Print ours beside it, and how far the two agree."""
    network, rows, answers = ShapeModel.load("bridges"), [], []
    for celsius in frames:
        theirs = timed(lambda values: answers.append(peer_bridges.clusters(values)), celsius)
        ours = min(timed(bridges, View(values=celsius, degrees=True), network) for _ in range(3))
        (mask, labels), own = answers[-1], abnormal(celsius, np.isfinite(celsius), 1)[0]
        rows.append((theirs, ours, float(np.mean(mask == own)), float(np.mean(dbscan(mask)[mask] - 1 == labels))))
    table(["One frame in memory: scikit-learn", "The method `bridge`", "Same pixels", "Same clusters"], rows)
    return statistics.median(row[0] for row in rows)


def walls(inputs):
    thermal, output = inputs.data / "data/thermal", inputs.output("walls.gpkg")
    house, paths = thermal / "house", sorted(thermal.glob("house/*.tiff"))
    frames = [_celsius(path) for path in paths]
    wall = inputs.made("wall.tif", _write_wall, frames)
    photos = inputs.made("photos", _write_photos, inputs.data / "data/facade/cmp/images")
    each = _peer_seconds(frames[::9])
    lines = {
        "scikit-learn, 45 times its median frame": lambda: Run(len(paths) * each),
        "`facade`": Job("facade", [house], output, COUNTS, EVERY),
        "`facade --separate`": Job("facade", [house], output, COUNTS | {"separate": True}),
        "`facade --method bridge`": Job("facade", [house], output, COUNTS | {"method": "bridge"}),
    }
    theirs, ours, *_ = side_by_side("45 real frames of 640 × 512", lines)
    lines = {
        "`facade`, one frame": Job("facade", [paths[1]], output, COUNTS, EVERY),
        "`facade`, 60 drone frames, each with its photograph": Job("facade", [thermal / "campus"], output),
        "`facade`, 30 blurred drone frames": Job("facade", [thermal / "masonry"], output),
        "`facade`, 10 photographs of 12 megapixels": Job("facade", [photos], output),
        "`facade`, a mosaic of 210 megapixels": Job("facade", [wall], output),
        "`temperatures`, one frame": Job("temperatures", [paths[1]], inputs.output("c.tif"), COUNTS, EVERY[:2]),
        "`components`, one frame": Job("components", [paths[1]], inputs.output("parts.png"), through=EVERY[:2]),
        "`preview`, one frame": Job("preview", [paths[1]], inputs.output("preview.png"), through=EVERY),
    }
    side_by_side("Other pictures", lines, yardstick=None, rounds=1)
    yield Target("`facade` over a folder", theirs.seconds / ours.seconds, "times the peer's speed", least=50)


def _write_flight(count, folder):
    write_frames(folder, along(count, step_m=0.5), drawn_wall(length_m=count // 2 + 3))


def mosaics(inputs):
    house, output = inputs.data / "data/thermal/house", inputs.output("mosaic.tif")
    lines = {
        "OpenCV's Stitcher": partial(measure, *script("peer_stitcher.py", *sorted(house.glob("*.tiff")))),
        "`mosaic`": Job("mosaic", [house], output, COUNTS, EVERY),
    }
    theirs, ours = side_by_side("The same 45 frames", lines)
    print(f"\nThe Stitcher joined {theirs.printed} of them.")
    lines = {
        f"{count} frames": Job("mosaic", [inputs.made(f"frames-{count}", _write_flight, count)], output)
        for count in (125, 500)
    }
    side_by_side("`mosaic` of simulated frames", lines, yardstick=None, rounds=1)
    yield Target("`mosaic`", theirs.seconds / ours.seconds, "times the peer's speed", least=4)
