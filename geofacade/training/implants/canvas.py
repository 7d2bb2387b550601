"""One upright roof that is being painted on, and the record of what was put where."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.training.roof_painter import noise

_GREY = np.array([0.3, 0.55, 0.15], np.float32)


@dataclass(frozen=True)
class Stock:
    """Real textures to paint with, at the canvas's scale."""

    grounds: Sequence[Array]
    greens: Sequence[Array]
    roofs: Sequence[Array]


@dataclass
class Canvas:
    """A roof's pixels as floats. `numbers` is 0 off the roof, 1 on it, and n on the mark of class `classes[n - 1]`."""

    rgb: Array
    numbers: Array
    classes: list[str]
    pixel_m: float
    stock: Stock
    rng: np.random.Generator
    sun: Array = field(init=False)
    """The shadow of a post one metre high, in pixels."""

    def __post_init__(self) -> None:
        self.sun = self.rng.normal(0, 0.45, 2) / self.pixel_m

    @property
    def shape(self) -> tuple[int, int]:
        """The height and the width."""
        return self.numbers.shape[0], self.numbers.shape[1]

    @property
    def bare(self) -> Array:
        """Where the roof has no mark."""
        return np.asarray(self.numbers == 1).view(np.uint8)

    def px(self, low_m: float, high_m: float) -> float:
        """Return a length between two, as likely to be half as double."""
        return float(low_m * (high_m / low_m) ** self.rng.random() / self.pixel_m)

    def blank(self) -> Array:
        """Return an empty mask."""
        return np.zeros(self.shape, np.uint8)

    def noise(self, grain_m: float) -> Array:
        """Return smooth noise with a spread near one."""
        return noise(self.shape, max(grain_m / self.pixel_m, 1), self.rng)

    def spot(self) -> Array:
        """Return a point on the bare roof, seldom at its very edge."""
        points = cv2.findNonZero(cv2.erode(self.bare, np.ones((7, 7), np.uint8))[::3, ::3].copy())
        if points is None:
            return np.array(self.shape[::-1]) / 2
        return np.asarray(points.reshape(-1, 2)[self.rng.integers(len(points))] * 3 + self.rng.uniform(-1, 1, 2))

    def colour(self, choices: Sequence[tuple[int, int, int]]) -> Array:
        """Return one of some colours, a little changed."""
        chosen = np.array(one_of(choices, self.rng)) * self.rng.uniform(0.85, 1.1)
        return np.asarray(chosen * self.rng.uniform(0.95, 1.05, 3), np.float32)

    def mean(self, mask: Array) -> Array:
        """Return the colour under a mask."""
        return np.array(cv2.mean(self.rgb, mask)[:3], np.float32)

    def light(self, grain_m: float, mask: Array) -> Array:
        """Return the roof's own light and shade as a factor, without what is finer than a grain."""
        grey: Array = self.rgb @ _GREY + 10
        grey = cv2.GaussianBlur(grey, (0, 0), grain_m / self.pixel_m) if grain_m else grey
        return np.asarray(grey / max(cv2.mean(grey, mask)[0], 10)).clip(0.45, 1.5)

    def texture(self, sources: Sequence[Array]) -> Array:
        """Return one of some real textures, mirrored to the canvas's size."""
        source = one_of(sources, self.rng)
        move = np.array([[1, 0, self.rng.integers(200)], [0, 1, self.rng.integers(200)]], np.float32)
        return cv2.warpAffine(
            source, move, self.shape[::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
        ).astype(np.float32)

    def shifted(self, mask: Array, by: Array) -> Array:
        """Return a mask moved by whole pixels."""
        return cv2.warpAffine(mask, np.column_stack([np.eye(2), by]), self.shape[::-1], flags=cv2.INTER_NEAREST)

    def lay(self, mask: Array, colours: Array, *, height_m: float = 0.0) -> None:
        """Paint under a mask, as blurred as imagery is. Damage and decoys share this, so its traces tell nothing."""
        if height_m:
            self.shade(self.shifted(mask, self.sun * height_m), self.rng.uniform(0.55, 0.95))
        blur = self.rng.uniform(0.45, 0.85)
        colours = cv2.GaussianBlur(colours.astype(np.float32), (3, 3), blur) if colours.ndim == 3 else colours
        cover = cv2.GaussianBlur(mask.astype(np.float32), (5, 5), blur)[..., None]
        self.rgb += (colours - self.rgb) * cover

    def shade(self, mask: Array, factor: float, softness_px: float = 0.8) -> None:
        """Darken under a mask, towards the blue of the sky."""
        cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), softness_px)[..., None]
        self.rgb *= 1 - cover * (np.array([1.04, 1, 0.9], np.float32) * (1 - factor))

    def mark(self, mask: Array, name: str) -> None:
        """Record what was painted. Marks of a class that touch are one, as they are to the eye."""
        near = np.unique(self.numbers[cv2.dilate(mask, np.ones((3, 3), np.uint8)) > 0])
        self.classes.append(name)
        for number in near[near > 1].tolist():
            if self.classes[number - 1] == name:
                self.numbers[self.numbers == number] = len(self.classes)
        self.numbers[mask > 0] = len(self.classes)


def one_of[Choice](choices: Sequence[Choice], rng: np.random.Generator) -> Choice:
    """Return any item."""
    return choices[int(rng.integers(len(choices)))]


def rim(mask: Array, inward_px: int, outward_px: int) -> Array:
    """Return a band along the edge of a mask."""
    outer, inner = (np.ones((2 * reach + 1,) * 2, np.uint8) for reach in (outward_px, inward_px))
    return np.asarray(cv2.subtract(cv2.dilate(mask, outer), cv2.erode(mask, inner)))


def largest_part(mask: Array) -> Array:
    """Return the largest connected part of a mask."""
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    return mask if count < 3 else np.asarray(numbers == stats[1:, cv2.CC_STAT_AREA].argmax() + 1).view(np.uint8)


def polygon(canvas: Canvas, corners: Array) -> Array:
    """Return the mask of a polygon."""
    return cv2.fillPoly(canvas.blank(), [np.rint(corners).astype(np.int32)], (1,))


def box(canvas: Canvas, middle: Array, width: float, height: float) -> Array:
    """Return the mask of an upright rectangle."""
    return polygon(canvas, middle + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width - 1, height - 1) / 2)


def stripes(canvas: Canvas, pitch_px: float, width_px: float, axis: int) -> Array:
    """Return the cover, from 0 to 1, of parallel lines."""
    phase = (np.arange(canvas.shape[axis], dtype=np.float32) + canvas.rng.uniform(0, pitch_px)) % pitch_px
    cover = (width_px / 2 + 0.5 - np.abs(phase - pitch_px / 2)).clip(0, 1)
    return np.broadcast_to(np.expand_dims(cover, 1 - axis), canvas.shape)
