"""The peer: SAHI with Ultralytics, from a GeoTIFF to a GeoPackage.

Usage: peer_sahi.py RASTER MODEL OUTPUT DEVICE TILE OVERLAP SHRINK. Reading the raster at the model's scale through
GDAL, with an OpenVINO export as MODEL on a CPU, is the fastest that these tools go.
"""

import os
import sys

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", GDAL_NUM_THREADS="ALL_CPUS")
os.environ["OMP_NUM_THREADS"] = str(os.cpu_count())
sys.modules["openvino.tools.ovc"] = None  # its import sends a usage event

import geopandas
import rasterio
import shapely
import torch
import ultralytics.utils.torch_utils
from affine import Affine
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction


def outline(prediction):
    if prediction.mask is None:
        return shapely.box(*prediction.bbox.to_xyxy())
    rings = [ring for ring in prediction.mask.segmentation if len(ring) >= 6]
    return shapely.MultiPolygon([shapely.Polygon(zip(ring[::2], ring[1::2], strict=True)) for ring in rings])


def main(raster, model_path, output, device, tile, overlap, shrink):
    ultralytics.utils.torch_utils.NUM_THREADS = os.cpu_count()  # its default leaves one core idle
    torch.set_num_threads(os.cpu_count())
    with rasterio.open(raster) as file:
        height, width = round(file.height / shrink), round(file.width / shrink)
        picture = file.read([1, 2, 3], out_shape=(3, height, width), resampling=rasterio.enums.Resampling.average)
        transform, crs = file.transform * Affine.scale(file.width / width, file.height / height), file.crs
    if picture.dtype != "uint8":
        picture = (picture >> 8).astype("uint8")
    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=model_path, confidence_threshold=0.25, device=device, image_size=640
    )
    side, ratio = round(tile / shrink), overlap / tile
    found = get_sliced_prediction(
        picture.transpose(1, 2, 0), model, side, side, ratio, ratio, perform_standard_pred=False, verbose=0
    ).object_prediction_list
    fields = {"class": [each.category.name for each in found], "confidence": [each.score.value for each in found]}
    outlines = geopandas.GeoSeries([outline(each) for each in found]).affine_transform(transform.to_shapely())
    geopandas.GeoDataFrame(fields, geometry=outlines, crs=crs).to_file(output, layer="detections")


if __name__ == "__main__":
    main(*sys.argv[1:5], *map(float, sys.argv[5:]))
