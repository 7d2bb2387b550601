"""LabelMe: one JSON file for each picture."""

import base64
import io
import math
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import shapely
from PIL import Image

from geofacade.labels.limits import check_coordinates, check_pixels, check_scribble
from geofacade.labels.masks import mask_outline
from geofacade.labels.photos import Photo, Pictures, Shape, blaming, checked, picture_size, polygon

_STROKE_PX = 5  # half the width that LabelMe's own exporters give to lines and points


def read_labelme(path: Path, content: dict[str, Any], pictures: Pictures) -> Photo:
    """Read every type of shape. Shapes with one label and group are one object."""
    with blaming(path):
        named = PureWindowsPath(content.get("imagePath") or path.name)
        # A picture that was renamed with its label file, or that is inside it, is surer than the name that it had.
        file = pictures.find(path, path.name) or (None if content.get("imageData") else pictures.find(path, str(named)))
        picture = file or (base64.b64decode(content["imageData"]) if content.get("imageData") else None)
        stated = content.get("imageWidth") or 0, content.get("imageHeight") or 0
        size = Image.open(io.BytesIO(picture)).size if isinstance(picture, bytes) else picture_size(picture, stated)
        entries = list(content["shapes"])
    groups: dict[object, list[Shape]] = {}
    for number, entry in enumerate(entries, 1):
        with blaming(path, f"shape {number}"):
            is_box, confidence = entry.get("shape_type") == "rectangle", float(entry.get("score") or 1)
            shape = checked(entry["label"], _outline(entry), size, is_box=is_box, confidence=confidence)
            key = number if entry.get("group_id") is None else (shape.name, entry["group_id"])
            groups.setdefault(key, []).append(shape)
    objects = [parts[0] if len(parts) == 1 else _joined(parts, size) for parts in groups.values()]
    shapes = [shape for shape in objects if shape.name not in ("__ignore__", "_background_")]
    ignored = [shape.outline for shape in objects if shape.name == "__ignore__"]
    return Photo(
        name=file.name if file else named.name, source=path, picture=picture, size=size, shapes=shapes, ignored=ignored
    )


def _joined(parts: list[Shape], size: tuple[int, int]) -> Shape:
    outline = shapely.union_all([part.outline for part in parts])
    return checked(parts[0].name, outline, size, confidence=max(part.confidence for part in parts))


def _outline(entry: dict[str, Any]) -> shapely.Geometry:
    points = np.array(entry["points"], float).reshape(-1, 2)
    check_coordinates(points)
    match entry.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle" | "rotation":
            return polygon(entry["points"])
        case "rectangle":
            return shapely.box(*points.min(axis=0), *points.max(axis=0))
        case "circle":
            return shapely.Point(points[0]).buffer(math.dist(points[0], points[1]))
        case "line" | "linestrip" if len(points) > 1:
            check_scribble(points)
            return shapely.LineString(points).buffer(_STROKE_PX, cap_style="flat")
        case "point" | "points" | "line" | "linestrip":
            return shapely.union_all(shapely.buffer(shapely.points(points), _STROKE_PX))
        case "mask":
            mask = Image.open(io.BytesIO(base64.b64decode(entry["mask"])))
            check_pixels(*mask.size)
            return mask_outline(np.array(mask.convert("L")), int(points[0, 0]), int(points[0, 1]))
        case other:
            raise ValueError(f"the shape type {other!r} is unknown")
