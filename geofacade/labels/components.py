"""A user's outlines of walls, windows and the rest: LabelMe files, masks, or polygons drawn in a GIS."""

import json
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.enums import ColorInterp
from rasterio.features import shapes as polygonised

from geofacade.errors import InputError
from geofacade.facades.components import NUMBERED, Components
from geofacade.facades.files.rasters import opened
from geofacade.facades.files.thermogram import WallPicture
from geofacade.facades.methods.view import WALL
from geofacade.geo.grid import transformed
from geofacade.geo.outlines import multipolygons
from geofacade.geo.vectors import read_features, source_file
from geofacade.labels.labelme import read_labelme
from geofacade.labels.limits import label_bytes
from geofacade.labels.photos import Pictures, blaming
from geofacade.labels.yolo import NAME_LISTS, class_names

_MASK_ENDINGS = (".png", ".tif", ".tiff", ".bmp")
_ENDINGS = (".json", *_MASK_ENDINGS, ".geojson", ".gpkg")
_MOST_PATCHES = 100_000
_UNLABELLED = 255

_Shapes = list[tuple[str, shapely.Geometry]]


def files_by_frame(folder: Path, frames: list[Path]) -> dict[Path, Path]:
    """Return the file in a folder that is named after each frame, where there is one. It may end in `_mask`."""
    files = sorted(set(folder.iterdir()), key=lambda file: file.stem.lower().endswith("_mask"), reverse=True)
    named: dict[str, list[Path]] = {}
    for file in files:
        if file.suffix.lower() in _ENDINGS:
            named.setdefault(file.stem.casefold().removesuffix("_mask"), []).append(file)
    pairs = ((frame, [f for f in named.get(frame.stem.casefold(), []) if not f.samefile(frame)]) for frame in frames)
    return {frame: min(found, key=lambda f: _ENDINGS.index(f.suffix.lower())) for frame, found in pairs if found}


def read_components(source: Path, picture: WallPicture) -> Components:
    """Read the components of one picture. They may have been drawn on it at another size."""
    path, content = source_file(source), {}
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if path.suffix.lower() == ".json":
        with blaming(path):
            content = dict(json.loads(label_bytes(path)))
    if path.suffix.lower() in _MASK_ENDINGS:
        shapes, size = _from_mask(path)
    elif "shapes" in content:
        photo = read_labelme(path, content, Pictures([]))
        shapes, size = [(shape.name, shape.outline) for shape in photo.shapes], photo.size
    else:
        shapes, size = _from_layer(source, picture), picture.size
    across, down = np.divide(picture.size, size)
    if not math.isclose(across, down, rel_tol=0.02):
        raise InputError(
            f"{path} is {size[0]} × {size[1]} pixels, and {picture.path.name} is {picture.size[0]} × "
            f"{picture.size[1]}. Draw the components on that picture itself."
        )
    shapes = [(name, transformed(outline, Affine.scale(across, down))) for name, outline in shapes]
    if not any(outline.intersects(shapely.box(0, 0, *picture.size)) for _, outline in shapes):
        raise InputError(f"{path} marks nothing on {picture.path.name}. Outline its wall, or leave --components out.")
    return Components.of(shapes, picture.size)


def _from_mask(path: Path) -> tuple[_Shapes, tuple[int, int]]:
    with opened(path) as mask:
        is_rgb = mask.colorinterp[:3] == (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
        if is_rgb and np.ptp(mask.read([1, 2, 3], out_shape=(3, 256, 256)), axis=0).any():
            raise InputError(
                f"{path} is in colours, which name no class. Save it with 1 for wall, 2 for window and so on."
            )
        patches = list(islice(_patches(mask), _MOST_PATCHES + 1))
        size = mask.width, mask.height
    values = {value for value, _ in patches}
    listed = class_names([path.with_name(name) for name in NAME_LISTS if path.with_name(name).is_file()])
    names = (
        {_UNLABELLED: WALL}
        if values == {_UNLABELLED}
        else {_UNLABELLED: "other"} | (listed or dict(enumerate(NUMBERED)))
    )
    if (unknown := values - names.keys()) or len(patches) > _MOST_PATCHES:
        cause = f"has the value {min(unknown):g}, which names no class" if unknown else "is all specks"
        raise InputError(
            f"{path} {cause}. Save it unsmoothed, in black and white or with 1 for wall, 2 for window and 3 for door, "
            "or list its classes in classes.txt beside it."
        )
    return [(names[int(value)], outline) for value, outline in patches], size


def _patches(mask: rasterio.io.DatasetReader) -> Iterator[tuple[float, shapely.Geometry]]:
    # GDAL reads a band row by row, but no band of 64 bits.
    band = mask.read(1, out_dtype="float32") if mask.dtypes[0].endswith(("64", "uint32")) else rasterio.band(mask, 1)
    for geometry, value in polygonised(band, transform=mask.transform):
        if value:
            yield value, transformed(shapely.geometry.shape(geometry), ~mask.transform)


def _from_layer(source: Path, picture: WallPicture) -> _Shapes:
    frame = read_features(source, preferred=["components"])
    field = next((name for name in frame.columns if name.lower() in ("class", "component", "label")), None)
    names = [WALL] * len(frame) if field is None else frame[field].fillna(WALL).astype(str).tolist()
    outlines = multipolygons(shapely.force_2d(frame.geometry.to_numpy()))
    # QGIS lays a picture that has no place below the x axis.
    is_below = len(outlines) and shapely.total_bounds(outlines)[1::2].sum() < 0
    to_pixels = ~picture.transform if picture.transform else Affine.scale(1, -1 if is_below else 1)
    return [pair for pair in zip(names, transformed(outlines, to_pixels), strict=True) if not pair[1].is_empty]
