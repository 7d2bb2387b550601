"""Through each command that finds objects: seams, neighbours, shapes and crowds give each roof once and whole."""

import numpy as np
import onnx
import pytest
import shapely
from onnx import numpy_helper
from scenes import assert_roofs, paint, write_raster
from shapely import affinity

import geofacade
from geofacade import InputError

SLANTING = affinity.rotate(shapely.box(20, 40, 70, 48), 45)

# In metres, at 0.2 m a pixel. With tiles of 640 and an overlap of 128 the seams run at 115.2 m, and with 64 at 121.6.
SCENES = {
    "across a seam": ([shapely.box(60, 20, 180, 34)], (260, 60)),
    "on the corner of four tiles": ([shapely.box(100, 100, 136, 136)], (260, 260)),
    "a range of 1,500 pixels": ([shapely.box(10, 20, 310, 32)], (340, 60)),
    "slanting neighbours": ([SLANTING, affinity.translate(SLANTING, 14, 0)], (100, 100)),
    "a crowd of 400": (
        [shapely.box(x, y, x + 4, y + 4) for x in range(2, 122, 6) for y in range(2, 122, 6)],
        (126, 126),
    ),
}


@pytest.fixture(scope="module")
def model(stand_in, tmp_path_factory):
    """The stand-in, which here takes blue for the edge of a roof."""
    graph = onnx.load(stand_in)
    weights, biases = (numpy_helper.to_array(tensor).copy() for tensor in graph.graph.initializer)
    weights[1, 2], biases[1] = 10, -20
    for tensor, values in zip(graph.graph.initializer, (weights, biases), strict=True):
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    onnx.save(graph, path := tmp_path_factory.mktemp("model") / "edges.onnx")
    return path


@pytest.fixture(params=["survey", "detect", "batch"])
def find(request, model, tmp_path, out):
    def run(bands):
        raster = write_raster(tmp_path / "a.tif", bands)
        if request.param == "detect":
            return geofacade.detect(raster, out, model=model, tile=640, overlap=128)
        if request.param == "survey":
            return geofacade.survey(raster, out, building_model=model)
        return geofacade.refresh(geofacade.batch(raster, tmp_path / "county", building_model=model, workers=1).county)

    return run


@pytest.mark.parametrize("scene", SCENES)
def test_each_roof_comes_once_and_whole(find, scene):
    roofs, size_m = SCENES[scene]
    assert_roofs(find(paint(roofs, size_m=size_m)), roofs, 0.9)


def test_two_roofs_that_share_a_wall(find):
    roofs = [shapely.box(100, 10, 118, 30), shapely.box(118, 10, 136, 30)]
    bands = paint(roofs, size_m=(260, 40))
    bands[2, 50:150, 588:592] = np.uint8(255)
    assert_roofs(find(bands), roofs)


@pytest.mark.parametrize("option", ["model", "building_model", "roof_model", "style_model"])
def test_a_misspelt_model_is_refused(ortho, out, option):
    with pytest.raises(InputError, match="neither a file nor a bundled model"):
        (geofacade.detect if option == "model" else geofacade.survey)(ortho, out, **{option: "yolov8n-seg.pt"})
    assert not out.exists()
