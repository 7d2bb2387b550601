"""The recipes for networks that find objects: RoofNet, and any YOLO."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
import torch
from torch import Tensor, nn

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.jobs.options import worker_count
from geofacade.labels.confusion import best_confidence, confusion_matrix, outcomes
from geofacade.labels.data import Data, with_usual_names
from geofacade.labels.samples import Sample, run_on
from geofacade.labels.scores import Scores, class_scores, overall
from geofacade.labels.sites import Site, photo_sites
from geofacade.labels.splits import split
from geofacade.networks.architectures import runnable, task_of
from geofacade.networks.model_file import save_model
from geofacade.networks.openvino_runtime import OpenVinoRuntime
from geofacade.networks.output import save_with_spec
from geofacade.networks.runtime import Runtime
from geofacade.networks.spec import ModelSpec
from geofacade.networks.torch_runtime import TorchRuntime
from geofacade.progress import Progress
from geofacade.training import outcome
from geofacade.training.chips import Chips, Cutting
from geofacade.training.map_loss import map_loss
from geofacade.training.recipes import Settings
from geofacade.training.starting import Start
from geofacade.training.trainer import History, Lesson, Schedule, fit
from geofacade.training.yolo_loss import YoloLoss

_BUILDING_RESOLUTION_M = 0.2
_MAP_THRESHOLDS = {"confidence": 0.75, "seed": 0.55, "roof": 0.5}
_SEEDS = (0.45, 0.55, 0.65)


def train_finder(
    data: Data, settings: Settings, target: Path, *, work: Path, scratch: Path, device: str, progress: Progress
) -> dict[str, object]:
    """Train, tune the thresholds, score, and write the model and its plots. Returns its card."""
    start = Start.of(settings, only_boxes=data.only_boxes)
    spec, cutting = _design(data, settings, start)
    pictures = photo_sites(
        data.photos, scratch, resolution_m=cutting.resolution_m, long_side_px=spec.tile_px, pixel_m=settings.pixel_m
    )
    sites = split(_named([*data.sites, *pictures], settings, spec))
    spec = replace(spec, classes=tuple(sorted({name for site in sites for name in site.labels.classes})))
    train, tune, score = ([site for site in sites if site.role == role] for role in ("train", "tune", "score"))
    if spec.task != "maps" and (merged := [site.name for site in train if site.merged]):
        message = f"Merged outlines would teach a YOLO to join neighbours, so these are left out: {', '.join(merged)}."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
        train = [site for site in train if not site.merged]

    def samples(runtime: Runtime, where: Sequence[Site]) -> list[Sample]:
        found = [run_on(site, runtime, resolution_m=cutting.resolution_m, workers=worker_count(None)) for site in where]
        return [sample.as_boxes() for sample in found] if spec.task == "detect" else found

    def check(network: nn.Module) -> float:
        return _scores(samples(TorchRuntime(runnable(network), spec, device, half=False), tune), 1.0).map50 or 0.0

    chips = Chips(train, cutting, scratch)
    network = start.network(len(spec.classes), settings.seed).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    criterion = map_loss if spec.task == "maps" else YoloLoss(network, spec.classes)

    def loss(rng: np.random.Generator) -> Tensor:
        batch = [chips.cut(rng) for _ in range(settings.batch)]
        images = torch.from_numpy(np.stack([chip.rgb for chip in batch])).to(device).permute(0, 3, 1, 2) / 255
        return criterion(network, images, batch)

    lesson = Lesson(network=network, loss=loss, check=check, identity=_identity(settings, train))
    best, history = fit(
        lesson, _schedule(settings, start, spec, chips), checkpoint=work / "checkpoint.pt", progress=progress
    )

    progress("Scoring", 0, 1)
    save_model(runnable(best), spec, scratch / "model.onnx")
    runtime = OpenVinoRuntime(scratch / "model.onnx", f32=False, streams=worker_count(None))  # as users will run it
    tried = []
    for thresholds in (
        [{**spec.thresholds, "seed": seed} for seed in _SEEDS] if spec.task == "maps" else [spec.thresholds]
    ):
        runtime.spec = replace(spec, thresholds=thresholds)
        tried.append((thresholds, samples(runtime, tune)))
    thresholds, tuned = max(tried, key=lambda each: _scores(each[1], 1.0).map50 or 0)
    runtime.spec = spec = replace(spec, thresholds={**thresholds, "confidence": best_confidence(tuned)})
    card = _card(settings, start, train, history) | _report(samples(runtime, score), spec, history, work)
    save_with_spec(scratch / "model.onnx", replace(spec, card=card), target)
    progress("Scoring", 1, 1)
    return card


def _design(data: Data, settings: Settings, start: Start) -> tuple[ModelSpec, Cutting]:
    """Settle the scale. Orthophotos are learned from in chips and run in larger tiles; other pictures whole."""
    task = task_of(start.architecture)
    if data.only_boxes and task != "detect":
        raise InputError(
            f"The labels are all boxes, and {start.architecture} learns outlines. Use --architecture yolov8n."
        )
    from_above = settings.recipe == "buildings" or bool(data.sites)
    own = (
        round(float(np.median([site.raster.grid.resolution_m for site in data.sites])), 4)
        if data.sites
        else settings.pixel_m
    )
    usual = _BUILDING_RESOLUTION_M if settings.recipe == "buildings" else own
    resolution_m = settings.resolution_m or (start.spec and start.spec.resolution_m) or usual
    chip_px = settings.chip_px or (256 if from_above else 320)
    input_px = 640 if from_above else chip_px
    stated = resolution_m if data.sites or settings.pixel_m or settings.recipe == "buildings" else None
    spec = ModelSpec(
        task=task, architecture=start.architecture, classes=(), input_px=(input_px, input_px), resolution_m=stated
    )
    cutting = Cutting(
        resolution_m=resolution_m or _BUILDING_RESOLUTION_M,
        side_px=chip_px,
        from_above=from_above,
        square_turns=any(shape.is_box for photo in data.photos for shape in photo.shapes),
        precipitation=settings.precipitation,
        simulate=task == "maps" and settings.recipe == "buildings",
    )
    return replace(spec, thresholds=_MAP_THRESHOLDS) if task == "maps" else spec, cutting


def _named(sites: Sequence[Site], settings: Settings, spec: ModelSpec) -> list[Site]:
    """Give every label a class. RoofNet has only one, and leaves roof styles to the style model."""
    sites, plain = with_usual_names(sites), settings.recipe.removesuffix("s")
    names = {name for site in sites for name in site.labels.classes}
    if names == {""} or (spec.task == "maps" and settings.recipe == "buildings"):
        return [replace(s, labels=replace(s.labels, classes=np.full(len(s.labels), plain, object))) for s in sites]
    for site in sites:
        if blank := [shape for shape, name in zip(site.labels.shapes, site.labels.classes, strict=True) if not name]:
            x, y = blank[0].representative_point().coords[0]
            raise InputError(
                f"{len(blank)} labels of {site.name} have no class, the first at {x:.7g}, {y:.7g}. Give each one."
            )
    if spec.task == "maps" and len(names) > 1:
        raise InputError(f"roofnet learns one class, and the labels have {len(names)}. Name a YOLO as --architecture.")
    return list(sites)


def _schedule(settings: Settings, start: Start, spec: ModelSpec, chips: Chips) -> Schedule:
    usual_rate = (1.2e-3 if spec.task == "maps" else 2e-3) / (3 if start.weights else 1)
    return Schedule(
        steps=settings.epochs * math.ceil(chips.per_epoch / settings.batch) if settings.epochs else settings.steps,
        minutes=settings.minutes,
        learning_rate=settings.learning_rate or usual_rate,
        optimiser=settings.optimiser,
        checks=(settings.epochs or 10) if settings.patience else 1,
        patience=settings.patience,
        seed=settings.seed,
    )


def _identity(settings: Settings, sites: Sequence[Site]) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for site in sites:
        digest.update(
            repr(site.labels.classes.tolist()).encode() + shapely.get_coordinates(site.labels.shapes).tobytes()
        )
    return digest.hexdigest()


def _scores(samples: Sequence[Sample], confidence: float) -> Scores:
    return overall(class_scores(samples, confidence=confidence))


def _card(settings: Settings, start: Start, train: Sequence[Site], history: History) -> dict[str, object]:
    places, pictures = sorted({s.name for s in train if not s.photo}), sum(bool(s.photo) for s in train)
    sources = ", ".join(places + [f"{pictures} pictures"] * bool(pictures))
    return {
        "training_data": f"{sum(len(site.labels) for site in train):,} labels of {sources}",
        "training": f"{len(history.losses):,} steps of {settings.batch} from {start.origin}, seed {settings.seed}",
        **outcome.terms(train, start.spec),
    }


def _report(samples: Sequence[Sample], spec: ModelSpec, history: History, folder: Path) -> dict[str, object]:
    confidence = spec.thresholds["confidence"]
    classes = class_scores(samples, confidence=confidence)
    pairs = [(each.true_class, each.found_class) for s in samples for each in outcomes(s, confidence=confidence)]
    outcome.plot_loss(history.losses, history.checks, folder)
    outcome.plot_precision({name: each.precision_at_recall for name, each in classes.items()}, folder)
    outcome.plot_confusion(confusion_matrix(pairs), folder)
    whole, boxes = overall(classes), _scores([sample.as_boxes() for sample in samples], confidence)
    scores = {name: getattr(whole, name) for name in ("map50", "map50_95", "precision", "recall", "f1")}
    return {
        "scored_on": f"{whole.labels:,} labels that were neither trained nor tuned on",
        "scores": {name: round(value or 0, 3) for name, value in (scores | {"box_map50": boxes.map50}).items()},
    }
