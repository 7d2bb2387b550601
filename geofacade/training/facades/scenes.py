"""Thermal training chips: real frames, drawn facades and photographs passed off as thermograms, with defects added."""

from collections.abc import Sequence

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.inputs import masked_wall, whole_scene
from geofacade.facades.methods.pixels import blurred, grown, middle, spread
from geofacade.facades.methods.view import OPENINGS, WALL
from geofacade.facades.recognition import DEFECT_CLASSES
from geofacade.geo.outlines import regions, trace
from geofacade.inference.pictures import resized
from geofacade.training.chips import Chip
from geofacade.training.facades import quick_implants
from geofacade.training.facades.drawn import Drawing, between
from geofacade.training.facades.legend import Legend
from geofacade.training.facades.plates import Plate, cut
from geofacade.training.implants.canvas import one_of
from geofacade.training.roof_painter import noise
from geofacade.training.walls.facade import photographed

FIRST_DEFECT = 200
"""The code of wall with the first of the defect classes, where a real frame has labels of them."""

_USUAL_SPREAD = 0.2
_CONTRASTS = (3.5, 40)  # in spreads of the wall
_LEAST_SPREAD = 0.06


class Scenes:
    """An endless, seeded supply of chips."""

    def __init__(self, plates: Sequence[Plate], legend: Legend, side_px: int) -> None:
        self._frames, self._photos = ([plate for plate in plates if plate.is_thermal == kind] for kind in (True, False))
        # A frame with more kinds of things on it teaches more.
        self._frames = [p for p in self._frames for _ in range(max(len({s.name for s in p.photo.shapes}) - 2, 1))]
        self._side, self._classes = side_px, legend.classes
        self._usual = np.full(256, legend.classes.index(WALL))
        self._usual[: len(legend.usual)] = legend.usual

    def of_parts(self, rng: np.random.Generator) -> Chip:
        """Return a chip with the code of each pixel. A defect is wall, or it would be masked."""
        values, codes = self._sound(rng, (0.27, 0.28))
        if rng.random() < 0.65:
            sound, wall = values.copy(), self._is(codes, WALL)
            unit = _spread(values, wall)
            self._implant(values, codes, rng.choice(DEFECT_CLASSES, rng.integers(0, 4)).tolist(), rng)
            for _ in range(rng.choice(3, p=(0.45, 0.35, 0.2))):
                added = quick_implants.broad(wall.shape, rng) * wall
                values += added * np.float32(unit * between(*_CONTRASTS, rng) * rng.choice([-1, 1]))
            values = sound + (values - sound) * np.float32(rng.choice([1, -1, 3], p=(0.65, 0.2, 0.15)))
        values = self._through_lens(values, rng, most_blur=1.8)
        if rng.random() < 0.3:  # from a small sensor, whose noise is enlarged with it
            small = resized(values, rng.uniform(0.35, 0.7))
            small += rng.standard_normal(small.shape, np.float32) * np.float32(between(0.02, 0.25, rng))
            values = cv2.resize(blurred(small, 0.6), values.shape, interpolation=cv2.INTER_CUBIC)
        if rng.random() < 0.2:  # as a camera draws it, in 8 bits
            low, high = np.quantile(values[::4, ::4], (rng.uniform(0, 0.1), rng.uniform(0.9, 1)))
            values = np.rint(((values - low) / (high - low + 1e-6)).clip(0, 1) * between(25, 255, rng), dtype="f4")
        return Chip(whole_scene(values), codes)

    def of_defects(self, classes: Sequence[str], rng: np.random.Generator, *, masked: bool) -> Chip:
        """Return a chip with its defects of some classes as objects."""
        values, codes = self._sound(rng, (0.55, 0))
        objects = [
            (name, mask)
            for number, name in enumerate(DEFECT_CLASSES)
            for mask in _apart(codes == FIRST_DEFECT + number)
        ]
        kinds = [*classes] * (8 // len(classes)) + [*DEFECT_CLASSES]
        objects += self._implant(values, codes, rng.choice(kinds, rng.integers(0, 7)).tolist(), rng)
        objects = [(name, mask) for name, mask in objects if name in classes]
        numbers, wall = np.zeros(codes.shape, np.uint16), self._is(codes, WALL)
        for number, (_, mask) in enumerate(objects, 1):
            numbers[mask] = number
        # The mask of a network is never as true as a label.
        wall = blurred(wall.astype(np.float32), 1.5) + 0.15 * noise(wall.shape, 12, rng) > rng.uniform(0.35, 0.6)
        rgb = masked_wall(self._through_lens(values, rng, most_blur=0.7), wall | (not masked))
        shapes = trace((mask.view(np.uint8), 0, 0) for _, mask in objects)
        return Chip(rgb, numbers, shapes, np.array([name for name, _ in objects], object))

    def _is(self, codes: Array, *names: str) -> Array:
        return np.asarray(np.isin(self._usual, [self._classes.index(name) for name in names])[codes])

    def _sound(self, rng: np.random.Generator, shares: tuple[float, float]) -> tuple[Array, Array]:
        """`shares` are those of real frames and of photographs. The rest is drawn."""
        luck, side = rng.random(), self._side
        if luck < shares[0] and self._frames:
            values, codes = cut(*one_of(self._frames, rng).load(), side, (0.6, 1.8), rng)
            wall = self._is(codes, WALL)
            scale = _USUAL_SPREAD / _spread(values, wall) * (-1 if rng.random() < 0.25 else 1)
            drawing = Drawing((values - middle(values[wall] if wall.any() else values)) * np.float32(scale), codes, rng)
            self._shift(drawing.values, codes, rng, 0.7 * (rng.random() < 0.4))
            for step in (drawing.fittings, drawing.plant):
                if rng.random() < 0.15:
                    step()
            return drawing.values, drawing.codes
        if luck < sum(shares) and self._photos:
            return self._from_photo(one_of(self._photos, rng), rng)
        drawing = Drawing.facade(side + side // 8, rng)
        return cut(drawing.values, drawing.codes, side, (0.95, 1.3), rng, turn=4)

    def _from_photo(self, plate: Plate, rng: np.random.Generator) -> tuple[Array, Array]:
        rgb, codes = plate.load()
        # What is not labelled and reaches the top is mostly sky, and is painted over to make sure.
        rest: Array = cv2.connectedComponents(self._is(codes, "other").view(np.uint8))[1]
        codes[np.isin(np.arange(rest.max() + 1), rest[2][rest[2] > 0])[rest]] = self._classes.index("sky")
        grey, codes = cut(rgb[..., rng.integers(3)].copy(), codes, self._side, (0.7, 3.5), rng)
        values, wall = np.sqrt(grey.astype(np.float32)), self._is(codes, WALL)
        values = (values - middle(values[wall] if wall.any() else values)) * np.float32(rng.choice([-0.7, 0.7]))
        values *= 1 - np.float32(rng.uniform(0, 0.75)) * blurred(wall.astype(np.float32), 1.5)
        self._shift(values, codes, rng, 1.2 * (rng.random() < 0.6))
        if (sky := self._is(codes, "sky")).any():
            Drawing(values, codes, rng).sky(sky)
        return values, codes

    def _shift(self, values: Array, codes: Array, rng: np.random.Generator, kelvins: float) -> None:
        """Warm or cool each class but the wall."""
        if kelvins:
            shifts = rng.normal(0, kelvins, len(self._classes)) * (np.array(self._classes) != WALL)
            values += blurred(np.append(shifts, 0).astype(np.float32)[self._usual][codes], 1.0)

    def _implant(
        self, values: Array, codes: Array, kinds: list[str], rng: np.random.Generator
    ) -> list[tuple[str, Array]]:
        """Add defects, and return each one's mask. Bridges and leaks are added too, as what they are not."""
        wall, done = self._is(codes, WALL), []
        free, unit = wall & (codes < FIRST_DEFECT), _spread(values, wall)
        others = [quick_implants.bridge(wall.shape, rng)] if rng.random() < 0.3 else []
        others += [quick_implants.leak(self._is(codes, *OPENINGS), rng)] if rng.random() < 0.45 else []
        for kind in [""] * len(others) + kinds:
            if (added := quick_implants.defect(kind, free, rng) if kind else others.pop()) is not None:
                values += added * wall * np.float32(unit * between(*_CONTRASTS, rng))
                done += [(kind, (np.abs(added) >= 0.5) & wall)] * bool(kind)
                free &= ~grown(np.abs(added) > 0.3, 5)
        return done

    def _through_lens(self, values: Array, rng: np.random.Generator, *, most_blur: float) -> Array:
        values = blurred(values.astype(np.float32), between(0.35, most_blur, rng))
        return photographed(
            values, rng, noise_k=between(0.01, 0.1, rng), vignette_k=rng.normal(0.3, 0.8) * (rng.random() < 0.7)
        )


def _spread(values: Array, wall: Array) -> float:
    weight = wall.astype(np.float32)
    around = cv2.blur(values * weight, (41, 41)) / np.maximum(cv2.blur(weight, (41, 41)), 1e-6)
    own = spread((values - around)[wall]) if np.count_nonzero(wall) > 400 else float(values.std()) / 4
    return max(own, _LEAST_SPREAD)


def _apart(mask: Array) -> list[Array]:
    masks = []
    for patch, x, y in regions(mask, 8) if mask.any() else ():
        masks.append(np.zeros_like(mask))
        masks[-1][y : y + patch.shape[0], x : x + patch.shape[1]] = patch
    return masks
