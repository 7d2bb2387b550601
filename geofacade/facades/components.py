"""The parts of a facade that a user has outlined, and which of them are examined."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.facades.methods.view import OPENINGS, WALL
from geofacade.geo.grid import Box
from geofacade.geo.outlines import burnt

NUMBERED = ("background", WALL, "window", "door", "vegetation", "sky", "ground", "roof")
"""The classes of a mask's values, unless a list beside it names others."""

OTHER = "other"

_LEFT_OUT = {"background", "_background_", OTHER, "ignore", "vegetation", "sky", "ground", "roof"}
_SAME = {
    **dict.fromkeys(["walls", "facade", "façade", "墙", "墙体", "墙面"], WALL),
    **dict.fromkeys(["windows", "glass", "glazing", "窗", "窗户"], "window"),
    **dict.fromkeys(["doors", "gate", "门"], "door"),
    **dict.fromkeys(["tree", "trees", "plant", "plants", "bush", "植被", "树"], "vegetation"),
    **{"天空": "sky", "地面": "ground", "屋顶": "roof", "street": "ground"},
}


def usual_name(name: str) -> str:
    """Return the word for a class, however it was typed."""
    return _SAME.get(word := name.strip().lower(), word)


@dataclass(frozen=True)
class Components:
    """Named outlines in a picture's pixels. Where they overlap, the smaller lies on top."""

    names: list[str]
    tree: shapely.STRtree

    @classmethod
    def of(cls, shapes: Iterable[tuple[str, shapely.Geometry]], size: tuple[int, int]) -> Components:
        """Settle the names. If only windows, plants and the like are outlined, the rest is wall."""
        named = [(usual_name(name), outline) for name, outline in shapes]
        if all(name in _LEFT_OUT or name in OPENINGS for name, _ in named):
            named.append((WALL, shapely.box(0, 0, *size)))
        named.sort(key=lambda each: -shapely.envelope(each[1]).area)
        return cls([name for name, _ in named], shapely.STRtree([outline for _, outline in named]))

    def masks(self, window: Box, reduction: int) -> dict[str, Array]:
        """Return a mask of each component to examine, on a window of the picture reduced so many times."""
        kinds = list(dict.fromkeys(self.names))
        numbers = np.array([*map(kinds.index, self.names), -1], np.int16)[self.numbers(window, reduction)]
        masks = {name: numbers == number for number, name in enumerate(kinds) if name not in _LEFT_OUT}
        return {name: mask for name, mask in masks.items() if mask.any()}

    def numbers(self, window: Box, reduction: float) -> Array:
        """Return the index of the outline that lies on top at each pixel of such a window, or -1."""
        left, top, right, bottom = window
        numbers = np.full((bottom - top, right - left), -1, np.int32)
        for index in np.sort(self.tree.query(shapely.box(*np.multiply(window, reduction)))):
            outline = shapely.transform(self.tree.geometries[index], lambda xy: xy / reduction)
            x0, y0, x1, y1 = (
                (np.array(outline.bounds) + (0, 0, 1, 1)).clip((left, top) * 2, (right, bottom) * 2).astype(int)
            )
            if x1 > x0 and y1 > y0:
                part = numbers[y0 - top : y1 - top, x0 - left : x1 - left]
                part[burnt([outline], (x0, y0, x1, y1))] = index
        return numbers
