"""All that a GeoPackage holds, in memory and up to date, for those who only read it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import shapely
from pyproj import CRS

from geofacade.errors import InputError
from geofacade.geo.thumbnail import Thumbnail
from geofacade.store.condition import rank
from geofacade.store.derive import RULE_SETTING, derive
from geofacade.store.layers import is_ours, own_fields
from geofacade.store.package import Package, Row, Table, is_rejected, is_reviewed, word
from geofacade.store.runs import flights, surveyed_ground
from geofacade.store.schema import (
    BUILDINGS,
    COVERAGE,
    FACADE_ANOMALIES,
    FACADE_OUTLINES,
    FACADES,
    LAYERS,
    ON_ROOFS,
    PICTURES,
    ROOF_DAMAGE,
    ROOF_PARTS,
    RUNS,
    VIEWS,
    Layer,
)
from geofacade.store.transaction import reading, trying

FINDINGS = (ROOF_DAMAGE, FACADE_ANOMALIES)
"""What a building's condition rests on."""


@dataclass(frozen=True, kw_only=True)
class Contents:
    """The layers of one file or of several, without what a review has rejected."""

    path: Path
    crs: CRS
    tables: Mapping[str, Table]
    added: Mapping[str, Mapping[str, str]]
    """For each layer, the fields that people added, as they spelt them, with their SQL types."""
    ground: shapely.Geometry
    """Where buildings were looked for."""
    flights: list[Thumbnail]
    rule: Mapping[str, float]

    def __getitem__(self, layer: Layer) -> Table:
        return self.tables.get(layer.name) or Table.empty()

    @classmethod
    def read(
        cls,
        path: Path,
        *,
        reviewed_only: bool = False,
        rule: Mapping[str, float] | None = None,
        pictures: bool = True,
        is_derived: bool = False,
    ) -> "Contents":
        """Read a file as it would be after `refresh`, and leave it as it is. `rule` takes the place of its own."""
        with reading(path) if is_derived else trying(path) as package:
            if rule is not None:
                package.keep_setting(RULE_SETTING, rule)
            if not is_derived:
                derive(package)
            if reviewed_only:
                _drop_unreviewed(package)
                derive(package)
            layers = [each for each in LAYERS if is_ours(package, each) and (pictures or each is not PICTURES)]
            if not (crs := next(filter(None, (package.crs(each) for each in layers if each.on_map)), None)):
                raise InputError(f"{path} has no layer with a coordinate system. Name the GeoPackage of a survey.")
            contents = cls(
                path=path,
                crs=crs,
                tables={layer.name: package.read(layer).counted for layer in layers},
                added={layer.name: own_fields(package, layer) for layer in layers},
                ground=surveyed_ground(package),
                flights=list(flights(package).values()),
                rule=package.setting(RULE_SETTING) or {},
            )
        ids = {row["building_id"] for row in contents[BUILDINGS].rows}
        return contents.of_buildings(contents.confirmed if reviewed_only else ids)

    def with_pictures(self) -> "Contents":
        """Add the pictures, which were not read."""
        with reading(self.path) as package:
            return replace(self, tables={**self.tables, PICTURES.name: package.read(PICTURES)})

    def of_buildings(self, ids: Collection[str]) -> "Contents":
        """Keep some buildings with what lies on their roofs, and rank them among themselves."""
        tables = dict(self.tables)
        for layer in (BUILDINGS, *ON_ROOFS, PICTURES):
            if layer.name in tables:
                tables[layer.name] = self[layer].where(lambda row: row["building_id"] in ids or row.get("view_id"))
        anomalies = {row["anomaly_id"] for row in self[FACADE_ANOMALIES].rows}
        if FACADE_OUTLINES.name in tables:
            tables[FACADE_OUTLINES.name] = self[FACADE_OUTLINES].where(lambda row: row["anomaly_id"] in anomalies)
        contents = replace(self, tables=tables)
        rank(contents[BUILDINGS].rows)
        return contents

    def by(self, layer: Layer, key: str = "building_id") -> Mapping[str, list[int]]:
        """Return the places of a layer's rows for each value of a field."""
        places = defaultdict(list)
        for index, row in enumerate(self[layer].rows):
            places[row[key]].append(index)
        return places

    @cached_property
    def confirmed(self) -> set[str]:
        """The buildings that a person has graded, or has reviewed with all that their condition rests on."""
        findings = [row for layer in FINDINGS for row in self[layer].rows]
        doubted = {row["building_id"] for row in findings if not is_reviewed(row)}
        affirmed = {row["building_id"] for row in (*findings, *self[BUILDINGS].rows) if is_reviewed(row)} - doubted
        rows = self[BUILDINGS].rows
        return {row["building_id"] for row in rows if row["building_id"] in affirmed or word(row["assessed_condition"])}

    @property
    def surveys(self) -> list[Row]:
        """The runs of `survey` that still answer for some ground, the oldest first."""
        runs, covered = [row for row in self[RUNS].rows if row["command"] == "survey"], self.by(COVERAGE, "run_id")
        return [row for row in runs if row["run_id"] in covered] or runs

    @property
    def villages(self) -> list[str]:
        """The names of the villages, or else of the file."""
        names = [row["village"] for row in self[BUILDINGS].rows or self.surveys[-1:]]
        return [str(name) for name in dict.fromkeys(names) if name] or [self.path.stem]

    @property
    def dates(self) -> list[str]:
        """The days of the flights, as far as they are known."""
        return sorted({str(row["survey_date"]) for row in self.surveys if row["survey_date"]})


def _drop_unreviewed(package: Package) -> None:
    """Reject the findings that nobody has accepted. A roof or a wall that had one is then not known to be sound."""
    for layer in LAYERS:
        if "review" not in layer.fields or layer in (BUILDINGS, ROOF_PARTS, FACADE_OUTLINES):
            continue
        if not is_ours(package, layer):
            continue
        table = package.read(layer).where(lambda row: not is_reviewed(row) and not is_rejected(row))
        package.update(layer, table.fids, [{"review": "rejected"}] * len(table.fids))
        owners = {row.get("building_id") for row in table.rows}
        if layer is ROOF_DAMAGE:
            package.delete(ROOF_PARTS, _belonging(package.read(ROOF_PARTS), "building_id", owners))
        elif layer is FACADE_ANOMALIES:
            walls = {row["facade_id"] for row in package.read(FACADES).rows if row["building_id"] in owners}
            fids = _belonging(package.read(VIEWS), "facade_id", walls)
            package.update(VIEWS, fids, [{"conclusive": False}] * len(fids))


def _belonging(table: Table, key: str, owners: Collection[object]) -> list[int]:
    return table.where(lambda row: row[key] in owners).fids
