"""A whole simulated facade, and the camera that sees it."""

import cv2
import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.geo.outlines import burnt
from geofacade.training.roof_painter import noise
from geofacade.training.walls.conduction import surface
from geofacade.training.walls.defects import LOADS, random_build
from geofacade.training.walls.implants import LENS_BLUR_PX, Scene

_AIR_C = {"heating": 0.0, "sunlit": 18.0}
_STOREY_M = 3.0


def sound_facade(size: tuple[int, int], pixel_m: float, conditions: str, rng: np.random.Generator) -> Scene:
    """Return a wall of a height and width in pixels, face-on, with rows of windows and a door."""
    build, window = random_build(rng), (0, 0, *size[::-1])
    level = _AIR_C[conditions] + surface(build, build.conductivity[:, None, None], LOADS[conditions], 0.0, 1.0).item()
    up, along = (np.mgrid[size[0] : 0 : -1, : size[1]] * pixel_m).astype(np.float32)
    course = up / 0.075
    joints = (course % 1 < 0.15) | ((along / 0.225 + course // 1 / 2) % 1 < 0.05)
    celsius = level + rng.uniform(-0.1, 0.15) * up + rng.normal(0, 0.03) * along + rng.uniform(0, 0.25) * joints
    celsius += 0.05 * noise(size, 0.1 / pixel_m, rng) + 0.06 * noise(size, 1 / pixel_m, rng)
    openings = [
        shapely.box(left, size[0] - top, right, size[0] - bottom)
        for left, bottom, right, top in _openings(size, pixel_m, rng)
    ]
    frame_k, glass_k = rng.uniform(1, 2), rng.choice([-1, 1]) * rng.uniform(2.5, 4)
    for opening in openings:
        left, top, right, bottom = opening.bounds
        bars = shapely.MultiLineString(
            [
                [((left + right) / 2, top), ((left + right) / 2, bottom)],
                [(left, top + (bottom - top) / 3), (right, top + (bottom - top) / 3)],
            ]
        )
        panes = opening.buffer(-0.07 / pixel_m).difference(bars.buffer(0.035 / pixel_m))
        celsius += frame_k * burnt([opening], window) + (glass_k - frame_k) * burnt([panes], window)
    wall = ~burnt(openings, window)
    blurred = cv2.GaussianBlur(celsius.astype(np.float32), (0, 0), LENS_BLUR_PX)
    return Scene(celsius=blurred, wall=wall, free=wall, openings=openings, pixel_m=pixel_m)


def _openings(size: tuple[int, int], pixel_m: float, rng: np.random.Generator) -> Array:
    """Return the left, bottom, right and top of each, in pixels above the foot."""
    (height, width), half, tall = np.multiply(size, pixel_m), rng.uniform(0.4, 0.6), rng.uniform(1, 1.4)
    bays = max(round(width / rng.uniform(2.8, 3.8)), 1)
    door = rng.integers(bays + 1)
    boxes = [
        ((bay + 0.5) * width / bays + side * half, floor + rise)
        for floor in np.arange(0, height - 2.5, _STOREY_M)
        for bay in range(bays)
        for side, rise in ((-1, 0 if bay == door and not floor else 0.9), (1, 0.9 + tall))
    ]
    return np.asarray(np.rint(np.reshape(boxes, (-1, 4)) / pixel_m))


def photographed(celsius: Array, rng: np.random.Generator, *, noise_k: float = 0.05, vignette_k: float = 0.0) -> Array:
    """Add the noise of a sensor's pixels and of its columns, and the warmth of its lens in the corners."""
    down, across = np.ogrid[-1 : 1 : len(celsius) * 1j, -1 : 1 : celsius.shape[1] * 1j]
    grain = rng.normal(0, noise_k, celsius.shape) + rng.normal(0, noise_k / 4, celsius.shape[1])
    return np.asarray(celsius + grain + vignette_k * (down**2 + across**2) / 2, np.float32)
