"""The recipes that find defects on the wall of a thermogram: `defects` as boxes, and `hollows` as outlines."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.inputs import masked_wall, whole_scene
from geofacade.facades.methods.view import WALL
from geofacade.facades.recognition import DEFECT_CLASSES, FRAME_PX, THERMAL_CLASSES
from geofacade.geo.outlines import burnt
from geofacade.inference.pictures import chances
from geofacade.networks.architectures import task_of
from geofacade.networks.runtime import load_model
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress
from geofacade.training.course import Course
from geofacade.training.facades.legend import Legend
from geofacade.training.facades.outlining import Exam, labels_of
from geofacade.training.facades.plates import Plate, by_role, material, read_plates
from geofacade.training.facades.scenes import FIRST_DEFECT, Scenes
from geofacade.training.losses.yolo import yolo_loss
from geofacade.training.recipes import Settings
from geofacade.training.starting import Start


def train_defects(
    paths: Sequence[Path],
    settings: Settings,
    target: Path,
    *,
    work: Path,
    scratch: Path,
    device: str,
    progress: Progress,
) -> dict[str, object]:
    """Train, tune the confidence, score under the bundled network's mask, and write the model. Returns its card."""
    start, legend, masked = (
        Start.of(settings, only_boxes=False),
        Legend(THERMAL_CLASSES),
        "mask" not in settings.without,
    )
    if (task := task_of(start.architecture)) not in ("detect", "segment"):
        raise InputError(f"{start.architecture} does not find objects. Name a YOLO, such as yolo11n.")
    classes = DEFECT_CLASSES if settings.recipe == "defects" else DEFECT_CLASSES[:1]
    spec = ModelSpec(
        task=task,
        recipe=settings.recipe,
        masked=masked,
        architecture=start.architecture,
        classes=classes,
        input_px=FRAME_PX,
        thresholds={"confidence": 0.2, "nms_iou": 0.6},
    )
    plates = read_plates(
        paths, scratch, coder=legend.parts, zoom_for=lambda v: max(FRAME_PX) / max(v.shape), thermal=True
    )
    if photos := [plate for plate in plates if not plate.is_thermal]:
        raise InputError(f"{photos[0].photo.name} is no thermogram. For photographs, use the recipe cracks.")
    what = f"thermograms with labels of {' or '.join(classes)}"
    train, tune, score = by_role(plates, lambda plate: bool(plate.named.intersection(classes)), what)
    interference = cache(lambda: load_model("interference", workers=1, device="cpu").runtime)

    def parts_of(values: Array) -> Array:
        return np.asarray(chances(interference(), whole_scene(values)).argmax(axis=0).astype(np.uint8))

    def seen(plate: Plate) -> Array:
        values = plate.load()[0]
        return masked_wall(values, (parts_of(values) == THERMAL_CLASSES.index(WALL)) | (not masked))

    for plate in train:
        values, codes = plate.load()
        codes = codes if WALL in plate.named else parts_of(values)
        labels = labels_of(plate, DEFECT_CLASSES, max(codes.shape) / max(plate.photo.size))
        for name, outline in zip(labels.classes, labels.shapes, strict=True):
            codes[burnt([outline], (0, 0, codes.shape[1], len(codes)))] = FIRST_DEFECT + DEFECT_CLASSES.index(name)
        plate.recode(codes)
    course = Course(settings, start, spec, material(train, settings.credit), work, scratch)
    exam = Exam(course=course, tune=tune, score=score, seen=seen, as_boxes=task == "detect")
    scenes = Scenes(train, legend, settings.chip_px or 192)
    runtime, history = course.run(
        draw=lambda rng: [scenes.of_defects(classes, rng, masked=masked) for _ in range(settings.batch)],
        criterion=partial(yolo_loss, classes=classes),
        check=exam.check,
        per_epoch=len(train),
        device=device,
        progress=progress,
    )
    card = exam.finish(runtime, history, target)
    progress("Scoring", 1, 1)
    return card
