"""PNG masks: each pixel holds its class, and each connected patch is one object."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from geofacade.arrays import Array, Geometries
from geofacade.geo.outlines import regions, trace
from geofacade.labels.limits import check_pixels, check_specks
from geofacade.labels.photos import Photo, Pictures, Shape, blaming, picture_size

_IGNORE = 255
_MAX_CLASSES = 100


def read_masks(paths: list[Path], pictures: Pictures, names: Mapping[int, str] | None) -> list[Photo]:
    """Read masks of numbers or of colours. Zero or black is background; 255 among other numbers is not labelled."""
    found = {}
    for path in paths:
        with blaming(path):
            values = _values(path)
            present = [value for value in np.unique(values).tolist() if value]
            if len(present) > _MAX_CLASSES:
                raise ValueError(f"it has {len(present)} values, so it was smoothed or is a picture, and not a mask")
            picture = pictures.find(path, path.name, path.name.replace("_mask", ""))
            size = picture_size(picture, (values.shape[1], values.shape[0]))
            found[path] = picture, size, {value: _patches(values == value) for value in present}
    is_binary = {value for *_, patches in found.values() for value in patches} == {_IGNORE}
    photos = []
    for path, (picture, size, patches) in found.items():
        ignored = [] if is_binary else list(patches.pop(_IGNORE, []))
        with blaming(path):
            shapes = [
                Shape(_name(1 if is_binary else v, names), outline) for v, each in patches.items() for outline in each
            ]
        photos.append(
            Photo(name=(picture or path).name, source=path, picture=picture, size=size, shapes=shapes, ignored=ignored)
        )
    return photos


def mask_outline(mask: Array, column: int = 0, row: int = 0) -> shapely.Geometry:
    """Return the outline of one object's mask."""
    check_specks(mask := np.ascontiguousarray(mask > 0))
    return trace([(mask.view(np.uint8), column, row)], simplify=False)[0]


def _patches(mask: Array) -> Geometries:
    check_specks(mask)
    return trace(regions(mask), simplify=False)


def _values(path: Path) -> Array:
    with Image.open(path) as image:
        check_pixels(*image.size)
        if image.mode not in ("RGB", "RGBA", "LA"):
            return np.array(image).astype(np.int32)
        rgb = np.array(image.convert("RGB")).astype(np.int32)
    is_grey = rgb.min(axis=2) == rgb.max(axis=2)
    values: Array = np.where(is_grey, rgb[..., 0], 2**24 + rgb @ (2**16, 2**8, 1))
    return values


def _name(value: int, names: Mapping[int, str] | None) -> str:
    if value >= 2**24:
        return f"#{value - 2**24:06x}"
    if names and value not in names:
        raise ValueError(f"the value {value} is not one of the {len(names)} named classes, of which 0 is background")
    return names[value] if names else str(value)
