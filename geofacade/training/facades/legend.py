"""What a label says of a pixel. A set of pictures seldom tells all the classes apart, so it may allow several."""

from collections.abc import Sequence

import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.facades.components import OTHER, Components, usual_name
from geofacade.facades.methods.view import WALL
from geofacade.facades.recognition import CRACK, SOUND, SPALLING
from geofacade.labels.photos import Photo, Shape
from geofacade.store.schema import FACADE_ANOMALIES

_SHOP = "shop"
_CMP = {
    **dict.fromkeys(["2", "5", "6", "9", "10", "11"], WALL),  # with cornices, sills, ornament and pillars
    **{"1": "_background_", "3": "window", "4": "door", "7": OTHER, "8": "window", "12": _SHOP},
}
_DEFECT_NAMES = {"cracks": CRACK, "spall": SPALLING, "hollowing": "hollow", "water seepage": "seepage"}
_ALLOWED = 0.6


def name_of(shape: Shape, photo: Photo) -> str:
    """Return the usual name of a label's class. The CMP Facade Database has only numbers."""
    name = usual_name(_CMP.get(shape.name, shape.name) if photo.name.startswith("cmp_") else shape.name)
    return _DEFECT_NAMES.get(name, name)


def is_defect(name: str) -> bool:
    """Whether a class lies on a wall, and is no part of a facade."""
    return name == SPALLING or name in FACADE_ANOMALIES.classes


class Legend:
    """Codes for pixels. The first are the classes themselves."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = tuple(classes)
        self._rows = [tuple(row) for row in np.eye(len(classes)).tolist()]
        self.unknown = self.code(None, *classes)

    def code(self, usual: str | None, *allowed: str) -> int:
        """Return the code of a pixel that is usually of one class, if of any, and may be of others."""
        other = _ALLOWED if usual else 0.999
        row = tuple(1.0 if name == usual else other * (name in allowed) for name in self.classes)
        if row not in self._rows:
            self._rows.append(row)
        return self._rows.index(row)

    @property
    def weights(self) -> Array:
        """For each code, how well each class fits it."""
        return np.array(self._rows, np.float32)

    @property
    def usual(self) -> Array:
        """For each code, the number of its usual class, or -1."""
        return np.where(self.weights.max(axis=1) == 1, self.weights.argmax(axis=1), -1)

    def parts(self, photo: Photo, size: tuple[int, int], named: set[str]) -> Array:
        """Return the codes of a facade's parts at some size. Its set has labels of the `named` classes."""
        unnamed = [name for name in self.classes if name not in named and name != WALL]
        codes = {name: self.code(name) for name in self.classes} | {
            WALL: self.code(WALL, *{"door", "vegetation"}.intersection(unnamed)),
            _SHOP: self.code(None, OTHER, WALL, "window", "door"),
        }
        rest = self.code(OTHER, *set(unnamed) - {"window", "door"}) if WALL in named else codes[WALL]
        shapes = [(name, shape.outline) for shape in photo.shapes if not is_defect(name := name_of(shape, photo))]
        coded = [(rest if name == "_background_" else codes.get(name, codes[OTHER]), each) for name, each in shapes]
        return self._drawn(coded, rest, photo, size)

    def defects(self, photo: Photo, size: tuple[int, int], named: set[str]) -> Array:
        """Return the codes of cracks and spalling. Of a box, only the middle is taken to be sure."""
        coded = []
        for shape in photo.shapes:
            name = name_of(shape, photo).replace("detachment", SPALLING)
            if name in self.classes and not shape.is_box:
                coded.append((self.code(name), shape.outline))
            elif name in self.classes:
                coded.append((self.code(None, name, SOUND, CRACK), shape.outline))
                left, top, right, bottom = shape.outline.bounds
                disc = shapely.affinity.scale(shape.outline.centroid.buffer(0.49), right - left, bottom - top)
                coded += [(self.code(SPALLING), disc)] * (name == SPALLING)
        unnamed = set(self.classes) - named if named & set(self.classes) else set()
        return self._drawn(coded, self.code(SOUND, *unnamed), photo, size)

    def _drawn(
        self, coded: list[tuple[int, shapely.Geometry]], rest: int, photo: Photo, size: tuple[int, int]
    ) -> Array:
        coded.sort(key=lambda each: -shapely.envelope(each[1]).area)
        coded += [(self.unknown, outline) for outline in photo.ignored]
        layers = Components([str(code) for code, _ in coded], shapely.STRtree([outline for _, outline in coded]))
        numbers = layers.numbers((0, 0, *size), max(photo.size) / max(size))
        return np.asarray(np.array([code for code, _ in coded] + [rest], np.uint8)[numbers])
