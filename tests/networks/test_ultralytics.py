"""Users' own models, compared with Ultralytics' own reading of them."""

import fractions
import os
import shutil
import sys
from functools import partial

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from scenes import SAMPLE, command, read, write_raster

import geofacade
from geofacade import InputError
from geofacade.geo.outlines import overlaps, trace
from geofacade.inference.decode import decode
from geofacade.networks.runtime import load_model


@pytest.fixture(scope="module")
def yolo(torch):
    from geofacade.networks.checkpoint import ultralytics

    return ultralytics().YOLO


@pytest.fixture(autouse=True)
def _exact_outlines(monkeypatch):
    """Masks are compared pixel by pixel, before the tracing simplifies them."""
    monkeypatch.setattr("geofacade.inference.decode.trace", partial(trace, simplify=False))


def tile_of(path, side=640, at=(0, 0), shrink=1):
    with rasterio.open(path) as file:
        bands = file.read(window=((at[0], at[0] + side * shrink), (at[1], at[1] + side * shrink)))
    return cv2.resize(bands.transpose(1, 2, 0), (side, side), interpolation=cv2.INTER_AREA)


def ours(runtime, rgb, confidence):
    return decode([output[0] for output in runtime(rgb[None])], runtime.spec, (0, 0, *rgb.shape[1::-1]), confidence)


def cpu(path, precision="f32"):
    return load_model(path, device="cpu", precision=precision, workers=1).runtime


def assert_agrees(found, result):
    """The same objects in the same order of score."""
    boxes = result.boxes
    if result.masks is None:
        expected, limit_px = shapely.box(*boxes.xyxy.numpy().T), 0.05
    else:
        expected, limit_px = (
            trace([(mask, 0, 0) for mask in result.masks.data.numpy().astype(np.uint8)], simplify=False),
            1.5,
        )
    shown = shapely.area(expected) > 0
    assert len(found) == shown.sum() > 5
    assert found.scores == pytest.approx(boxes.conf.numpy()[shown], abs=1e-3)
    for outline, label, score in zip(
        expected[shown], boxes.cls[shown].tolist(), boxes.conf[shown].tolist(), strict=True
    ):
        alike = found.outlines[(found.labels == label) & (np.abs(found.scores - score) < 1e-3)]
        beyond = shapely.area(shapely.difference(outline, shapely.buffer(alike, limit_px + 0.1)))
        assert beyond.min() <= 4 * (result.masks is not None)  # a random mask may have a speck that barely tops zero
        assert (np.abs(shapely.area(alike) - outline.area) < limit_px * outline.length / 2).any()


def untrained(yolo, torch, architecture, rgb, path):
    """Save a random network whose statistics fit the picture, so that it finds many different things."""
    torch.manual_seed(0)
    network = yolo(f"{architecture}.yaml").model
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.data *= 0.5
    head = network.model[-1]
    for name in ("cv3", "one2one_cv3"):
        for branch in getattr(head, name, []):
            branch[-1].bias.data[:] = -3
            branch[-1].weight.data *= 4
    with torch.no_grad():
        network.train()(torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255)
    network.names = {index: f"类 {index}" for index in range(80)}
    torch.save(
        {
            "model": network.eval(),
            "train_args": {"imgsz": len(rgb), "task": "segment" if "seg" in architecture else "detect"},
        },
        path,
    )
    return path


@pytest.mark.parametrize("architecture", ["yolov8n", "yolov8n-seg", "yolo11n", "yolo11n-seg", "yolo26n", "yolo26n-seg"])
def test_each_generation_as_pt_and_as_onnx(yolo, torch, tmp_path, architecture):
    from geofacade.networks.torch_runtime import TorchRuntime

    rgb = tile_of(SAMPLE / "village.tif")
    checkpoint = untrained(yolo, torch, architecture, rgb, tmp_path / "m.pt")
    scores = yolo(checkpoint).predict(rgb[..., ::-1].copy(), conf=0.001, device="cpu")[0].boxes.conf.numpy()
    gap = 15 + np.argmax(-np.diff(scores[15:40]))
    confidence = float(scores[gap : gap + 2].mean())
    expected = yolo(checkpoint).predict(rgb[..., ::-1].copy(), conf=confidence, device="cpu")[0]
    exported = yolo(checkpoint).export(format="onnx", simplify=False, device="cpu")
    for runtime in (cpu(checkpoint), cpu(exported), TorchRuntime.from_file(checkpoint, "cpu", half=False)):
        assert runtime.spec.classes[3] == "类 3"
        assert_agrees(ours(runtime, rgb, confidence), expected)


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("yolo11n-seg", {"dynamic": True}),
        ("yolo11n-seg", {"batch": 3}),
        ("yolo11n-seg", {"nms": True, "max_det": 5}),
        ("yolov8n", {"nms": True, "max_det": 5}),
        ("yolo26n-seg", {"nms": False, "max_det": 5}),
        ("yolo26n", {"nms": False, "max_det": 5}),
        ("yolov10n", {}),
    ],
    ids=str,
)
def test_other_ways_to_export_and_no_limit_on_objects(yolo, torch, tmp_path, architecture, options):
    rgb = tile_of(SAMPLE / "village.tif", 160, shrink=4)
    checkpoint = untrained(yolo, torch, architecture, rgb, tmp_path / "m.pt")
    head = {"nms": False} if options.get("nms") is False else {}
    expected = yolo(checkpoint).predict(rgb[..., ::-1].copy(), conf=0.001, device="cpu", **head)[0].boxes
    found = ours(
        cpu(yolo(checkpoint).export(format="onnx", simplify=False, device="cpu", **options)),
        rgb,
        float(expected.conf[60]),
    )
    assert len(found) > 10
    for outline, score in zip(found.outlines[:8], found.scores[:8], strict=True):
        alike = shapely.box(*expected.xyxy.numpy().T)[np.abs(expected.conf.numpy() - score) < 1e-3]
        assert shapely.covers(shapely.buffer(alike, 1.01, join_style="mitre"), outline).any()


@pytest.fixture(scope="module")
def stock(real_data, torch):
    return real_data / "models/stock-yolov8n-seg.pt", tile_of(
        real_data / "data/ortho/banepa.tif", at=(4200, 4200), shrink=2
    )


def test_the_stock_model_agrees_with_ultralytics_on_a_real_tile(stock, yolo):
    checkpoint, rgb = stock
    assert_agrees(
        ours(cpu(checkpoint), rgb, 0.25),
        yolo(checkpoint).predict(rgb[..., ::-1].copy(), imgsz=640, max_det=9999, device="cpu")[0],
    )


def test_an_export_that_is_wider_than_high(stock, yolo, tmp_path):
    checkpoint, rgb = shutil.copy(stock[0], tmp_path), stock[1][:384].copy()
    exported = yolo(checkpoint).export(format="onnx", imgsz=(384, 640), simplify=False, device="cpu")
    expected = yolo(checkpoint).predict(rgb[..., ::-1].copy(), imgsz=(384, 640), max_det=9999, device="cpu")[0]
    assert_agrees(ours(cpu(exported), rgb, 0.25), expected)


@pytest.mark.parametrize("model", ["stock", "buildings"])
def test_16_bits_agree_with_32(stock, model):
    path = stock[0] if model == "stock" else model
    exact, fast = (ours(cpu(path, precision), stock[1], 0.25) for precision in ("f32", "auto"))
    first, second, shared = overlaps(exact.outlines, fast.outlines)
    same = shared > 0.8 * np.maximum(shapely.area(exact.outlines[first]), shapely.area(fast.outlines[second]))
    shifts = np.abs(shapely.bounds(exact.outlines[first[same]]) - shapely.bounds(fast.outlines[second[same]]))
    assert len(fast) == pytest.approx(len(exact), rel=0.02)
    assert len(set(first[same])) > 0.95 * len(exact)
    assert np.percentile(shifts, 98) <= 2
    assert np.percentile(np.abs(exact.scores[first[same]] - fast.scores[second[same]]), 95) <= 0.03


def test_a_pt_through_the_command_touches_no_settings_of_the_users(stock, tmp_path, out):
    home = tmp_path / "home"
    home.mkdir()
    raster = write_raster(tmp_path / "a.tif", stock[1][:370].transpose(2, 0, 1))
    done = command("detect", raster, "--model", stock[0], "-o", out, env=os.environ | {"HOME": str(home)})
    assert (done.returncode, done.stderr, list(home.iterdir())) == (0, "", [])
    assert len(read(out, "detections")) > 30


class Payload:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize(
    "kind", ["a function", "a constructor that evaluates", "an unknown class", "weights alone", "cut short"]
)
def test_a_checkpoint_that_is_not_plain_layers_is_refused_with_nothing_run(yolo, torch, tmp_path, ortho, out, kind):
    marker, path = tmp_path / "ran", tmp_path / "m.pt"
    config = {"nc": 1, "activation": f"open({str(marker)!r}, 'w')", "backbone": [], "head": []}
    content, cause = {
        "a function": (Payload(os.mkdir, str(marker)), "mkdir"),
        "a constructor that evaluates": (Payload(sys.modules["ultralytics.nn.tasks"].DetectionModel, config), "safely"),
        "an unknown class": (fractions.Fraction(1, 2), "fractions.Fraction"),
        "weights alone": ({"weight": torch.zeros(1)}, "holds no Ultralytics model"),
        "cut short": (torch.zeros(999), "damaged"),
    }[kind]
    torch.save({"model": content}, path)
    if kind == "cut short":
        path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=cause):
        geofacade.detect(ortho, out, model=path, device="cpu")
    assert not marker.exists()


def test_a_checkpoint_from_the_middle_of_training(yolo, torch, tmp_path):
    network = yolo("yolov8n-seg.yaml").model
    network.args = sys.modules["ultralytics.cfg"].get_cfg()
    network.criterion = network.init_criterion()
    extras = {"best_fitness": np.float64(0.5), "train_args": {"data": tmp_path, "imgsz": 1000}, "model": None}
    torch.save({"ema": network.half(), **extras}, tmp_path / "last.pt")
    assert cpu(tmp_path / "last.pt").spec.input_px == (1024, 1024)


def test_a_pose_model_is_refused(yolo, tmp_path, ortho, out):
    yolo("yolo11n-pose.yaml").save(tmp_path / "pose.pt")
    with pytest.raises(InputError, match="boxes or masks"):
        geofacade.detect(ortho, out, model=tmp_path / "pose.pt", device="cpu")
