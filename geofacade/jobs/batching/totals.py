"""A village's row in the summary of a batch."""

from collections import Counter

import numpy as np

from geofacade.geo.measure import area_m2
from geofacade.store.contents import Contents
from geofacade.store.rows import Row, word
from geofacade.store.schema import BUILDINGS, CONDITIONS, FACADE_ANOMALIES

DONE, SKIPPED, FAILED, NOT_COVERED = "done", "skipped", "failed", "not_covered"
COUNTS = ("buildings", *BUILDINGS.classes, *CONDITIONS, "not_assessed", "damaged", "facade_anomalies")
MEASURES = ("coverage_m2", "coverage_fraction", "damage_m2", "seconds")
COLUMNS = (
    *("village", "file", "status", "error", "coverage_m2", "coverage_fraction"),
    *(*COUNTS, "damage_m2", "seconds", "warnings"),
)


def totals(village: Contents, wanted_m2: float | None) -> Row:
    """Count what a file holds. `wanted_m2` is the area within the village's boundary, if it has one."""
    rows, seen_m2 = village[BUILDINGS].rows, float(area_m2(np.array([village.ground]), village.crs)[0])
    counts = Counter(word(row["class"]) for row in rows) + Counter(row["condition"] or "not_assessed" for row in rows)
    is_judged = not rows or any(row["damage_m2"] is not None for row in rows)  # or no damage would mean sound roofs
    return {name: counts[name] for name in COUNTS} | {
        "coverage_m2": round(seen_m2),
        "coverage_fraction": round(min(seen_m2 / wanted_m2, 1), 3) if wanted_m2 else None,
        "buildings": len(rows),
        "damaged": sum(bool(row["damage_m2"]) for row in rows) if is_judged else None,
        "damage_m2": round(sum(row["damage_m2"] or 0 for row in rows), 1) if is_judged else None,
        "facade_anomalies": len(village[FACADE_ANOMALIES].rows),
    }
