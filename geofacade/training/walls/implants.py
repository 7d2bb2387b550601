"""Simulated defects in a frame, real or drawn, with their true outlines."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from shapely import affinity

from geofacade.arrays import Array
from geofacade.geo.outlines import burnt, regions, trace
from geofacade.labels.photos import Shape
from geofacade.training.walls.defects import KINDS, LOADS, pattern, random_build
from geofacade.training.walls.shapes import Family

LENS_BLUR_PX = 0.9
CONTRAST_K = (1.0, 4.0)

_TRIES = 30
_APART_PX = 20
_LEAST_PX = 150


@dataclass(frozen=True, kw_only=True)
class Scene:
    """A frame in °C, and where on it a defect can lie."""

    celsius: Array
    wall: Array
    """A mask of the wall that shows."""
    free: Array
    """The part of it that is known to be sound."""
    openings: Sequence[shapely.Polygon]
    pixel_m: float

    @property
    def window(self) -> tuple[int, int, int, int]:
        """The whole frame."""
        return 0, 0, self.wall.shape[1], self.wall.shape[0]


@dataclass(frozen=True)
class Implanted:
    """A frame with defects. Each outline runs where its defect has half of its greatest contrast."""

    celsius: Array
    shapes: list[Shape]
    slivers: list[shapely.Geometry]
    """Ends of defects that show beyond a window or a pipe, too small or faint to count either way."""


def implant(
    scene: Scene, conditions: str, family: Family, rng: np.random.Generator, kinds: Sequence[str] = ()
) -> Implanted:
    """Add some kinds of defects, or any three, where they fit and do not touch. Each has 1 to 4 K of contrast."""
    done, build = Implanted(scene.celsius.astype(np.float32), [], []), random_build(rng)
    clear = np.ones_like(scene.wall)
    for kind in kinds or rng.choice(KINDS[conditions], 3, replace=False).tolist():
        places = (_place(kind, scene, family, rng) for _ in range(_TRIES))
        if (place := next((place for place in places if _fits(kind, place, scene, clear)), None)) is None:
            continue
        added = pattern(kind, place, build, LOADS[conditions], scene.wall.shape, scene.pixel_m)
        added = cv2.GaussianBlur(added * scene.wall, (0, 0), LENS_BLUR_PX)
        peak_k = np.exp(rng.uniform(*np.log(CONTRAST_K)))
        added *= peak_k / np.abs(added).max()
        done.celsius[...] += added
        for outline in trace(regions(np.abs(added) >= peak_k / 2)):
            pixels = burnt([outline], scene.window)
            if outline.area >= _LEAST_PX and np.abs(added[pixels]).max() >= 0.99 * CONTRAST_K[0]:
                done.shapes.append(Shape(kind, outline))
            else:
                done.slivers.append(outline)
        clear &= cv2.distanceTransform((np.abs(added) < peak_k / 4).view(np.uint8), cv2.DIST_L2, 3) > _APART_PX
    return done


def _place(kind: str, scene: Scene, family: Family, rng: np.random.Generator) -> shapely.Geometry:
    per_m = 1 / scene.pixel_m
    if kind == "air_leak":
        if not scene.openings:
            return shapely.Polygon()
        edge = scene.openings[int(rng.integers(len(scene.openings)))].exterior
        return family.gap(rng, edge).buffer(rng.uniform(0.04, 0.1) * per_m)
    shape = {"thermal_bridge": family.band, "crack": family.crack}.get(kind, family.patch)(rng)
    row, column = np.unravel_index(rng.choice(np.flatnonzero(scene.free)), scene.free.shape)
    shape = affinity.affine_transform(shape, [per_m, 0, 0, per_m, column, row])
    return shape.buffer(max(rng.uniform(0.01, 0.02) * per_m, 1)) if kind == "crack" else shape


def _fits(kind: str, place: shapely.Geometry, scene: Scene, clear: Array) -> bool:
    """Whether enough of a place shows. Half of a leak lies on its window, and structure may run behind things."""
    pixels = burnt([place], scene.window)
    shown, least = np.count_nonzero(pixels & scene.free), 0.35 if kind in ("air_leak", "thermal_bridge") else 0.9
    is_on_sound_wall = shown > 0.95 * np.count_nonzero(pixels & scene.wall)
    return bool(shown > least * place.area and is_on_sound_wall and clear[pixels].all())
