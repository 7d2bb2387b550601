"""The rule from damage to a condition class (EN 16096's vocabulary, our thresholds) and to a risk score."""

from collections.abc import Iterable
from dataclasses import dataclass

from geofacade.errors import InputError
from geofacade.store.package import Row, word

_ANOMALY_GRADES = {"detachment": "CC3", "crack": "CC2", "hollow": "CC2", "seepage": "CC2"}
_SEVERITY = {"CC0": 0, "CC1": 20, "CC2": 50, "CC3": 80}
_SIGNIFICANCE = {"traditional": 0.8, "modern": 0.3}


@dataclass(frozen=True, kw_only=True)
class ConditionRule:
    """The shares of a roof's area at which its damage becomes moderate or major."""

    moderate: float = 0.05
    major: float = 0.25
    major_collapse: float = 0.02

    def __post_init__(self) -> None:
        if not (0 < self.moderate <= self.major <= 1 and 0 < self.major_collapse <= 1):
            raise InputError(
                f"--moderate {self.moderate}, --major {self.major} and --major-collapse {self.major_collapse} must be "
                "shares of a roof, above 0 and at most 1, with --moderate no more than --major."
            )

    def roof_grade(self, damaged: float, collapsed: float) -> str:
        """Grade a roof by the share that is damaged in any way, and the share that has collapsed."""
        if not damaged:
            return "CC0"
        if damaged >= self.major or collapsed >= self.major_collapse:
            return "CC3"
        return "CC2" if damaged >= self.moderate or collapsed > 0 else "CC1"


def facade_grade(anomaly_classes: Iterable[str]) -> str | None:
    """Grade walls by their worst anomaly."""
    return max((_ANOMALY_GRADES.get(name, "CC1") for name in anomaly_classes), default=None)


def significance(building: Row) -> float:
    """Return how much a building matters, up to 1. A listed one matters whatever its roof is now made of."""
    return 1.0 if word(building["register_id"]) else _SIGNIFICANCE.get(word(building["class"]), 0.5)


def severity(condition: str, damage_fraction: float) -> float:
    """Return how bad a building's state is, from 0 to 100. No village's own range enters it."""
    return _SEVERITY[condition] + 20 * damage_fraction * (condition != "CC0")


def rank(buildings: Iterable[Row]) -> None:
    """Set the priority of each building that has a risk score."""
    scored = (row for row in buildings if row["risk_score"] is not None)
    ranked = sorted(scored, key=lambda row: (-row["risk_score"], -significance(row), -(row["damage_m2"] or 0)))
    for priority, row in enumerate(ranked, 1):
        row["priority"] = priority
