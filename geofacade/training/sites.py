"""Labelled orthophotos, and which of their ground is for training, tuning or scoring."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from geofacade.arrays import Geometries
from geofacade.geo.raster import Raster, open_raster
from geofacade.geo.vectors import read_polygons

Role = Literal["train", "tune", "score"]


@dataclass(frozen=True)
class Site:
    """An orthophoto with buildings, in its CRS, that are labelled completely inside `area`."""

    name: str
    raster: Raster
    buildings: Geometries
    area: shapely.Geometry
    merged: bool = False
    """Whether touching buildings were labelled as one shape."""


def load_sites(orthophotos: Path, splits: Path, role: Role) -> list[Site]:
    """Load the labelled ground that a splits file gives to one role.

    A site's labels are `NAME.gpkg` beside its orthophoto, with the layers `buildings` and `area`, or else
    `NAME.buildings.geojson` and `NAME.area.geojson` beside the splits file.
    """
    sites = []
    for name, split in tomllib.loads(splits.read_text(encoding="utf-8")).items():
        package = orthophotos / f"{name}.gpkg"
        files = {
            layer: package if package.exists() else splits.with_name(f"{name}.{layer}.geojson")
            for layer in ("buildings", "area")
        }
        if not files["area"].exists():
            continue
        raster = open_raster(orthophotos / f"{name}.tif")
        grid = raster.grid
        labels = {layer: read_polygons(path, grid.crs, layers=[layer]) for layer, path in files.items()}
        held = {
            use: grid.to_map(shapely.box(*np.multiply(split[use], [grid.width, grid.height] * 2)))
            for use in ("tune", "score")
            if use in split
        }
        area = shapely.union_all(labels["area"])
        if role == "train":
            area = area.difference(shapely.union_all(list(held.values())))
        else:
            area = area.intersection(held.get(role, shapely.Polygon()))
        if not shapely.buffer(
            grid.to_pixels(area), -1
        ).is_empty:  # rounding leaves slivers where two boxes share an edge
            buildings = labels["buildings"][shapely.intersects(labels["buildings"], area)]
            sites.append(Site(name, raster, buildings, area, split.get("merged", False)))
    return sites
