"""What the page of a web map knows of a survey. Nothing reaches the page but what is put in here."""

import hashlib
import json
import warnings
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from geofacade.arrays import Array
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.progress import Progress
from geofacade.publish.figures import colour_of, rings_of
from geofacade.publish.subjects import Building, Wall, subjects
from geofacade.publish.texts import Texts
from geofacade.store.contents import Contents
from geofacade.store.rows import Row, is_reviewed, word
from geofacade.store.schema import BUILDINGS, FACADE_ANOMALIES, ROOF_DAMAGE, Layer
from geofacade.store.styles import CONDITION_COLOURS

FIELDS = ("village", "register_id", "class", "condition", "priority", "area_m2", "damage_m2", "damage_fraction")
_NOT_ASSESSED = "#b0b0b0"
_PER_DEGREE = 10**7
_PACKED = 32  # about 200 kB. A file for each roof would be more than some web hosts take.

_Place = tuple[str, int]
"""A pack of pictures, and a place in it."""


def chosen_fields(survey: Contents, wanted: str | Sequence[str] | None) -> list[str]:
    """Return the fields of a building's popup."""
    if wanted is None:
        return list(FIELDS)
    known = [name for name in (*BUILDINGS.fields, *survey.added.get(BUILDINGS.name, {})) if name != "generated_hash"]
    spelt = {name.lower(): name for name in known}
    names = wanted.replace("，", ",").replace(";", ",").split(",") if isinstance(wanted, str) else wanted
    if unknown := [name for name in names if word(name) and word(name) not in spelt]:
        raise InputError(f"--fields has {unknown[0].strip()!r}, which buildings lack. Choose from {', '.join(known)}.")
    return list(dict.fromkeys(spelt[word(name)] for name in names if word(name)))


def map_data(
    survey: Contents, fields: Sequence[str], texts: Texts, folder: Path, progress: Progress
) -> dict[str, object]:
    """Describe a survey that is in WGS 84, and write the pictures of its popups into a folder."""
    buildings, walls = subjects(survey)
    buildings = [each for each in buildings if each.rings]
    placed = [wall for wall in walls if any(wall.anomalies.geometries)]
    if lost := sum(not point for wall in walls for point in wall.anomalies.geometries):
        message = f"{lost} facade anomalies have no place on the map, so it lacks them. The report has them."
        warnings.warn(message, GeofacadeWarning, stacklevel=3)
    (folder / "pictures").mkdir()
    numbers, described = {id(wall): number for number, wall in enumerate(placed)}, []
    pictures = _roof_pictures(survey, buildings, folder, progress)
    for building in buildings:
        own = [numbers[id(wall)] for wall in building.walls if id(wall) in numbers]
        described.append(_building(building, fields, texts, pictures.get(building.row["building_id"]), own))
    conditions = [(texts.name("condition", grade), colour) for grade, colour in CONDITION_COLOURS.items()]
    return {
        "labels": [texts.name("field", name) for name in fields],
        "searched": [index for index, name in enumerate(fields) if name == "register_id"],
        "buildings": described,
        "walls": [_wall(wall, texts, folder) for wall in placed],
        "villages": _villages(buildings) if "village" in fields else [],
        "legend": {
            "condition": [*conditions, (texts("condition.none"), _NOT_ASSESSED)],
            "class": _legend(survey, BUILDINGS, texts),
            "damage": _legend(survey, ROOF_DAMAGE, texts),
            "anomalies": _legend(survey, FACADE_ANOMALIES, texts),
        },
    }


def _building(
    building: Building, fields: Sequence[str], texts: Texts, picture: _Place | None, walls: list[int]
) -> dict[str, object]:
    row, damage = building.row, building.damage
    described = {
        "id": str(row["building_id"]),
        "rings": _packed(building.rings),
        "condition": CONDITION_COLOURS.get(row["condition"], _NOT_ASSESSED),
        "class": colour_of(BUILDINGS, row["class"]),
        "values": [texts.value(row, name) for name in fields],
        "picture": picture,
        "walls": walls,
        "flagged": bool(row["risk_score"]),
        "reviewed": building.is_confirmed,
        "damage": damage.rows
        and [
            _finding(ROOF_DAMAGE, each, texts) | {"rings": _packed(rings)}
            for each, rings in zip(damage.rows, rings_of(damage.geometries), strict=True)
        ],
    }
    return {name: value for name, value in described.items() if value}


def _wall(wall: Wall, texts: Texts, folder: Path) -> dict[str, object]:
    anomalies = [
        _finding(FACADE_ANOMALIES, row, texts)
        | {"at": [round(point.centroid.y, 7), round(point.centroid.x, 7)] if point else None}
        for row, point in zip(wall.anomalies.rows, wall.anomalies.geometries, strict=True)
    ]
    picture = _saved([svg], folder)[0] if (svg := wall.svg(texts)) else None
    return {"title": wall.title(texts), "picture": picture, "anomalies": anomalies}


def _finding(layer: Layer, row: Row, texts: Texts) -> dict[str, object]:
    facts = [texts.name("class", row["class"]), *(texts.value(row, name) for name in ("area_m2", "delta_k"))]
    return {
        "text": ", ".join(filter(None, facts)),
        "colour": colour_of(layer, row["class"]),
        "reviewed": is_reviewed(row),
    }


def _legend(survey: Contents, layer: Layer, texts: Texts) -> list[tuple[str, str]]:
    return sorted({texts.name("class", name): colour_of(layer, name) for name in survey.by(layer, "class")}.items())


def _villages(buildings: Sequence[Building]) -> list[tuple[str, list[list[float]]]]:
    outlines: dict[str, list[shapely.Geometry]] = {}
    for building in buildings:
        outlines.setdefault(str(building.row["village"] or ""), []).append(building.outline)
    return [(name, shapely.total_bounds(own).reshape(2, 2)[:, ::-1].tolist()) for name, own in outlines.items() if name]


def _packed(rings: Sequence[Array]) -> list[list[int]]:
    """Return each ring as its first latitude and longitude, and then the steps, in whole ten-millionths."""
    whole = (np.rint(ring[:, ::-1] * _PER_DEGREE).astype(np.int64) for ring in rings)
    return [ring[0].tolist() + (ring[1:] - ring[:-1]).ravel().tolist() for ring in whole]


def _roof_pictures(
    survey: Contents, buildings: Sequence[Building], folder: Path, progress: Progress
) -> dict[str, _Place]:
    by_id, places = {building.row["building_id"]: building for building in buildings}, dict[str, _Place]()
    pictures = survey.roof_pictures(by_id)
    while pack := {id_: by_id[id_].svg(picture) for id_, picture in islice(pictures, _PACKED)}:
        places |= zip(pack, _saved(list(pack.values()), folder), strict=True)
        progress("Pictures", len(places), len(buildings))
    return places


def _saved(svgs: Sequence[str], folder: Path) -> list[_Place]:
    """Write pictures as one script, named by its content, so that no browser shows earlier ones from its cache."""
    script = f"document.currentScript.pictures = {json.dumps(svgs)};".encode()
    name = hashlib.sha256(script).hexdigest()[:12]
    (folder / "pictures" / f"{name}.js").write_bytes(script)
    return [(name, index) for index in range(len(svgs))]
