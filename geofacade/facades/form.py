"""The form of an outline in pixels: how thin, how straight and how square it is."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

_LINE_PX = 8
_LEAST_RUN = 3


@dataclass(frozen=True)
class Form:
    """Measures that do not depend on which way an outline lies."""

    length: float
    breadth: float
    """With `length`, the sides of the least rectangle around it."""
    fill: float
    """Its share of that rectangle."""
    width: float
    """As a ribbon, however it bends or branches."""
    straight: float
    """The share of its edge that runs straight for several widths."""

    @classmethod
    def of(cls, outline: shapely.Geometry) -> Form:
        """Measure an outline."""
        box = shapely.get_coordinates(shapely.oriented_envelope(outline))
        breadth, length = sorted(np.hypot(*np.diff(box[:3], axis=0).T).tolist())
        half = outline.simplify(1).length / 2
        width = (half - math.sqrt(max(half**2 - 4 * outline.area, 0))) / 2  # of the rectangle with this edge and area
        rings = shapely.get_rings(shapely.get_parts(outline.simplify(max(0.45 * width, 2))))
        runs = np.concatenate([np.hypot(*np.diff(shapely.get_coordinates(ring), axis=0).T) for ring in rings])
        straight = runs[runs > max(_LEAST_RUN * width, 45)].sum() / runs.sum()
        return cls(length, breadth, outline.area / (length * breadth), width, float(straight))

    @property
    def is_line(self) -> bool:
        """Whether it is as thin as a crack, a joint or a cable."""
        return self.width < _LINE_PX and self.length > 5 * self.width

    @property
    def is_straight(self) -> bool:
        """Whether it runs straight, or is made of parts that do, as pipes and joints are."""
        return self.straight > 0.7 or self.breadth < self.width + 4

    @property
    def is_band(self) -> bool:
        """Whether it is long and straight, or made of such parts, as structure is."""
        return self.straight > 0.55 or (self.length > 2.5 * self.breadth and self.fill > 0.75)

    @property
    def is_box(self) -> bool:
        """Whether it has the shape of a window or a door."""
        return self.fill > 0.85 and self.length < 5 * self.breadth

    @property
    def is_round(self) -> bool:
        """Whether it is about as even as a disc or a square."""
        return self.fill > 0.74 and self.length < 1.5 * self.breadth
