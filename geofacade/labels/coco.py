"""COCO: one JSON file for many pictures, with polygons, run-length masks or boxes."""

from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import shapely
from faster_coco_eval import mask as run_lengths

from geofacade.geo.outlines import multipolygons
from geofacade.labels.limits import check_pixels
from geofacade.labels.masks import mask_outline
from geofacade.labels.photos import Photo, Pictures, Shape, blaming, checked, picture_size, polygon


def read_coco(path: Path, content: dict[str, Any], pictures: Pictures) -> list[Photo]:
    """Read a data set. A crowd is ground that is not labelled."""
    with blaming(path):
        classes = {category["id"]: category["name"] for category in content["categories"]}
        images, entries = {image["id"]: image for image in content["images"]}, list(content["annotations"])
    files, sizes = {}, {}
    for key, image in images.items():
        with blaming(path, f"image {key}"):
            files[key] = pictures.find(path, image["file_name"])
            sizes[key] = picture_size(files[key], (image.get("width") or 0, image.get("height") or 0))
    shapes: dict[object, tuple[list[Shape], list[Shape]]] = {key: ([], []) for key in images}
    for number, entry in enumerate(entries, 1):
        with blaming(path, f"annotation {entry.get('id', number) if isinstance(entry, dict) else number}"):
            for key, known in (("image_id", images), ("category_id", classes)):
                if entry[key] not in known:
                    raise ValueError(f"its {key} {entry[key]!r} is not listed")
            size, is_box = sizes[entry["image_id"]], not entry.get("segmentation")
            name, confidence = classes[entry["category_id"]], float(entry.get("score", 1))
            shape = checked(name, _outline(entry, size), size, is_box=is_box, confidence=confidence)
            shapes[entry["image_id"]][bool(entry.get("iscrowd"))].append(shape)
    return [
        Photo(
            name=PureWindowsPath(image["file_name"]).name,
            source=path,
            picture=files[key],
            size=sizes[key],
            shapes=shapes[key][0],
            ignored=[crowd.outline for crowd in shapes[key][1]],
        )
        for key, image in images.items()
    ]


def _outline(entry: dict[str, Any], size: tuple[int, int]) -> shapely.Geometry:
    drawn = entry.get("segmentation")
    if not drawn:
        x, y, width, height = map(float, entry["bbox"])
        return shapely.box(x, y, x + width, y + height)
    if isinstance(drawn, list):  # tools leave stray strokes of two points beside the real rings
        rings = [ring for ring in drawn if len(ring) > 4] or drawn
        return shapely.union_all(multipolygons(np.array([polygon(ring) for ring in rings])))
    if tuple(drawn["size"]) != size[::-1]:
        raise ValueError("its mask is not the size of its picture")
    check_pixels(*size)
    if isinstance(counts := drawn["counts"], list):
        if min(counts) < 0 or sum(counts) != size[0] * size[1]:
            raise ValueError("its run lengths do not add up to its picture")
        mask = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size).T
    else:
        mask = run_lengths.decode(drawn)
    return mask_outline(mask)
