"""Saving a run's findings among those of earlier runs, without undoing anything that a person did."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import shapely

from geofacade.arrays import Array, Geometries
from geofacade.errors import GeofacadeWarning
from geofacade.geo.outlines import multipolygons, one_to_one, overlaps, separate
from geofacade.store.blobs import from_wkb
from geofacade.store.edits import fingerprints, untouched
from geofacade.store.ledger import enter, ledger, strike
from geofacade.store.package import Package
from geofacade.store.rows import Row, Table, is_rejected
from geofacade.store.schema import BUILDINGS, FACADE_ANOMALIES, LAYERS, ON_ROOFS, PICTURES, REGISTER, Layer

_COVERED_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class Batch:
    """The findings of one run for one layer, on the map."""

    layer: Layer
    rows: Sequence[Row]
    outlines: Geometries
    ground: shapely.Geometry | set[str]
    """Where the run looked, or the ids of the buildings that it looked at. Earlier findings elsewhere stay."""
    classes: Collection[str] | None = None
    """If given, the run looked only for these, and each class is matched on its own."""
    gap: float | None = None
    """If given, findings give way to the outlines that stay, by this distance in map units."""


class Shelf:
    """Where findings are kept with their outlines. As a rule that is one whole layer."""

    def __init__(self, package: Package, layer: Layer) -> None:
        self.package, self.layer, self.key = package, layer, layer.name

    def read(self) -> Table:
        """Return the findings."""
        return self.package.read(self.layer)

    def update(self, fids: Sequence[int], rows: Sequence[Row], outlines: Geometries) -> None:
        """Set fields and outlines."""
        self.package.update(self.layer, fids, rows, outlines)

    def insert(self, rows: Sequence[Row], outlines: Geometries) -> None:
        """Add findings."""
        self.package.insert(self.layer, rows, outlines)

    def delete(self, fids: Sequence[int]) -> None:
        """Remove findings."""
        self.package.delete(self.layer, fids)


@dataclass(frozen=True)
class _Earlier:
    """The features of a layer, followed by the findings that somebody deleted from it."""

    table: Table
    outlines: Geometries
    generated: Geometries
    """As a run drew them, where one did."""
    classes: Array
    replaceable: Array


def save(package: Package, batch: Batch, shelf: Shelf | None = None) -> None:
    """Replace the untouched findings on the run's ground. One that is found again keeps its id and its `fid`."""
    shelf = shelf or Shelf(package, batch.layer)
    layer, old = batch.layer, _earlier(shelf)
    assert layer.id_field
    classes = np.array([row[layer.class_field] for row in batch.rows], dtype=object)
    twins, covered = _match(batch, classes, old)
    has_twin = twins >= 0
    wanted = ~covered
    wanted[has_twin] = old.replaceable[twins[has_twin]]
    if deleted := np.count_nonzero(twins >= len(old.table.fids)):
        message = f"{deleted} of the {layer.name} found were deleted from {package.path} earlier, and stay deleted."
        warnings.warn(message, GeofacadeWarning, stacklevel=2)

    outdated = old.replaceable & _looked_at(package, batch.ground, old)
    if batch.classes is not None:
        outdated &= np.array([name in batch.classes for name in old.classes], bool)
    outdated[twins[wanted & has_twin]] = True
    outlines = batch.outlines
    if batch.gap is not None:
        staying = [i for i, row in enumerate(old.table.rows) if not outdated[i] and not is_rejected(row)]
        outlines = _giving_way(outlines, old.outlines[staying], batch.gap)
        wanted &= shapely.area(outlines) > _COVERED_SHARE * shapely.area(batch.outlines)

    twins, outlines = twins[wanted], outlines[wanted]
    ids = [old.table.rows[twin][layer.id_field] if twin >= 0 else package.new_id() for twin in twins]
    rows = [
        {layer.id_field: id_, **batch.rows[index], "review": "unreviewed", "run_id": package.token}
        for id_, index in zip(ids, np.flatnonzero(wanted).tolist(), strict=True)
    ]
    # A field that this run does not set, such as a link to the register, stays as an earlier one set it.
    whole = [old.table.rows[twin] | row if twin >= 0 else row for twin, row in zip(twins.tolist(), rows, strict=True)]
    for row, fingerprint in zip(rows, fingerprints(layer, whole, outlines), strict=True):
        row["generated_hash"] = fingerprint
    again, fresh, lost = (
        np.flatnonzero(twins >= 0),
        np.flatnonzero(twins < 0),
        np.setdiff1d(np.flatnonzero(outdated), twins),
    )
    shelf.update([old.table.fids[twin] for twin in twins[again]], [rows[i] for i in again], outlines[again])
    shelf.insert([rows[i] for i in fresh], outlines[fresh])
    shelf.delete([old.table.fids[i] for i in lost])
    strike(package, shelf.key, (old.table.rows[i][layer.id_field] for i in lost))
    enter(package, shelf.key, zip(ids, classes[wanted], shapely.to_wkb(outlines), strict=True))


def _earlier(shelf: Shelf) -> _Earlier:
    package, layer, table = shelf.package, shelf.layer, shelf.read()
    # Emptying a layer is the way to start afresh. But a village's only damage may well be a false alarm, and deleted.
    if not table.rows and layer not in (*ON_ROOFS, FACADE_ANOMALIES):
        for emptied in [layer, *ON_ROOFS] if layer is BUILDINGS else [layer]:
            strike(package, emptied.name, ledger(package, emptied.name))
    unclaimed = ledger(package, shelf.key)
    # A copied or split feature repeats an id. The first of them is the original.
    entries = [unclaimed.pop(row[layer.id_field or ""], None) for row in table.rows]
    entries += unclaimed.values()
    generated = from_wkb([entry["outline"] if entry else None for entry in entries])
    outlines = multipolygons(np.concatenate([table.geometries, generated[len(table.rows) :]]))
    in_use = _buildings_in_use(package) if layer is BUILDINGS else set()
    replaceable, classes = (
        np.zeros(len(entries), bool),
        np.array([entry and entry["class"] for entry in entries], dtype=object),
    )
    for index, (row, is_untouched) in enumerate(zip(table.rows, untouched(layer, table), strict=True)):
        replaceable[index] = is_untouched and row[layer.id_field or ""] not in in_use
        classes[index] = classes[index] or row[layer.class_field]
    return _Earlier(table, outlines, np.where(shapely.is_missing(generated), outlines, generated), classes, replaceable)


def _buildings_in_use(package: Package) -> set[str]:
    """Return the buildings that walls or people's work belong to, which a rerun must not take from under them."""
    used = set()
    for layer in LAYERS:
        if "building_id" in layer.fields and layer not in (BUILDINGS, PICTURES, REGISTER):
            table = package.read(layer)
            free = untouched(layer, table) & (layer in ON_ROOFS)
            used |= {row["building_id"] for row in compress(table.rows, ~free)}
    return used


def _looked_at(package: Package, ground: shapely.Geometry | set[str], old: _Earlier) -> Array:
    """Return which earlier findings a run has seen again, or has left with no building."""
    seen = np.zeros(len(old.outlines), bool)
    if not isinstance(ground, set):
        shapely.prepare(ground)
        seen[:] = shapely.intersects(ground, shapely.point_on_surface(old.outlines))
    elif old.table.rows:
        others = {row["building_id"] for row in package.read(BUILDINGS).counted.rows} - ground
        seen[: len(old.table.rows)] = [row["building_id"] not in others for row in old.table.rows]
    return seen


def _match(batch: Batch, classes: Array, old: _Earlier) -> tuple[Array, Array]:
    """Return each finding's earlier self or -1, and whether people's features and deletions already cover it."""

    def meeting(outlines: Geometries) -> tuple[Array, Array, Array]:
        new, earlier, shared = overlaps(batch.outlines, outlines)
        alike = np.ones(len(new), bool) if batch.classes is None else classes[new] == old.classes[earlier]
        return new[alike], earlier[alike], shared[alike]

    areas = shapely.area(batch.outlines)
    twins = one_to_one(batch.outlines, old.generated, *meeting(old.generated))
    new, _, shared = meeting(np.where(old.replaceable, shapely.Polygon(), old.outlines))
    return twins, np.bincount(new, shared, len(areas)) > _COVERED_SHARE * areas


def _giving_way(outlines: Geometries, staying: Geometries, gap: float) -> Geometries:
    if not len(staying):
        return outlines
    rank = np.concatenate([np.zeros(len(outlines)), np.ones(len(staying))])
    return separate(np.concatenate([outlines, staying]), rank, gap=gap)[: len(outlines)]
