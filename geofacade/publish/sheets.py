"""Rows as CSV and XLSX, in which text stays text."""

import csv
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy import xlsxwriter

from geofacade.errors import InputError
from geofacade.files import replacing

_AUTHOR = "geofacade"
_MOST_ROWS, _MOST_LETTERS = 1_048_575, 32_767

Cells = Sequence[object]


def write_csv(path: Path, heading: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 with the mark by which Excel knows it."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(_inert, row) for rows in ([heading], rows) for row in rows)


def _inert(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def write_xlsx(path: Path, sheets: Mapping[str, tuple[Sequence[str], Sequence[Cells]]]) -> None:
    """Write a sheet for each heading and its rows."""
    for name, (_, rows) in sheets.items():
        longest = max((len(cell) for row in rows for cell in row if isinstance(cell, str)), default=0)
        if len(rows) > _MOST_ROWS or longest > _MOST_LETTERS:
            raise InputError(f"{name} has more rows, or a longer text, than Excel can hold. Export it as CSV.")
    with _workbook(path) as book:
        book.set_properties({"author": _AUTHOR})
        bold = book.add_format({"bold": True})
        for name, (heading, rows) in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, len(rows), len(heading) - 1)
            for column, title in enumerate(heading):
                sheet.set_column(column, column, max(len(title) + 4, 16 * title.endswith("_id"), 12))
                sheet.write_string(0, column, title, bold)
            for number, row in enumerate(rows, 1):
                for column, cell in enumerate(row):
                    if isinstance(cell, str):
                        sheet.write_string(number, column, cell)
                    elif isinstance(cell, int | float):
                        sheet.write_number(number, column, cell)


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:

    with replacing(path) as partial:
        options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": partial.parent, "use_zip64": True}
        try:
            with xlsxwriter.Workbook(partial, options) as book:
                yield book
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error  # the OSError


def is_our_workbook(path: Path) -> bool:
    """Return whether `write_xlsx` wrote a file, and nobody has saved it since."""
    try:
        with zipfile.ZipFile(path) as archive:
            return f"lastModifiedBy>{_AUTHOR}<".encode() in archive.read("docProps/core.xml")
    except zipfile.BadZipFile, KeyError:
        return False
