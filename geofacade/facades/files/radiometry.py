"""From stored numbers to °C, and from one emissivity, reflected temperature and distance to another."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Literal, get_args

import numpy as np

from geofacade.arrays import Array
from geofacade.errors import InputError

Unit = Literal["C", "F", "K"]

ZERO_C_IN_K = 273.15
TO_CELSIUS: dict[Unit, tuple[float, float]] = {"C": (1, 0), "K": (1, -ZERO_C_IN_K), "F": (5 / 9, -160 / 9)}
"""The scale and the offset."""

_PLANCK_K = 1430.0  # Planck's second constant over 10 µm, the middle of the band that building cameras see
_EXTINCTION = 0.0085  # for each √m of mild air at half humidity
_RANGES = {
    "emissivity": (0.1, 1.0, "a share from 0.1 to 1, such as 0.93"),
    "reflected": (-100.0, 150.0, "°C, from -100 to 150"),
    "distance": (0.0, 3000.0, "metres, from 0 to 3000"),
    "scale": (1e-6, 1e3, "the kelvins of one count, such as 0.01"),
    "offset": (-1e5, 1e5, "the °C of the count 0, such as -273.15"),
}


@dataclass(frozen=True)
class Optics:
    """What stands between a wall's temperature and the radiation that reaches the camera."""

    emissivity: float = 1.0
    reflected: float = 20.0
    """In °C. The air is taken to be as warm, where a file does not say."""
    distance: float = 0.0

    @classmethod
    def stated(cls, values: Mapping[str, float]) -> Optics | None:
        """Return what a file states, unless it has no emissivity, or a value that no camera was set to."""
        is_sound = all(_RANGES[name][0] <= value <= _RANGES[name][1] for name, value in values.items())
        return cls(**values) if is_sound and "emissivity" in values else None

    def recomputed(self, celsius: Array, other: Optics) -> Array:
        """Return the temperatures that the same radiation means under other optics."""
        with np.errstate(all="ignore"):  # less radiation than the reflection alone has no temperature
            seen = self._share * _radiance(celsius) + (1 - self._share) * _radiance(self.reflected)
            own = (seen - (1 - other._share) * _radiance(other.reflected)) / other._share
            kelvin = _PLANCK_K / np.log1p(1 / np.where(own > 0, own, np.nan))
        return np.asarray(kelvin - ZERO_C_IN_K, np.float32)

    @property
    def _share(self) -> float:
        return self.emissivity * math.exp(-_EXTINCTION * math.sqrt(self.distance))


def _radiance(celsius: Array | float) -> Array:
    return np.asarray(1 / np.expm1(_PLANCK_K / (celsius + ZERO_C_IN_K)))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the user knows of a file, in place of what the file says."""

    emissivity: float | None = None
    reflected: float | None = None
    distance: float | None = None
    scale: float | None = None
    offset: float | None = None
    unit: Unit | None = None
    black_hot: bool = False

    def __post_init__(self) -> None:
        for name, (low, high, wanted) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"--{name} is {value}. Give {wanted}.")
        if self.unit is not None and self.unit not in get_args(Unit):
            raise InputError(f"--unit is {self.unit!r}. Choose from C, F and K.")
        if (self.scale is None) != (self.offset is None):
            raise InputError(
                "°C is the count × --scale + --offset, so give both. Hundredths of a kelvin are --scale 0.01 "
                "--offset -273.15, and tenths of a °C are --scale 0.1 --offset 0."
            )
        if self.unit and self.scale:
            raise InputError("--unit and --scale both say what the numbers mean. Give only one of them.")

    @property
    def corrections(self) -> dict[str, float]:
        """The fields of `Optics` that were given."""
        return {name: value for name in asdict(Optics()) if (value := getattr(self, name)) is not None}

    @property
    def conversion(self) -> tuple[float, float] | None:
        """The scale and the offset to °C, if they were given."""
        return (self.scale, self.offset or 0.0) if self.scale else self.unit and TO_CELSIUS[self.unit]

    def corrected(self, optics: Optics) -> Optics:
        """Return a file's optics with the corrections."""
        return replace(optics, **self.corrections)


def usual_unit(sample: Array) -> Unit | None:
    """Return the unit of unmarked numbers that only temperatures of a building could be.

    >>> [usual_unit(np.array(v)) for v in ([-3.5, 21.2], [270.1, 295.6], [3512.5, 3700.5], [12.0, 90.0], [0.1, 0.9])]
    ['C', 'K', None, None, None]
    """
    if not sample.size or (sample == np.rint(sample)).all():  # counts, or the levels of a picture
        return None
    low, high = np.percentile(sample, [1, 95])
    if sample.min() >= 0 and sample.max() <= 1 and high - low > 0.25:  # stretched from 0 to 1
        return None
    return "C" if low > -100 and high < 100 else "K" if low > 170 and high < 373 else None


def as_celsius(values: Array, conversion: tuple[float, float]) -> Array:
    """Convert values. Programs write absolute zero, or less, where they have no temperature."""
    celsius = values * np.float32(conversion[0]) + np.float32(conversion[1])
    celsius[celsius < -200] = np.nan
    return np.asarray(celsius)
