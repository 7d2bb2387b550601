"""The last step of every job that looks at a raster."""

import warnings

from geofacade.errors import GeofacadeWarning
from geofacade.store.derive import derive
from geofacade.store.package import Package
from geofacade.store.rerun import Batch, save
from geofacade.store.runs import Run, record


def save_run(package: Package, run: Run, batch: Batch) -> dict[int, str]:
    """Record a run, merge its findings, and derive the totals. Returns the ids of the findings that were saved."""
    if run.coverage.is_empty:
        message = f"{run.inputs[0]} shows no ground here: its pixels are all transparent, nodata, black or white."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    record(package, run)
    derive(package)  # first too, so that what people drew since the last run has ids and belongs to its building
    ids = save(package, batch)
    derive(package)
    return ids
