"""Drawn roofs with damage in known colours, and a roof model that is perfect on them."""

import numpy as np
import onnx
import shapely
from onnx import helper, numpy_helper
from rasterio.features import rasterize
from scenes import RED, SIZE_M, on_map, paint, place, save_graph, write_raster

from geofacade.networks.spec import ModelSpec

PIXEL_M = 0.125
COLOURS = {
    "roofing": RED,
    "atrium": (40, 220, 220),
    "collapse": (110, 0, 0),
    "deficiency": (255, 150, 160),
    "plant": (250, 160, 0),
    "addition": (220, 40, 220),
}


def write_scene(path, roofs, marks=(), size_m=SIZE_M, **options):
    """Write roofs with marks, each a class and a shape."""
    bands = paint(roofs, PIXEL_M, size_m)
    for name, shape in marks:
        mask = rasterize([on_map(shape)], bands.shape[1:], transform=place(PIXEL_M), dtype="uint8") > 0
        bands[:, mask] = np.array(COLOURS.get(name, name), np.uint8)[:, None]
    return write_raster(path, bands, **{"transform": place(PIXEL_M), **options})


def write_roof_stand_in(path, side=320):
    """Write a model of the bundled kind that gives each pixel the class of the nearest colour."""
    colours = np.array([(92, 117, 87), *COLOURS.values()], np.float32) / 255
    constants = {"w": np.tile(colours[..., None, None] * 50, (1, 1, 2, 2)), "b": -100 * (colours**2).sum(axis=1)}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["images", "w", "b"], ["logits"], strides=[2, 2]),
            helper.make_node("Softmax", ["logits"], ["chances"], axis=1),
        ],
        "colours",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("chances", onnx.TensorProto.FLOAT, [1, 7, side // 2, side // 2])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    spec = ModelSpec(
        task="regions",
        architecture="test",
        classes=tuple(COLOURS),
        input_px=(side, side),
        resolution_m=PIXEL_M,
        thresholds={"confidence": 0.6},
    )
    return save_graph(graph, spec.to_metadata(), path)


def street(count=24, seed=0):
    """Return small houses of many sizes, so close that a shift of 2 m puts each onto its neighbour."""
    rng = np.random.default_rng(seed)
    corners = [(8 + 6 * (n % 8), 8 + 9 * (n // 8) + rng.uniform(0, 1)) for n in range(count)]
    return [shapely.box(x, y, x + rng.uniform(3.2, 4.4), y + rng.uniform(4, 6.5)) for x, y in corners]
