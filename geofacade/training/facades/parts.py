"""The recipes that tell the parts of a facade apart: `components` in photographs, `interference` in thermograms."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.components import OTHER
from geofacade.facades.inputs import whole_scene
from geofacade.facades.methods.view import WALL
from geofacade.facades.recognition import FRAME_PX, PHOTO_CLASSES, THERMAL_CLASSES
from geofacade.inference.pictures import chances
from geofacade.networks.architectures import runnable, task_of
from geofacade.networks.output import save_with_spec
from geofacade.networks.runtime import Runtime
from geofacade.networks.spec import ModelSpec
from geofacade.networks.torch_runtime import TorchRuntime
from geofacade.progress import Progress
from geofacade.training import outcome
from geofacade.training.augment import weathered
from geofacade.training.chips import Chip
from geofacade.training.course import Course
from geofacade.training.facades.legend import Legend, is_defect
from geofacade.training.facades.masonry import with_masonry
from geofacade.training.facades.plates import Plate, by_role, cut, material, read_plates
from geofacade.training.facades.scenes import Scenes
from geofacade.training.implants.canvas import one_of
from geofacade.training.losses.classes import class_loss
from geofacade.training.recipes import Settings
from geofacade.training.starting import Start

_PHOTO_PX = 448
_CLOSE_UPS = 0.1


def train_parts(
    paths: Sequence[Path],
    settings: Settings,
    target: Path,
    *,
    work: Path,
    scratch: Path,
    device: str,
    progress: Progress,
) -> dict[str, object]:
    """Train, score on pictures that were held out, and write the model and its plots. Returns its card."""
    start, thermal = Start.of(settings, only_boxes=False), settings.recipe == "interference"
    if task_of(start.architecture) != "classes":
        raise InputError(f"{start.architecture} does not give each pixel a class. Name unet or deeplab.")
    legend = Legend(THERMAL_CLASSES if thermal else PHOTO_CLASSES)
    spec = ModelSpec(
        task="classes",
        recipe=settings.recipe,
        architecture=start.architecture,
        classes=legend.classes,
        input_px=FRAME_PX if thermal else (_PHOTO_PX, _PHOTO_PX),
        thresholds={},
    )

    def zoom_for(pixels: Array) -> float:
        return (max(FRAME_PX) if pixels.ndim == 2 else _PHOTO_PX) / int(max(pixels.shape))

    plates = read_plates(paths, scratch, coder=legend.parts, zoom_for=zoom_for, thermal=thermal)
    what = f"{'thermograms' if thermal else 'photographs'} with outlines of walls or windows"
    train, tune, score = by_role(plates, lambda plate: plate.is_thermal == thermal and _shows_parts(plate), what)
    side_px = settings.chip_px or (192 if thermal else 224)
    one = Scenes(train, legend, side_px).of_parts if thermal else _photo_chips(train, side_px)

    def check(network: nn.Module) -> float:
        return _mean(ious(confusion(TorchRuntime(runnable(network), spec, device, half=False), tune, legend)))

    course = Course(settings, start, spec, material(train, settings.credit), work, scratch)
    runtime, history = course.run(
        draw=lambda rng: [one(rng) for _ in range(settings.batch)],
        criterion=lambda _: class_loss(legend, settings.without if thermal else ("boundary", "superpixels")),
        check=check,
        per_epoch=len(train),
        device=device,
        progress=progress,
    )
    counts = confusion(runtime, score, legend)
    outcome.plot_loss(history.losses, history.checks, work, "mIoU")
    shares = np.rint(100 * counts / counts.sum(axis=1, keepdims=True).clip(1)).astype(int).tolist()
    rows = (dict(zip(legend.classes, row, strict=True)) for row in shares)
    outcome.plot_confusion(dict(zip(legend.classes, rows, strict=True)), work)
    scores = {f"{legend.classes[number]}_iou": round(value, 3) for number, value in ious(counts).items()}
    card = course.card(history) | {
        "scored_on": f"{len(score):,} pictures that were neither trained nor tuned on",
        "scores": {"miou": round(_mean(ious(counts)), 3), **scores},
    }
    save_with_spec(course.draft, replace(runtime.spec, card=card), target)
    progress("Scoring", 1, 1)
    return card


def confusion(runtime: Runtime, plates: Sequence[Plate], legend: Legend) -> Array:
    """Count pixels by true and found class. Sky, say, that is found where a set calls it `other` counts neither way."""
    count, usual, weights = len(legend.classes), legend.usual, legend.weights
    counts = np.zeros(count**2, int)
    for plate in plates:
        pixels, codes = plate.load()
        found, truth = (
            chances(runtime, whole_scene(pixels) if plate.is_thermal else pixels).argmax(axis=0),
            usual[codes],
        )
        is_finer = (truth == legend.classes.index(OTHER)) & (found != truth) & (weights[codes, found] > 0)
        counts += np.bincount((truth * count + found)[(truth >= 0) & ~is_finer], minlength=count**2)
    return counts.reshape(count, count)


def ious(counts: Array) -> dict[int, float]:
    """Return the IoU of each class that has labels, by its number."""
    either = counts.sum(axis=0) + counts.sum(axis=1) - counts.diagonal()
    return {number: float(counts[number, number] / either[number]) for number in np.flatnonzero(counts.sum(1)).tolist()}


def _mean(scores: dict[int, float]) -> float:
    return sum(scores.values()) / max(len(scores), 1)


def _shows_parts(plate: Plate) -> bool:
    return not all(map(is_defect, plate.named))


def _photo_chips(plates: Sequence[Plate], side_px: int) -> Callable[[np.random.Generator], Chip]:
    """A set in which only defects are labelled is of close-ups, and all wall."""
    facades, close_ups = ([plate for plate in plates if _shows_parts(plate) == kind] for kind in (True, False))

    def one(rng: np.random.Generator) -> Chip:
        if close_ups and rng.random() < _CLOSE_UPS:
            rgb, codes = cut(*one_of(close_ups, rng).load(), side_px, (0.5, 1.2), rng)
            rgb = with_masonry(rgb, rng) if rng.random() < 0.6 else rgb
            return Chip(weathered(rgb, rng), np.full_like(codes, PHOTO_CLASSES.index(WALL)))
        rgb, codes = cut(*one_of(facades, rng).load(), side_px, (0.8, 1.3) if rng.random() < 0.7 else (1.3, 3.5), rng)
        return Chip(weathered(rgb, rng, keep_hues=True), codes)

    return one
