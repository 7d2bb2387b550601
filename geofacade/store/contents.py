"""All that a GeoPackage holds, in memory and up to date, for those who only read it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import shapely
from pyproj import CRS

from geofacade.errors import InputError
from geofacade.geo.thumbnail import Thumbnail
from geofacade.store.condition import Rules, rank
from geofacade.store.derive import derive
from geofacade.store.layers import our_layers, own_fields
from geofacade.store.package import Package
from geofacade.store.pictures import Picture
from geofacade.store.rows import Row, Table, is_rejected, is_reviewed, word
from geofacade.store.runs import flights, surveyed_ground
from geofacade.store.schema import (
    BUILDINGS,
    COVERAGE,
    FACADE_ANOMALIES,
    FACADE_OUTLINES,
    FACADES,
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

_STORED_AT = "stored at"
_AT_ONCE = 500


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
    rules: Rules

    def __getitem__(self, layer: Layer) -> Table:
        return self.tables.get(layer.name) or Table.empty()

    @classmethod
    def read(
        cls,
        path: Path,
        *,
        reviewed_only: bool = False,
        rules: Rules | None = None,
        without: Collection[Layer] = (),
        is_derived: bool = False,
    ) -> Contents:
        """Read a file as it would be after `refresh`, and leave it as it is. `rules` take the place of its own."""
        with reading(path) if is_derived else trying(path) as package:
            if rules:
                rules.save(package)
            if not is_derived:
                derive(package)
            if reviewed_only:
                _drop_unreviewed(package)
                derive(package)
            layers = [each for each in our_layers(package) if each not in (PICTURES, *without)]
            if not (crs := next(filter(None, (package.crs(each) for each in layers if each.on_map)), None)):
                raise InputError(f"{path} has no layer with a coordinate system. Name the GeoPackage of a survey.")
            contents = cls(
                path=path,
                crs=crs,
                tables={layer.name: package.read(layer).counted for layer in layers},
                added={layer.name: own_fields(package, layer) for layer in layers},
                ground=surveyed_ground(package),
                flights=list(flights(package).values()),
                rules=Rules.stored(package),
            )
        contents = contents if PICTURES in without else contents.with_pictures()
        ids = {row["building_id"] for row in contents[BUILDINGS].rows}
        return contents.of_buildings(contents.confirmed if reviewed_only else ids)

    def with_pictures(self) -> Contents:
        """Add the table of pictures. The roofs' JPEGs, which are most of a file, stay there until they are needed."""
        with reading(self.path) as package:
            roofs = package.read(PICTURES, kind="roof", without=["picture"])
            walls, own = package.read(PICTURES, kind="wall"), own_fields(package, PICTURES)
        for fid, row in zip(roofs.fids, roofs.rows, strict=True):
            row[_STORED_AT] = self.path, fid
        table = Table.joined([roofs, walls.where(lambda row: row["picture"])]).where(lambda row: row["transform"])
        return replace(self, tables={**self.tables, PICTURES.name: table}, added={**self.added, PICTURES.name: own})

    def roof_pictures(self, ids: Collection[str]) -> Iterator[tuple[str, Picture]]:
        """Yield the pictures that some buildings have, each after its building's id."""
        rows = [row for row in self[PICTURES].rows if row["kind"] == "roof" and row["building_id"] in ids]
        return ((row["building_id"], Picture.stored(row)) for row in with_jpegs(rows))

    def of_buildings(self, ids: Collection[str]) -> Contents:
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


def with_jpegs(rows: Sequence[Row]) -> Iterator[Row]:
    """Yield rows of `pictures` whole. They are fetched a few at a time, so that no file stays locked."""
    for path, group in groupby(rows, lambda row: row.get(_STORED_AT, [None])[0]):
        own = list(group)
        if path is None:
            yield from own
            continue
        for start in range(0, len(own), _AT_ONCE):
            wanted = {row[_STORED_AT][1]: row for row in own[start : start + _AT_ONCE]}
            query = (
                f"SELECT _rowid_, CAST(picture AS BLOB) FROM pictures WHERE _rowid_ IN ({', '.join(map(str, wanted))})"
            )
            with reading(path) as package:
                found = package.sql.execute(query).fetchall()
            for fid, jpeg in found:
                if jpeg:
                    yield {name: value for name, value in wanted[fid].items() if name != _STORED_AT} | {"picture": jpeg}


def _drop_unreviewed(package: Package) -> None:
    """Reject the findings that nobody has accepted. A roof or a wall that had one is then not known to be sound."""
    for layer in our_layers(package):
        if "review" not in layer.fields or layer in (BUILDINGS, ROOF_PARTS, FACADE_OUTLINES):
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
