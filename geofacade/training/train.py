"""The public function that trains any of the project's networks."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

from geofacade.errors import InputError
from geofacade.jobs.options import PathLike, as_path, as_paths, maybe_path
from geofacade.labels.data import Data, read_data
from geofacade.networks.output import check_model_output
from geofacade.networks.runtime import Device, bundled_models, require_torch, resolved
from geofacade.progress import Progress, silent
from geofacade.training.outcome import Trained
from geofacade.training.recipes import FacadeRecipe, Preset, Recipe, settings_for
lazy from geofacade.training.bridges import train_bridges
lazy from geofacade.training.damage import train_damage
lazy from geofacade.training.facades.cracks import train_cracks
lazy from geofacade.training.facades.defects import train_defects
lazy from geofacade.training.facades.parts import train_parts
lazy from geofacade.training.finders import train_finder
lazy from geofacade.training.styles import train_styles


def train(
    recipe: Recipe,
    data: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    preset: Preset = "default",
    architecture: str | None = None,
    start: PathLike | None = None,
    area: PathLike | None = None,
    class_field: str | None = None,
    resolution: float | None = None,
    pixel_size: float | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    batch: int | None = None,
    patience: int | None = None,
    seed: int | None = None,
    without: Sequence[str] = (),
    credit: str | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> Trained:
    """Train a model, score it on ground that was held out, and write it with its card and plots.

    The same call, after an interruption, goes on from the last checkpoint.

    Parameters
    ----------
    recipe
        ``buildings``, roof ``damage``, ``objects`` of any classes, roof ``style``, or thermal ``bridges``; or one
        of the networks of `facade`: ``components``, ``interference``, ``defects``, ``hollows`` and ``cracks``.
    data
        Orthophotos, each followed by its layer of labels; folders or files of labelled pictures; or a splits file.
    output
        The model file. Plots and the checkpoint go to a folder beside it, with ``.training`` added to its name.
    preset
        ``paper`` has the settings of the recipe's paper, which need a GPU to finish in a day.
    architecture
        ``roofnet``, ``damagenet``, or any of Ultralytics' for boxes or masks, such as ``yolo11s-seg``. A YOLOv8 with
        ``-faster`` added has FasterNet's blocks, and one with ``-psa3``, ``-psa4`` or ``-psa34`` has C2fPSA. For walls
        there are ``unet``, ``unet-fine``, ``deeplab``, ``maskrcnn-resnet50`` and ``yolact-resnet50`` too.
    start
        A bundled model's name, a model file, a ``.pt``, ``scratch``, or ``imagenet``, which downloads a backbone.
    area, class_field
        A file of polygons within which the labels are complete, and the labels' field of classes.
    resolution, pixel_size
        The metres a pixel that the model sees, and those of plain pictures if they are known.
    minutes, steps
        The length of the training: 40 minutes by default. Only a length in steps repeats exactly.
    batch, patience, seed
        The chips in a step; the checks with no gain before an early stop, or 0 for none; the seed.
    without
        Additions of the two-stage paper to switch off: ``features``, ``attention``, ``dice``, ``boundary`` and
        ``superpixels`` in ``interference``, and ``mask`` in ``defects`` and ``hollows``.
    credit
        The sources and licences of the data, for the card.
    device, progress
        As for `survey`.

    Returns
    -------
    Trained
        The model's path and card, and the folder of plots.

    Raises
    ------
    InputError
        Before any training, if a label file, a picture or an option cannot be used.
    """
    require_torch("Training")
    origin = None if start is None else str(start)
    sizes = {"resolution_m": resolution, "pixel_m": pixel_size, "minutes": minutes, "steps": steps, "batch": batch}
    words = without.split(",") if isinstance(without, str) else [word for each in without for word in each.split(",")]
    others = {"patience": patience, "seed": seed, "credit": credit, "without": tuple(sorted(map(str.strip, words)))}
    settings = settings_for(recipe, preset, architecture=architecture, start=origin, **sizes, **others)
    paths, target, where = as_paths(data), as_path(output), resolved(device)
    if not paths:
        raise InputError("There is no data. Name an orthophoto with its labels, or a folder of labelled pictures.")
    check_model_output(target, [*paths, *bundled_models().values(), *([as_path(origin)] if origin else [])])
    work = target.with_name(f"{target.name}.training")
    if recipe == "bridges":
        return Trained(target, train_bridges(paths, settings, target, work=work, progress=progress), work)
    if recipe in get_args(FacadeRecipe):
        if (area, class_field, resolution, pixel_size) != (None,) * 4:
            raise InputError(f"The recipe {recipe} takes no --area, --class-field, --resolution or --pixel-size.")
        teach = _for_walls(recipe, paths, where)
    else:
        ground = maybe_path(area)
        kinds = {"styles": recipe == "style", "roofs": recipe == "damage"}
        teach = _for_ground(recipe, read_data(paths, area=ground, class_field=class_field, **kinds), where)
    work.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=work, ignore_cleanup_errors=True) as folder:
            card = teach(settings, target, work=work, scratch=Path(folder), progress=progress)
        (work / "checkpoint.pt").unlink(missing_ok=True)
    finally:
        if not any(work.iterdir()):
            work.rmdir()
    return Trained(target, card, work)


def _for_ground(recipe: Recipe, labelled: Data, device: str) -> Callable[..., dict[str, object]]:

    if recipe == "style":
        return partial(train_styles, labelled)
    return partial(train_damage if recipe == "damage" else train_finder, labelled, device=device)


def _for_walls(recipe: Recipe, paths: Sequence[Path], device: str) -> Callable[..., dict[str, object]]:

    recipes = {"cracks": train_cracks, "defects": train_defects, "hollows": train_defects}
    return partial(recipes.get(recipe, train_parts), paths, device=device)
