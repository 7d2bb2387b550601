"""What an officer wants to know first about a survey, beyond its buildings."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from geofacade.store.package import is_ours
from geofacade.store.rows import word
from geofacade.store.schema import BUILDINGS, MATCHED, NOT_FOUND, NOT_SEEN, REGISTER, ROOF_DAMAGE
from geofacade.store.transaction import reading


@dataclass(frozen=True)
class Summary:
    """Counts from a GeoPackage, without what a review has rejected."""

    damage: dict[str, int]
    """The findings of each class."""
    register: dict[str, int]
    """The entries of each status. It is empty if there is no register."""
    not_found: list[str]
    """The ids of those entries."""


def summary(path: Path) -> Summary:
    """Count a survey's damage and its register."""
    with reading(path) as package:
        damage = package.read(ROOF_DAMAGE).counted.rows if is_ours(package, ROOF_DAMAGE) else []
        entries = package.read(REGISTER).rows if is_ours(package, REGISTER) else []
        query = f"SELECT building_id FROM {BUILDINGS.name} WHERE damage_m2 > 0"
        damaged = {row[0] for row in package.sql.execute(query)} if damage and is_ours(package, BUILDINGS) else set()
    classes = Counter(word(row["class"]) or "other" for row in damage if row["building_id"] in damaged)
    statuses = Counter(row["status"] for row in entries)
    return Summary(
        dict(sorted(classes.items())),
        {status: statuses[status] for status in (MATCHED, NOT_FOUND, NOT_SEEN) if entries},
        [row["register_id"] for row in entries if row["status"] == NOT_FOUND],
    )
