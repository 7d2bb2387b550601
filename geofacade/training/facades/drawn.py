"""Thermograms of whole facades, drawn quickly and in great variety. Levels are about kelvins, but obey no physics."""

import cv2
import numpy as np

from geofacade.arrays import Array
from geofacade.facades.methods.pixels import Where, blurred
from geofacade.facades.recognition import THERMAL_CLASSES
from geofacade.training.facades.masonry import bond
from geofacade.training.roof_painter import noise


def between(low: float, high: float, rng: np.random.Generator) -> float:
    """Return a number whose logarithm is spread evenly."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


class Drawing:
    """A thermogram with the class of each pixel, to which things are added."""

    def __init__(self, values: Array, codes: Array, rng: np.random.Generator) -> None:
        self.values, self.codes, self._rng, self._side = values, codes, rng, len(values)
        self._metre = between(14, 130, rng)

    @classmethod
    def facade(cls, side_px: int, rng: np.random.Generator) -> Drawing:
        """Draw a wall with some of everything or, at times, with next to nothing."""
        shape = side_px, side_px
        new = cls(np.zeros(shape, np.float32), np.full(shape, THERMAL_CLASSES.index("wall"), np.uint8), rng)
        new.values += np.outer(np.linspace(-1, 1, side_px), np.full(side_px, rng.normal(0, 0.5)))
        new.values += np.linspace(-1, 1, side_px) * rng.normal(0, 0.6)
        steps = (new._surface, new._filler, new._windows, new.fittings, new._roof, new._ground, new.plant)
        bareness = 0.35 if rng.random() < 0.35 else 1
        for step, share in zip(steps, (0.95, 0.1, 0.85, 0.6, 0.35, 0.3, 0.4), strict=True):
            if rng.random() < share * bareness:
                step()
        return new

    def _level(self, low: float = 0.5, high: float = 6) -> float:
        return between(low, high, self._rng) * int(self._rng.choice([-1, 1]))

    def _rough(self, shape: tuple[int, ...], finest: float, coarsest: float) -> Array:
        return noise(shape, between(finest, coarsest, self._rng), self._rng)

    def _box(self, name: str | None, left: float, top: float, width: float, height: float, level: float) -> Where:
        ends = np.clip([top, top + max(height, 1), left, left + max(width, 1)], 0, self._side).astype(int).tolist()
        where = slice(*ends[:2]), slice(*ends[2:])
        if name:
            self.values[where], self.codes[where] = level, THERMAL_CLASSES.index(name)
        else:
            self.values[where] += level
        return where

    def _put(self, name: str, mask: Array, levels: Array | float) -> None:
        np.copyto(self.values, levels, where=mask, casting="unsafe")
        self.codes[mask] = THERMAL_CLASSES.index(name)

    def _shelter(self, mask: Array) -> None:
        """Whatever hides the sky from a wall warms it nearby."""
        near = cv2.blur(mask.astype(np.float32), (max(int(self._metre * self._rng.uniform(0.1, 0.6)), 2),) * 2)
        self.values += np.float32(self._rng.uniform(-0.8, 2.5)) * blurred(near, 1.5)

    def _surface(self) -> None:
        rng, shape = self._rng, self.values.shape
        for finest, coarsest, most in ((60, 200, 0.7), (8, 30, 0.3), (1.5, 5, 0.2)):
            self.values += between(most / 15, most, rng) * self._rough(shape, finest, coarsest)
        if rng.random() < 0.6:
            joints, bricks = bond(shape, max(self._metre * between(0.06, 0.5, rng), 2.5), rng)
            self.values += self._level(0.1, 1) * joints + between(0.01, 0.3, rng) * bricks
        for _ in range(rng.integers(4) * (rng.random() < 0.5)):  # joints, string courses, and the edges of shadows
            at, width = rng.uniform(0, self._side), float(rng.choice([1, 2, 0.25 * self._metre, self._side]))
            left, top, across, down = (0, at, self._side, width) if rng.random() < 0.5 else (at, 0, width, self._side)
            self._box(None, left, top, across, down, self._level(0.2, 1.3))

    def _filler(self) -> None:
        size, level = self._rng.uniform(0.25, 0.5, 2) * self._side, self._level(0.7, 2.5)
        left, top = self._rng.uniform(-0.3, 1, 2) * size
        for number in range(self._rng.integers(2, 4)):
            where = self._box(None, left + 1.18 * number * size[0], top, size[0], size[1], level)
            self.codes[where] = THERMAL_CLASSES.index("filler")

    def _windows(self) -> None:
        rng, metre = self._rng, self._metre
        width, height = rng.uniform(0.6, 1.8) * metre, rng.uniform(0.8, 2.4) * metre
        across, down = width + rng.uniform(0.3, 2.5) * metre, height + rng.uniform(0.8, 2) * metre
        frame, glass, sill, lintel = self._level(0.2, 3), self._level(), self._level(0.3, 2), self._level(0.1, 1)
        bar, columns, rows = max(rng.uniform(0.03, 0.1) * metre, 1), int(rng.integers(1, 4)), int(rng.integers(1, 4))
        has_sill, has_lintel, is_arched = rng.random(3) < (0.6, 0.4, 0.12)
        mirrored = self._rough(self.values.shape, metre / 4, 2 * metre) * between(0.05, 1.5, rng)
        mirrored += (self._rough(self.values.shape, metre / 2, 2 * metre) > 0.3) * np.float32(
            rng.choice([0, glass / 2])
        )
        for top in np.arange(-rng.uniform(0, 0.7) * height + rng.uniform(0, 0.4) * self._side, self._side, down):
            for left in np.arange(-rng.random() * across, self._side, across):
                if rng.random() < 0.12:
                    if top + down > self._side or metre > 60:
                        self._door(left, top)
                    continue
                if has_sill:
                    self._box("other", left - bar, top + height, width + 2 * bar, 0.1 * metre, sill)
                if has_lintel:
                    self._box(None, left - 2 * bar, top - 0.2 * metre, width + 4 * bar, 0.2 * metre, lintel)
                if is_arched:
                    self._disc("window", left + width / 2, top, width / 2, [frame, glass])
                self._box("window", left, top, width, height, frame)
                for row in range(rows):
                    level = glass * rng.uniform(0.7, 1.3) if rng.random() < 0.65 else self._level(0.2, 4)
                    for column in range(columns):
                        wide, high = (width - bar) / columns, (height - bar) / rows
                        pane = self._box(
                            "window", left + bar + column * wide, top + bar + row * high, wide - bar, high - bar, level
                        )
                        self.values[pane] += mirrored[pane]

    def _door(self, left: float, top: float) -> None:
        rng, metre, level = self._rng, self._metre, self._level(0.5, 4)
        width, height, bar = rng.uniform(0.9, 1.4) * metre, rng.uniform(1.9, 2.4) * metre, 0.07 * metre
        self._box("door", left, top, width, height, self._level(0.3, 3))
        leaf = self._box("door", left + bar, top + bar, width - 2 * bar, height - bar, level)
        self.values[leaf] += rng.normal(0, abs(level) / 10, self.values[leaf].shape[1])
        self._box(
            None, left + rng.uniform(0.15, 0.7) * width, top + height / 2, 0.2 * metre, 0.06 * metre, self._level()
        )

    def _disc(self, name: str, x: float, y: float, radius: float, levels: list[float]) -> None:
        for share, level in zip((1, 0.78), levels, strict=True):
            cv2.circle(self.values, (int(x), int(y)), int(share * radius), (level,), -1)
        cv2.circle(self.codes, (int(x), int(y)), int(radius), (THERMAL_CLASSES.index(name),), -1)

    def fittings(self) -> None:
        """Add channel-shaped parts, round openings, pipes, vents and lamps."""
        rng, metre = self._rng, self._metre
        for kind in rng.choice(4, rng.integers(1, 4), p=(0.15, 0.25, 0.3, 0.3)):
            (x, y), level = rng.uniform(0, self._side, 2), self._level(1, 6)
            if kind == 0:
                width, height = np.maximum(rng.uniform((0.5, 0.15), (1.2, 0.3)) * min(metre, 50), 5)
                for top in y - self._side / 3 + np.arange(rng.integers(3, 9)) * height * rng.uniform(1.6, 3):
                    self._box("channel", x, top, width, height, level)
                    self._box("channel", x + 2, top, width - 4, height - 2, level / 3)
            elif kind == 1:
                self._disc("opening", x, y, max(rng.uniform(0.06, 0.25) * metre, 3), [self._level(1, 4), level])
            elif kind == 2:
                width = max(rng.uniform(0.06, 0.14) * metre, 2)
                self._box("other", x, 0, width, self._side, level)
                self._box("other", x + width / 3, 0, width / 3, self._side, level * rng.uniform(0.4, 1.5))
            else:
                width, height = np.maximum(rng.uniform((0.15, 0.1), (0.35, 0.25)) * metre, 3)
                self._box("other", x, y, width, height, level)

    def _roof(self) -> None:
        rng, shape = self._rng, self.values.shape
        down, along = np.mgrid[: shape[0], : shape[1]].astype(np.float32)
        slope = rng.uniform(0.4, 1) if rng.random() < 0.3 else rng.normal(0, 0.04)
        below = down - rng.uniform(0.05, 0.45) * self._side - slope * (np.abs(along - rng.uniform(0, self._side)) - 40)
        thickness = self._metre * between(0.08, 2, rng)
        self._shelter(below < 0)
        joints, tiles = bond(shape, max(0.15 * self._metre, 2.5), rng)
        level = self._level(1, 8)
        self._put("other", below < 0, level + (joints + 0.4 * tiles) * np.float32(rng.uniform(-0.3, 0.3) * level))
        self._put("other", (below < 0) & (below > -0.1 * self._metre), self._level())
        beyond = (below < -thickness) | (np.abs(along - self._side / 2) > rng.uniform(0.25, 1.2) * self._side)
        self.sky(beyond)

    def sky(self, mask: Array) -> None:
        """Make some pixels sky, which is cold, and colder higher up."""
        cold, rng = between(3, 40, self._rng), self._rng
        height = np.linspace(rng.uniform(1, 1.5), 1, len(mask), dtype=np.float32)[:, None]
        clouds = sum(noise(mask.shape, grain, rng) * grain for grain in (60, 20, 7)) * np.float32(
            between(1e-4, 5e-3, rng)
        )
        self._put("sky", mask, cold * (clouds - height))

    def _ground(self) -> None:
        rng, shape = self._rng, self.values.shape
        down, along = np.ogrid[: shape[0], : shape[1]]
        mask = down > rng.uniform(0.6, 0.95) * self._side + rng.normal(0, 0.08) * (along - self._side / 2)
        self._shelter(mask)
        flat = (3 * shape[0], shape[1])  # seen at a low angle
        rough = self._rough(flat, 2, 8) * between(0.05, 0.8, rng) + self._rough(flat, 20, 90) * between(0.1, 1, rng)
        self._put("ground", mask, self._level(0.5, 5) + rough[::3])

    def plant(self) -> None:
        """Add bushes or a tree."""
        rng, shape = self._rng, self.values.shape
        crown: Array = np.zeros(shape, np.float32)
        x, y, radius = (
            rng.random() * self._side,
            rng.uniform(0.4, 1.05) * self._side,
            between(0.07, 0.3, rng) * self._side,
        )
        for shift in rng.normal(0, (1.1 * radius, 0.5 * radius), (rng.integers(1, 5), 2)):
            cv2.circle(crown, (int(x + shift[0]), int(y + shift[1])), int(radius * rng.uniform(0.6, 1)), (1,), -1)
        crown = cv2.blur(crown, (int(radius * rng.uniform(0.3, 0.9)) + 2,) * 2)
        crown = crown * (1 + 0.2 * noise(shape, radius / 3, rng))
        level, leaves = -between(0.7, 5, rng) * (1 if rng.random() < 0.8 else -1), self._rough(shape, 1.2, 4)
        foliage = level * (1 + rng.uniform(0.05, 0.3) * self._rough(shape, 1.2, 4) + 0.15 * self._rough(shape, 6, 20))
        np.copyto(self.values, foliage, where=(crown > 0.05) & (crown + rng.uniform(0.15, 0.5) * leaves > 0.6))
        self.codes[crown > 0.42] = THERMAL_CLASSES.index("vegetation")
