"""The GeoPackage of a whole county, which is written anew from its villages' files."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pyproj import CRS

from geofacade.errors import GeofacadeWarning, InputError
from geofacade.files import check_writable, unused
from geofacade.store.contents import Contents, with_jpegs
from geofacade.store.county_edits import carry_back, note_copies
from geofacade.store.joining import common_crs, joined
from geofacade.store.layers import add_fields, clear
from geofacade.store.package import Package, is_ours
from geofacade.store.rows import Table
from geofacade.store.schema import BUILDINGS, LAYERS, PICTURES, SURVEY_LAYERS
from geofacade.store.transaction import back_up, map_crs, reading, writing

_SETTING = "county"


def is_county(path: Path) -> bool:
    """Return whether a GeoPackage is a batch's copy of its villages."""
    with reading(path) as package:
        return package.setting(_SETTING) is not None


def check_county(path: Path) -> None:
    """Refuse, before any work, a name that another file has."""
    check_writable(path)
    if path.exists() and path.stat().st_size and not is_county(path):
        raise InputError(
            f"{path} was not written by `batch`, and was left as it is. Rename it, or name another folder."
        )


def for_county(village: Contents) -> Contents:
    """Return a village without the pictures of its sound roofs, which are most of its size."""
    flagged = {row["building_id"] for row in village[BUILDINGS].rows if row["risk_score"]}
    pictures = village[PICTURES].where(lambda row: row["kind"] != "roof" or row["building_id"] in flagged)
    rows = list(with_jpegs(pictures.rows))
    pictures = Table([0] * len(rows), rows, np.full(len(rows), None))
    return replace(village, tables={**village.tables, PICTURES.name: pictures}, flights=[])


def carry_edits(path: Path) -> str | None:
    """Write a county's edits into its villages' files. If none is left over, return a receipt for `save_county`."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with reading(path) as package:
        digest = _digest(package)
        return digest if digest != package.setting(_SETTING)["digest"] and carry_back(package) else None


def save_county(path: Path, villages: Sequence[Contents], receipt: str | None = None) -> Contents:
    """Replace the county's rows. If it has edits that its villages lack, it is first kept under another name."""
    crs: CRS = map_crs(path) or common_crs([village.crs for village in villages])
    county = joined(villages, crs)
    layers = [layer for layer in LAYERS if layer in SURVEY_LAYERS or layer.name in county.tables]
    with writing(path, layers, crs) as package:
        if (record := package.setting(_SETTING)) and _digest(package) not in (record["digest"], receipt):
            back_up(path, copy := unused(path.with_stem(f"{path.stem}-edited")))
            message = (
                f"Some edits of {path}, such as deletions, could not be carried to the villages' files, and are kept "
                f"only in {copy.name}. Make them in those files, and reject a finding instead of deleting it."
            )
            warnings.warn(message, GeofacadeWarning, stacklevel=3)
        clear(package)
        for layer in layers:
            add_fields(package, layer, county.added.get(layer.name, {}))
            package.insert(layer, county[layer].rows, county[layer].geometries)
        county.rules.save(package)
        note_copies(package, county, villages)
        package.keep_setting(_SETTING, {"digest": _digest(package)})
    return county


def _digest(package: Package) -> str:
    digest = hashlib.sha256()
    for layer in LAYERS:
        if layer is not PICTURES and is_ours(package, layer):
            for row in package.sql.execute(f"SELECT * FROM {layer.name} ORDER BY _rowid_"):
                digest.update(ascii(row).encode())
    return digest.hexdigest()
