"""The recipes, the networks and the losses for pictures of walls."""

from pathlib import Path

import numpy as np
import pytest
import shapely
from walls import PATCH, on, wall

import geofacade
from geofacade import InputError
from geofacade.facades.inputs import masked_wall
from geofacade.facades.recognition import CRACK_CLASSES, PHOTO_CLASSES
from geofacade.labels.photos import Photo, Shape
from geofacade.networks.openvino_runtime import read_spec
from geofacade.training.facades.legend import Legend

pytestmark = pytest.mark.usefixtures("torch")

QUICK = {"steps": 2, "batch": 2, "patience": 0, "device": "cpu"}


@pytest.mark.parametrize(
    ("recipe", "score", "method"),
    [
        ("interference", "wall_iou", "default"),
        ("defects", "seepage_map50", "two-stage"),
        ("hollows", "hollow_map50", "hollow-network"),
    ],
)
def test_a_thermal_network_is_refined_and_then_used(recipe, score, method, thermograms, tmp_path, out):
    done = geofacade.train(recipe, thermograms, tmp_path / "mine.onnx", credit="Our own frames.", **QUICK)
    assert (done.card["scores"][score] > 0.8, done.card["credit"].endswith("Our own frames.")) == (True, True)
    found = geofacade.facade(thermograms / "0.tif", out, models=done.model, method=method, conditions="sunlit")
    assert method != "default" or on(found, PATCH)["class"] == "hollow"
    assert sorted(path.name for path in done.plots.iterdir())[:2] == ["confusion.png", "loss.png"]


@pytest.mark.parametrize(("recipe", "score"), [("components", "wall_iou"), ("cracks", "crack_map50")])
def test_a_network_for_photographs_is_refined_and_then_used(recipe, score, photographs, tmp_path, out):
    done = geofacade.train(recipe, photographs, tmp_path / "mine.onnx", **QUICK)
    assert done.card["scores"][score] > 0.8
    assert (
        geofacade.facade(photographs / "0.jpg", out, models=[done.model]).attrs["views"][0]["examined_fraction"] > 0.8
    )


def test_each_addition_of_the_two_stage_paper_can_be_switched_off(thermograms, tmp_path):
    from geofacade.networks.model_file import load_network

    without = "features, attention,dice,boundary,superpixels"
    plain = geofacade.train("interference", thermograms, tmp_path / "a.onnx", without=without, **QUICK)
    network, spec = load_network(plain.model)
    assert spec.architecture == "deeplab-no-features-no-attention"
    assert not any(name.startswith(("features", "attention")) for name in network.state_dict())
    unmasked = geofacade.train("defects", thermograms, tmp_path / "b.onnx", without=["mask"], **QUICK)
    assert (read_spec(unmasked.model).masked, unmasked.card["training"].endswith("without mask")) == (False, True)


@pytest.mark.parametrize("architecture", ["maskrcnn-resnet18", "yolact-resnet18"])
def test_the_comparison_networks_train_and_run_without_torch(architecture, thermograms, tmp_path):
    from geofacade.networks.openvino_runtime import OpenVinoRuntime
    from geofacade.networks.torch_runtime import TorchRuntime

    path = geofacade.train("hollows", thermograms, tmp_path / "m.onnx", architecture=architecture, **QUICK).model
    pictures = masked_wall(wall(size=(256, 320)), np.ones((256, 320), bool))[None]
    ours, torchs = OpenVinoRuntime(path, f32=True, streams=1), TorchRuntime.from_file(path, "cpu", half=False)
    scores, expected = (np.sort(runtime(pictures)[0][0, 4]) for runtime in (ours, torchs))
    assert (scores.max() > 0, scores) == (True, pytest.approx(expected, abs=1e-3))


@pytest.mark.parametrize(("levels", "layers"), [("3", [4]), ("4", [6]), ("34", [4, 6])])
def test_c2fpsa_lies_where_it_is_asked_for(levels, layers):
    from geofacade.networks.architectures import build_network

    network = build_network(f"yolov8n-seg-psa{levels}", 1)
    assert [number for number, layer in enumerate(network.model) if type(layer).__name__ == "C2fPSA"] == layers


def test_the_losses(torch):
    from geofacade.training.chips import Chip
    from geofacade.training.losses.classes import class_loss

    legend = Legend(("other", "wall", "door"))
    codes, rgb = np.ones((32, 32), np.uint8), np.zeros((32, 32, 3), np.uint8)
    codes[:, 16:], rgb[:, 16:] = legend.code("other", "door"), 200
    additions = {"dice", "boundary", "superpixels"}

    def loss(found, *used):
        logits = 9 * torch.nn.functional.one_hot(torch.from_numpy(found).long(), 3).permute(2, 0, 1)[None]
        targets, judge = class_loss(legend, additions - set(used))
        return judge(lambda _: logits, torch.zeros(1, 3, 32, 32), targets([Chip(rgb, codes)])).item()

    right = np.where(codes == 1, 1, 0)
    allowed, at_edge, within = np.where(codes == 1, 1, 2), right.copy(), right.copy()
    at_edge[:, 15], within[:, 5] = 0, 0
    assert loss(right, *additions) < 0.01 < loss(allowed) < 0.3 < loss(np.ones_like(right))
    assert loss(at_edge) == pytest.approx(loss(within), abs=1e-5)
    assert loss(at_edge, "boundary") == pytest.approx(4 * loss(within, "boundary"), rel=0.02)
    assert min(loss(within, "dice"), loss(within, "superpixels")) > loss(within) + 0.01


def test_a_set_allows_what_it_does_not_label():
    def meanings(legend, coder, name, shapes, named):
        photo = Photo(name=name, source=Path(name), picture=None, size=(40, 20), shapes=shapes)
        codes = getattr(legend, coder)(photo, (40, 20), named)
        rows = legend.weights[codes[[10, 1, 10], [10, 1, 30]]]
        return [{n: round(float(w), 1) for n, w in zip(legend.classes, row, strict=True) if w} for row in rows]

    left, middle = shapely.box(0, 0, 20, 20), shapely.box(5, 5, 15, 15)
    named = {"wall", "window", "door", "ground", "roof"}
    assert meanings(Legend(PHOTO_CLASSES), "parts", "cmp_b1.jpg", [Shape("8", middle), Shape("2", left)], named) == [
        {"window": 1},
        {"wall": 1, "vegetation": 0.6},
        {"other": 1, "vegetation": 0.6, "sky": 0.6},
    ]
    box = [Shape("Spalling", left, is_box=True)]
    assert meanings(Legend(CRACK_CLASSES), "defects", "a.jpg", box, {"spalling"}) == [
        {"spalling": 1},
        dict.fromkeys(CRACK_CLASSES, 1),
        {"sound": 1, "crack": 0.6},
    ]


@pytest.mark.parametrize(
    ("recipe", "data", "options", "cause"),
    [
        ("defects", "photographs", {}, "use the recipe cracks"),
        ("interference", "photographs", {}, "too few thermograms"),
        ("cracks", "thermograms", {}, "more than 8 bits"),
        ("components", "photographs", {"architecture": "yolo11n"}, "each pixel a class"),
        ("hollows", "thermograms", {"architecture": "unet"}, "does not find objects"),
        ("defects", "thermograms", {"without": "dice"}, "Choose from mask"),
        ("cracks", "photographs", {"pixel_size": 0.01}, "takes no"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(recipe, data, options, cause, request, tmp_path):
    with pytest.raises(InputError, match=cause):
        geofacade.train(recipe, request.getfixturevalue(data), tmp_path / "m.onnx", **options, **QUICK)
    assert list(tmp_path.iterdir()) == []
