"""Tables of temperatures, one cell for each pixel, as the software of cameras exports them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.facades.files.radiometry import TO_CELSIUS, Optics, Reading, Unit, as_celsius, usual_unit
from geofacade.facades.files.thermogram import LEAST_SIDE_PX, NotThermalError, Thermogram
from geofacade.geo.tables import worksheets
from geofacade.geo.vectors import named_layer, source_file

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".asc", *WORKBOOK_ENDINGS)

_MOST_BYTES = 2**26
_MOST_CELLS = 5_000_000
_MOST_HEADER_ROWS = 500
_MOST_NOTE, _MOST_LINE = 300, 200_000
_DEGREE = "[°º\ufffd]"  # the sign is lost from any text that is not UTF-8
_UNITS: dict[Unit, str] = {
    "F": rf"fahrenheit|华氏|℉|(?:{_DEGREE}|deg\w*|unit\W+)\s*F\b|[(\[]F[)\]]",
    "C": rf"celsius|摄氏|℃|(?:{_DEGREE}|deg\w*|unit\W+)\s*C\b|[(\[]C[)\]]",
    "K": r"kelvin|unit\W+K\b|[(\[]K[)\]]",
}
_OPTICS = {"emissivity": "emissi", "reflected": "refl", "distance": "distance(?! unit)"}
_UNIT_IN_CELLS = re.compile(rf"(?<=\d) ?{_DEGREE}+ ?[CF]")
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "-", "--", "---")

_Row = list[str]


def read_table(source: Path, reading: Reading) -> Thermogram:
    """Read the block of numbers, which may lie under a header and have its rows and columns numbered."""
    path = source_file(source)
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of 64 MB for a table. Export one frame, or a TIFF.")
    values, notes = _workbook(source) if path.suffix.lower() in WORKBOOK_ENDINGS else _text(path)
    notes = "\n".join(line[:_MOST_NOTE] for line in notes.splitlines()[: 2 * _MOST_HEADER_ROWS])
    sample = values[np.isfinite(values) & (values > -200)]
    stated = next((unit for unit, words in _UNITS.items() if re.search(words, notes, re.IGNORECASE)), None)
    if (sample == np.rint(sample)).all() and sample.size and np.median(sample) > 400:
        stated = None  # a table of counts has the camera's temperatures in its header too
    if stated == "C" and usual_unit(sample) == "K":
        stated = "K"
    unit, file = stated or usual_unit(sample), {"path": path, "sheet": named_layer(source)}
    if not (conversion := reading.conversion or (unit and TO_CELSIUS[unit])):
        why = "its numbers state no unit, and may be counts: give --unit, or --scale and --offset"
        return Thermogram.of(values, **file, kind="table of counts", why_relative=why)
    kind = "table" if stated or reading.conversion else f"table, taken as {'kelvin' if unit == 'K' else '°C'}"
    return Thermogram.of(as_celsius(values, conversion), **file, kind=kind, optics=_optics(notes, stated or "C"))


def _workbook(source: Path) -> tuple[Array, str]:
    path = source_file(source)
    with worksheets(source) as pages:
        sheets = {
            page.title: _limited((["" if v is None else str(v) for v in row] for row in page.values), path)
            for page in pages
        }
    names = [name for name, rows in sheets.items() if any(map(_is_data, rows))]
    if len(names) > 1:
        raise InputError(f'{path} has several sheets of numbers. Choose one: "{path}|layername={names[0]}".')
    values, notes = _block(sheets[names[0]] if names else [], path)
    return values, "\n".join([notes, *(" ".join(row) for name in sheets if name not in names for row in sheets[name])])


def _text(path: Path) -> tuple[Array, str]:
    # Digits are the same bytes in every encoding but UTF-16, which only puts zeros between them.
    text = path.read_bytes().replace(b"\0", b"").decode("utf-8-sig", errors="replace").lstrip("\ufffd")
    if text.count("\n") > _MOST_CELLS // LEAST_SIDE_PX or max(map(len, re.split("[\r\n]+", text))) > _MOST_LINE:
        raise InputError(f"{path} is past the limit of a table's rows or of their length. Export one frame, or a TIFF.")
    try:
        for separator in ";\t|, ":
            if any(map(_is_data, islice(_cells(text, separator), _MOST_HEADER_ROWS))):
                return _block(_limited(_cells(text, separator), path), path, split_at_commas=separator == ",")
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as CSV ({error}). Export it again.") from error
    return _block([], path)


def _cells(text: str, separator: str) -> Iterator[_Row]:
    # Line by line, so that a stray quote in the header cannot swallow the numbers.
    lines = (line.rstrip("\r\n") for line in io.StringIO(text, newline=""))
    return (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)


def _limited(rows: Iterable[_Row], path: Path) -> list[_Row]:
    kept, cells = [], 0
    for row in rows:
        if (cells := cells + max(len(row), 1)) > _MOST_CELLS:
            raise InputError(f"{path} is past the limit of {_MOST_CELLS:,} cells. Export one frame, or a TIFF.")
        kept.append(row)
    return kept


def _number(cell: str) -> float | None:
    cell = (
        _UNIT_IN_CELLS.sub("", unicodedata.normalize("NFKC", cell.replace("º", "°")))
        .strip()
        .replace(",", ".")
        .replace("−", "-")
        .lstrip("<>*'")
    )
    try:
        return np.nan if cell.lower() in _BLANKS else float(cell)
    except ValueError:
        return None


def _is_data(row: _Row) -> bool:
    if len(row) < LEAST_SIDE_PX:
        return False
    filled = list(filter(None, row))
    numbers = sum(_number(cell) is not None for cell in filled[1 : 2 * LEAST_SIDE_PX])
    return numbers >= max(LEAST_SIDE_PX - 1, 0.9 * len(filled[1 : 2 * LEAST_SIDE_PX]))


def _block(rows: list[_Row], path: Path, *, split_at_commas: bool = False) -> tuple[Array, str]:
    """Return the numbers, and all that stands around them."""
    filled = [(number, row) for number, row in enumerate(rows, 1) if any(map(str.strip, row))]
    runs = [(is_data, list(run)) for is_data, run in groupby(filled, lambda entry: _is_data(entry[1]))]
    blocks = [run for is_data, run in runs if is_data and len(run) > 1]
    if not blocks:
        raise NotThermalError(
            f"{path} holds no block of temperatures. Export the picture with one cell for each pixel."
        )
    if len(blocks) > 1:
        raise InputError(
            f"The numbers of {path} break off after row {blocks[0][-1][0]} and start again, so it holds several "
            "frames or is damaged. Export one frame to each file."
        )
    after = next((row for number, row in filled if number > blocks[0][-1][0]), None)
    if after and _number(after[0]) is not None and None not in map(_number, after[:-1]):
        raise InputError(f"Row {blocks[0][-1][0] + 1} of {path} is cut short. Export it again.")
    block, notes = blocks[0], [" ".join(row) for is_data, run in runs if not is_data for _, row in run]
    values = _values(block, path)
    notes += [" ".join(block[0][1][:2]), block[-1][1][1]]  # a unit may stand in the corner, or in every cell
    if split_at_commas and _are_split_decimals(values, [row for _, row in block]):
        raise InputError(
            f"{path} has commas both between its cells and in its numbers, so they cannot be told apart. "
            "Export it with semicolons or tabs, or with decimal points."
        )
    return _without_margins(values), "\n".join(notes)


def _values(block: list[tuple[int, _Row]], path: Path) -> Array:
    ends = [len(row) - next(i for i, cell in enumerate(reversed(row)) if cell.strip()) for _, row in block]
    width, parsed = Counter(ends).most_common(1)[0][0], []
    for (number, row), end in zip(block, ends, strict=True):
        if len(row) < width - (number == block[0][0]) or end > max(width, len(block[-1][1])):
            raise InputError(
                f"Row {number} of {path} has {end} cells where the others have {width}, so the file is cut short or "
                "its separator also stands in its numbers. Export it again, with semicolons or tabs."
            )
        cells = [""] * (width - len(row)) + row[:width]  # numbered columns may leave out the corner
        try:
            parsed.append(np.array([cell.replace(",", ".") for cell in cells], float))
        except ValueError:
            numbers = [_number(cell) for cell in cells]
            if None in numbers[1:]:  # the first may name the frame or the row
                cell = cells[numbers.index(None, 1)][:40]
                raise InputError(f"Row {number} of {path} has {cell!r} among its numbers. Export it again.") from None
            parsed.append(np.array(numbers, float))
    return np.where(np.abs(values := np.array(parsed)) < 1e9, values, np.nan).astype(np.float32)


def _are_split_decimals(values: Array, rows: list[_Row]) -> bool:
    """Whole degrees and their decimals take turns, so that cells two apart are more alike than neighbours."""
    if any("." in cell or "," in cell for cell in rows[-1]):
        return False
    return bool(np.nanmean(np.abs(np.diff(values[:, 2::2]))) < 0.5 * np.nanmean(np.abs(np.diff(values[:, 2:]))))


def _without_margins(values: Array) -> Array:
    """Drop the row and the column that number the pixels, and the empty column under a frame's name."""

    def is_index(line: Array) -> bool:
        return len(line) > 3 and bool(np.isin(np.diff(line[2:]), (1, -1)).all() and np.ptp(np.diff(line[2:])) == 0)

    values = values[int(is_index(values[0])) :]
    while values.shape[1] > LEAST_SIDE_PX and (np.isnan(values[:, 0]).all() or is_index(values[:, 0])):
        values = values[:, 1:]
    return values


def _optics(notes: str, unit: Unit) -> Optics | None:
    found = {
        name: float(match[1].replace(",", "."))
        for name, word in _OPTICS.items()
        if (match := re.search(rf"{word}[^\d\n-]*(-?\d+(?:[.,]\d+)?)", notes, re.IGNORECASE))
    }
    if "reflected" in found:
        found["reflected"] = found["reflected"] * TO_CELSIUS[unit][0] + TO_CELSIUS[unit][1]
    return Optics.stated(found)
