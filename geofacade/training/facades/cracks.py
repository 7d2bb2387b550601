"""The recipe for cracks and spalling in photographs."""

import string
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.recognition import CRACK, CRACK_CLASSES, FINE_PHOTO_PX, SOUND
from geofacade.networks.architectures import task_of
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress
from geofacade.training.augment import weathered
from geofacade.training.chips import Chip
from geofacade.training.course import Course
from geofacade.training.facades.class_loss import ClassLoss
from geofacade.training.facades.legend import Legend
from geofacade.training.facades.masonry import with_masonry
from geofacade.training.facades.outlining import Exam
from geofacade.training.facades.plates import Plate, by_role, cut, material, read_plates
from geofacade.training.implants.canvas import one_of
from geofacade.training.recipes import Settings
from geofacade.training.starting import Start

_SOUND_SHARE = 0.33
_SOUND, _CRACK = map(CRACK_CLASSES.index, (SOUND, CRACK))


def train_cracks(
    paths: Sequence[Path],
    settings: Settings,
    target: Path,
    *,
    work: Path,
    scratch: Path,
    device: str,
    progress: Progress,
) -> dict[str, object]:
    """Train, tune the confidence, score as boxes, and write the model and its plots. Returns its card."""
    start, legend = Start.of(settings, only_boxes=False), Legend(CRACK_CLASSES)
    if task_of(start.architecture) != "classes":
        raise InputError(f"{start.architecture} is for the recipe objects, whose model `facade` takes too.")
    spec = ModelSpec(
        task="classes", recipe="cracks", architecture=start.architecture, classes=CRACK_CLASSES, input_px=(384, 384)
    )
    plates = read_plates(
        paths, scratch, coder=legend.defects, zoom_for=lambda rgb: min(FINE_PHOTO_PX / max(rgb.shape), 1), thermal=False
    )
    by_role(plates, _shows_defects, "photographs with labels of crack or spalling")
    train, tune, score = by_role(plates, lambda _: True, "photographs")
    course = Course(settings, start, spec, material(train, settings.credit), work, scratch)
    exam = Exam(course=course, tune=tune, score=score, seen=lambda plate: plate.load()[0], as_boxes=True)
    one = _chips(train, settings.chip_px or 160)
    runtime, history = course.run(
        draw=lambda rng: [one(rng) for _ in range(settings.batch)],
        criterion=lambda _: ClassLoss(legend, ("boundary", "superpixels")),
        check=exam.check,
        per_epoch=len(train),
        device=device,
        progress=progress,
    )
    card = exam.finish(runtime, history, target)
    progress("Scoring", 1, 1)
    return card


def _shows_defects(plate: Plate) -> bool:
    return bool(plate.named.intersection(CRACK_CLASSES))


def _chips(plates: Sequence[Plate], side_px: int) -> Callable[[np.random.Generator], Chip]:
    """A set with no labels of either class is of sound facades."""
    damaged, sound = ([plate for plate in plates if _shows_defects(plate) == kind] for kind in (True, False))
    outlined = [plate for plate in damaged if any(not shape.is_box for shape in plate.photo.shapes)]

    def close_up(among: Sequence[Plate], rng: np.random.Generator) -> tuple[Array, Array]:
        zooms = (0.7, 1.2) if rng.random() < 0.75 else (0.5, 2.5)
        rgb, codes = cut(*one_of(among, rng).load(), side_px, zooms, rng, turn=10)
        turns = int(rng.integers(4))
        return np.ascontiguousarray(np.rot90(rgb, turns)), np.ascontiguousarray(np.rot90(codes, turns))

    def one(rng: np.random.Generator) -> Chip:
        if sound and rng.random() < _SOUND_SHARE:
            rgb, codes = cut(*one_of(sound, rng).load(), side_px, (0.7, 1.4) if rng.random() < 0.5 else (1.4, 3), rng)
            if outlined and rng.random() < 0.25:  # or the network would learn that only close-ups have cracks
                _carry_crack(*close_up(outlined, rng), rgb, codes)
        else:
            rgb, codes = close_up(damaged, rng)
            rgb = with_masonry(rgb, rng) if rng.random() < 0.15 else rgb
            if sound and rng.random() < 0.2:
                _hang_up(cut(*one_of(sound, rng).load(), side_px, (0.7, 2), rng)[0], rgb, codes, rng)
        if rng.random() < 0.15:
            _letter(rgb, codes, rng)
        return Chip(weathered(rgb, rng), codes)

    return one


def _hang_up(source: Array, rgb: Array, codes: Array, rng: np.random.Generator) -> None:
    """Put a piece of a sound facade on a close-up, or the network would take any rough thing there for spalling."""
    mask, corner = np.zeros_like(codes), rng.uniform(0, len(codes), 2)
    points = corner + rng.uniform(-1, 1, (6, 2)) * rng.uniform(10, 60, 2)
    cv2.fillConvexPoly(mask, cv2.convexHull(points.astype(np.int32)), (1,))
    rgb[mask > 0], codes[mask > 0] = source[mask > 0], _SOUND


def _letter(rgb: Array, codes: Array, rng: np.random.Generator) -> None:
    """Add a sign: a word, or a row or a column of characters made of strokes."""
    mask, size, start = np.zeros_like(codes), rng.uniform(12, 60), rng.uniform(-0.1, 0.8, 2) * len(codes)
    width = max(round(size * rng.uniform(0.04, 0.12)), 1)
    if rng.random() < 0.5:
        word = "".join(rng.choice(list(string.ascii_letters + string.digits + "   "), 12))
        cv2.putText(
            mask, word, (start + (0, size)).astype(int).tolist(), int(rng.integers(8)), size / 30, (255,), width
        )
    else:
        step = 1.3 * size * np.eye(2)[rng.integers(2)]
        for corner in start + step * np.arange(rng.integers(1, 4))[:, None]:
            for ends in rng.random((rng.integers(6, 15), 2, 2)):
                axis = rng.integers(3)
                ends[1] = np.where(np.arange(2) == axis, ends[0], ends[1])  # most strokes are level or upright
                cv2.polylines(mask, [(corner + size * ends).astype(np.int32)], False, (255,), width, cv2.LINE_AA)
    share = cv2.GaussianBlur(mask, (0, 0), 0.6)[..., None] / 255
    rgb[...] = rgb + share * (rng.uniform(0, 70 if rng.random() < 0.7 else 255, 3) - rgb)
    codes[cv2.dilate(mask, np.ones((5, 5), np.uint8)) > 0] = _SOUND


def _carry_crack(source: Array, source_codes: Array, rgb: Array, codes: Array) -> None:
    """Darken a picture as a crack darkens another."""
    grey, crack = cv2.cvtColor(source, cv2.COLOR_RGB2GRAY), source_codes == _CRACK
    shade = (grey / (cv2.medianBlur(grey, 21) + np.float32(1))).clip(0, 1)
    rgb[crack] = rgb[crack] * shade[crack][:, None] ** 1.3
    codes[crack & (rgb.max(axis=2) > 25)] = _CRACK
