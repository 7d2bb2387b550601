"""The cells of a CSV file or a workbook, as people save them."""

import csv
import io
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

lazy import openpyxl
lazy from openpyxl.utils.exceptions import InvalidFileException

from geofacade.errors import InputError
from geofacade.geo.vectors import named_layer, source_file

MAX_ROWS, MAX_CELLS = 1_000_000, 20_000_000
_TEXT_ENDINGS = (".csv", ".tsv", ".txt")
TABLE_ENDINGS = (*_TEXT_ENDINGS, ".xlsx", ".xlsm", ".xls", ".ods")
_MOST_TITLE_ROWS = 30
_MOST_BYTES, _MOST_UNPACKED = 2**28, 2**30
# openpyxl passes on whatever the archive, the XML or a value raises.
_DAMAGED = (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, LookupError, ValueError, TypeError, SyntaxError)
BLANKS = ("", "-", "–", "—", "/", "?", "n/a", "#n/a", "na", "nan", "null", "none", "unknown")


Columns = Callable[[list[str]], dict[str, int]]
"""Returns the columns that it knows in a row, and none if the row is not the heading."""


@dataclass(frozen=True)
class Worksheet:
    """A heading and the rows below it that are not blank, as text."""

    name: str
    heading: list[str]
    rows: dict[int, list[str]]
    """By their numbers in the file."""
    columns: dict[str, int]


def bare(heading: str) -> str:
    """Return a heading without its case, its spaces and its unit."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", unicodedata.normalize("NFKC", heading).casefold().replace("ç", "c"))


def read_sheet(source: Path, columns: Columns, *, of: str, missing: str) -> Worksheet:
    """Read the one table in a file that has a heading of some kind. `of` and `missing` are for the messages."""
    path = source_file(source)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of 256 MB. Keep the rows of one county.")
    is_text = path.suffix.lower() in _TEXT_ENDINGS
    sheets = _csv(path, columns) if is_text else _workbook(source, columns)
    if not sheets:
        raise InputError(f"{path} has {missing}.")
    if len(sheets) > 1:
        listed = ", ".join(sheet.name for sheet in sheets)
        raise InputError(
            f'{path} has several sheets of {of} ({listed}). Choose one: "{path}|layername={sheets[0].name}".'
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
    return replace(sheet, heading=sheet.heading + [""] * (width - len(sheet.heading)), rows=rows)


@contextmanager
def worksheets(source: Path) -> Iterator[list[Any]]:
    """Open the sheet that a source names, or all. Formulas give the values that were last saved."""

    path, named = source_file(source), named_layer(source)
    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED:
                raise InputError(f"{path} is larger than the limit of 1 GB when unpacked. Keep the rows of one county.")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            pages = [book[named]] if named else book.worksheets
            for page in pages:
                page.reset_dimensions()  # some programs state them wrongly
            yield pages
    except (InvalidFileException, *_DAMAGED) as error:
        cause = f"has no sheet {named!r}, or " * bool(named)
        raise InputError(f"{path} {cause}cannot be read as an XLSX workbook. Save it again as one.") from error


def _workbook(source: Path, columns: Columns) -> list[Worksheet]:
    """Return the sheets that have a heading."""
    with worksheets(source) as pages:
        sheets = [
            _under_heading(
                page.title, (list(map(_text, row)) for row in page.iter_rows()), source_file(source), columns
            )
            for page in pages
        ]
    return list(filter(None, sheets))


def _text(cell: Any) -> str:
    """Return a cell as text, with the zeros that its format puts before a number."""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value).removesuffix(" 00:00:00" * cell.is_date)


def _csv(path: Path, columns: Columns) -> list[Worksheet]:
    """Return a text's cells by the first separator that gives it a heading."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
        for separator in ",;\t|":
            if _under_heading("", islice(_cells(text, separator), _MOST_TITLE_ROWS), path, columns):
                return list(filter(None, [_under_heading("", _cells(text, separator, strict=True), path, columns)]))
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not in the encoding UTF-8. Save it as "CSV UTF-8", or as XLSX.') from error
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as CSV ({error}). Check its quotes, or save it as XLSX.") from error
    return []


def _cells(text: str, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _under_heading(name: str, rows: Iterator[list[str]], path: Path, columns: Columns) -> Worksheet | None:
    """Find the heading, which may lie under a title, and read the rows below it that are not blank."""
    for number, heading in enumerate(islice(rows, _MOST_TITLE_ROWS), 1):
        if known := columns(heading):
            body, cells = dict[int, list[str]](), 0
            for below, row in enumerate(rows, number + 1):
                if (cells := cells + max(len(row), len(heading) * any(row), 1)) > MAX_CELLS or len(body) > MAX_ROWS:
                    limits = f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells"
                    raise InputError(f"{path} is past the limit of {limits}. Keep the rows of one county.")
                if any(map(str.strip, row)) and row != heading:
                    body[below] = [cell.strip() for cell in row]
            return Worksheet(name, heading, body, known)
    return None
