"""The parts of a facade, as the networks tell them apart in a photograph or in a thermogram."""

from collections.abc import Mapping

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.components import OTHER
from geofacade.facades.inputs import whole_scene
from geofacade.facades.methods.pixels import warped
from geofacade.facades.methods.view import OPENINGS, WALL, View
from geofacade.facades.registration import register
from geofacade.inference.pictures import chances, resized
from geofacade.networks.runtime import Runtime

PHOTO_CLASSES = (OTHER, WALL, "window", "door", "vegetation", "ground", "sky", "roof")
THERMAL_CLASSES = (*PHOTO_CLASSES[:-1], "channel", "filler", "opening")
DEFECT_CLASSES = ("hollow", "seepage", "crack", "detachment")
SOUND, CRACK, SPALLING = CRACK_CLASSES = ("sound", "crack", "spalling")

FRAME_PX = (256, 320)
"""The height and width at which a thermal frame is seen."""

FINE_PHOTO_PX = 1280
"""The longest side at which a photograph of no known scale is searched for cracks."""

_CLOSE_UP = 0.7  # thermal frames are taken far closer than the photographs that the network has learned from
_EXAMINED = (WALL, "filler", *OPENINGS)

Parts = Mapping[str, Array]
"""For each class, a map of its chance. The maps may be smaller than the picture."""


def in_photograph(network: Runtime, rgb: Array) -> Parts:
    """Return the parts of a photograph, which is seen whole."""
    small = resized(rgb, network.spec.tile_px / min(max(rgb.shape[:2]), 2 * min(rgb.shape[:2])))
    return dict(zip(network.spec.classes, chances(network, small), strict=True))


def in_thermogram(network: Runtime, small: Array) -> Parts:
    """Return the parts of a thermogram that has been brought to the networks' scale."""
    return dict(zip(network.spec.classes, chances(network, whole_scene(small)), strict=True))


def carried_over(network: Runtime, rgb: Array, small: Array) -> Parts | None:
    """Return the parts of a photograph as they lie on its thermogram, unless the two cannot be registered."""
    if (matrix := register(small, rgb)) is None:
        return None
    shrunk = resized(rgb, min(np.sqrt(abs(np.linalg.det(matrix[:2, :2] / matrix[2, 2]))), 1))
    matrix = matrix @ np.diag([*np.divide(rgb.shape[1::-1], shrunk.shape[1::-1]), 1])
    laid = resized(warped(shrunk, matrix, small.shape, borderMode=cv2.BORDER_REPLICATE), _CLOSE_UP)
    maps = (cv2.resize(chance, small.shape[::-1]) for chance in chances(network, laid))
    return dict(zip(network.spec.classes, maps, strict=True))


def joined(thermal: Parts, visible: Parts) -> Parts:
    """Return the mean of what two networks say."""
    none = np.zeros_like(thermal[WALL])
    return {name: (thermal.get(name, none) + visible.get(name, none)) / 2 for name in {**thermal, **visible}}


def numbers_of(parts: Parts, size: tuple[int, int]) -> Array:
    """Return, at some width and height, the place in `parts` of each pixel's likeliest class."""
    best, numbers = np.full(size[::-1], -1, np.float32), np.zeros(size[::-1], np.uint8)
    for number, chance in enumerate(parts.values()):
        if chance.max() > 1 / len(parts):
            larger = cv2.resize(chance, size)
            numbers[larger > best] = number
            cv2.max(best, larger, best)
    return numbers


def certainty_of(parts: Parts) -> Array:
    """Return a thermogram's chance to be wall of either kind."""
    return np.asarray(parts[WALL] + parts["filler"])


def with_parts(view: View, parts: Parts) -> View:
    """Return a view with a mask of each part that is examined."""
    size, shown = view.values.shape[::-1], [name for name in _EXAMINED if parts[name].max() > 0.5]
    masks = {name: cv2.resize(parts[name], size) > 0.5 for name in shown}
    return view.with_recognised(masks, cv2.resize(certainty_of(parts), size))
