"""The recipe for cracks and spalling in photographs."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.methods.pixels import grown
from geofacade.facades.recognition import CRACK, CRACK_CLASSES, FINE_PHOTO_PX, SOUND, SPALLING
from geofacade.networks.architectures import task_of
from geofacade.networks.spec import ModelSpec
from geofacade.progress import Progress
from geofacade.training.augment import weathered
from geofacade.training.chips import Chip
from geofacade.training.course import Course
from geofacade.training.facades.drawn import between
from geofacade.training.facades.legend import Legend
from geofacade.training.facades.lettering import letter
from geofacade.training.facades.masonry import bond, with_masonry
from geofacade.training.facades.outlining import Exam
from geofacade.training.facades.plates import Plate, by_role, cut, material, read_plates
from geofacade.training.implants.canvas import one_of
from geofacade.training.losses.classes import class_loss
from geofacade.training.recipes import Settings
from geofacade.training.roof_painter import noise
from geofacade.training.starting import Start

_SOUND_SHARE = 0.33
_SIGN_SHARE = 0.17
_SOUND, _CRACK, _SPALLING = map(CRACK_CLASSES.index, (SOUND, CRACK, SPALLING))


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
        criterion=lambda _: class_loss(legend, ("boundary", "superpixels")),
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
        if rng.random() < _SIGN_SHARE:
            rgb, codes = _sign(side_px, rng)
        elif sound and rng.random() < _SOUND_SHARE:
            rgb, codes = cut(*one_of(sound, rng).load(), side_px, (0.7, 1.4) if rng.random() < 0.5 else (1.4, 3), rng)
            if outlined and rng.random() < 0.25:  # or the network would learn that only close-ups have cracks
                _carry_crack(*close_up(outlined, rng), rgb, codes)
        else:
            rgb, codes = close_up(damaged, rng)
            rgb = with_masonry(rgb, rng) if rng.random() < 0.15 else rgb
            if sound and rng.random() < 0.2:
                _hang_up(cut(*one_of(sound, rng).load(), side_px, (0.7, 2), rng)[0], rgb, codes, rng)
        if rng.random() < 0.04:
            _overgrow(rgb, codes, rng)
        if rng.random() < 0.1 and not (codes == _SPALLING).any():
            ink = letter(rgb, rng)
            codes[grown(ink, 2) | (grown(ink, 12) & (codes != _CRACK))] = _SOUND
        return Chip(weathered(rgb, rng), codes)

    return one


def _hang_up(source: Array, rgb: Array, codes: Array, rng: np.random.Generator) -> None:
    """Put a piece of a sound facade on a close-up, or the network would take any rough thing there for spalling."""
    mask, corner = np.zeros_like(codes), rng.uniform(0, len(codes), 2)
    points = corner + rng.uniform(-1, 1, (6, 2)) * rng.uniform(10, 60, 2)
    cv2.fillConvexPoly(mask, cv2.convexHull(points.astype(np.int32)), (1,))
    rgb[mask > 0], codes[mask > 0] = source[mask > 0], _SOUND


def _sign(side_px: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw lettering on whitewash, tiles or bricks, where nothing else tells the network that all is sound."""
    shape = side_px, side_px
    light = 1 + np.sum([noise(shape, grain, rng) * between(0.004, 0.04, rng) for grain in (1, 6, 40)], axis=0)
    if rng.random() < 0.7:
        joints, bricks = bond(shape, between(4, 30, rng), rng)
        light = light * (1 - rng.uniform(0.1, 0.6) * joints + rng.uniform(0, 0.05) * bricks)
    rgb = (light[..., None] * rng.uniform(110, 230) * rng.normal(1, 0.03, 3)).clip(0, 255).astype(np.uint8)
    letter(rgb, rng)
    return rgb, np.full(shape, _SOUND, np.uint8)


def _overgrow(rgb: Array, codes: Array, rng: np.random.Generator) -> None:
    """Hide a part of a picture behind leaves, which are as rough as spalling."""
    shape = codes.shape
    light = sum(noise(shape, between(grain, 2 * grain, rng), rng) * rng.uniform(0.2, 0.5) for grain in (1, 3, 12))
    tint = np.array([rng.uniform(0.6, 1.05), 1, rng.uniform(0.35, 0.75)]) * rng.uniform(40, 110)
    hues = 1 + noise(shape, 20, rng)[..., None] * np.array([0.12, 0, 0.08])
    mask = noise(shape, 90, rng) + 0.3 * light > rng.uniform(-1.2, 0.5)
    rgb[mask], codes[mask] = (np.exp(light)[..., None] * tint * hues).clip(0, 255)[mask], _SOUND


def _carry_crack(source: Array, source_codes: Array, rgb: Array, codes: Array) -> None:
    """Darken a picture as a crack darkens another."""
    grey, crack = cv2.cvtColor(source, cv2.COLOR_RGB2GRAY), source_codes == _CRACK
    shade = (grey / (cv2.medianBlur(grey, 21) + np.float32(1))).clip(0, 1)
    rgb[crack] = rgb[crack] * shade[crack][:, None] ** 1.3
    codes[crack & (rgb.max(axis=2) > 25)] = _CRACK
