"""The recipes for networks that find objects: RoofNet, and any YOLO."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.jobs.options import worker_count
from geofacade.labels.confusion import best_confidence
from geofacade.labels.data import Data, with_usual_names
from geofacade.labels.samples import Sample, run_on
from geofacade.labels.sites import Site, photo_sites
from geofacade.labels.splits import split
from geofacade.networks.architectures import runnable, task_of
from geofacade.networks.output import save_with_spec
from geofacade.networks.runtime import Runtime
from geofacade.networks.spec import ModelSpec
from geofacade.networks.torch_runtime import TorchRuntime
from geofacade.progress import Progress
from geofacade.roofs.buildings import BUILDING_RESOLUTION_M
from geofacade.training.chips import Chips, Cutting
from geofacade.training.course import Course, Material, mean_scores
from geofacade.training.losses.maps import map_loss
from geofacade.training.losses.yolo import yolo_loss
from geofacade.training.recipes import Settings
from geofacade.training.starting import Start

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
        return mean_scores(samples(TorchRuntime(runnable(network), spec, device, half=False), tune), 1.0).map50 or 0.0

    chips = Chips(train, cutting, scratch)
    course = Course(settings, start, spec, Material.of(train, settings.credit), work, scratch)
    runtime, history = course.run(
        draw=lambda rng: [chips.cut(rng) for _ in range(settings.batch)],
        criterion=lambda network: map_loss() if spec.task == "maps" else yolo_loss(network, spec.classes),
        check=check,
        per_epoch=chips.per_epoch,
        device=device,
        progress=progress,
    )
    spec, tried = runtime.spec, []
    for thresholds in (
        [{**spec.thresholds, "seed": seed} for seed in _SEEDS] if spec.task == "maps" else [spec.thresholds]
    ):
        runtime.spec = replace(spec, thresholds=thresholds)
        tried.append((thresholds, samples(runtime, tune)))
    thresholds, tuned = max(tried, key=lambda each: mean_scores(each[1], 1.0).map50 or 0)
    runtime.spec = spec = replace(spec, thresholds={**thresholds, "confidence": best_confidence(tuned)})
    card = course.card(history) | course.report(samples(runtime, score), spec.thresholds["confidence"], history)
    save_with_spec(course.draft, replace(spec, card=card), target)
    progress("Scoring", 1, 1)
    return card


def _design(data: Data, settings: Settings, start: Start) -> tuple[ModelSpec, Cutting]:
    """Settle the scale. Orthophotos are learned from in chips and run in larger tiles; other pictures whole."""
    if (task := task_of(start.architecture)) in ("regions", "classes"):
        raise InputError(f"{start.architecture} is for another recipe. Name roofnet, or a YOLO.")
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
    usual = BUILDING_RESOLUTION_M if settings.recipe == "buildings" else own
    resolution_m = settings.resolution_m or (start.spec and start.spec.resolution_m) or usual
    chip_px = settings.chip_px or (256 if from_above else 320)
    input_px = 640 if from_above else chip_px
    stated = resolution_m if data.sites or settings.pixel_m or settings.recipe == "buildings" else None
    spec = ModelSpec(
        task=task, architecture=start.architecture, classes=(), input_px=(input_px, input_px), resolution_m=stated
    )
    cutting = Cutting(
        resolution_m=resolution_m or BUILDING_RESOLUTION_M,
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
