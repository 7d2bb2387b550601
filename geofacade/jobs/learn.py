"""The local roof styles, learned from an officer's reviews."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.outlines import multipolygons
from geofacade.jobs.options import PathLike, as_path, maybe_path, worker_count
from geofacade.labels.names import spellings
from geofacade.networks.output import check_model_output, save_with_spec
from geofacade.networks.runtime import bundled_models, load_model, model_path
from geofacade.progress import Progress, silent
from geofacade.roofs.style import describe
from geofacade.roofs.style_head import Descriptions, accuracies
from geofacade.store.edits import vouched
from geofacade.store.pictures import read_pictures
from geofacade.store.rows import is_rejected, word
from geofacade.store.schema import BUILDINGS
from geofacade.store.transaction import reading

_BASE_MODEL = "style"
_MIN_EXAMPLES = 2
_MAX_CLASSES = 50


@dataclass(frozen=True)
class Learned:
    """What `learn` found. The accuracies are cross-validated, and None until two classes have examples."""

    model: Path | None
    examples: dict[str, int]
    accuracy: float | None
    balanced_accuracy: float | None
    review_next: list[str]
    """The `building_id`s whose review would teach most."""


def learn(
    gpkg: PathLike,
    output: PathLike | None = None,
    *,
    suggest: int = 10,
    workers: int | None = None,
    progress: Progress = silent,
) -> Learned:
    """Learn roof styles from the buildings that a person has accepted, or whose class they have set.

    Parameters
    ----------
    gpkg
        The GeoPackage of a survey. It is only read, and no imagery is needed.
    output
        The style model to write, for ``style_model`` in `survey` and `refresh`. Without it nothing is written, and a
        survey with no reviews yet is told where to begin.
    suggest
        How many buildings to name for the next review.
    workers, progress
        As for `survey`.

    Returns
    -------
    Learned
        The examples of each class, the cross-validated accuracy, and the buildings to review next.

    Raises
    ------
    InputError
        If a model is asked for, and fewer than two classes have two examples.
    """
    path, target, workers = as_path(gpkg), maybe_path(output), worker_count(workers)
    if target:
        check_model_output(target, [path, *bundled_models().values()])
    with reading(path) as package:
        table, pictures = package.read(BUILDINGS), read_pictures(package)
        outlines = multipolygons(table.geometries)
        shown = np.array([row.get("building_id") in pictures and not is_rejected(row) for row in table.rows], bool)
        shown &= ~shapely.is_empty(outlines)
        if not shown.any():
            raise InputError(f"{path} holds no buildings with roof pictures. Run `geofacade survey` into it first.")
        sure = vouched(package, BUILDINGS, table)[0] & [bool(word(row["class"])) for row in table.rows]
    if unseen := np.count_nonzero(sure & ~shown):
        message = f"{unseen} reviewed buildings in {path} have no picture, and were left out. A survey gives them one."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    rows, sure = [row for row, kept in zip(table.rows, shown, strict=True) if kept], sure[shown]
    usual = spellings(str(rows[index]["class"]) for index in np.flatnonzero(sure))
    names = {index: usual[str(rows[index]["class"])] for index in np.flatnonzero(sure).tolist()}
    counts = Counter(names.values())
    classes = sorted(name for name, count in counts.items() if count >= _MIN_EXAMPLES)
    if len(classes) > _MAX_CLASSES:
        raise InputError(f"{path} has {len(classes)} classes, and the limit is {_MAX_CLASSES}. Merge some of them.")

    runtime = load_model(_BASE_MODEL, workers=workers, for_styles=True).runtime
    ids = [row["building_id"] for row in rows]
    roofs = Descriptions.of(
        describe(runtime, [pictures[id_] for id_ in ids], outlines[shown], workers=workers, progress=progress)
    )
    if len(classes) < 2:
        begin = [ids[index] for index in roofs.most_useful(np.flatnonzero(~sure), suggest, None)]
        if target:
            raise InputError(
                f"{path} needs at least {_MIN_EXAMPLES} accepted or corrected buildings in each of two classes. "
                f"Set their class and accept them, beginning with {', '.join(begin)}."
            )
        return Learned(None, dict(counts), None, None, begin)
    if rare := sorted(set(counts) - set(classes)):
        message = f"Classes with only one example were left out: {', '.join(rare)}. Review more, or check the spelling."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    examples = np.array([index for index, name in names.items() if name in classes])
    labels = np.array([classes.index(names[index]) for index in examples])
    fit = roofs.fit(examples, labels, len(classes))
    accuracy, balanced = accuracies(labels, roofs.cross_validate(examples, labels, len(classes)))
    used = {name: counts[name] for name in classes}
    if target:
        card = {
            "training_data": f"{len(examples)} reviewed buildings of {path.name}",
            "examples": used,
            "scores": {"cross_validated_accuracy": round(accuracy, 3), "balanced_accuracy": round(balanced, 3)},
            **{key: runtime.spec.card[key] for key in ("licence", "credit")},
        }
        save_with_spec(
            model_path(_BASE_MODEL),
            replace(runtime.spec, classes=tuple(classes), head=roofs.head(*fit), card=card),
            target,
        )
    return Learned(
        target, used, accuracy, balanced, [ids[i] for i in roofs.most_useful(np.flatnonzero(~sure), suggest, fit)]
    )
