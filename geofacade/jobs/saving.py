"""The last step of every job that looks at a raster."""

import warnings

import geopandas

from geofacade.errors import GeofacadeWarning
from geofacade.store.derive import derive
from geofacade.store.frames import to_frame
from geofacade.store.package import Package
from geofacade.store.rerun import Batch, save
from geofacade.store.runs import Run, record


def save_run(package: Package, run: Run, batch: Batch) -> geopandas.GeoDataFrame:
    """Record a run, merge its findings, derive the totals, and return the layer."""
    if run.coverage.is_empty:
        message = f"{run.inputs[0]} shows no ground here: its pixels are all transparent, nodata, black or white."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)
    record(package, run)
    derive(package)  # first too, so that what people drew since the last run has ids and belongs to its building
    save(package, batch)
    derive(package)
    return to_frame(package, batch.layer)
