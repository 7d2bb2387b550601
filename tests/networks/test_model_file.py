import json
import os
import platform
import subprocess
import sys

import numpy as np
import onnx
import pytest
import rasterio
from scenes import SAMPLE

import geofacade
from geofacade import InputError
from geofacade.networks import eight_bits, runtime
from geofacade.networks.runtime import load_model, model_path


def test_bundled_models_are_small_and_carry_their_cards():
    listed = geofacade.models()
    assert 0 < sum(model.path.stat().st_size for model in listed) < 50e6
    assert all({"training_data", "scores", "licence", "credit"} <= set(model.card) for model in listed)


def test_every_weight_comes_back_from_the_file_even_if_some_are_identical(torch, tmp_path):
    from geofacade.networks.model_file import load_network, save_model
    from geofacade.networks.roofnet import RoofNet

    network, spec = RoofNet(), load_network(model_path("buildings"))[1]
    save_model(network, spec, tmp_path / "m.onnx")
    loaded, loaded_spec = load_network(tmp_path / "m.onnx")
    assert loaded_spec == spec
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_torch_in_batches_agrees_with_openvino(torch, device):
    from geofacade.networks.torch_runtime import TorchRuntime

    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    for name in sorted(runtime.bundled_models().keys() - {"bridges", "style"}):
        reference = load_model(name, device="cpu", precision="f32", workers=1).runtime
        with rasterio.open(SAMPLE / "village.tif") as file:
            windows = [((0, reference.spec.input_px[0]), (x, x + reference.spec.input_px[1])) for x in (0, 700)]
            pictures = np.stack([file.read(window=window).transpose(1, 2, 0) for window in windows])
        outputs = TorchRuntime.from_file(model_path(name), device, half=device == "cuda")(pictures)
        for picture, *answers in zip(pictures, *outputs, strict=True):
            for ours, (theirs,) in zip(answers, reference(picture[None]), strict=True):
                error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
                assert error < (0.01 if device == "cuda" else 1e-4), name


def test_ultralytics_leaves_the_process_as_it_was(torch):
    script = """
import numpy, PIL.Image
before = PIL.Image.open, numpy.get_printoptions()
from geofacade.networks.checkpoint import ultralytics
ultralytics()
assert before == (PIL.Image.open, numpy.get_printoptions())
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_auto_takes_cuda_only_for_a_model_that_can_use_it(monkeypatch, stand_in, tmp_path):
    monkeypatch.setattr(runtime, "_has_cuda", lambda: True)
    model = onnx.load(stand_in)
    onnx.helper.set_model_props(model, {"task": "detect", "names": "{0: 'a'}", "imgsz": "[640, 640]"})
    onnx.save(model, tmp_path / "plain.onnx")
    paths = model_path("buildings"), tmp_path / "m.pt", tmp_path / "plain.onnx"
    assert [runtime.resolved("auto", path) for path in paths] == ["cuda", "cuda", "cpu"]


def test_what_needs_torch_or_a_gpu_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(runtime, "_has_torch", lambda: False)
    (tmp_path / "m.pt").touch()
    for name, device in ((tmp_path / "m.pt", "auto"), ("buildings", "cuda")):
        with pytest.raises(InputError, match="Install the torch extra"):
            load_model(name, device=device, workers=1)


@pytest.mark.parametrize("name", ["building", "yolov8n-seg.pt"])
def test_a_misspelt_name_is_refused_and_not_fetched(name):
    with pytest.raises(InputError, match=r"neither a file nor a bundled model \(.*buildings, .*damage, .*style\)"):
        load_model(name, workers=1)


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({}, "lacks the metadata"),
        ({"geofacade": json.dumps({"format": 99})}, "newer geofacade"),
        ({"task": "obb"}, "boxes or masks"),
        ({"task": "detect", "names": "print(1)", "imgsz": "[640, 640]"}, "lacks the metadata"),
        ({"task": "detect", "names": "{0: 'a'}", "imgsz": "[640, 640]"}, "outputs of a YOLO"),
        (None, "cannot be read as an ONNX model"),
    ],
)
def test_onnx_files_that_cannot_be_run(tmp_path, stand_in, metadata, cause):
    model = onnx.load(stand_in)
    onnx.helper.set_model_props(model, metadata or {})
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString()[: 100 if metadata is None else None])
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "m.onnx", device="cpu", workers=1)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 processor")
@pytest.mark.parametrize(("bits", "agrees"), [(7, True), (8, False)])
def test_an_older_processor_needs_kernels_of_7_bits(bits, agrees):
    script = f"""
import numpy, rasterio
from geofacade.networks import openvino_runtime, runtime
openvino_runtime.fastest_arithmetic = lambda: ("f32", {bits})
picture = rasterio.open({str(SAMPLE / "village.tif")!r}).read()[:, :1280:2, :1280:2].transpose(1, 2, 0)[None]
exact, fast = (runtime.load_model("buildings", precision=p, workers=1, device="cpu").runtime for p in ("f32", "auto"))
print(numpy.mean((exact(picture)[0] > 0) != (fast(picture)[0] > 0)))
"""
    older = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert (float(subprocess.check_output([sys.executable, "-c", script], env=older)) < 0.002) == agrees


def test_coarse_kernels_keep_their_sums():
    kernel = np.random.default_rng(0).normal(0, 20, (64, 32, 3, 3)).astype(np.float32)
    errors = eight_bits._balanced(kernel) - kernel
    assert np.abs(errors.sum(axis=(1, 2, 3))).max() <= 0.501
    assert np.abs(errors.sum(axis=(2, 3))).max() <= 1.001


def test_8_bits_agree_with_f32_on_real_roofs(real_data, tmp_path):
    ortho = real_data / "data/ortho/banepa.tif"
    exact, fast = (
        geofacade.detect(ortho, tmp_path / f"{p}.gpkg", model="buildings", precision=p) for p in ("f32", "auto")
    )
    pairs = exact.set_geometry(exact.representative_point()).sjoin(fast)
    assert len(fast) == pytest.approx(len(exact), rel=0.02)
    assert len(pairs) > 0.95 * len(exact)
    assert (pairs["confidence_left"] - pairs["confidence_right"]).abs().quantile(0.95) <= 0.03
