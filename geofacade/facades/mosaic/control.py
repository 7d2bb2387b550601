"""Control points: places in the frames whose places on the wall are known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geofacade.arrays import Array
from geofacade.errors import InputError
from geofacade.geo.coordinates import axis_of, coordinate
from geofacade.geo.tables import bare, read_sheet

MAX_ROWS = 2000

_HEADINGS = {
    "image": ("image", "frame", "file", "picture", "图片"),
    "column": ("column", "col", "u", "列"),
    "row": ("row", "v", "行"),
    "z": ("z", "height", "elevation", "高程"),
}


@dataclass(frozen=True)
class Control:
    """Each sighting of a point."""

    path: Path
    rows: list[int]
    images: list[str]
    pixels: Array
    places: Array
    """In metres: along the wall and up it or, as they were surveyed, east, north and up."""

    @classmethod
    def read(cls, path: Path) -> Control:
        """Read a CSV file or a workbook."""
        sheet = read_sheet(
            path, _columns, of="points", missing="no heading. Name its columns image, column, row, x and y"
        )
        if len(sheet.rows) > MAX_ROWS:
            raise InputError(f"{path} is past the limit of {MAX_ROWS:,} rows. Keep the points of this wall alone.")
        names, numbers = [name for name in ("column", "row", "x", "y", "z") if name in sheet.columns], []
        for number, row in sheet.rows.items():
            try:
                numbers.append([coordinate(row[sheet.columns[name]]) for name in names])
            except ValueError as error:
                raise InputError(
                    f"Row {number} of {path} has {str(error)!r} for a number. Correct it, or delete the row."
                ) from error
        values = np.reshape(numbers, (-1, len(names)))
        if len(np.unique(values[:, 2:], axis=0)) < 2:
            raise InputError(f"{path} has fewer than two points. Give four or more, near the wall's corners.")
        images = [row[sheet.columns["image"]] for row in sheet.rows.values()]
        return cls(path, list(sheet.rows), images, values[:, :2], values[:, 2:])

    def on_wall(self, rows: list[int], rightward: Array) -> Array:
        """Return some sightings' places in the wall's plane. `rightward` orders them as the pictures show them."""
        if (given := self.places[rows]).shape[1] == 2:
            return given
        plan = given[:, :2] - given[:, :2].mean(axis=0)
        along = plan @ np.linalg.svd(plan, full_matrices=False)[2][0]
        places = np.column_stack([along * np.copysign(1, along @ rightward), given[:, 2]])
        return np.asarray(places - places.min(axis=0))


def _columns(heading: list[str]) -> dict[str, int]:
    names = [
        next((name for name, words in _HEADINGS.items() if bare(cell) in words), axis_of(cell)) for cell in heading
    ]
    columns = {name: names.index(name) for name in names if name}
    return columns if {"image", "column", "row", "x", "y"} <= set(columns) else {}
