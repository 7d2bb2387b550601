"""No sequence of edits and reruns loses a person's work, or gives an id or a fid out twice."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import shapely
from editing import sql
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from pyproj import CRS
from scenes import UTM, on_map

from geofacade.jobs.saving import recorded
from geofacade.store.blobs import to_blobs
from geofacade.store.derive import derive
from geofacade.store.rerun import Batch, save
from geofacade.store.runs import Run
from geofacade.store.schema import BUILDINGS, ROOF_DAMAGE, SURVEY_LAYERS
from geofacade.store.transaction import editing, writing

LOTS = st.integers(0, 4)
LAYERS = st.sampled_from([BUILDINGS, ROOF_DAMAGE])
FINDINGS = st.dictionaries(LOTS, st.tuples(st.sampled_from([0, 0.5, 1]), st.booleans()), min_size=2)
EDITS = st.sampled_from(
    [("note", "宏村'"), ("review", "accepted"), ("review", "rejected"), ("class", "mine"), ("own", 7)]
)


def outline(layer, lot, slip=0.0):
    rim = 3 * (layer is ROOF_DAMAGE)
    return shapely.MultiPolygon([on_map(shapely.box(20 * lot + slip + rim, rim, 20 * lot + slip + 10 - rim, 10 - rim))])


def rows_of(path, layer):
    return {fid: (id_, geom) for fid, id_, geom in sql(path, f"SELECT fid, {layer.id_field}, geom FROM {layer.name}")}


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "a.gpkg")
        self.work, self.fids, self.present, self.gone = {}, {}, set(), set()

    def teardown(self):
        self.folder.cleanup()

    @initialize(found=FINDINGS)
    def begin(self, found):
        self.survey(found, 5)
        for layer in (BUILDINGS, ROOF_DAMAGE):
            sql(self.path, f"ALTER TABLE {layer.name} ADD own INTEGER")

    @rule(found=FINDINGS, reach=st.sampled_from([2, 5]))
    def survey(self, found, reach):
        found, ground = (
            {lot: each for lot, each in found.items() if lot < reach},
            on_map(shapely.box(-5, -5, 20 * reach - 5, 15)),
        )
        with (
            warnings.catch_warnings(action="ignore"),
            writing(self.path, SURVEY_LAYERS, CRS(UTM)) as package,
            recorded(package, Run(command="survey", inputs=[], models={}, settings={})),
        ):
            for layer, name in ((BUILDINGS, "modern"), (ROOF_DAMAGE, "plant")):
                shapes = [
                    outline(layer, lot, slip) for lot, (slip, hurt) in found.items() if hurt or layer is BUILDINGS
                ]
                rows = [{"class": name}] * len(shapes)
                save(package, Batch(layer=layer, rows=rows, outlines=np.array(shapes, object), ground=ground))

    def some(self, layer, place):
        fids = list(rows_of(self.path, layer))
        return fids[place % len(fids)] if fids else None

    def set(self, layer, fid, name, value):
        if fid:
            sql(self.path, f"UPDATE {layer.name} SET {name} = ? WHERE fid = ?", value, fid)
            kept = self.work.setdefault((layer.name, fid), {"geom": rows_of(self.path, layer)[fid][1]})
            kept[name] = value

    @rule(layer=LAYERS, place=LOTS, edit=EDITS)
    def edit(self, layer, place, edit):
        self.set(layer, self.some(layer, place), *edit)

    @rule(layer=LAYERS, place=LOTS, lot=LOTS)
    def reshape(self, layer, place, lot):
        self.set(layer, self.some(layer, place), "geom", to_blobs([outline(layer, lot, 1.25)], 32632)[0])

    @rule(layer=LAYERS, lot=LOTS)
    def draw(self, layer, lot):
        sql(self.path, f"INSERT INTO {layer.name} (geom) VALUES (?)", to_blobs([outline(layer, lot, 2)], 32632)[0])
        self.set(layer, self.some(layer, -1), "note", "drawn")

    @rule(layer=LAYERS, place=LOTS)
    def delete(self, layer, place):
        sql(self.path, f"DELETE FROM {layer.name} WHERE fid = ?", fid := self.some(layer, place))
        self.work.pop((layer.name, fid), None)

    @rule()
    def refresh_twice(self):
        with editing(self.path) as package:
            derive(package)
        with editing(self.path) as package:
            derive(package)
            assert package.sql.total_changes == 0
        ranks = [rank for (rank,) in sql(self.path, "SELECT priority FROM buildings WHERE priority ORDER BY priority")]
        assert ranks == list(range(1, len(ranks) + 1))

    @invariant()
    def nothing_is_lost_or_reused(self):
        for (name, fid), fields in self.work.items():
            assert sql(self.path, f"SELECT {', '.join(fields)} FROM {name} WHERE fid = ?", fid) == [(*fields.values(),)]
        ids = []
        for layer in (BUILDINGS, ROOF_DAMAGE):
            rows = rows_of(self.path, layer)
            assert {id_ for (id_,) in sql(self.path, f"SELECT id FROM rtree_{layer.name}_geom")} == set(rows)
            for fid, (id_, _) in rows.items():
                if id_:
                    assert self.fids.setdefault((layer.name, fid), id_) == id_
                    ids.append(id_)
        assert (len(set(ids)), self.gone & set(ids)) == (len(ids), set())
        self.gone, self.present = self.gone | (self.present - set(ids)), set(ids)


TestAnyHistory = History.TestCase
TestAnyHistory.settings = settings(max_examples=20, stateful_step_count=16)
