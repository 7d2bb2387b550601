"""The recipe for the bridge paper's network, which tells a thermal bridge by two features of its shape."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely
import torch
from affine import Affine
from torch import nn

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.components import Components
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.methods.bridges import abnormal, clusters, shape_features
from geofacade.facades.methods.pixels import middle, padded
from geofacade.facades.methods.view import View
from geofacade.files import replacing
from geofacade.geo.grid import transformed
from geofacade.geo.outlines import burnt
from geofacade.labels.importers import read_photos
from geofacade.labels.photos import Photo
from geofacade.networks.model_file import save_model
from geofacade.networks.shapes import ARCHITECTURE
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress
from geofacade.store.anomalies import WallShelf
from geofacade.store.rows import is_rejected, word
from geofacade.store.schema import FACADE_ANOMALIES, FACADES
from geofacade.store.transaction import reading
from geofacade.training import outcome
from geofacade.training.recipes import Settings
from geofacade.training.trainer import Lesson, Schedule, fit

BRIDGE = "thermal_bridge"

_HIDDEN = 10
_RATE = 0.3
_BRIDGE_SHARE = 0.35  # a cluster takes in the flanks of a bridge too
_LEAST_EACH = 10
_DRAWN_PX = 256

_Example = tuple[str, float, float, bool]
"""The picture, F1, F2, and whether it is a bridge."""


def train_bridges(
    paths: Sequence[Path], settings: Settings, target: Path, *, work: Path, progress: Progress
) -> dict[str, object]:
    """Train on 70% of the pictures, stop by 15% and score on 15%, as the paper does. Returns the card."""
    if settings.architecture or settings.start:
        raise InputError(
            "The recipe bridges has one network, and always starts afresh. Leave out --architecture and --start."
        )
    examples = [
        each
        for path in paths
        for each in (_reviewed(path) if path.suffix.lower() == ".gpkg" else _labelled(path, progress))
    ]
    truth = np.array([is_bridge for *_, is_bridge in examples], bool)
    if min(truth.sum(), (~truth).sum()) < _LEAST_EACH:
        raise InputError(
            f"There are {truth.sum()} thermal bridges and {(~truth).sum()} other shapes. Label or review at least "
            f"{_LEAST_EACH} of each, with the class {BRIDGE} for the first."
        )
    features = torch.tensor([each[1:3] for each in examples], dtype=torch.float32)
    train, tune, score = _split(np.array([each[0] for each in examples]), truth, settings.seed)
    mean, spread, labels = (
        features[train].mean(dim=0),
        features[train].std(dim=0).clip(0.15),
        torch.tensor(truth).float(),
    )
    inputs = (features - mean) / spread
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        network = nn.Sequential(nn.Linear(2, _HIDDEN), nn.Sigmoid(), nn.Linear(_HIDDEN, 1))

    def scores(trained: nn.Module, which: Array) -> dict[str, float]:
        found, real = (trained(inputs[which])[:, 0] > 0).numpy(), truth[which]
        hits = np.sum(found & real)
        totals = {"precision": found.sum(), "recall": real.sum(), "f1": (found.sum() + real.sum()) / 2}
        return {name: round(float(hits / max(total, 1)), 3) for name, total in totals.items()}

    judge = nn.BCEWithLogitsLoss(pos_weight=(1 / labels[train].mean() - 1).sqrt())
    lesson = Lesson(
        network=network,
        draw=lambda _: train,
        loss=lambda which: judge(network(inputs[which])[:, 0].float(), labels[which]),
        check=lambda trained: scores(trained, tune)["f1"],
        identity=hashlib.sha256(repr((settings, examples)).encode()).hexdigest(),
    )
    schedule = Schedule(
        steps=settings.steps, minutes=settings.minutes, learning_rate=_RATE, optimiser="sgd", patience=settings.patience
    )
    work.mkdir(parents=True, exist_ok=True)
    best, history = fit(lesson, schedule, checkpoint=work / "checkpoint.pt", progress=progress)
    outcome.plot_loss(history.losses, history.checks, work, "F1")
    card: dict[str, object] = {
        "training_data": f"{train.sum():,} shapes, of which {truth[train].sum():,} are thermal bridges",
        "training": f"{len(history.losses):,} steps from scratch, seed {settings.seed}",
        "licence": "AGPL-3.0",
        "scored_on": f"{score.sum():,} shapes, on pictures that were neither trained nor tuned on",
        "scores": scores(best, score),
    }
    weights = best.state_dict()  # the file takes the features as they are
    weights["0.weight"] /= spread
    weights["0.bias"] -= weights["0.weight"] @ mean
    network.load_state_dict(weights)
    spec = ModelSpec(
        task="shapes", architecture=ARCHITECTURE, classes=(BRIDGE,), thresholds={"confidence": 0.5}, card=card
    )
    with replacing(target) as partial:
        save_model(network.append(nn.Sigmoid()), spec, partial, fp16=False)
    (work / "checkpoint.pt").unlink(missing_ok=True)
    return card


def _split(pictures: Array, truth: Array, seed: int) -> tuple[Array, Array, Array]:
    """Keep each picture's shapes together, and give every part some pictures with bridges."""
    names, which = np.unique(pictures, return_inverse=True)
    has_bridge, rng, places = np.bincount(which, truth) > 0, np.random.default_rng(seed), np.zeros(len(names))
    if has_bridge.sum() < 4:
        raise InputError(
            f"Only {has_bridge.sum()} pictures show a thermal bridge. Label at least 4, so that some can be held out."
        )
    for group in (has_bridge, ~has_bridge):
        places[group] = rng.permutation(group.sum()) / max(round(0.15 * group.sum()), 1)
    return places[which] >= 2, places[which] // 1 == 1, places[which] < 1


def _is_bridge(name: object) -> bool:
    return word(name).replace(" ", "_").replace("-", "_") in (BRIDGE, "bridge")


def _labelled(path: Path, progress: Progress) -> Iterator[_Example]:
    photos = read_photos(path)
    for done, photo in enumerate(photos, 1):
        yield from _on_frame(photo)
        progress("Reading", done, len(photos))


def _on_frame(photo: Photo) -> Iterator[_Example]:
    """Yield the labelled anomalies, and the clusters that the paper's first steps make of the frame."""
    if not isinstance(photo.picture, Path):
        raise InputError(f"The thermogram of {photo.source} was not found. Keep it beside its labels.")
    picture = open_thermogram(photo.picture, Reading())
    window, scale = (0, 0, *picture.size), Affine.scale(*np.divide(picture.size, photo.size))
    shapes = [(word(shape.name), transformed(shape.outline, scale)) for shape in photo.shapes]
    anomalies = [(name, outline) for name, outline in shapes if name in FACADE_ANOMALIES.classes or _is_bridge(name)]
    parts = Components.of([shape for shape in shapes if shape not in anomalies], picture.size)
    view = View(values=picture.read(window), degrees=picture.degrees, components=parts.masks(window, 1))
    bridges = burnt([outline for name, outline in anomalies if _is_bridge(name)], window)
    ignored = burnt([transformed(outline, scale) for outline in photo.ignored], window)
    yield from ((photo.original, *_features(outline), _is_bridge(name)) for name, outline in anomalies)
    for surface in (mask for mask in view.surfaces.values() if mask.any()):
        sign = -1 if bridges.any() and middle(view.filled[bridges]) < middle(view.filled[surface]) else 1
        for patch in clusters(abnormal(view.filled, surface, sign)[0]):
            mask, where = padded(patch, 0, bridges.shape)
            is_bridge = bool(bridges[where][mask].mean() > _BRIDGE_SHARE)
            if is_bridge or ignored[where][mask].mean() < 0.5:
                yield photo.original, *shape_features(patch[0]), is_bridge


def _reviewed(path: Path) -> Iterator[_Example]:
    """Yield the accepted and the rejected anomalies of a survey. A rejected one is no bridge."""
    with reading(path) as package:
        tables = [WallShelf(package, wall["facade_id"]).read() for wall in package.read(FACADES).rows]
    for table in tables:
        for row, outline in zip(table.rows, table.geometries, strict=True):
            if outline and word(row["review"]) in ("accepted", "rejected"):
                yield (
                    f"{row['facade_id']} {row.get('view_id')}",
                    *_features(outline),
                    _is_bridge(row["class"]) and not is_rejected(row),
                )


def _features(outline: shapely.Geometry) -> tuple[float, float]:
    left, top, right, bottom = outline.bounds
    drawn = shapely.transform(outline, lambda xy: (xy - (left, top)) * _DRAWN_PX / max(right - left, bottom - top))
    return shape_features(burnt([drawn.buffer(0.75)], (0, 0, _DRAWN_PX, _DRAWN_PX)).view(np.uint8))
