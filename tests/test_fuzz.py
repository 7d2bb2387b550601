"""Damaged rasters and models give a result or a clear refusal, and nothing else."""

import json
import re

import numpy as np
import onnx
import pytest
import rasterio.shutil
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import ROOFS, paint, write_raster, write_stand_in

import geofacade
from geofacade import InputError

pytestmark = pytest.mark.filterwarnings("ignore::geofacade.GeofacadeWarning")

SCENE = paint(ROOFS[:1], size_m=(30, 30))
EXAMPLES = 40
VALUES = st.sampled_from(
    [None, True, -1, 0, 0.5, 7, 1e12, float("nan"), "", "x", "detect", "regions", "classes", "style", [], {}, ["a", 1]]
    + [[0, 0], [9, 7], [64, 96], [10**6] * 2, [[1, 2]], {"confidence": "x"}, {"": [1]}]
)
NUMBERS = st.sampled_from(["", "x", "0", "-1", "0.5", "7", "1e-30", "1e30", "99999", "nan", "inf"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    write_stand_in(folder / "model.onnx", side=160)
    rasterio.shutil.copy(write_raster(folder / "a.tif", SCENE, compress="deflate"), folder / "a.vrt", driver="VRT")
    return folder


def assert_clear(folder, raster, model="model.onnx"):
    (output := folder / "out.gpkg").unlink(missing_ok=True)
    try:
        found = geofacade.detect(folder / raster, output, model=folder / model, workers=1)
    except InputError as error:
        message = str(error)
    else:
        assert found.is_valid.all()
        return
    assert (message.endswith("."), output.exists()) == (True, False)


@settings(max_examples=EXAMPLES)
@given(st.data())
def test_a_tiff_with_a_damaged_header(folder, data):
    content = np.fromfile(folder / "a.tif", np.uint8)
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(0, 520))] = data.draw(st.integers(0, 255))
    content.tofile(folder / "b.tif")
    assert_clear(folder, "b.tif")


@settings(max_examples=EXAMPLES)
@given(st.data())
def test_a_vrt_with_other_numbers(folder, data):
    text = (folder / "a.vrt").read_text()
    name = data.draw(st.sampled_from(["xOff", "yOff", "xSize", "ySize", "band", "relativeToVRT", "rasterXSize"]))
    element = data.draw(st.sampled_from(["", "<SrcRect", "<DstRect"]))
    change = data.draw(st.sampled_from(["", f'{name}="{data.draw(NUMBERS)}"']))
    (folder / "b.vrt").write_text(re.sub(rf'({element}[^>]*? ){name}="[^"]*"', rf"\g<1>{change}", text))
    assert_clear(folder, "b.vrt")


@settings(max_examples=EXAMPLES)
@given(st.data())
def test_a_model_that_says_anything_of_itself(folder, data):
    model = onnx.load(folder / "model.onnx")
    fields = json.loads(model.metadata_props[0].value)
    fields[name := data.draw(st.sampled_from(sorted(fields)))] = data.draw(VALUES)
    if data.draw(st.integers(0, 9)) == 9:
        del fields[name]
    model.metadata_props[0].value = json.dumps(fields)
    onnx.save(model, folder / "other.onnx")
    assert_clear(folder, "a.tif", "other.onnx")
