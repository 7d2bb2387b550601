"""One raster file: where it lies, what its bands mean, and how to open it."""

import math
import re
import warnings
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.transform import from_gcps
from rasterio.vrt import WarpedVRT

from geofacade.errors import InputError
from geofacade.geo.bands import Bands
from geofacade.geo.grid import Grid
from geofacade.geo.overviews import are_grainy
from geofacade.geo.remote import Url

_ADDRESS = re.compile(r"[^\s'\"]*(vsicurl|https?:|%3[AF])[^\s'\"]*")

MAX_BLOCK_BYTES = 2**30
_CACHE_BYTES = 64 * 2**20

GDAL_OPTIONS = {
    # Each block is wanted once, so GDAL's default cache (5% of the memory) would only fill up.
    "GDAL_CACHEMAX": _CACHE_BYTES,
    # Each of our threads would start as many again for JPEG 2000, for a VRT, or at the wish of the user's environment.
    "GDAL_NUM_THREADS": "1",
    # Left alone, GDAL fills the rest of a damaged JPEG with grey and only warns.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    # Its shortcut for reading a whole PNG does not notice that the file is cut short.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
    # A server that falls silent must not hold a run for ever, and a long-lived worker must see a replaced file.
    "GDAL_HTTP_CONNECTTIMEOUT": "30",
    "GDAL_HTTP_LOW_SPEED_TIME": "60",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl?empty_dir",
}


@dataclass(frozen=True)
class Sheet:
    """A placed raster file."""

    path: Path
    url: Url | None
    stamp: str | None
    """What a server says of the file's version."""
    files: tuple[str, ...]
    """The local files that it is made of."""
    grid: Grid
    bands: Bands
    overviews: tuple[int, ...]
    warped: bool
    """Whether it is placed by control points that no affine transform fits."""
    sequential: bool
    """Whether one thread must decode it: a JPEG, a PNG, or a file of vast blocks."""

    @property
    def key(self) -> Hashable:
        """What tells it from a raster's other sheets. A VRT may lay one file in several places."""
        return self.path, self.grid.transform

    def open_in(self, stack: ExitStack, overview: int | None) -> DatasetReader:
        """Open the file, or one of its overviews, until `stack` closes, which any thread may do."""
        dataset = _open(self.url or self.path, **({} if overview is None else {"overview_level": overview}))
        stack.callback(dataset.close)
        if self.warped:
            dataset = _warp(dataset)
            stack.callback(dataset.close)
        return dataset

    @contextmanager
    def open(self, overview: int | None = None) -> Iterator[DatasetReader]:
        """Open the file, or one of its overviews, for a `with` block."""
        with reading(self.path), ExitStack() as stack:
            yield self.open_in(stack, overview)


class UnplacedError(InputError):
    """A raster does not say where on the ground it lies."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn GDAL's failures on a file into an error that names the first cause."""
    try:
        yield
    except (RasterioError, CPLE_BaseError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        detail = _ADDRESS.sub("the file", str(cause))
        raise InputError(  # without the address, whose query may be a secret
            f"{path} cannot be read as a raster: it may be damaged, cut short or of another kind "
            f"({detail.strip().rstrip('.')}). Copy it again, or export it again as a GeoTIFF."
        ) from error


def _open(source: Path | Url, **options: int) -> DatasetReader:
    """Of a server, only a GeoTIFF is taken: a VRT could name any local file or address."""
    if isinstance(source, Url):
        return rasterio.open(source.for_gdal, driver="GTiff", **options)
    return rasterio.open(source, **options)


def open_sheet(source: Path | Url) -> Sheet:
    """Read the header of a raster file."""
    path, url = (source.label, source) if isinstance(source, Url) else (source, None)
    stamp = url.stamp() if url else None  # which also names the cause of a failure, as GDAL does not
    if not url and not path.stat().st_size:
        raise InputError(f"{path} is empty (0 bytes). Copy or export it again.")
    with reading(path), warnings.catch_warnings(), ExitStack() as stack:
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        dataset = stack.enter_context(_open(source))
        files = () if url else tuple(dataset.files)
        if not dataset.count or dataset.dtypes[0].startswith("complex"):
            raise InputError(f"{path} holds no single picture. Export the orthophoto as an RGB GeoTIFF.")
        is_stream, block_bytes = dataset.driver in ("JPEG", "PNG"), _block_bytes(dataset)
        if block_bytes > MAX_BLOCK_BYTES:
            raise InputError(
                f"{path} must be decoded {block_bytes / 2**30:,.1f} GB at a time, and the limit is 1 GB. "
                "Export it as a tiled GeoTIFF."
            )
        transform, crs, warped = transform_of(dataset), dataset.crs, False
        points, points_crs = dataset.gcps
        if transform.is_identity and len(points) >= 3:
            transform, crs = from_gcps(points), points_crs
            warped = bool(crs) and not transform.is_degenerate and _misfit_px(dataset, transform) > 1
            if warped:
                dataset = stack.enter_context(_warp(dataset))
                transform = dataset.transform
        if transform.is_identity or transform.is_degenerate:
            dataset.read(1, window=((dataset.height - 1, dataset.height), (0, 1)))  # a cut file loses its place too
            raise UnplacedError(
                f"{path} does not say where on the ground it lies. Export it as a GeoTIFF, put its world file and "
                ".prj beside it, or place it with QGIS's Georeferencer."
            )
        grid = Grid(transform, dataset.width, dataset.height, _crs(path, crs))
        if not 0 < grid.resolution_m < math.inf:
            raise InputError(
                f"The coordinates of {path} lie outside its coordinate system ({grid.crs.name}). "
                "Assign the right one (in QGIS: Raster > Projections > Assign Projection)."
            )
        # The overviews that GDAL offers for a plain JPEG are decodings of the same stream.
        is_unfit = warped or is_stream or are_grainy(dataset, lambda level: _open(source, overview_level=level))
        overviews = () if is_unfit else tuple(dataset.overviews(1))
        sequential = is_stream or block_bytes > _CACHE_BYTES
        return Sheet(path, url, stamp, files, grid, Bands.of(dataset), overviews, warped, sequential)


def transform_of(dataset: DatasetReader) -> Affine:
    """Return where a raster lies, or the identity. For some formats with no place, rasterio gives stray memory."""
    is_stray = any(0 < abs(number) < 1e-300 for number in dataset.transform)
    return Affine.identity() if is_stray else dataset.transform


def _block_bytes(dataset: DatasetReader) -> int:
    return math.prod(dataset.block_shapes[0]) * sum(np.dtype(kind).itemsize for kind in dataset.dtypes)


def _crs(path: Path, embedded: rasterio.crs.CRS | None) -> CRS:
    if embedded:
        return CRS.from_wkt(embedded.to_wkt(version="WKT2_2019"))
    for sidecar in (path.with_suffix(".prj"), path.with_suffix(".PRJ")):  # GDAL reads these for few formats
        if sidecar.is_file():
            try:
                return CRS.from_user_input(sidecar.read_text(encoding="utf-8-sig", errors="replace").strip())
            except CRSError as error:
                raise InputError(f"{sidecar} holds no coordinate system. Export it again as WKT.") from error
    raise InputError(
        f"{path} has coordinates but no coordinate system. Put a {path.with_suffix('.prj').name} beside it, or "
        "assign one (in QGIS: Raster > Projections > Assign Projection)."
    )


def _misfit_px(dataset: DatasetReader, transform: Affine) -> float:
    inverse = np.array(tuple(~transform)).reshape(3, 3)[:2]
    return max(math.dist(inverse @ (point.x, point.y, 1), (point.col, point.row)) for point in dataset.gcps[0])


def _warp(dataset: DatasetReader) -> WarpedVRT:
    crs = dataset.gcps[1]
    alpha = ColorInterp.alpha not in dataset.colorinterp
    return WarpedVRT(dataset, src_crs=crs, crs=crs, resampling=Resampling.nearest, add_alpha=alpha)
