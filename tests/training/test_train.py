import json
import os
import subprocess
import sys

import numpy as np
import pytest
from label_files import write_pictures
from scenes import ROOFS, SAMPLE, WATCHED, write_polygons

import geofacade
from geofacade import InputError
from geofacade.networks.openvino_runtime import read_spec
from geofacade.training.recipes import settings_for

pytestmark = [pytest.mark.usefixtures("torch"), pytest.mark.filterwarnings("ignore:.*only the ground near its labels")]

VILLAGE = [SAMPLE / "village.tif", SAMPLE / "village.buildings.geojson"]
QUICK = {"steps": 2, "batch": 2, "patience": 0, "device": "cpu"}


def test_fine_tuning_through_the_command_runs_at_once_and_connects_nowhere(tmp_path, out):
    model, home = tmp_path / "mine.onnx", tmp_path / "home"
    home.mkdir()
    arguments = (
        "train",
        "buildings",
        *VILLAGE,
        "-o",
        model,
        "--minutes",
        "0.05",
        "--batch",
        "4",
        "--patience",
        "0",
        "--json",
    )
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | {"HOME": str(home)}
    done = subprocess.run([sys.executable, "-c", WATCHED, *arguments], capture_output=True, text=True, env=environment)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, "SIDE EFFECT socket" in done.stderr) == (0, False), done.stderr
    assert {"event": "progress", "stage": "Training", "done": 1000, "total": 1000} in events
    assert events[-1]["card"] == read_spec(model).card
    assert events[-1]["card"]["scores"]["map50"] > 0.8
    assert "OpenStreetMap" in events[-1]["card"]["credit"]
    assert sorted(path.name for path in tmp_path.glob("mine.onnx.training/*")) == [
        "confusion.png",
        "loss.png",
        "precision-recall.png",
    ]
    assert len(geofacade.survey(VILLAGE[0], out, building_model=model)) == pytest.approx(50, abs=8)


@pytest.mark.parametrize(
    ("architecture", "kind"), [("yolo11n-seg", "labelme"), ("yolo26n-seg", "masks"), (None, "voc"), ("yolo26n", "yolo")]
)
def test_any_yolo_trains_on_pictures_and_on_from_its_own_file(tmp_path, ortho, out, architecture, kind):
    from geofacade.networks.model_file import load_network

    data = write_pictures(tmp_path / "data", kind, 12)
    first = geofacade.train("objects", data, tmp_path / "a.onnx", architecture=architecture, **QUICK).model
    second = geofacade.train("objects", data, tmp_path / "b.onnx", start=first, seed=1, **QUICK).model
    (before, _), (after, spec) = load_network(first), load_network(second)
    assert (spec.architecture, spec.classes, spec.resolution_m) == (architecture or "yolov8n", ("roof", "池塘"), None)
    assert 0 < (before.model[0].conv.weight - after.model[0].conv.weight).abs().max() < 0.01
    assert set(geofacade.detect(ortho, out, model=second)["class"]) <= set(spec.classes)


def test_a_users_checkpoint_gains_the_classes_of_an_orthophotos_labels(real_data, tmp_path, out):
    done = geofacade.train(
        "buildings", VILLAGE, tmp_path / "m.onnx", start=real_data / "models/stock-yolov8n-seg.pt", **QUICK
    )
    spec = read_spec(done.model)
    assert (spec.architecture, spec.classes, spec.resolution_m) == ("yolov8n-seg", ("modern", "traditional"), 0.2)
    assert "stock-yolov8n-seg.pt" in done.card["training"]


def test_styles_from_an_orthophoto(tmp_path, out):
    done = geofacade.train("style", VILLAGE, tmp_path / "style.onnx")
    assert done.card["scores"]["accuracy"] > 0.8
    found = geofacade.survey(VILLAGE[0], out, footprints=VILLAGE[1], style_model=done.model)
    assert set(found["class"]) == {"traditional", "modern"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"architecture": "yolo99x"}, "is unknown"),
        ({"architecture": "yolo11n-pose"}, "boxes or masks"),
        ({"architecture": "roofnet"}, "all boxes"),
        ({"architecture": "yolov8n", "start": "imagenet"}, "no ImageNet backbone"),
        ({"architecture": "yolov8n", "start": "buildings"}, "is not a yolov8n"),
        ({"start": "best.pt"}, "neither a file"),
        ({"minutes": -1}, "--minutes"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(tmp_path, options, cause):
    data = write_pictures(tmp_path / "data", "voc", 12)
    with pytest.raises(InputError, match=cause):
        geofacade.train("objects", data, tmp_path / "m.onnx", progress=lambda *_: pytest.fail("it began"), **options)
    assert list(tmp_path.iterdir()) == [data]


def test_a_label_without_a_class_is_pointed_out(tmp_path, ortho):
    labels = write_polygons(tmp_path / "a.gpkg", ROOFS, **{"class": [None, "a", "a", "b", "b"]})
    with pytest.raises(InputError, match="no class, the first at 500015, 6651385"):
        geofacade.train("objects", [ortho, labels], tmp_path / "m.onnx")


def test_the_papers_presets():
    buildings, damage = (settings_for(recipe, "paper") for recipe in ("buildings", "objects"))
    assert (buildings.batch, buildings.epochs, buildings.learning_rate, buildings.patience) == (32, 500, 0.01, 90)
    assert (damage.batch, damage.epochs, damage.chip_px) == (16, 400, 640)
    assert settings_for("objects", "paper", steps=5).epochs is None


class TestTheLoop:
    @pytest.fixture
    def fit(self, torch, tmp_path, monkeypatch):
        from geofacade.training import trainer

        def fit(name, scores=None, progress=lambda *_: None, identity="a", **schedule):
            torch.manual_seed(0)
            network, scores, checked = torch.nn.Linear(3, 1), iter(scores or range(99)), []

            def draw(rng):
                return torch.from_numpy(rng.normal(size=(8, 3))).float()

            def loss(x):
                return ((network(x).float()[:, 0] - x.sum(axis=1)) ** 2).mean()

            def check(candidate):
                checked.append(candidate.weight.detach().numpy())
                return next(scores)

            lesson = trainer.Lesson(network=network, draw=draw, loss=loss, check=check, identity=identity)
            plan = trainer.Schedule(**{"steps": 200, "minutes": None, "learning_rate": 0.1, **schedule})
            best, history = trainer.fit(lesson, plan, checkpoint=tmp_path / name, progress=progress)
            return best.weight.detach().numpy(), history, checked

        monkeypatch.setattr(trainer, "_SAVE_EVERY_S", 0)
        return fit

    @pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
    def test_it_learns_and_a_resumed_run_equals_an_unbroken_one(self, fit, optimiser):
        def stop(stage, done, total):
            if done > 50:
                raise KeyboardInterrupt

        unbroken, history, _ = fit("a", optimiser=optimiser)
        with pytest.raises(KeyboardInterrupt):
            fit("b", progress=stop, optimiser=optimiser)
        with pytest.raises(InputError, match="other data or settings"):
            fit("b", identity="b")
        steps = []
        resumed, resumed_history, _ = fit("b", progress=lambda *event: steps.append(event), optimiser=optimiser)
        assert unbroken == pytest.approx(np.ones((1, 3)), abs=0.05)
        assert (resumed.tolist(), resumed_history.losses, len(steps)) == (unbroken.tolist(), history.losses, 189)
        assert fit("c", optimiser=optimiser, seed=1)[1].losses != history.losses

    def test_it_stops_early_and_keeps_the_best(self, fit):
        best, history, checked = fit("a", [0.1, 0.5, 0.4, 0.3, 0.9], patience=2)
        assert (len(history.losses), best.tolist()) == (80, checked[1].tolist())

    def test_a_time_budget_ends_it(self, fit):
        _, history, _ = fit("a", steps=None, minutes=0.005)
        assert history.seconds >= 0.3
        assert history.checks[-1][0] == len(history.losses)


@pytest.mark.parametrize("architecture", [None, "yolov8n-seg-faster"])
def test_a_roof_model_trains_and_then_surveys(tmp_path, out, architecture):
    data = [SAMPLE / "village.tif", SAMPLE / "village.roofs.geojson"]
    done = geofacade.train("damage", data, tmp_path / "m.onnx", architecture=architecture, **QUICK)
    spec = read_spec(done.model)
    assert (spec.architecture, spec.resolution_m, len(spec.classes)) == (architecture or "damagenet", 0.125, 6)
    assert done.card["scores"]["damaged"] + done.card["scores"]["sound"] > 5
    found = geofacade.survey(VILLAGE[0], out, roof_model=done.model)
    assert len(found) > 40
    if architecture is None:  # two steps leave the bundled model's skill as it was
        assert 6 <= (found["damage_m2"] > 0).sum() <= 16


def test_fasternet_blocks_make_yolov8_a_fifth_lighter():
    from geofacade.networks.architectures import build_network

    plain, faster = (build_network(name, 6) for name in ("yolov8n-seg", "yolov8n-seg-faster"))
    counts = [sum(weights.numel() for weights in network.parameters()) for network in (plain, faster)]
    assert counts[1] / counts[0] == pytest.approx(0.78, abs=0.02)
    block = faster.model[2].m[0]
    assert block.partial.in_channels * 4 == block.project.out_channels
