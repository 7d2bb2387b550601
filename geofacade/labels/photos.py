"""Labelled pictures that have no place on a map, and what the importers of their formats share."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Literal

import numpy as np
import shapely
from PIL import ExifTags, Image

from geofacade.errors import InputError
from geofacade.geo.outlines import multipolygons
from geofacade.labels.limits import MAX_SIDE_PX, check_coordinates, check_scribble

Role = Literal["train", "tune", "score"]

PICTURE_ENDINGS = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp"}
LABEL_FOLDERS = {"masks", "mask", "labels", "annotations", "segmentationclass"}

_FOLDER_ROLES: dict[str, Role] = {"val": "tune", "valid": "tune", "validation": "tune", "test": "score"}
# What Roboflow, augmentation scripts and file managers add to the name of a picture's copy.
_COPY_MARK = re.compile(
    r"(_(jpe?g|png))?\.rf\.\w+$|[ _-]+(aug\w*|flip\w*|rot\w*\d|blur\w*|copy( \d+)?)$", re.IGNORECASE
)
_OF_BAD_CONTENT = (
    *(LookupError, TypeError, ValueError, AttributeError, OverflowError, SyntaxError, RecursionError, OSError),
    *(Image.DecompressionBombError, shapely.errors.GEOSException),
)


@dataclass(frozen=True)
class Shape:
    """One labelled object, in the pixels of its picture."""

    name: str
    outline: shapely.Geometry
    is_box: bool = False
    confidence: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Photo:
    """A picture, upright as a viewer shows it, with all of its objects."""

    name: str
    """The picture's file name."""
    source: Path
    """The label file."""
    picture: Path | bytes | None
    size: tuple[int, int]
    shapes: Sequence[Shape]
    ignored: Sequence[shapely.Geometry] = field(default_factory=tuple)
    """Where objects are not labelled one by one."""

    @property
    def original(self) -> str:
        """The name that this picture shares with its altered copies."""
        stem = Path(self.name).stem
        while (shorter := _COPY_MARK.sub("", stem)) != stem:
            stem = shorter
        return stem.casefold()

    @property
    def role(self) -> Role:
        """The use that its folder's name gives it."""
        folders = (self.picture if isinstance(self.picture, Path) else self.source).parts[-3:-1]
        return next((_FOLDER_ROLES[name.lower()] for name in folders if name.lower() in _FOLDER_ROLES), "train")


def is_mask(file: Path) -> bool:
    """Whether a file lies where masks are kept. It may still be the picture of a label file beside it."""
    folders = [name.lower() for name in file.parts[-3:-1]]
    return file.suffix.lower() == ".png" and "images" not in folders and not LABEL_FOLDERS.isdisjoint(folders)


class Pictures:
    """The pictures in and under a folder, to be found by name, since label files hold other computers' paths."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.all = [path for path in files if path.suffix.lower() in PICTURE_ENDINGS]
        self._by_stem: dict[str, list[Path]] = {}
        for path in self.all:
            self._by_stem.setdefault(path.stem.casefold(), []).append(path)

    def find(self, near: Path, *names: str) -> Path | None:
        """Return the picture with the first of the names that any has. Of several, the one whose path is most alike."""
        for name in map(PureWindowsPath, names):
            if found := [path for path in self._by_stem.get(name.stem.casefold(), []) if path != near]:
                wanted = {*near.parts, *name.parts}
                return max(found, key=lambda path: (not is_mask(path), len(wanted & set(path.parts)), -len(path.parts)))
        return None


@contextmanager
def blaming(path: Path, item: str = "") -> Iterator[None]:
    """Turn whatever is wrong inside a label file into an error that names the file and the item."""
    try:
        yield
    except _OF_BAD_CONTENT as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else cause
        raise InputError(f"{path}{item and ', '}{item}: {cause}. Correct or remove it, and run again.") from error


def picture_size(picture: Path | None, stated: tuple[float, float] | None = None) -> tuple[int, int]:
    """Return a picture's upright width and height, which must be those that its labels were drawn on."""
    stated = stated and (float(stated[0]), float(stated[1]))
    if picture is None:
        if not stated or not all(stated):
            raise ValueError("its picture was not found, and it does not state the picture's size")
        if not all(1 <= side <= MAX_SIDE_PX for side in stated):
            raise ValueError(f"it states a picture of {stated[0]:g} × {stated[1]:g} pixels")
        return int(stated[0]), int(stated[1])
    with Image.open(picture) as image:
        size = image.size[::-1] if image.getexif().get(ExifTags.Base.Orientation, 1) > 4 else image.size
    if stated and all(stated) and tuple(stated) != size:
        raise ValueError(
            f"it was drawn on {stated[0]:g} × {stated[1]:g} pixels, but {picture.name} has {size[0]} × {size[1]}, "
            "so the picture has been resized or turned since"
        )
    return size[0], size[1]


def checked(
    name: object, outline: shapely.Geometry, size: tuple[int, int], *, is_box: bool = False, confidence: float = 1.0
) -> Shape:
    """Return a shape that is named, valid and cut to its picture."""
    if name is None or not str(name).strip():
        raise ValueError("it has no class")
    if not math.isfinite(confidence):
        raise ValueError("its score is not a number")
    check_coordinates(shapely.get_coordinates(outline))
    whole = multipolygons(np.array([outline]))
    if not whole[0].area:
        raise ValueError("its outline encloses no area")
    inside = multipolygons(shapely.intersection(whole, shapely.box(0, 0, *size)))[0]
    if inside.area < 0.25 * whole[0].area:
        raise ValueError(f"it lies outside the picture of {size[0]} × {size[1]} pixels")
    return Shape(str(name).strip(), inside, is_box, confidence)


def polygon(coordinates: Sequence[float] | Sequence[Sequence[float]]) -> shapely.Polygon:
    """Return the polygon of a list of x and y, flat or in pairs."""
    values = np.array(coordinates, float).ravel()
    check_coordinates(values)
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"a polygon needs three or more pairs of numbers, and it has {len(values)} values")
    check_scribble(values.reshape(-1, 2))
    return shapely.Polygon(values.reshape(-1, 2))
