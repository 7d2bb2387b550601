"""Edits as a person makes them in a GIS, through GDAL's own GeoPackage driver in Fiona or plain SQL."""

import sqlite3
from contextlib import closing

import geopandas
import pyogrio
import shapely
from scenes import on_map, read

from geofacade.store.blobs import register_functions, to_blobs


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        register_functions(connection)
        return connection.execute(statement, values).fetchall()


def at(path, roof, layer="buildings"):
    """Return the one feature on a roof."""
    (row,) = [row for row in read(path, layer) if row["geometry"].contains(on_map(roof).representative_point())]
    return row


def edit(path, roof, layer="buildings", outline=None, **fields):
    fid = at(path, roof, layer)["fid"]
    if outline:
        (fields["geom"],) = to_blobs([shapely.MultiPolygon([on_map(outline)])], 32632)
    for name, value in fields.items():
        sql(path, f'UPDATE {layer} SET "{name}" = ? WHERE fid = ?', value, fid)


def draw(path, shape, layer="buildings", **fields):
    shape = on_map(shape)
    about, shape = pyogrio.read_info(path, layer=layer), shapely.MultiPolygon([shape]) if shape.area else shape
    frame = geopandas.GeoDataFrame([dict.fromkeys(about["fields"]) | fields], geometry=[shape], crs=about["crs"])
    pyogrio.write_dataframe(frame, path, layer=layer, append=True)


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return list(connection.iterdump())
