"""Score `compare` on a real town and a simulated second flight of it. See docs/compare.md."""

import argparse
import os
import warnings
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine
from tables import table

import geofacade
from geofacade.geo.outlines import painted
from geofacade.geo.raster import open_raster
from geofacade.geo.reader import read_tiles

CHANGED = 40


def second_flight(ortho, buildings, damage, path, rng):
    """Write the town on turned pixels, 3.6 m off, in other light, with some houses gone and some damaged."""
    raster = open_raster(ortho)
    grid = raster.grid.at_resolution(max(raster.grid.resolution_m * 1.1, 0.1))
    middle = grid.width / 2, grid.height / 2
    grid = type(grid)(grid.transform @ Affine.rotation(4, middle), grid.width, grid.height, grid.crs)
    (tile,) = read_tiles(raster, grid, np.array([[0, 0, grid.width, grid.height]]))
    rgb, shapes = tile.rgb.copy(), grid.to_pixels(buildings.geometry.to_numpy())
    valid = np.full(rgb.shape[:2], 255, np.uint8) if tile.valid is None else tile.valid
    tree, frame = shapely.STRtree(shapes), shapely.box(0, 0, grid.width, grid.height).buffer(-200)
    fit = np.flatnonzero(shapely.contains(frame, shapes) & buildings["area_m2"].between(40, 250).to_numpy())
    gone = rng.choice(fit, CHANGED, replace=False)
    for index in gone:
        mask, left, top = painted(shapes[index].buffer(3 / grid.resolution_m), rgb.shape)
        height, width = mask.shape
        while True:
            x, y = rng.integers(grid.width - width), rng.integers(grid.height - height)
            ground = np.s_[y : y + height, x : x + width]
            is_open = not len(tree.query(shapely.box(x, y, x + width, y + height)))
            if is_open and valid[ground].all() and (rgb[ground] < 255).any(axis=2).all():
                break
        share = (cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1, None] * grid.resolution_m / 2).clip(
            0, 1
        )
        lot = rgb[top : top + height, left : left + width]
        lot[:] = share * tile.rgb[ground] + (1 - share) * lot
    sound = np.setdiff1d(np.intersect1d(fit, np.flatnonzero(buildings["condition"] == "CC0")), gone)
    worse, patches = rng.choice(sound, CHANGED, replace=False), grid.to_pixels(damage.geometry.to_numpy())
    for index, patch in zip(worse, rng.choice(patches[damage["area_m2"].between(5, 25)], CHANGED), strict=True):
        mask, x, y = painted(patch, rgb.shape)
        left, top = (
            shapely.get_coordinates(shapes[index].point_on_surface())[0] - np.divide(mask.shape[::-1], 2)
        ).astype(int)
        rows, columns = np.nonzero(mask)
        rgb[top + rows, left + columns] = tile.rgb[y + rows, x + columns]
    curves = (255 * (np.arange(256)[:, None] / 255) ** 1.15 * (1.0, 0.96, 0.9)).astype(np.uint8)
    light = cv2.resize(rng.uniform(225, 255, (12, 12, 3)).astype(np.uint8)[..., [0, 0, 0]], rgb.shape[1::-1])
    rgb = cv2.multiply(cv2.LUT(rgb, curves[None]), light, scale=1 / 255)
    valid[tile.rgb.min(axis=2) == 255] = 0 if tile.valid is None else 255  # Banepa's unmarked gaps
    valid = cv2.morphologyEx(valid, cv2.MORPH_CLOSE, np.ones((99, 99), np.uint8))
    moved = grid.transform @ Affine.translation(3 / grid.resolution_m, -2 / grid.resolution_m)
    options = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr"}
    with rasterio.open(path, "w", "GTiff", grid.width, grid.height, 3, grid.crs, moved, "uint8", **options) as file:
        file.write(rgb.transpose(2, 0, 1))
        file.write_mask(valid)
    return [set(buildings["building_id"].iloc[each]) for each in (gone, worse)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--town", default="banepa")
    arguments = parser.parse_args()
    ortho, work = Path(os.environ["GEOFACADE_DATA"], f"data/ortho/{arguments.town}.tif"), arguments.work
    work.mkdir(parents=True, exist_ok=True)
    old, new, output = (work / f"{arguments.town}-{name}.gpkg" for name in ("old", "new", "changes"))
    for path in (old, new, output):
        path.unlink(missing_ok=True)
    buildings, damage = geofacade.survey(ortho, old), geopandas.read_file(old, layer="roof_damage")
    gone, worse = second_flight(ortho, buildings, damage, new.with_suffix(".tif"), np.random.default_rng(0))
    geofacade.survey(new.with_suffix(".tif"), new)
    with warnings.catch_warnings(action="ignore"):
        changes = geofacade.compare(old, new, output)
    ids = changes["old_building_id"].map(lambda text: set(str(text).split("; ")))
    truth = np.select([ids.map(gone.intersection).astype(bool), ids.map(worse.intersection).astype(bool)], [0, 1], 2)
    verdicts = changes["change"] + np.where(
        changes["reason"].fillna("").str.contains("looks the same"), ", by its looks", ""
    )
    rows = [(name, *map(str, np.bincount(truth[verdicts == name], minlength=3))) for name in sorted(set(verdicts))]
    table([arguments.town, "Demolished", "Damaged", "Not changed"], rows)
    print("Shift:", changes.attrs["shift_m"])


if __name__ == "__main__":
    main()
