"""Layers as GeoDataFrames, for the public functions to return."""

import geopandas

from geofacade.store.layers import is_ours
from geofacade.store.package import Package
from geofacade.store.schema import Layer

_DTYPES = {"REAL": "float64", "MEDIUMINT": "Int64"}


def to_frame(package: Package, layer: Layer) -> geopandas.GeoDataFrame:
    """Return the features of a layer that no review has rejected, indexed by `fid`."""
    table = package.read(layer).counted if is_ours(package, layer) else package.read(layer)[[]]
    frame = geopandas.GeoDataFrame(
        table.rows,
        index=table.fids,
        columns=list(table.rows[0] if table.rows else layer.fields),
        geometry=table.geometries,
        crs=package.crs(layer),
    )
    return frame.astype({name: _DTYPES[kind] for name, kind in layer.fields.items() if kind in _DTYPES}).rename_axis(
        "fid"
    )
