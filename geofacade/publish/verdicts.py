"""The rule by which a building is new, gone, worse, better, of another class, unchanged or not seen."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from geofacade.geo.outlines import multipolygons
from geofacade.store.contents import Contents
from geofacade.store.rows import Row, word
from geofacade.store.schema import COMPARED, FACADE_ANOMALIES, FACADES, PICTURES, ROOF_DAMAGE, VIEWS

_CLEAR_SHARE, _LEAST_SHARE = 0.1, 0.01
_CLEAR_GROWTH = 1.5


class Figures:
    """The figures of one survey's buildings."""

    def __init__(self, survey: Contents) -> None:
        self._anomalies, self._places = survey[FACADE_ANOMALIES].rows, survey.by(FACADE_ANOMALIES)
        self._damage, self._patches = multipolygons(survey[ROOF_DAMAGE].geometries), survey.by(ROOF_DAMAGE)
        self._pictures = {row["building_id"]: row for row in survey[PICTURES].rows if row["kind"] == "roof"}
        self._sides = defaultdict[str, set[int]](set)
        examined = {view["facade_id"] for view in survey[VIEWS].rows}
        for wall in survey[FACADES].rows:
            if wall["facade_id"] in examined and wall["azimuth_deg"] is not None:
                self._sides[wall["building_id"]].add(round(wall["azimuth_deg"]))

    def of(self, buildings: Sequence[Row]) -> Row | None:
        """Return those of some buildings taken as one."""
        if not buildings:
            return None
        ids = [row["building_id"] for row in buildings]
        anomalies = [self._anomalies[index] for id_ in ids for index in self._places.get(id_, ())]
        figures = {name: _sum(buildings, name) for name in ("area_m2", "damage_m2")}
        for name in ("roof_condition", "facade_condition", "condition"):
            figures[name] = max((row[name] for row in buildings if row[name]), default=None)
        for name in ("building_id", "register_id", "village"):
            figures[name] = "; ".join(dict.fromkeys(str(row[name]) for row in buildings if row[name])) or None
        styles = Counter[str]()
        for row in buildings:
            styles[word(row["class"])] += row["area_m2"] or 0
        damage_m2, has_walls = figures["damage_m2"], figures["facade_condition"] is not None
        return figures | {
            "class": styles.most_common(1)[0][0] or None,
            "damage_fraction": damage_m2 and round(min(damage_m2 / figures["area_m2"], 1), 5),
            "anomalies": len(anomalies) if has_walls else None,
            "anomaly_m2": _sum(anomalies, "area_m2") if anomalies else 0.0 if has_walls else None,
            "patches": [self._damage[index] for id_ in ids for index in self._patches.get(id_, ())],
            "pictures": [self._pictures[id_] for id_ in ids if id_ in self._pictures],
            "is_graded": any(word(row["assessed_condition"]) for row in buildings),
            "sides": {side for id_ in ids for side in self._sides.get(id_, ())},
        }


def _sum(rows: Sequence[Row], name: str) -> Any:
    known = [row[name] for row in rows if row[name] is not None]
    return round(sum(known), 3) if known else None


def verdict(
    old: Row | None,
    new: Row | None,
    *,
    is_covered: bool = False,
    looks_same: bool = False,
    is_same_roof: Callable[[], bool] = bool,
) -> Row:
    """Return a row of `changes`. `is_covered` is whether a survey that lacks the building saw its ground."""
    latest = new or old or {}
    row = {f"{age}_{name}": own and own[name] for name in COMPARED for age, own in (("old", old), ("new", new))}
    row |= {"village": latest["village"], "register_id": latest["register_id"] or (old and old["register_id"])}
    if old and new:
        change, reason = _compared(old, new, is_same_roof, looks_same=looks_same)
    elif not is_covered:
        change, reason = "not_seen", f"outside the {'old' if new else 'new'} flight"
    elif looks_same:
        change, reason = "not_seen", f"missed in the {'old' if new else 'new'} survey; the ground looks the same"
    else:
        change, reason = "new" if new else "gone", None
    return row | {"change": change, "reason": reason}


def _compared(old: Row, new: Row, is_same_roof: Callable[[], bool], *, looks_same: bool) -> tuple[str, str | None]:
    """Only what both surveys assessed is compared. Worse in one respect outweighs all else."""
    trends = {"roof": _roof(old, new), "facade": _facade(old, new)}
    if is_missed := bool(trends["roof"]) and is_same_roof():
        trends["roof"] = 0
    if old["is_graded"] and new["is_graded"]:
        trends = {"officer's grade": _order(old["condition"], new["condition"])}
    known = {name: trend for name, trend in trends.items() if trend is not None}
    restyled = ["class"] * bool(old["class"] and new["class"] and old["class"] != new["class"] and not looks_same)
    if worse := [name for name, trend in known.items() if trend > 0]:
        return "worse", ", ".join(worse + restyled)
    better = [name for name, trend in known.items() if trend < 0]
    if restyled or better:
        return "class_changed" if restyled else "better", ", ".join(restyled + better)
    if not known and any(each["condition"] not in (None, "CC0") for each in (old, new)):
        return "not_seen", "assessed in one survey only"
    if is_missed:
        return "unchanged", "the surveys differ, but the roof looks the same"
    return "unchanged", None if known else "condition not compared"


def _order(old: str | None, new: str | None) -> int | None:
    return (new > old) - (new < old) if old and new else None


def _roof(old: Row, new: Row) -> int | None:
    """A roof that hovers at a threshold has not changed, and one that stays CC3 may have."""
    if (trend := _order(old["roof_condition"], new["roof_condition"])) is None:
        return None
    step = (new["damage_m2"] - old["damage_m2"]) / max(old["area_m2"], new["area_m2"])
    grades = abs(int(old["roof_condition"][-1]) - int(new["roof_condition"][-1]))
    if grades > 1 or (grades and abs(step) >= _LEAST_SHARE):
        return trend
    return int(step >= _CLEAR_SHARE) - int(step <= -_CLEAR_SHARE)


def _facade(old: Row, new: Row) -> int | None:
    """Pictures of the north wall say nothing of last year's crack in the south wall."""
    if (trend := _order(old["facade_condition"], new["facade_condition"])) is None:
        return None
    if not trend and old["anomaly_m2"] and new["anomaly_m2"]:
        growth = new["anomaly_m2"] / old["anomaly_m2"]
        trend = (growth >= _CLEAR_GROWTH) - (growth <= 1 / _CLEAR_GROWTH)
    worse, other = (new, old) if trend > 0 else (old, new)
    is_seen = all(any(abs((a - b + 180) % 360 - 180) < 30 for b in other["sides"]) for a in worse["sides"])
    return trend if is_seen or not trend else None
