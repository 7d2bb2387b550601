"""Layers as GeoDataFrames, for the public functions to return."""

from collections.abc import Collection

lazy import geopandas

from geofacade.store.package import Package
from geofacade.store.schema import FACADE_ANOMALIES, FACADE_OUTLINES, VIEWS, Layer

_DTYPES = {"REAL": "float64", "MEDIUMINT": "Int64"}


def to_frame(package: Package, layer: Layer) -> geopandas.GeoDataFrame:
    """Return the features of a layer that no review has rejected, indexed by `fid`."""

    table = package.read(layer).counted
    columns = {name: [row[name] for row in table.rows] for name in (table.rows[0] if table.rows else layer.fields)}
    frame = geopandas.GeoDataFrame(
        columns, table.fids, geometry=table.geometries, crs=package.crs(layer), dtype=None if table.rows else object
    )
    for name, kind in layer.fields.items():
        if kind in _DTYPES and frame[name].dtype != _DTYPES[kind]:
            frame[name] = frame[name].astype(_DTYPES[kind])
    frame.index.name = "fid"
    return frame


def anomalies_frame(package: Package, view_ids: Collection[str]) -> geopandas.GeoDataFrame:
    """Return the anomalies on some pictures, each with its outline and the name of its file."""

    views = {row["view_id"]: row for row in package.read(VIEWS).rows}
    frame, outlines = to_frame(package, FACADE_ANOMALIES), package.read(FACADE_OUTLINES)
    frame = frame[frame["view_id"].isin(view_ids)].copy()
    shapes = {row["anomaly_id"]: shape for row, shape in zip(outlines.rows, outlines.geometries, strict=True)}
    frame["source"] = [views[id_]["source"] for id_ in frame["view_id"]]
    frame["outline"] = geopandas.GeoSeries([shapes.get(id_) for id_ in frame["anomaly_id"]], frame.index)
    frame.attrs["views"] = [views[id_] for id_ in view_ids]
    return frame
