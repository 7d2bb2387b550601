"""GeoPackage's geometry blobs, and the SQL functions that its spatial index calls on them."""

import functools
import sqlite3
import struct
from collections.abc import Sequence

import numpy as np
import shapely

from geofacade.arrays import Geometries

_ENVELOPE_BYTES = (0, 32, 48, 48, 64, 0, 0, 0)
_FARTHEST = 1e12  # in any unit, far off the Earth
_LITTLE_ENDIAN_WITH_ENVELOPE = 0b011
_EMPTY = 0b10000
_DOUBLES = struct.Struct(">d").unpack_from, struct.Struct("<d").unpack_from


def to_blobs(geometries: Geometries, srs_id: int) -> list[bytes | None]:
    """Encode geometries. A missing or an empty one gives None."""
    geometries = np.where(shapely.is_empty(geometries), np.array(None), geometries)
    envelopes = shapely.bounds(geometries)[:, [0, 2, 1, 3]].tolist()
    return [
        wkb and struct.pack("<2sBBi4d", b"GP", 0, _LITTLE_ENDIAN_WITH_ENVELOPE, srs_id, *envelope) + wkb
        for envelope, wkb in zip(envelopes, shapely.to_wkb(geometries, flavor="iso"), strict=True)
    ]


def from_blobs(blobs: Sequence[bytes | None]) -> Geometries:
    """Decode geometries. A row without one gives None, and so does one that is damaged or curved."""
    wkb = [
        blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :] if blob and len(blob) > 8 and blob[:2] == b"GP" else None
        for blob in blobs
    ]
    return from_wkb(wkb)


def from_wkb(wkb: Sequence[bytes | None]) -> Geometries:
    """Decode plain WKB, with None for what cannot be a feature."""
    try:
        with np.errstate(invalid="ignore"):
            geometries: Geometries = shapely.from_wkb(np.array(wkb, dtype=object), on_invalid="fix")
    except NotImplementedError:  # a curve
        return np.concatenate([from_wkb([each]) for each in wkb]) if len(wkb) > 1 else np.full(1, None)
    xy, owners = shapely.get_coordinates(geometries, return_index=True)
    geometries[owners[~(np.abs(xy) < _FARTHEST).all(axis=1)]] = None
    return geometries


def register_functions(connection: sqlite3.Connection) -> None:
    """Give a connection the functions without which no row of an indexed layer can be written."""
    connection.create_function("ST_IsEmpty", 1, lambda blob: blob and bool(blob[3] & _EMPTY), deterministic=True)
    for side, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")):
        connection.create_function(name, 1, functools.partial(_side, side), deterministic=True)


def _side(side: int, blob: bytes | None) -> float | None:
    if not blob or blob[3] & _EMPTY:
        return None
    if blob[3] & 0b1110:
        return _DOUBLES[blob[3] & 1](blob, 8 + 8 * side)[0]  # type: ignore[no-any-return]
    return float(shapely.bounds(from_blobs([blob]))[0, (0, 2, 1, 3)[side]])
