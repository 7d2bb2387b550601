"""Villages from a CSV or XLSX list, with one row for each village or for each of its walls."""

import difflib
import re
import warnings
from collections.abc import Callable
from os.path import exists
from pathlib import Path
from typing import Any

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.files import matching
from geofacade.geo.coordinates import coordinate
from geofacade.geo.remote import Url
from geofacade.geo.tables import BLANKS, bare, read_sheet
from geofacade.geo.vectors import source_file
from geofacade.jobs.batching.paths import typed_path
from geofacade.jobs.batching.villages import Village, WallJob, check_counts
from geofacade.jobs.options import as_date

_OTHER_HEADINGS = {
    "village": "villages villagename name 村 村名 村庄 村落 村庄名称 村落名称",
    "orthophoto": "orthophotos ortho orthomosaic orthophotofile orthophotopath raster 正射影像 正射影像图 影像",
    "pictures": "picture facade facades facadepicture facadepictures image images thermogram thermograms 立面图片 图片",
    "date": "surveydate flightdate 日期 航拍日期",
    "wall": "walls 墙 墙体",
    "building": "buildingid 建筑编号",
    "side": "朝向",
}
_TOTAL = r"(total|sum|合计|总计)\b.*"
_FILES = ("area", "footprints", "register", "previous")
_WALL_FILES = ("components", "visible")
_WORDS = ("conditions", "kind", "method")
_TEXTS = ("wall", "crs", "building", "side", "corners", "size", "origin")
_NUMBERS = ("pixel_size", "indoor", "outdoor", "wind", "hours_since_sun", "emissivity", "reflected", "distance")
_OF_A_WALL = (*_WALL_FILES, *_WORDS, *_TEXTS, *_NUMBERS, "scale", "offset", "unit", "inside")
_HEADINGS = {name.replace("_", ""): name for name in (*_OTHER_HEADINGS, *_FILES, *_OF_A_WALL)} | {
    word: name for name, words in _OTHER_HEADINGS.items() for word in words.split()
}
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "x", "是"), True) | dict.fromkeys(
    ("no", "n", "false", "0", "否"), False
)


def in_list(source: Path) -> list[Village]:
    """Read a list. A row that cannot be used becomes the error of its village."""
    missing = "no heading. Name its columns village, orthophoto and, for walls, pictures"
    path, sheet = source_file(source), read_sheet(source, _columns, of="villages", missing=missing)
    _check_headings(sheet.heading, path)
    if "orthophoto" in sheet.columns:  # before any file is looked for
        pairs = {(row[sheet.columns["village"]], row[sheet.columns["orthophoto"]]) for row in sheet.rows.values()}
        check_counts(name or ortho for name, ortho in pairs if ortho)
    villages: list[Village] = []
    named: dict[str, list[Village]] = {}
    village = None
    for number, row in sheet.rows.items():
        cells = {name: row[i] for name, i in sheet.columns.items() if row[i].lower() not in BLANKS or name == "village"}
        name = " ".join(cells["village"].split())
        if not {"orthophoto", "pictures"} & set(cells) and re.fullmatch(_TOTAL, name, re.IGNORECASE):
            continue
        if not name and len(cells) == 1:
            continue
        try:
            ortho = _ortho(cells["orthophoto"], path.parent) if "orthophoto" in cells else None
            problem = None
        except InputError as error:
            ortho, problem = None, error
        place = ortho.label if isinstance(ortho, Url) else ortho
        # A row goes on with the village above, as under a merged cell, or with the last one of its name.
        known = [each for each in named.get(name.casefold(), []) if ortho is None or each.ortho in (None, ortho)]
        if name or village is None or ortho not in (None, village.ortho):
            if known and name:
                village = known[-1]
            else:
                villages.append(village := Village(name=name or (place.stem if place else f"row {number}"), mark=""))
                named.setdefault(village.name.casefold(), []).append(village)
        if place:
            village.ortho, village.mark = ortho, "/".join(place.parts[-3:])
        try:
            if problem:
                raise problem
            _add(village, cells, path.parent)
        except InputError as error:
            village.error = village.error or f"Row {number} of {path}: {error}"
    for village in villages:
        if not (village.ortho or village.walls or village.error):
            village.error = (
                f"{path} gives no orthophoto and no pictures for {village.name}. Add one, or delete the row."
            )
    if not villages:
        raise InputError(f"{path} lists no villages under its heading. Add a row for each.")
    return villages


def _columns(heading: list[str]) -> dict[str, int]:
    """Of two columns with one meaning, the one under our own word counts."""
    words = sorted(enumerate(map(bare, heading)), key=lambda each: each[1] not in _OTHER_HEADINGS)
    columns = {_HEADINGS[word]: index for index, word in reversed(words) if word in _HEADINGS}
    return columns if "village" in columns and {"orthophoto", "pictures"} & set(columns) else {}


def _check_headings(heading: list[str], path: Path) -> None:
    words = list(map(bare, heading))
    for cell, word in zip(heading, words, strict=True):
        if word in _HEADINGS and words.count(word) > 1:
            raise InputError(f"{path} has two columns named {cell!r}. Rename or delete one.")
        if word not in _HEADINGS and (close := difflib.get_close_matches(word, _HEADINGS, 1, 0.85)):
            message = f"The column {cell!r} of {path} is not used. Should it be {_HEADINGS[close[0]]!r}?"
            warnings.warn(message, GeofacadeWarning, stacklevel=4)


def _ortho(cell: str, folder: Path) -> Path | Url:
    return Url.of(cell) or typed_path(cell, folder)


def _add(village: Village, cells: dict[str, str], folder: Path) -> None:
    own: dict[str, Any] = {name: typed_path(cells[name], folder) for name in _FILES if name in cells}
    own |= {"date": as_date(cells["date"], "The date")} if "date" in cells else {}
    for name, value in own.items():
        if village.options.setdefault(name, value) != value:
            raise InputError(f"An earlier row of {village.name} has another {name}. Give it once.")
    options = {name: _value(name, cells[name], folder) for name in _OF_A_WALL if name in cells}
    if "pictures" in cells:
        village.walls[WallJob(_pictures(cells["pictures"], folder), options)] = None
    elif {"wall", "building"} & set(options):
        raise InputError("It places a wall, but names no pictures of it. Add them, or empty its other cells.")


def _pictures(cell: str, folder: Path) -> tuple[Path, ...]:
    if len(cell) < 200 and exists(whole := typed_path(cell, folder)):  # noqa: PTH110 - which never raises
        return (whole,)
    paths = [typed_path(part, folder) for part in re.split(r"[;；|\n]", cell) if part.strip()]
    return tuple(Path(name) for path in paths for name in matching(str(path)))


def _value(name: str, cell: str, folder: Path) -> object:
    if name in _WALL_FILES:
        return typed_path(cell, folder)
    readers: dict[str, Callable[[str], object]] = {"unit": lambda text: text.upper().lstrip("°")}
    readers |= dict.fromkeys(_WORDS, str.lower) | dict.fromkeys(_TEXTS, str) | {"inside": lambda t: _ANSWERS[t.lower()]}
    try:
        return readers.get(name, _number)(cell)
    except (ValueError, KeyError) as error:
        raise InputError(f"Its {name} is {cell!r}. Give {'yes or no' if name == 'inside' else 'a number'}.") from error


def _number(cell: str) -> float:
    if re.search(r"[cmk]m$", cell):  # which would be read as metres
        raise ValueError(cell)
    return coordinate(re.sub(r"\s*(°C|℃|m/s|h)$", "", cell))
