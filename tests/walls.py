"""Drawn thermograms whose anomalies are known, and the files that hold them."""

import json
import warnings

import cv2
import numpy as np
import rasterio
import shapely

from geofacade.geo.grid import projected
from geofacade.geo.outlines import burnt

SIZE = 400, 560
BAND = shapely.box(0, 70, 560, 94)
PATCH = shapely.Point(170, 270).buffer(42)
DAMP = shapely.Point(420, 290).buffer(36)
CRACK = shapely.LineString([(250, 30), (270, 90), (255, 130), (300, 190), (290, 240), (335, 300), (330, 370)])
DEFECTS = [(BAND, 2.0), (PATCH, 3.0), (DAMP, -2.5)]


def wall(defects=DEFECTS, *, size=SIZE, soft_px=4, noise=0.06, seed=0):
    """Return °C, with a gradient from the foot to the top."""
    added = np.zeros(size, np.float32)
    for shape, kelvin in defects:
        added[burnt([shape], (0, 0, *size[::-1]))] = kelvin
    grain = np.random.default_rng(seed).standard_normal(size, np.float32) * noise
    return cv2.GaussianBlur(added, (0, 0), soft_px) + np.linspace(6.3, 5.5, size[0], dtype=np.float32)[:, None] + grain


def photograph(crack=CRACK, *, size=SIZE, seed=0):
    """Return RGB of beige render with a dark, ragged crack."""
    rng, light = np.random.default_rng(seed), np.ones(size, np.float32)
    if crack:
        points = shapely.get_coordinates(crack.segmentize(6))
        cv2.polylines(light, [np.rint(points + rng.normal(0, 0.9, points.shape)).astype(np.int32)], False, 0.25, 2)
    light = cv2.GaussianBlur(light + 0.06 * rng.standard_normal(size, np.float32), (0, 0), 0.8)
    return (light[..., None] * (205, 192, 170)).clip(0, 255).astype(np.uint8)


def with_window(celsius, box):
    """Add a window with a frame, a bar and cold glass."""
    left, top, right, bottom = map(int, box.bounds)
    celsius[top:bottom, left:right] = 7.5
    celsius[top + 7 : bottom - 7, left + 7 : right - 7] = 1.0
    celsius[top:bottom, (left + right) // 2 - 3 : (left + right) // 2 + 3] = 7.5
    return celsius


def write_tiff(path, values, **profile):
    tags = profile.pop("tags", None) or {}
    extras = {name: profile.pop(name) for name in ("units", "scales", "offsets") if name in profile}
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", "GTiff", *values.shape[::-1], 1, dtype=values.dtype, **profile) as file,
    ):
        file.write(values, 1)
        if tags:
            file.update_tags(**tags)
        for name, value in extras.items():
            setattr(file, name, (value,))
    return path


def write_labelme(path, shapes, size=SIZE):
    entries = [{"label": name, "points": shape.exterior.coords[:-1]} for name, shape in shapes]
    path.write_text(json.dumps({"imageHeight": size[0], "imageWidth": size[1], "shapes": entries}))
    return path


def in_pixels(found):
    """Return the outlines of a result in the pixels of their own pictures."""
    back = {
        view["view_id"]: np.linalg.inv(np.reshape(json.loads(view["homography"]), (3, 3)))
        for view in found.attrs["views"]
    }
    return [projected(outline, back[id_]) for outline, id_ in zip(found["outline"], found["view_id"], strict=True)]


def on(found, shape):
    """Return the one anomaly that lies on a shape in pixels."""
    (index,) = [index for index, outline in enumerate(in_pixels(found)) if outline.intersects(shape)]
    return found.iloc[index]
