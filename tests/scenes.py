"""Drawn scenes with known answers, a model that is perfect on them, and an independent reader of results."""

import subprocess
import sys
import warnings
from pathlib import Path

import cv2
import geopandas
import numpy as np
import onnx
import pyogrio
import rasterio
import shapely
from affine import Affine
from onnx import helper, numpy_helper
from rasterio.features import rasterize
from shapely import affinity

from geofacade.networks.spec import ModelSpec

SAMPLE = Path(__file__).parents[1] / "sample_data"
UTM = "EPSG:32632"
EAST, NORTH = 500_000, 6_651_400  # 60° north
SIZE_M = 200, 150
RED, GREEN = (200, 60, 50), (70, 120, 60)

# In metres east and south of the scene's corner. At 0.2 m a pixel, the seams run at 100 m and 75 m.
ROOFS = [
    shapely.box(10, 10, 20, 20),
    shapely.box(85, 62, 115, 88) - shapely.box(95, 71, 105, 79),
    shapely.box(20, 120, 190, 130),
    shapely.box(140, 20, 170, 30) | shapely.box(140, 20, 150, 50),
    affinity.rotate(shapely.box(30, 60, 55, 72), 30),
]


# Runs a command, and reports each connection or child process that it tries, and the heavy modules that it loaded.
WATCHED = """
import runpy, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen", "os.fork"):
        print("SIDE EFFECT", event, arguments, file=sys.stderr)
        raise OSError(event)

sys.addaudithook(watch)
try:
    runpy.run_module("geofacade", run_name="__main__")
finally:
    print(sorted({"torch", "ultralytics", "openvino_telemetry", "numpy"} & set(sys.modules)), file=sys.stderr)
"""


def place(pixel_m=0.2):
    return Affine(pixel_m, 0, EAST, 0, -pixel_m, NORTH)


def on_map(shape):
    return affinity.affine_transform(shape, [1, 0, 0, -1, EAST, NORTH])


def paint(roofs, pixel_m=0.2, size_m=SIZE_M):
    """Return red roofs on green ground, as bands of rows."""
    return paint_grid(
        [on_map(roof) for roof in roofs], place(pixel_m), [round(side / pixel_m) for side in size_m[::-1]]
    )


def paint_grid(shapes, transform, shape):
    mask = rasterize(shapes, tuple(shape), transform=transform, dtype="uint8") if shapes else np.zeros(shape, "uint8")
    return np.array([GREEN, RED], np.uint8).T[:, mask]


def write_raster(path, bands, transform=None, crs=UTM, driver="GTiff", mask=None, **profile):
    count, height, width = bands.shape
    after = {name: profile.pop(name) for name in ("colorinterp", "descriptions") if name in profile}
    colormap, transform = profile.pop("colormap", None), place() if transform is None else transform or None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(path, "w", driver, width, height, count, crs, transform, bands.dtype, **profile) as file:
            for name, value in after.items():
                setattr(file, name, value)
            file.write(bands)
            if colormap:
                file.write_colormap(1, colormap)
            if mask is not None:
                file.write_mask(mask)
    return path


def write_polygons(path, shapes, crs=UTM, layer=None, dataset_options=None, **fields):
    geopandas.GeoDataFrame(fields, geometry=[on_map(shape) for shape in shapes], crs=UTM).to_crs(crs).to_file(
        path, layer=layer, dataset_options=dataset_options
    )
    return path


def write_stand_in(path, classes=("building",), side=640):
    """Write a model of the bundled kind that calls every pixel roof that is more red than green."""
    weights = np.zeros((2, 3, 2, 2), np.float32)
    weights[0, 0], weights[0, 1] = 25, -25
    constants = {"w": weights, "b": np.array([-17.6, -20], np.float32)}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["images", "w", "b"], ["maps"], strides=[2, 2])],
        "red-roofs",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, side, side])],
        [helper.make_tensor_value_info("maps", onnx.TensorProto.FLOAT, [1, 2, side // 2, side // 2])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    thresholds = {"confidence": 0.5, "seed": 0.5, "roof": 0.5}
    spec = ModelSpec(
        task="maps",
        architecture="test",
        classes=classes,
        input_px=(side, side),
        resolution_m=0.2,
        thresholds=thresholds,
    )
    return save_graph(graph, spec.to_metadata(), path)


def save_graph(graph, metadata, path):
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def read(path, layer="buildings"):
    """Read a layer with GDAL, as rows that also hold `fid` and `geometry`."""
    about, fids, shapes, columns = pyogrio.raw.read(path, layer=layer, return_fids=True, datetime_as_string=True)
    rows = [{"fid": fid, "geometry": None} for fid in fids.tolist()]
    for row, shape in zip(rows, () if shapes is None else shapely.from_wkb(shapes), strict=False):
        row["geometry"] = shape
    for name, kind, column in zip(about["fields"], about["dtypes"], columns, strict=True):
        whole = {"i": int, "b": bool}.get(kind[0])  # one null makes floats of a column
        for row, value in zip(rows, column.tolist(), strict=True):
            row[name] = None if value != value else whole(value) if whole else value
    return rows


def layers_of(path):
    return pyogrio.list_layers(path)[:, 0].tolist()


def iou(a, b):
    return a.intersection(b).area / a.union(b).area


def assert_same(found, truth, least_iou=0.93):
    """Each true shape is found exactly once, and nothing else is."""
    found = list(found)
    assert len(found) == len(truth)
    assert all(shape.is_valid for shape in found)
    for shape in truth:
        assert max(iou(shape, other) for other in found) >= least_iou


def assert_roofs(frame, roofs=ROOFS, least_iou=0.93):
    assert_same(
        (frame if frame.crs == UTM else frame.to_crs(UTM)).geometry, [on_map(roof) for roof in roofs], least_iou
    )


def command(*arguments, **options):
    line = [sys.executable, "-m", "geofacade", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, encoding="utf-8", check=False, **options)


def textured(bands, seed):
    """Add light and shade that leave red and green as far apart as they were."""
    coarse = np.random.default_rng(seed).uniform(-35, 35, (bands.shape[1] // 40, bands.shape[2] // 40))
    return (bands + cv2.resize(coarse, bands.shape[:0:-1])).astype(np.uint8)
