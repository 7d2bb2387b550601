"""The recipes that find defects on the wall of a thermogram: `defects` as boxes, and `hollows` as outlines."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.inputs import masked_wall, whole_scene
from geofacade.facades.methods.view import WALL
from geofacade.facades.recognition import DEFECT_CLASSES, FRAME_PX, THERMAL_CLASSES
from geofacade.geo.outlines import burnt
from geofacade.inference.pictures import chances
from geofacade.networks.architectures import is_yolo, task_of
from geofacade.networks.runtime import load_model
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress
from geofacade.training.chips import Chip
from geofacade.training.course import Course, Criterion
from geofacade.training.facades.legend import Legend
from geofacade.training.facades.outlining import Exam, labels_of
from geofacade.training.facades.plates import Plate, by_role, material, read_plates
from geofacade.training.facades.scenes import FIRST_DEFECT, Scenes
from geofacade.training.recipes import Settings
from geofacade.training.starting import Start
from geofacade.training.yolo_loss import YoloLoss, yolo_targets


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
        criterion=partial(_criterion, classes=classes),
        check=exam.check,
        per_epoch=len(train),
        device=device,
        progress=progress,
    )
    card = exam.finish(runtime, history, target)
    progress("Scoring", 1, 1)
    return card


def _criterion(network: nn.Module, classes: Sequence[str]) -> Criterion:
    """The hollow paper's comparison networks work out their own losses, from the same targets as a YOLO's."""
    if is_yolo(network):
        return YoloLoss(network, classes)
    numbers = {name: number for number, name in enumerate(classes)}

    def own_loss(network: nn.Module, images: Tensor, chips: Sequence[Chip]) -> Tensor:
        loss: Tensor = network(images, [yolo_targets(chip, numbers) for chip in chips])
        return loss

    return own_loss
