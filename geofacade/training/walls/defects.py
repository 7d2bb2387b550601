"""What each defect changes in a wall, and the pattern that this leaves on its face."""

import math

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.geo.outlines import burnt
from geofacade.training.walls.conduction import Build, Load, surface

LOADS = {"heating": Load(indoor_k=20), "sunlit": Load(sun=350)}
KINDS = {
    "heating": ("thermal_bridge", "air_leak", "seepage", "crack"),
    "sunlit": ("hollow", "seepage", "crack", "detachment"),
}
"""The defects that show under each load."""

_RENDER, _BEHIND_RENDER, _STRUCTURE = slice(0, 2), 2, slice(5, None)
_CONCRETE, _AIR_GAP = 2.0, 0.03
_SPREAD_M = 0.45


def random_build(rng: np.random.Generator) -> Build:
    """Return render on an outer leaf, insulation and an inner leaf. The third layer is as thin as a void."""
    render_m, leaf_m = rng.uniform(0.012, 0.03), rng.uniform(0.02, 0.1)
    return Build(
        np.array([render_m / 2, render_m / 2, 0.003, leaf_m / 3, 2 * leaf_m / 3, rng.uniform(0.05, 0.1), 0.12]),
        np.array([0.8, 0.8, 0.8, 0.7, 0.7, 0.04, 0.5]),
        np.array([1.6e6, 1.6e6, 1.6e6, 1.5e6, 1.5e6, 4e4, 1.2e6]),
    )


def pattern(
    kind: str, place: shapely.Geometry, build: Build, load: Load, size: tuple[int, int], pixel_m: float
) -> Array:
    """Return the kelvins that a defect adds to a picture of a height and width. Its place is in pixels."""
    is_shallow = kind in ("crack", "detachment", "air_leak")  # so its pattern is sharp, and does not spread far
    step = 1 if is_shallow else max(round(0.018 / pixel_m), 1)
    margin = math.ceil(_SPREAD_M / pixel_m / (3 if is_shallow else 1))
    left, top = np.maximum(np.array(place.bounds[:2]) - margin, 0).astype(int).tolist()
    right, bottom = np.minimum(np.array(place.bounds[2:]) + margin, size[::-1]).astype(int).tolist()
    fine = burnt([place], (left, top, right, bottom)).astype(np.float32)
    share = cv2.resize(fine, (fine.shape[1] // step, fine.shape[0] // step), interpolation=cv2.INTER_AREA)
    sound = build.conductivity[:, None, None]
    conductivity = sound * np.ones(share.shape)
    source = _change(kind, share, conductivity, load, step * pixel_m)
    kelvin = surface(build, conductivity, load, source, step * pixel_m) - surface(build, sound, load, 0.0, 1.0)
    added = np.zeros(size, np.float32)
    added[top:bottom, left:right] = cv2.resize(kelvin, fine.shape[::-1], interpolation=cv2.INTER_CUBIC)
    # The patch's sides let no heat out, so what is left at them is faded away, lest it show as a step.
    inside = np.zeros(size, np.float32)
    inside[top:bottom, left:right] = 1
    return np.asarray(added * (2 * cv2.blur(inside, (margin, margin)) - 1).clip(0))


def _change(kind: str, share: Array, conductivity: Array, load: Load, cell_m: float) -> Array | float:
    """Put a defect into the conductivities, and return the W/m² that it adds to the face."""

    def mix(layers: slice | int, value: float) -> None:
        conductivity[layers] += share * (value - conductivity[layers])

    match kind:
        case "thermal_bridge":  # a slab or a column through the insulation
            mix(_STRUCTURE, _CONCRETE)
        case "hollow":
            mix(_BEHIND_RENDER, _AIR_GAP)
        case "seepage":  # wet render conducts better, and cools as it dries
            mix(_RENDER, 1.3)
            return -(40 + load.sun / 4) * cv2.GaussianBlur(share, (0, 0), 0.03 / cell_m)
        case "air_leak":  # warm air leaves by the gap, and rises along the face
            rise = np.exp(-np.arange(math.ceil(0.3 / cell_m)) * cell_m / 0.06)[:, None]
            return 12 * load.indoor_k * cv2.filter2D(share, -1, rise / rise.sum(), anchor=(0, 0))
        case "crack":  # it lets air out, traps sunlight, and stops heat from spreading across it
            mix(_RENDER, 0.1)
            return (8 * load.indoor_k + load.sun / 3) * share
        case "detachment":  # the darker masonry lies bare, with nothing to spread heat over its rim
            rim = cv2.dilate(share, np.ones((3, 3), np.uint8)) > share
            conductivity[_RENDER, rim] = 0.1
            return load.sun / 3 * share
    return 0.0
