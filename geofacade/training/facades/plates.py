"""Labelled pictures of walls at a network's scale, kept on disk, and cuts of them at random."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.files.thermogram import NotThermalError
from geofacade.facades.methods.pixels import continued
from geofacade.inference.pictures import resized
from geofacade.labels.importers import read_photos
from geofacade.labels.photos import Photo, Role, blaming
from geofacade.labels.pixels import as_rgb
from geofacade.labels.splits import roles_of
from geofacade.training.course import Material
from geofacade.training.facades.drawn import between
from geofacade.training.facades.legend import name_of

Coder = Callable[[Photo, tuple[int, int], set[str]], Array]


@dataclass(frozen=True)
class Plate:
    """A photograph as RGB or a thermogram as float32, with a code for each pixel."""

    photo: Photo
    role: Role
    source: str
    named: set[str]
    """The classes that its set has labels of."""
    is_thermal: bool
    path: Path

    def load(self) -> tuple[Array, Array]:
        """Return the pixels and the codes."""
        pixels, codes = (np.load(self.path.with_suffix(f".{part}.npy")) for part in ("pixels", "codes"))
        return pixels, codes

    def recode(self, codes: Array) -> None:
        """Replace the codes."""
        np.save(self.path.with_suffix(".codes.npy"), codes)


def read_plates(
    paths: Sequence[Path], folder: Path, *, coder: Coder, zoom_for: Callable[[Array], float], thermal: bool
) -> list[Plate]:
    """Read sets of labelled pictures, and hold some of each out. Unless `thermal`, all are taken for photographs."""
    plates: list[Plate] = []
    for path in paths:
        photos = read_photos(path)
        named = {name_of(shape, photo) for photo in photos for shape in photo.shapes}
        read: list[tuple[str, bool, Path]] = []
        for photo in photos:
            with blaming(photo.source, f"picture {photo.name}"):
                pixels = _pixels(photo, thermal=thermal)
            pixels, stem = resized(pixels, zoom_for(pixels)), folder / str(len(plates) + len(read))
            np.save(stem.with_suffix(".pixels.npy"), pixels)
            np.save(stem.with_suffix(".codes.npy"), coder(photo, (pixels.shape[1], len(pixels)), named))
            read.append((hashlib.sha256(pixels.tobytes()).hexdigest(), pixels.ndim == 2, stem))
        roles = roles_of(photos, [content for content, _, _ in read])
        name = path.resolve().name if path.is_dir() else path.resolve().parent.name
        plates += [Plate(p, role, name, named, *each[1:]) for p, role, each in zip(photos, roles, read, strict=True)]
    return plates


def _pixels(photo: Photo, *, thermal: bool) -> Array:
    if thermal and isinstance(photo.picture, Path):
        try:
            picture = open_thermogram(photo.picture, Reading())
        except NotThermalError:
            pass
        else:
            values = picture.read((0, 0, *picture.size))
            return continued(values, np.isfinite(values))
    return np.array(as_rgb(photo))


def by_role(plates: Sequence[Plate], counts: Callable[[Plate], bool], what: str) -> list[list[Plate]]:
    """Return the plates for training, and those for tuning and for scoring that count."""
    held_out = [[plate for plate in plates if plate.role == role and counts(plate)] for role in ("tune", "score")]
    train = [plate for plate in plates if plate.role == "train"]
    if not all([train, *held_out]):
        raise InputError(f"There are too few {what} to leave any for tuning and scoring. Label at least 10.")
    return [train, *held_out]


def material(plates: Sequence[Plate], credit: str) -> Material:
    """Describe the plates that are trained on."""
    sources = [plate.source for plate in plates]
    outlines = [shape.outline for plate in plates for shape in plate.photo.shapes]
    names = repr([shape.name for plate in plates for shape in plate.photo.shapes])
    return Material(
        ", ".join(f"{sources.count(name):,} pictures of {name}" for name in dict.fromkeys(sources)),
        [credit],
        names.encode() + shapely.get_coordinates(outlines).tobytes(),
    )


def cut(
    pixels: Array, codes: Array, side_px: int, zooms: tuple[float, float], rng: np.random.Generator, turn: float = 5
) -> tuple[Array, Array]:
    """Return a square of a picture and of its codes: zoomed, mirrored, turned by some degrees and seen aslant."""
    zoom, size = between(*zooms, rng), np.array(codes.shape[::-1])
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, turn), 1 / zoom)[:, :2]
    linear = linear * [rng.choice([-1, 1]) * rng.uniform(0.85, 1.18), 1]
    room = (size - 0.85 * side_px / zoom).clip(0) / 2
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * side_px / 2
    seen = (corners + rng.normal(0, 0.05 * rng.random() * side_px, (4, 2))) @ linear.T
    seen += size / 2 + rng.uniform(-room, room)
    matrix = cv2.getPerspectiveTransform(seen.astype(np.float32), (corners + side_px / 2).astype(np.float32))
    picture, numbers = (
        cv2.warpPerspective(each, matrix, (side_px, side_px), flags=flags, borderMode=cv2.BORDER_REFLECT)
        for each, flags in ((pixels, cv2.INTER_LINEAR), (codes, cv2.INTER_NEAREST))
    )
    return picture, numbers
