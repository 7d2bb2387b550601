"""The last step of every job that looks at a raster."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from geofacade.errors import GeofacadeWarning
from geofacade.store.derive import derive
from geofacade.store.package import Package
from geofacade.store.runs import Run, record


@contextmanager
def recorded(package: Package, run: Run) -> Iterator[None]:
    """Record a run, let the block merge its findings, and derive the totals."""
    if run.flight and run.flight[0].is_empty:
        message = f"{run.inputs[0]} shows no ground here: its pixels are all transparent, nodata, black or white."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    record(package, run)
    derive(package)  # first too, so that what people drew since the last run has ids and belongs to its building
    yield
    derive(package)
