"""A Shapefile with nothing lost: fields that fit it, and parts that are whole."""

import struct
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

_NAME_BYTES, _TEXT_BYTES = 10, 254
_SHORT = {
    "building_id": "bldg_id",
    "register_id": "reg_id",
    "detection_id": "detect_id",
    "seen_fraction": "seen_frac",
    "damage_fraction": "dmg_frac",
    "roof_condition": "roof_cond",
    "facade_condition": "fac_cond",
    "assessed_condition": "assessed",
    "reference_c": "ref_c",
    "azimuth_deg": "azimuth",
}
_AFTER_AN_AGE = {
    "building_id": "id",
    "area_m2": "area",
    "damage_m2": "dmg_m2",
    "damage_fraction": "dmg_fr",
    "roof_condition": "roof",
    "facade_condition": "facade",
    "condition": "cond",
    "anomalies": "anom",
    "anomaly_m2": "an_m2",
}
_SHORT |= {f"{age}_{name}": f"{age}_{short}" for age in ("old", "new") for name, short in _AFTER_AN_AGE.items()}


def fitted(columns: Mapping[str, Sequence[object]]) -> dict[str, tuple[str, Sequence[object]]]:
    """Return each column under a name of ten bytes, with its own name. A longer text goes on in further columns.

    >>> [(name, values[0][:2]) for name, (_, values) in fitted({"保护级别": ["瓦" * 84 + "顶部"]}).items()]
    [('保护级', '瓦瓦'), ('保护_2', '顶部')]
    """
    result: dict[str, tuple[str, Sequence[object]]] = {}
    for name, values in columns.items():
        pieces = [_pieces(value) if isinstance(value, str) else [value] for value in values]
        for part in range(max(map(len, pieces), default=1)):
            endings = (f"_{number}" * (number > 1) for number in count(1))
            shorts = (_start(_SHORT.get(name, name), _NAME_BYTES - len(ending)).rstrip() + ending for ending in endings)
            short = next(each for each in shorts if each.lower() not in map(str.lower, result))
            result[short] = name, [own[part] if part < len(own) else None for own in pieces]
    return result


def is_whole(path: Path, features: int) -> bool:
    """Return whether each part is as long as its header says."""
    with path.open("rb") as shapes, path.with_suffix(".dbf").open("rb") as table:
        (words,) = struct.unpack(">24xI", shapes.read(28).ljust(28))
        rows, head_bytes, row_bytes = struct.unpack("<4xIHH", table.read(12).ljust(12))
    least = {".shp": 2 * words, ".shx": 100 + 8 * features, ".dbf": head_bytes + rows * row_bytes}
    return rows == features and all(path.with_suffix(end).stat().st_size >= size for end, size in least.items())


def _start(text: str, most_bytes: int) -> str:
    return text[:most_bytes].encode()[:most_bytes].decode(errors="ignore")


def _pieces(text: str) -> list[object]:
    """A Shapefile drops the spaces at the ends of a text, so no cut is made beside one."""
    pieces: list[object] = []
    while (piece := _start(text, _TEXT_BYTES)) != text:
        end = next((end for end in range(len(piece), 0, -1) if " " not in text[end - 1 : end + 1]), len(piece))
        pieces.append(text[:end])
        text = text[end:]
    return [*pieces, text]
