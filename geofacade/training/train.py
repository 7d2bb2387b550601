"""The public function that trains any of the project's networks."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from geofacade.errors import InputError
from geofacade.jobs.options import PathLike, as_path, as_paths
from geofacade.labels.data import read_data
from geofacade.networks.output import check_model_output
from geofacade.networks.runtime import Device, bundled_models, require_torch, resolved
from geofacade.progress import Progress, silent
from geofacade.training.outcome import Trained
from geofacade.training.recipes import Preset, Recipe, settings_for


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
    device: Device = "auto",
    progress: Progress = silent,
) -> Trained:
    """Train a model, score it on ground that was held out, and write it with its card and plots.

    The same call, after an interruption, goes on from the last checkpoint.

    Parameters
    ----------
    recipe
        ``buildings``, roof ``damage``, ``objects`` of any classes, roof ``style``, or thermal ``bridges``.
    data
        Orthophotos, each followed by its layer of labels; folders or files of labelled pictures; or a splits file.
    output
        The model file. Plots and the checkpoint go to a folder beside it, with ``.training`` added to its name.
    preset
        ``paper`` has the village paper's settings, which need a GPU to finish in a day.
    architecture
        ``roofnet``, ``damagenet``, or any of Ultralytics' for boxes or masks, such as ``yolo11s-seg``. A YOLOv8 with
        ``-faster`` added has FasterNet's blocks.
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
    settings = settings_for(
        recipe, preset, architecture=architecture, start=origin, patience=patience, seed=seed, **sizes
    )
    paths, target, where = as_paths(data), as_path(output), resolved(device)
    if not paths:
        raise InputError("There is no data. Name an orthophoto with its labels, or a folder of labelled pictures.")
    check_model_output(target, [*paths, *bundled_models().values(), *([as_path(origin)] if origin else [])])
    work = target.with_name(f"{target.name}.training")
    if recipe == "bridges":
        from geofacade.training.bridges import train_bridges

        return Trained(target, train_bridges(paths, settings, target, work=work, progress=progress), work)
    labelled = read_data(
        paths,
        area=None if area is None else as_path(area),
        class_field=class_field,
        styles=recipe == "style",
        roofs=recipe == "damage",
    )
    work.mkdir(parents=True, exist_ok=True)

    from geofacade.training.damage import train_damage  # only now, since torch takes seconds to import
    from geofacade.training.finders import train_finder
    from geofacade.training.styles import train_styles

    try:
        with tempfile.TemporaryDirectory(dir=work, ignore_cleanup_errors=True) as folder:
            if recipe == "style":
                card = train_styles(labelled, settings, target, work=work, scratch=Path(folder), progress=progress)
            else:
                card = (train_damage if recipe == "damage" else train_finder)(
                    labelled, settings, target, work=work, scratch=Path(folder), device=where, progress=progress
                )
        (work / "checkpoint.pt").unlink(missing_ok=True)
    finally:
        if not any(work.iterdir()):
            work.rmdir()
    return Trained(target, card, work)
