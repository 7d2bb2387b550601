"""The conditions of a survey, the limits that the papers set on them, and the causes that they let one claim."""

import operator
import warnings
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.facades.form import Form

Weather = Literal["heating", "cooling", "sunlit"]

MET, NOT_MET, UNKNOWN = "met", "not met", "unknown"
LIMITS = {
    "difference": "10 K between inside and outside",
    "wind": "wind under 5 m/s",
    "shade": "no sun for 8 hours",
}

_RANGES = {
    "indoor": (-60, 70, "°C"),
    "outdoor": (-80, 60, "°C"),
    "wind": (0, 60, "metres a second"),
    "hours_since_sun": (0, 10_000, "hours"),
}
SOFT, _SHARP = 0.14, 0.17
_TOO_SHARP_FOR_A_VOID = 0.22
_DAMP_PX, _VOID_PX = 14, 11
_ALONG_AN_OPENING = 0.33


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What the surveyor states. What is None is not known."""

    weather: Weather | None = None
    inside: bool = False
    indoor: float | None = None
    outdoor: float | None = None
    wind: float | None = None
    hours_since_sun: float | None = None

    def __post_init__(self) -> None:
        if self.weather is not None and self.weather not in get_args(Weather):
            raise InputError(f"--conditions is {self.weather!r}. Choose from {', '.join(get_args(Weather))}.")
        for name, (low, high, unit) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {unit}, from {low} to {high}.")
        if (
            self._difference is not None
            and self._difference * {"heating": 1, "cooling": -1}.get(self.weather or "", 0) < 0
        ):
            raise InputError(
                f"It is {self.indoor} °C inside and {self.outdoor} °C outside, which is not {self.weather}. "
                "Check --indoor, --outdoor and --conditions."
            )

    @property
    def _difference(self) -> float | None:
        return None if self.indoor is None or self.outdoor is None else round(self.indoor - self.outdoor, 6)

    @property
    def loss_sign(self) -> int:
        """1 if a bridge, a leak or a hollow looks warm from where the camera stood, -1 if cold, and 0 if unknown."""
        return {"heating": 1, "sunlit": 1, "cooling": -1, None: 0}[self.weather] * (-1 if self.inside else 1)

    @property
    def limits(self) -> dict[str, str]:
        """Whether each limit was met. A survey for hollows needs sun, and no difference across the wall."""
        checks = {
            "difference": (self._difference and abs(self._difference), operator.ge, 10),
            "wind": (self.wind, operator.lt, 5),
            "shade": (self.hours_since_sun, operator.ge, 8),
        }
        return {
            name: UNKNOWN if value is None else MET if holds(value, limit) else NOT_MET
            for name, (value, holds, limit) in checks.items()
            if self.weather != "sunlit" or name == "wind"
        }

    @property
    def can_show_defects(self) -> bool:
        """Whether a wall with no anomaly may be called sound."""
        return self.weather is not None and NOT_MET not in self.limits.values()

    def warn_of_limits(self) -> None:
        """Name the limits that were not met."""
        if unmet := [LIMITS[name] for name, state in self.limits.items() if state == NOT_MET]:
            message = f"The survey did not have {' or '.join(unmet)}, so defects may be missed or mistaken."
            warnings.warn(message, GeofacadeWarning, stacklevel=3)

    @property
    def record(self) -> dict[str, object]:
        """All of this, for the file."""
        stated = asdict(self)
        return {"conditions": stated.pop("weather"), **stated, "limits": self.limits}

    def allowed(self, claim: str | None, *, sign: int, form: Form, sharpness: float) -> str | None:
        """Return the class that a network gives an anomaly, if it could be one under these conditions."""
        is_driven, is_sunlit = sign == self.loss_sign, self.weather == "sunlit"
        could_show = {
            "seepage": sign < 0 < self.loss_sign and not form.is_box,
            "crack": is_driven,
            "hollow": is_driven and is_sunlit and sharpness < _TOO_SHARP_FOR_A_VOID,
            "detachment": is_driven and is_sunlit and not self.inside,
        }
        return claim if could_show.get(claim or "") else None

    def cause(
        self, *, sign: int, form: Form, sharpness: float, along: float, is_linear: bool | None, is_doubted: bool
    ) -> str:
        """Return the class of an anomaly. `along` is the share of its edge that lies at a window or a door.

        Where a network has seen no defect, a thin line is taken for a joint, and a round cold spot or a sharp warm one
        for a panel or a vent.
        """
        plain, is_driven, is_sunlit = "warm" if sign > 0 else "cold", sign == self.loss_sign, self.weather == "sunlit"
        if self.weather is None:
            return plain
        if is_linear is not None:  # a paper's method claims its own one class
            return plain if not is_driven or is_linear == is_sunlit else "thermal_bridge" if is_linear else "hollow"
        if is_driven and along > _ALONG_AN_OPENING:
            return plain if is_sunlit else "air_leak"  # the sun warms a window's reveal
        if form.is_line and not (form.is_band or form.is_straight) and sharpness > _SHARP / 2:
            return "crack" if is_driven and not is_doubted else plain
        if form.is_band and is_driven:
            return plain if is_sunlit else "thermal_bridge"
        if not is_driven:  # only evaporation cools a wall against the flow of heat, and a shadow has sharp edges
            is_damp = sharpness < SOFT and form.width > _DAMP_PX and not (form.is_box or (is_doubted and form.is_round))
            return "seepage" if sign < 0 and is_damp else plain
        if not is_sunlit or (is_doubted and (form.width < _VOID_PX or sharpness > _SHARP)):
            return plain
        return "detachment" if sharpness > _SHARP and not (form.is_box or self.inside) else "hollow"
