"""The result of a command that writes a survey, as text and as fields."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

lazy import geopandas

lazy from geofacade.facades.conditions import LIMITS
lazy from geofacade.jobs.batch import Batch
lazy from geofacade.jobs.mosaic import Joined
lazy from geofacade.jobs.summary import summary

_FIRST = 5
_SHOWN = ("priority", "building_id", "register_id", "class", "condition", "damage_m2", "damage_fraction")

Result = tuple[str, dict[str, Any]]


def layer_summary(frame: geopandas.GeoDataFrame, layer: str, output: Path) -> Result:
    """Count a layer's features, by class and by condition."""
    area_m2 = round(float(frame["area_m2"].sum()), 1)
    counts = {
        field: frame[field].value_counts().sort_index().to_dict() for field in ("class", "condition") if field in frame
    }
    lines = [f"{output}: {len(frame):,} {layer if len(frame) != 1 else layer[:-1]}, {area_m2:,.0f} m² in all"]
    if counts["class"]:
        lines.append(f"  {_listed(counts['class'])}")
    if graded := counts.get("condition"):
        rest = len(frame) - sum(graded.values())
        lines.append(f"  {_listed(graded | ({'not assessed': rest} if rest else {}))}")
    return "\n".join(lines), {"output": output, "layer": layer, "count": len(frame), "area_m2": area_m2, **counts}


def survey_summary(buildings: geopandas.GeoDataFrame, output: Path) -> Result:
    """Add the damage, the register and the buildings to visit first."""

    (text, fields), more = layer_summary(buildings, "buildings", output), summary(output.expanduser())
    lines, areas = [text], buildings["damage_m2"]
    totals = {"damaged": int((areas > 0).sum()), "damage_m2": round(float(areas.sum()), 1)}
    if totals["damaged"]:
        roofs = f"{totals['damaged']:,} roof{'s' * (totals['damaged'] != 1)}"
        lines.append(f"Damage on {roofs}, {totals['damage_m2']:,.0f} m² in all\n  {_listed(more.damage)}")
    if more.register:
        lines.append(f"Register\n  {_listed({status.replace('_', ' '): n for status, n in more.register.items()})}")
    if gone := more.not_found:
        rest = f" and {len(gone) - 2 * _FIRST:,} more" if len(gone) > 2 * _FIRST else ""
        lines.append(f"  Not found, perhaps demolished: {', '.join(map(_plain, gone[: 2 * _FIRST]))}{rest}")
    urgent = buildings[buildings["risk_score"] > 0].sort_values("priority").head(_FIRST)[list(_SHOWN)]
    first = urgent.astype(object).where(urgent.notna(), None).to_dict("records")
    lines += ["Visit first"] * bool(first) + [_building(row) for row in first]
    return "\n".join(lines), fields | totals | asdict(more) | {"first": first}


def facade_summary(anomalies: geopandas.GeoDataFrame, output: Path) -> Result:
    """Count the anomalies and the pictures, and say how the survey stood to the limits."""

    views, count = anomalies.attrs["views"], len(anomalies)
    classes, kinds = anomalies["class"].value_counts().sort_index().to_dict(), Counter(view["kind"] for view in views)
    stated = json.loads(views[0]["conditions"])
    is_thermal, is_plain = set(kinds) != {"photograph"}, bool({"warm", "cold"} & set(classes))
    area_m2 = round(float(anomalies["area_m2"].sum()), 2) if anomalies["area_m2"].notna().any() else None
    lines = [
        f"{output}: {count:,} facade anomal{'y' if count == 1 else 'ies'}" + f", {area_m2} m² in all" * bool(area_m2),
        *([f"  {_listed(classes)}"] if classes else []),
        *(["  Give --conditions to have their causes named."] if is_plain and not stated["conditions"] else []),
        f"Pictures\n  {_listed(kinds)}",
        *["Limits", *(f"  {LIMITS[name]}: {state}" for name, state in stated["limits"].items())] * is_thermal,
    ]
    fields = {"layer": "facade_anomalies", "count": count, "area_m2": area_m2, "class": classes}
    return "\n".join(lines), {"output": output, **fields, "pictures": kinds, "limits": stated["limits"]}


def batch_summary(done: Batch) -> Result:
    """Count the villages by status, and say why each that failed did."""
    rows = done.villages.astype(object).where(done.villages.notna(), None).to_dict("records")
    statuses, failed = Counter(row["status"] for row in rows), [row for row in rows if row["error"]]
    lines = [f"{done.summary}: {len(rows):,} village{'s' * (len(rows) != 1)}", f"  {_listed(statuses)}"]
    lines += [_plain(f"  {row['village']} failed: {row['error']}") for row in failed[: 2 * _FIRST]]
    lines += [f"  The summary has the other {len(failed) - 2 * _FIRST:,} errors."] * (len(failed) > 2 * _FIRST)
    lines += [f"{done.county}: all their buildings, ranked together"] * bool(done.county)
    fields = {"output": done.folder, "county": done.county, "summary": done.summary}
    return "\n".join(lines), fields | {"status": statuses, "villages": rows}


def changes_summary(changes: geopandas.GeoDataFrame, output: Path) -> Result:
    """Count the changes, and give the shift between the flights of a single village."""
    counts, shifts = changes["change"].value_counts().to_dict(), list(changes.attrs["shift_m"].values())
    lines = [f"{output}: {len(changes):,} buildings", f"  {_listed(counts)}"]
    if len(shifts) == 1 and shifts[0]:
        lines.append(f"  The new flight lies {shifts[0][0]:.1f} m east and {shifts[0][1]:.1f} m north of the old.")
    fields = {"output": output, "layer": "changes", "count": len(changes), "change": counts}
    return "\n".join(lines), fields | changes.attrs


def mosaic_summary(done: Joined) -> Result:
    """Say what was removed from the frames, how well they fit, and which were left out."""

    def amount(value: float) -> str:
        return f"{value:.1%}" if done.unit == "share" else f"{value:.2f} {done.unit}"

    scale = f"of {done.pixel_m * 1000:.1f} mm, by the {done.scaled_by}" if done.pixel_m else "with no scale"
    drift = max(done.drift.values()) - min(done.drift.values())
    lines = [
        f"{done.path}: {len(done.drift):,} frames as {done.width:,} × {done.height:,} pixels {scale}",
        f"  Removed: a drift of {amount(drift)}, and {amount(done.vignetting)} of vignetting in the corners",
        f"  Overlaps differ by {amount(done.overlap_after)} (before: {amount(done.overlap_before)}), and by "
        f"{done.error_px} pixels",
        *([f"  Control points fit within {done.control_error_m:.3f} m"] if done.control_error_m is not None else []),
        *(_plain(f"  Left out: {', '.join(names)}") for names in done.left_out),
    ]
    return "\n".join(lines), asdict(done)


def _building(row: dict[str, Any]) -> str:
    facts = [
        row["register_id"] and f"listed as {row['register_id']}",
        row["class"],
        row["damage_m2"] and f"{row['damage_m2']:,.0f} m² damaged ({row['damage_fraction']:.0%})",
    ]
    return _plain(f"  {row['priority']}. {row['building_id']}  {row['condition']}  {', '.join(filter(None, facts))}")


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{_plain(name)}: {count:,}" for name, count in counts.items())


def _plain(text: object) -> str:
    """Keep people's text from steering the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))
