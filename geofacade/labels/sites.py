"""Imagery with its labels. Orthophotos and plain pictures both become sites, so that one tiler cuts and scans both."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from PIL import Image

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.grid import transformed
from geofacade.geo.raster import Raster, open_raster
from geofacade.labels.layers import Outlines, ground_near, read_area, read_map_layer
from geofacade.labels.photos import Photo, Role, blaming
from geofacade.labels.pixels import as_rgb

PICTURE_CRS = 'LOCAL_CS["Picture",UNIT["metre",1],AXIS["x",EAST],AXIS["y",NORTH]]'


@dataclass(frozen=True, kw_only=True)
class Site:
    """A raster with labels, in its CRS, that are complete inside `area`."""

    name: str
    raster: Raster
    labels: Outlines
    area: shapely.Geometry
    role: Role = "train"
    merged: bool = False
    """Whether touching buildings were labelled as one shape."""
    credit: str = ""
    photo: Photo | None = None
    marks: Outlines | None = None
    """Where the labels are roofs, what lies on them."""

    def part(self, area: shapely.Geometry, role: Role) -> Site:
        """Return the site on some of its ground, for some use."""
        return replace(self, area=area, role=role, labels=self.labels[shapely.intersects(self.labels.shapes, area)])


def map_site(
    ortho: Path, labels: Path, *, area: Path | None = None, class_field: str | None = None, complete: bool = True
) -> Site:
    """Put a GIS layer on an orthophoto.

    Unless something says where it is complete, it is taken to be so near its labels. Roof styles need not be.
    """
    raster = open_raster(ortho)
    crs = raster.grid.crs
    layer = read_map_layer(labels, crs, class_field=class_field, as_truth=True)
    outlines = layer.outlines[shapely.intersects(layer.outlines.shapes, raster.outline)]
    if not len(outlines):
        raise InputError(f"No label of {labels} lies on {ortho}. Check that each states the right coordinate system.")
    ground = read_area(area, crs) if area else layer.area if complete else raster.outline
    if ground is None:
        ground = ground_near(outlines.shapes, crs)
        message = f"{labels} does not say where it is complete, so only the ground near its labels is used. See --area."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    site = Site(name=ortho.stem, raster=raster, labels=outlines, area=raster.outline)
    return site.part(ground.intersection(raster.outline), "train")


def photo_outlines(photo: Photo, size: tuple[int, int], unit: float = 1.0) -> tuple[Outlines, shapely.Geometry]:
    """Return a photo's objects and labelled ground at another size, with y upward as on a map."""
    place = Affine.scale(unit * size[0] / photo.size[0], -unit * size[1] / photo.size[1])
    shapes = transformed(np.array([shape.outline for shape in photo.shapes], object), place)
    names, confidence = [shape.name for shape in photo.shapes], [shape.confidence for shape in photo.shapes]
    area = shapely.box(0, 0, *photo.size).difference(shapely.union_all(list(photo.ignored)))
    return Outlines(shapes, np.array(names, object), np.array(confidence)), transformed(area, place)


def photo_sites(
    photos: Sequence[Photo], folder: Path, *, resolution_m: float, long_side_px: int, pixel_m: float | None
) -> list[Site]:
    """Write each picture into a folder as a raster at the model's scale: by `pixel_m` if known, else to fit a side."""
    sites = []
    for number, photo in enumerate(photos):
        with blaming(photo.source, f"picture {photo.name}"):
            scale = pixel_m / resolution_m if pixel_m else long_side_px / max(photo.size)
            size = max(round(photo.size[0] * scale), 8), max(round(photo.size[1] * scale), 8)
            rgb = np.array(as_rgb(photo).resize(size, Image.Resampling.BILINEAR))
        path, place = folder / f"{number}.tif", Affine.scale(resolution_m, -resolution_m)
        with rasterio.open(path, "w", "GTiff", *size, 3, PICTURE_CRS, place, "uint8") as file:
            # Pure white and black are kept for collars, and a picture has none: its sky is imagery too.
            file.write(rgb.clip(3, 252).transpose(2, 0, 1))
        labels, area = photo_outlines(photo, size, resolution_m)
        sites.append(
            Site(name=photo.name, raster=open_raster(path), labels=labels, area=area, role=photo.role, photo=photo)
        )
    return sites
