"""Simulate the sample facade: a thermal mosaic of one wall of the sample village, on a winter night."""

import json
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from affine import Affine

from geofacade.geo.outlines import regions, trace
from geofacade.store.schema import WALL_CRS
from geofacade.training.walls.defects import LOADS, pattern, random_build
from geofacade.training.walls.facade import photographed, sound_facade
from geofacade.training.walls.implants import LENS_BLUR_PX

HERE = Path(__file__).parent
PIXEL_M = 0.015
SIZE = 400, 712
STEP_K = 0.05


def places(openings):
    """Return each defect's class, its contrast in kelvin, and its place in pixels."""
    left, top, right, bottom = openings[-1].bounds
    damp = shapely.union_all(shapely.buffer(shapely.points([(505, 390), (535, 385), (560, 398)]), [30, 38, 24]))
    crack = shapely.LineString([(332, 30), (344, 52), (336, 70), (353, 92), (348, 112), (366, 135)])
    return [
        ("thermal_bridge", 2.0, shapely.box(0, 196, SIZE[1], 212)),
        ("air_leak", 3.0, shapely.LineString([(left, (top + bottom) / 2), (left, top), (right, top)]).buffer(6)),
        ("seepage", 1.8, damp),
        ("crack", 2.5, crack.buffer(1.5)),
    ]


def main():
    rng = np.random.default_rng(3)
    scene, build = sound_facade(SIZE, PIXEL_M, "heating", rng), random_build(rng)
    celsius, shapes = scene.celsius, []
    for kind, contrast_k, place in places(scene.openings):
        added = pattern(kind, place, build, LOADS["heating"], SIZE, PIXEL_M)
        added = cv2.GaussianBlur(added * scene.wall, (0, 0), LENS_BLUR_PX)
        added *= contrast_k / np.abs(added).max()
        celsius += added
        shapes += [(kind, outline.geoms[0]) for outline in trace(regions(np.abs(added) >= contrast_k / 2))]
    transform = Affine(PIXEL_M, 0, 0, 0, -PIXEL_M, SIZE[0] * PIXEL_M)
    packing = {"compress": "deflate", "predictor": 2}
    with rasterio.open(
        HERE / "facade.tif", "w", "GTiff", *SIZE[::-1], 1, WALL_CRS, transform, "int16", **packing
    ) as file:
        file.write(np.rint(photographed(celsius, rng) / STEP_K).astype(np.int16), 1)
        file.scales, file.units = (STEP_K,), ("degC",)
    shapes += [("window", opening) for opening in scene.openings]
    entries = [
        {"label": name, "points": np.array(outline.exterior.coords, int)[:-1].tolist()} for name, outline in shapes
    ]
    labels = {"imagePath": "facade.tif", "imageWidth": SIZE[1], "imageHeight": SIZE[0], "shapes": entries}
    (HERE / "facade.json").write_text(json.dumps(labels) + "\n")


if __name__ == "__main__":
    main()
