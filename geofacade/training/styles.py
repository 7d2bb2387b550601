"""The recipe for roof styles: a head on a fixed network, from labelled roofs on orthophotos."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from affine import Affine

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.geo.grid import transformed
from geofacade.jobs.options import worker_count
from geofacade.labels.confusion import confusion_matrix
from geofacade.labels.data import Data, with_usual_names
from geofacade.labels.sites import Site
from geofacade.labels.splits import split
from geofacade.networks.architectures import STYLENET, build_network
from geofacade.networks.model_file import save_model
from geofacade.networks.output import save_with_spec
from geofacade.networks.runtime import load_model, model_path
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress
from geofacade.roofs.inspection import Inspector
from geofacade.roofs.style import describe
from geofacade.roofs.style_head import Descriptions, accuracies
from geofacade.store.pictures import Picture
from geofacade.training import outcome
from geofacade.training.augment import weathered
from geofacade.training.recipes import IMAGENET, Settings
from geofacade.training.roof_painter import paint_house, random_house

_COPIES = 3
_SIMULATED = 800
_SIMULATED_WEIGHT = 0.3
_DEFAULT_STYLES = ["modern", "traditional"]


@dataclass(frozen=True)
class _Roof:
    picture: Picture
    outline: shapely.Geometry
    style: str
    weight: float = 1 / (1 + _COPIES)


def train_styles(
    data: Data, settings: Settings, target: Path, *, work: Path, scratch: Path, progress: Progress
) -> dict[str, object]:
    """Fit, score, and write the model and its plots. Returns its card."""
    if data.photos:
        raise InputError(
            "Roof styles are learned from orthophotos with a layer of buildings, and not from plain pictures."
        )
    workers, rng = worker_count(None), np.random.default_rng(settings.seed)
    named = [replace(site, labels=site.labels[site.labels.classes != ""]) for site in with_usual_names(data.sites)]
    if len({name for site in named for name in site.labels.classes}) < 2:
        raise InputError("The labels have fewer than two classes. Name the field that holds them with --class-field.")
    sites = split([site for site in named if len(site.labels)])
    taught = [site for site in sites if site.role != "score"]  # nothing is tuned, so that ground trains too
    real, held_out = _roofs(taught, workers), _roofs([site for site in sites if site.role == "score"], workers)
    counts = Counter(roof.style for roof in real)
    classes = sorted(counts)
    copies = [replace(roof, picture=_weathered(roof.picture, rng)) for roof in real * _COPIES]
    lessons = real + copies
    if classes == _DEFAULT_STYLES:  # real labels are short of red tile roofs and of courtyards
        lessons += [_reddened(roof, rng) for roof in real] + _simulated(rng)
    pictures, outlines = [r.picture for r in lessons + held_out], np.array([r.outline for r in lessons + held_out])
    names = [roof.style for roof in lessons + held_out]
    examples, scored = np.split(np.arange(len(names)), [len(lessons)])

    base = _untrained(scratch) if settings.start == IMAGENET else model_path(settings.start or "style")
    runtime = load_model(base, workers=workers, for_styles=True).runtime
    roofs = Descriptions.of(describe(runtime, pictures, outlines, workers=workers, progress=progress))
    labels = np.array([classes.index(name) if name in classes else -1 for name in names])
    slopes, biases = roofs.fit(examples, labels[examples], len(classes), np.array([roof.weight for roof in lessons]))
    votes = roofs.features[scored] @ slopes + biases
    accuracy, balanced = accuracies(labels[scored], votes.argmax(axis=1))
    outcome.plot_confusion(
        confusion_matrix([(names[i], classes[best]) for i, best in zip(scored, votes.argmax(axis=1), strict=True)]),
        work,
    )
    outcome.plot_precision(
        {name: _curve(votes[:, n], labels[scored] == n) for n, name in enumerate(classes) if n in labels[scored]}, work
    )
    card: dict[str, object] = {
        "training_data": f"{len(real)} roofs of {', '.join(sorted({site.name for site in taught}))}",
        "examples": dict(sorted(counts.items())),
        **outcome.terms([*(site.credit for site in taught), settings.credit], None),
        "scored_on": f"{len(scored)} roofs that were neither trained nor tuned on",
        "scores": {"accuracy": round(accuracy, 3), "balanced_accuracy": round(balanced, 3)},
    }
    save_with_spec(
        base, replace(runtime.spec, classes=tuple(classes), head=roofs.head(slopes, biases), card=card), target
    )
    return card


def _untrained(folder: Path) -> Path:
    spec = ModelSpec(task="style", architecture=STYLENET, classes=(), input_px=(128, 128), thresholds={})
    save_model(build_network(STYLENET, 0, pretrained=True), spec, folder / "style.onnx", batch_size=4)
    return folder / "style.onnx"


def _roofs(sites: list[Site], workers: int) -> list[_Roof]:
    roofs: list[_Roof] = []
    for site in sites:
        own = site.labels[shapely.intersects(site.area, shapely.point_on_surface(site.labels.shapes))]
        pictures = Inspector(runtime=None, workers=workers).inspect(site.raster, own.shapes)[0]
        roofs += map(_Roof, pictures, own.shapes, own.classes, strict=True)
    return roofs


def _weathered(picture: Picture, rng: np.random.Generator) -> Picture:
    return Picture.of(weathered(picture.rgb, rng), picture.transform)


def _reddened(roof: _Roof, rng: np.random.Generator) -> _Roof:
    """Return a real roof's light and shade in the colour of clay if it is tiled, and of red paint if not."""
    is_tile, grey = roof.style == "traditional", roof.picture.rgb.mean(axis=2, keepdims=True)
    hue = np.array(
        [1, rng.uniform(0.5, 0.64), rng.uniform(0.33, 0.46)] if is_tile else [1, *[rng.uniform(0.35, 0.55)] * 2]
    )
    rgb = (grey / (np.median(grey) + 1) * rng.uniform(130, 230) * hue).clip(0, 255).astype(np.uint8)
    return replace(roof, picture=Picture.of(rgb, roof.picture.transform))


def _simulated(rng: np.random.Generator) -> list[_Roof]:
    roofs: list[_Roof] = []
    while len(roofs) < _SIMULATED:
        house, place = random_house(rng), (17.0, 17.0, rng.uniform(0, 360))
        outline, canvas, style = (
            house.outline(*place),
            np.full((340, 340, 3), 120, np.uint8),
            _DEFAULT_STYLES[house.cover == "tile"],
        )
        left, top, right, bottom = (np.array(outline.buffer(1).bounds) * 10).astype(int).tolist()
        if min(left, top) >= 0 and max(right, bottom) <= len(canvas) and style != _DEFAULT_STYLES[len(roofs) % 2]:
            paint_house(canvas, 0.1, house, place, rng.normal(0, 0.4, 2), rng)
            picture = Picture.of(weathered(canvas[top:bottom, left:right], rng), Affine.translation(left, top))
            roofs.append(_Roof(picture, transformed(outline, Affine.scale(10)), style, _SIMULATED_WEIGHT))
    return roofs


def _curve(votes: Array, is_right: Array) -> list[float]:
    """Return the precision at the recall of each right answer in turn."""
    ranked = is_right[np.argsort(-votes)]
    precisions: list[float] = (np.cumsum(ranked) / np.arange(1, len(ranked) + 1))[ranked].tolist()
    return precisions
