"""Paths as people type them into a list, and villages' names as names of files."""

import functools
import re
from collections.abc import Container
from itertools import count
from os.path import exists, isdir
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from geofacade.errors import InputError
from geofacade.files import folded

COUNTY, SUMMARY = "county.gpkg", "summary.csv"

_MOST_BYTES, _LONGEST_PATH = 120, 4096
_DEVICES = r"con|prn|aux|nul|com\d|lpt\d"


def typed_path(text: str, folder: Path) -> Path:
    """Return the file that a cell names, from the list's folder. The list may have been written on Windows.

    A whole path that does not exist here is looked for under that folder, by as much of its end as fits.
    """
    text = text.strip().strip('"“”').strip()
    if len(text) > _LONGEST_PATH or "\0" in text:
        raise InputError(f"{text[:40]!r}… is not the name of a file.")
    if text.lower().startswith("file:"):
        text = re.sub(r"^/(?=[A-Za-z]:)", "", unquote(re.sub(r"^file:(//(?=/))?", "", text, flags=re.IGNORECASE)))
    typed = Path.home() / text[2:] if text.startswith(("~/", "~\\")) else folder / text
    if exists(typed):  # noqa: PTH110 - Path.exists raises on a name that is too long
        return typed
    windows = PureWindowsPath(text)
    parts = windows.parts[bool(windows.anchor) :]
    tails = (parts[start:] for start in range(len(parts) if windows.anchor else 1))
    found = next(filter(None, (_whatever_its_case(folder, tail) for tail in tails)), None)
    return found or (Path(text) if windows.anchor else folder.joinpath(*parts))


def _whatever_its_case(folder: Path, parts: tuple[str, ...]) -> Path | None:
    for part in parts:
        if not exists(folder / part):  # noqa: PTH110
            names = _listing(folder, folder.stat().st_mtime_ns) if isdir(folder) else {}  # noqa: PTH112
            if len(alike := names.get(folded(part), [])) != 1:
                return None
            part = alike[0]
        folder /= part
    return folder


@functools.lru_cache(64)
def _listing(folder: Path, changed_ns: int) -> dict[str, list[str]]:
    """A list from Windows may have each of its thousands of names in another case."""
    names: dict[str, list[str]] = {}
    for path in folder.iterdir():
        names.setdefault(folded(path.name), []).append(path.name)
    return names


def file_name(village: str, taken: Container[str]) -> str:
    """Return a name that every system allows, and whose `folded` form is not taken.

    >>> [file_name(name, {"a.gpkg"}) for name in ("A/B", "..", "CON", "A", "County", "宏村 été")]
    ['A_B.gpkg', 'village.gpkg', '_CON.gpkg', 'A-2.gpkg', 'County-2.gpkg', '宏村 été.gpkg']
    """
    stem = "".join("_" if letter in '<>:"/\\|?*' or not letter.isprintable() else letter for letter in village)
    stem = stem.encode()[:_MOST_BYTES].decode(errors="ignore").strip(" .") or "village"
    stem = "_" * bool(re.fullmatch(_DEVICES, stem.partition(".")[0].strip(), re.IGNORECASE)) + stem
    names = (f"{stem}{f'-{number}' * (number > 1)}.gpkg" for number in count(1))
    return next(name for name in names if folded(name) not in taken and folded(name) != COUNTY)
