"""Places from a CSV file or a workbook."""

import csv
import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import geopandas
import numpy as np
import shapely
from pyproj import CRS

from geofacade.errors import InputError
from geofacade.geo.coordinates import Axis, axis_of, coordinate
from geofacade.geo.vectors import named_layer, source_file

MAX_CELLS = 20_000_000
_TEXT_ENDINGS = (".csv", ".tsv", ".txt")
TABLE_ENDINGS = (*_TEXT_ENDINGS, ".xlsx", ".xlsm", ".xls", ".ods")
_MOST_TITLE_ROWS = 30
_MOST_BYTES = 2**28
_PLACES: tuple[tuple[Axis, ...], ...] = (("lon", "lat"), ("wkt",), ("x", "y"))
_BLANKS = ("", "-", "–", "—", "/", "?", "n/a", "#n/a", "na", "nan", "null", "none", "unknown")


@dataclass(frozen=True)
class _Sheet:
    name: str
    heading: list[str]
    rows: dict[int, list[str]]
    """By their numbers in the file."""
    columns: dict[Axis, int]


def read_table(source: Path, crs: CRS | None) -> geopandas.GeoDataFrame:
    """Read each row that is not blank as text, indexed by its number, with its place if it has one.

    The columns are numbered, and `attrs["names"]` has their headings, which may repeat.
    Without `crs`, longitudes and latitudes are WGS 84, and other coordinates are left with no CRS.
    """
    path = source_file(source)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of 256 MB. Keep the rows of one county.")
    is_text = path.suffix.lower() in _TEXT_ENDINGS
    sheets = _csv(path) if is_text else _workbook(source)
    if not sheets:
        raise InputError(
            f"{path} has no columns of coordinates. Head them longitude and latitude, or x and y, or give one of WKT."
        )
    if len(sheets) > 1:
        listed = ", ".join(sheet.name for sheet in sheets)
        raise InputError(
            f'{path} has several sheets of places ({listed}). Choose one: "{path}|layername={sheets[0].name}".'
        )
    sheet = sheets[0]
    width = max(map(len, [sheet.heading, *sheet.rows.values()]))
    if is_text and (cut := next((n for n, row in sheet.rows.items() if any(row[len(sheet.heading) :])), None)):
        raise InputError(
            f"Row {cut} of {path} has more cells than the heading, so its columns cannot be told apart. "
            "Put quotes around a value that holds the separator, or save the file as XLSX."
        )
    if width * len(sheet.rows) > MAX_CELLS:
        raise InputError(f"{path} has cells as far out as column {width:,}. Delete those beside the table.")
    rows = {number: row + [""] * (width - len(row)) for number, row in sheet.rows.items()}
    names = [" ".join(name.split()) for name in sheet.heading] + [""] * (width - len(sheet.heading))
    used = [i for i, name in enumerate(names) if name or any(row[i] for row in rows.values())]
    frame = geopandas.GeoDataFrame(
        [[row[i] or None for i in used] for row in rows.values()], list(rows), range(len(used)), dtype=object
    )
    shapes = np.array([_place(row, sheet.columns, f"Row {number} of {path}") for number, row in rows.items()], object)
    frame.attrs["names"] = [names[i] or f"column_{i + 1}" for i in used]
    return frame.set_geometry(shapes, crs=crs or ("EPSG:4326" if "lon" in sheet.columns else None))


@contextmanager
def worksheets(source: Path) -> Iterator[list[Any]]:
    """Open the sheet that a source names, or all. Formulas give the values that were last saved."""
    import openpyxl  # only now, since it takes a tenth of a second
    from openpyxl.utils.exceptions import InvalidFileException

    path, named = source_file(source), named_layer(source)
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            pages = [book[named]] if named else book.worksheets
            for page in pages:
                page.reset_dimensions()  # some programs state them wrongly
            yield pages
    except (InvalidFileException, BadZipFile, KeyError, ValueError, TypeError, SyntaxError) as error:
        cause = f"has no sheet {named!r}, or " * bool(named)
        raise InputError(f"{path} {cause}cannot be read as an XLSX workbook. Save it again as one.") from error


def _workbook(source: Path) -> list[_Sheet]:
    """Return the sheets that have places."""
    with worksheets(source) as pages:
        sheets = [
            _with_places(page.title, (list(map(_text, row)) for row in page.iter_rows()), source_file(source))
            for page in pages
        ]
    return list(filter(None, sheets))


def _text(cell: Any) -> str:
    """Return a cell as text, with the zeros that its format puts before a number."""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value).removesuffix(" 00:00:00" * cell.is_date)


def _csv(path: Path) -> list[_Sheet]:
    """Return a text's cells by the first separator that gives it a heading."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
        for separator in ",;\t|":
            if _with_places("", islice(_cells(text, separator), _MOST_TITLE_ROWS), path):
                return list(filter(None, [_with_places("", _cells(text, separator, strict=True), path)]))
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not in the encoding UTF-8. Save it as "CSV UTF-8", or as XLSX.') from error
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as CSV ({error}). Check its quotes, or save it as XLSX.") from error
    return []


def _cells(text: str, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _with_places(name: str, rows: Iterator[list[str]], path: Path) -> _Sheet | None:
    """Find the heading, which may lie under a title, and read the rows below it that are not blank."""
    for number, heading in enumerate(islice(rows, _MOST_TITLE_ROWS), 1):
        axes = [axis_of(cell) for cell in heading]
        if wanted := next((place for place in _PLACES if all(axis in axes for axis in place)), None):
            body, cells = {}, 0
            for below, row in enumerate(rows, number + 1):
                if (cells := cells + max(len(row), len(heading) * any(row))) > MAX_CELLS:
                    raise InputError(f"{path} is past the limit of {MAX_CELLS:,} cells. Keep the rows of one county.")
                if any(map(str.strip, row)) and row != heading:
                    body[below] = [cell.strip() for cell in row]
            return _Sheet(name, heading, body, {axis: axes.index(axis) for axis in wanted})
    return None


def _place(row: list[str], columns: dict[Axis, int], where: str) -> shapely.Geometry | None:
    cells = [row[column] for column in columns.values()]
    if all(cell.lower() in _BLANKS for cell in cells):
        return None
    try:
        place = shapely.from_wkt(cells[0]) if "wkt" in columns else shapely.Point(*map(coordinate, cells))
    except (ValueError, shapely.errors.GEOSException) as error:
        given = " and ".join(repr(cell[:40]) for cell in cells)
        raise InputError(
            f"{where} has the place {given}, which cannot be read. Correct it, or leave it empty."
        ) from error
    return None if place == shapely.Point(0, 0) else place  # which is how many systems write "not known"
