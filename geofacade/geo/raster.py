"""An orthophoto: one file, or a folder or a VRT of sheets taken as one picture."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

from geofacade.arrays import Array
from geofacade.errors import GeofacadeWarning, InputError
from geofacade.geo.bands import Stretch, choose_stretch
from geofacade.geo.chunks import Reserve
from geofacade.geo.grid import Grid
from geofacade.geo.projdata import check_database
from geofacade.geo.remote import Url
from geofacade.geo.sheet import GDAL_OPTIONS, Sheet, UnplacedError, open_sheet
from geofacade.geo.vrt import laid_sheets

MAX_SIDE_PX = 2_000_000
RASTER_ENDINGS = {".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png", ".img"}
_SAMPLE_PX = 256
_SAMPLES = 48


@dataclass(frozen=True)
class Raster:
    """Sheets on one grid: a VRT's, or that of the finest sheet. Where sheets overlap, the first shows."""

    path: Path
    sheets: tuple[Sheet, ...]
    grid: Grid
    stretch: Stretch
    reserve: Reserve | None = None

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The sheets on the map, their empty ground included."""
        return shapely.union_all([sheet.grid.outline for sheet in self.sheets]) & self.grid.outline

    def near(self, area: shapely.Geometry) -> Raster:
        """Return the same raster on the same grid, without the sheets that an area does not touch."""
        touched = shapely.intersects(area, [sheet.grid.outline for sheet in self.sheets])
        return replace(self, sheets=tuple(compress(self.sheets, touched)))

    @contextmanager
    def keeping_for(self, resolution_m: float) -> Iterator[Raster]:
        """Give a raster that keeps what the block reads of it, for a later pass at a resolution."""
        with rasterio.Env(**GDAL_OPTIONS):
            reserve = Reserve(self.sheets, self.grid.at_resolution(resolution_m))
        with closing(reserve):
            yield replace(self, reserve=reserve)


def open_raster(source: Path | Url) -> Raster:
    """Open an orthophoto, reading only its headers and, unless it is 8-bit, a sample of its values."""
    check_database()
    path = source.label if isinstance(source, Url) else source
    if path is source and not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    with rasterio.Env(**GDAL_OPTIONS):
        if path is source and path.is_dir():
            grid = _joint_grid(sheets := _folder_sheets(path))
        else:
            whole = open_sheet(source)
            grid, sheets = whole.grid, laid_sheets(whole) if path.suffix.lower() == ".vrt" else [whole]
        if max(grid.width, grid.height) > MAX_SIDE_PX:
            raise InputError(
                f"{path} spans {grid.width:,} × {grid.height:,} pixels, and the limit is {MAX_SIDE_PX:,} a side. "
                "Split it by village."
            )
        stretched = [sheet for sheet in sheets if sheet.bands.needs_stretch]
        share = math.ceil(_SAMPLES / max(len(stretched), 1))
        stretch = choose_stretch(sample for sheet in stretched for sample in _samples(sheet, share))
    return Raster(path, tuple(sheets), grid, stretch)


def _folder_sheets(folder: Path) -> list[Sheet]:
    sheets, left_out = [], []
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in RASTER_ENDINGS and not path.name.startswith(".") and path.is_file():
            try:
                sheets.append(open_sheet(path))
            except UnplacedError:  # previews and camera frames; a lost sheet shows as a gap in the coverage
                left_out.append(path.name)
    if not sheets:
        raise InputError(
            f"{folder} is a folder with no georeferenced rasters in it. Name an orthophoto, or a folder of its sheets."
        )
    if any(len(sheet.bands.colours) == 3 for sheet in sheets):
        left_out += [sheet.path.name for sheet in sheets if sheet.bands.is_measurement]
        sheets = [sheet for sheet in sheets if not sheet.bands.is_measurement]
    if left_out:
        names = ", ".join(left_out[:5]) + (f" and {len(left_out) - 5} more" if len(left_out) > 5 else "")
        message = f"Files in {folder} that are not placed, or are not pictures, were left out: {names}."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    for sheet in sheets:
        if not sheet.grid.crs.equals(sheets[0].grid.crs, ignore_axis_order=True):
            raise InputError(
                f"{sheet.path} and {sheets[0].path.name} have different coordinate systems. "
                "Reproject the sheets to one, or survey them apart."
            )
    return sorted(sheets, key=lambda sheet: round(math.log2(sheet.grid.resolution_m), 1))


def _joint_grid(sheets: Sequence[Sheet]) -> Grid:
    finest = sheets[0].grid
    bounds = shapely.total_bounds(finest.to_pixels(np.array([sheet.grid.outline for sheet in sheets])))
    (left, top), (right, bottom) = np.floor(bounds[:2] + 0.01), np.ceil(bounds[2:] - 0.01)
    return finest.window((int(left), int(top), int(right), int(bottom)))


def _samples(sheet: Sheet, wanted: int) -> Iterator[Array]:
    """Yield valid values from windows all over a sheet, going on past empty ground until there are enough."""
    with sheet.open() as dataset:
        # A striped file decodes whole rows anyway, so its windows are as wide as it is.
        width = dataset.width if dataset.block_shapes[0][1] == dataset.width else _SAMPLE_PX
        height = max(_SAMPLE_PX**2 // width, 1)
        columns, rows = math.ceil(dataset.width / width), math.ceil(dataset.height / height)
        order = np.random.default_rng(0).permutation(columns * rows)
        for places in np.array_split(order, math.ceil(len(order) / wanted)):
            for place in np.sort(places):  # in the file's order, which some formats need
                window = Window(place % columns * width, place // columns * height, width, height)
                values, valid = sheet.bands.read_values(dataset, window.crop(dataset.height, dataset.width))
                values = values.reshape(-1, values.shape[2]) if valid is None else values[valid > 0]
                values = values[::7]
                values = values[(values != 0).any(axis=1) & (values != 65535).any(axis=1)]  # unmarked collars
                if values.size:
                    wanted -= 1
                    yield values
            if wanted <= 0:
                return
