"""The rule from damage to a condition class (EN 16096's vocabulary, our thresholds) and to a risk score."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace

from geofacade.errors import InputError
from geofacade.store.package import Package
from geofacade.store.rows import Row, word

_RULE, _EXCEPTIONS = "condition_rule", "village_rules"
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


@dataclass(frozen=True)
class Rules:
    """The rule of a survey. Where villages are joined, each building keeps that of its own."""

    usual: ConditionRule = field(default_factory=ConditionRule)
    exceptions: Mapping[str, ConditionRule] = field(default_factory=dict)
    """By `building_id`."""

    def __getitem__(self, building_id: str) -> ConditionRule:
        return self.exceptions.get(building_id, self.usual)

    @classmethod
    def stored(cls, package: Package) -> Rules:
        """Return those of a file."""
        try:
            groups = (package.setting(_EXCEPTIONS) or {}).get("groups", ())
            others = [(ConditionRule(**rule), ids) for rule, ids in groups]
            return cls(ConditionRule(**package.setting(_RULE) or {}), {id_: r for r, ids in others for id_ in ids})
        except (TypeError, ValueError) as error:
            raise InputError(
                f"In {package.path}, the rule in geofacade_settings cannot be read. Delete that row."
            ) from error

    def save(self, package: Package) -> None:
        """Keep them in a file."""
        groups: dict[ConditionRule, list[str]] = {}
        for id_, rule in self.exceptions.items():
            groups.setdefault(rule, []).append(id_)
        package.keep_setting(_RULE, asdict(self.usual))
        package.keep_setting(_EXCEPTIONS, {"groups": [(asdict(rule), ids) for rule, ids in groups.items()]})

    def changed(self, **shares: float) -> Rules:
        """Return them with some thresholds set for every village."""
        new = {rule: replace(rule, **shares) for rule in {self.usual, *self.exceptions.values()}}
        return Rules(new[self.usual], {id_: new[rule] for id_, rule in self.exceptions.items()})


def has_rule(package: Package) -> bool:
    """Whether anybody has set a file's thresholds."""
    return package.setting(_RULE) is not None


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
