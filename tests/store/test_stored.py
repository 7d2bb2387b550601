"""Files that released versions wrote open whole."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
from counties import HOUSES, statuses, write_village
from editing import at, sql
from frames import along, write_frames
from scenes import ROOFS, layers_of, read
from walls import wall, write_tiff

import geofacade
from geofacade.networks.runtime import load_model, model_path
from geofacade.store.contents import Contents
from geofacade.store.county import for_county, save_county

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def folder(tmp_path):
    """A batch of two villages. West has notes and a wall of three joined frames, and east a rule of its own."""
    return shutil.copytree(STORED / "format-1-batch", tmp_path / "batch")


def features(path):
    return {name: read(path, name) for name in layers_of(path)}


@pytest.mark.filterwarnings("ignore:The orthophoto|.*have no place")
@pytest.mark.parametrize("stored", sorted(STORED.rglob("*.gpkg")), ids=lambda path: path.name)
def test_a_stored_file_is_published_and_refreshed_with_nothing_lost(stored, tmp_path, out):
    before = features(shutil.copy(stored, out))
    layer = "changes" if "changes" in before else "buildings"
    shown = [row[f"{layer[:-1]}_id"] for row in before[layer] if row["review"] != "rejected"]
    made = [geofacade.export(out, tmp_path / f"a.{ending}").path for ending in ("csv", "kml", "geojson")]
    if layer == "buildings":
        geofacade.map(out, tmp_path / "map.html")
        made.append(tmp_path / "map.html")
        page = geofacade.report(out, tmp_path / "report.html").read_text(encoding="utf-8")
        assert all(row["building_id"] in page for row in before[layer] if row["risk_score"])
    assert all(id_ in path.read_text(encoding="utf-8") for path in made for id_ in shown)
    assert out.read_bytes() == stored.read_bytes()
    geofacade.refresh(out)
    after = features(out)
    for row in before.get("facade_outlines", ()):  # which follow their points
        row.update(review=None, generated_hash=None)
    for name, rows in before.items():
        for old, new in zip(rows, after[name], strict=name != "layer_styles"):
            assert all(new[field] == value for field, value in old.items() if value is not None), name


def test_a_stored_batch_runs_again_into_the_same_files(folder, tmp_path, stand_ins):
    before = read(folder / "county.gpkg")
    for number, name in enumerate(("west", "east")):
        write_village(tmp_path / f"in/{name}.tif", number)
    assert statuses(geofacade.batch(tmp_path / "in", folder, workers=1, **stand_ins)) == {
        "east": "done",
        "west": "done",
    }
    assert sorted(path.name for path in folder.glob("*.gpkg")) == ["county.gpkg", "east.gpkg", "west.gpkg"]
    fields = ("building_id", "register_id", "note", "condition", "priority")
    assert [[row[name] for name in fields] for row in read(folder / "county.gpkg")] == [
        [row[name] for name in fields] for row in before
    ]


def test_a_stored_mosaic_keeps_its_frames_and_its_review_through_a_rerun(folder, tmp_path):
    west, query = folder / "west.gpkg", "SELECT view_id, mosaic_id FROM views"
    before = sql(west, query)
    frames = write_frames(tmp_path / "frames", along(8)[2:5])
    geofacade.facade(frames, tmp_path / "new.gpkg")  # drawn anew, the frames' bytes depend on OpenCV's version
    for hashed in sql(tmp_path / "new.gpkg", "SELECT file_hash, source FROM views"):
        sql(west, "UPDATE views SET file_hash = ? WHERE source = ?", *hashed)
    found = geofacade.facade(frames, west, building="R-1", side="S", conditions="heating")
    assert (sql(west, query), [bool(mosaic) for _, mosaic in before]) == (before, [False, True, True, True])
    assert found[["review", "note"]].to_numpy().tolist() == [["accepted", "Seen"]]


def test_stored_changes_keep_their_ids_and_notes_through_a_rerun(folder, tmp_path, stand_ins, out):
    before = read(shutil.copy(STORED / "format-1-changes.gpkg", out), "changes")
    geofacade.survey(write_village(tmp_path / "later.tif", hole_m=6), tmp_path / "later.gpkg", **stand_ins)
    found = geofacade.compare(folder / "west.gpkg", tmp_path / "later.gpkg", out)
    assert found["change_id"].tolist() == [row["change_id"] for row in before]
    assert (at(out, HOUSES[0], "changes")["note"], found["change"].tolist()) == ("Storm", ["worse", *["unchanged"] * 2])


@pytest.mark.parametrize("stored", sorted(STORED.glob("format-?.gpkg")), ids=lambda path: path.name)
def test_a_stored_survey_keeps_its_ids_reviews_and_deletions_through_a_rerun(stored, ortho, stand_in, out):
    before = read(shutil.copy(stored, out))
    with pytest.warns(geofacade.GeofacadeWarning, match="stay deleted"):
        geofacade.survey(ortho, out, building_model=stand_in)
    assert [row["building_id"] for row in read(out)] == [row["building_id"] for row in before]
    assert [row["run_id"] == before[0]["run_id"] for row in read(out)].count(False) == 1  # the only untouched one
    assert (at(out, ROOFS[0])["note"], at(out, ROOFS[1])["condition"], at(out, ROOFS[2])["review"]) == (
        "Visited",
        "CC3",
        "rejected",
    )
    assert (len(read(out, "detections")), read(out, "runs")[-1]["survey_date"]) == (5, "2026-04-30")


def test_a_stored_wall_keeps_its_ids_reviews_and_deletions_through_a_rerun(tmp_path, out):
    before = read(shutil.copy(STORED / "format-1-walls.gpkg", out), "facade_anomalies")
    frame, house = write_tiff(tmp_path / "frame.tif", wall()), at(out, ROOFS[0])["building_id"]
    with pytest.warns(geofacade.GeofacadeWarning, match="stay deleted"):
        found = geofacade.facade(frame, out, building=house, side="S", pixel_size=0.01, conditions="heating")
    assert found["anomaly_id"].tolist() == [row["anomaly_id"] for row in before]
    assert found[["class", "review"]].to_numpy().tolist() == [["thermal_bridge", "unreviewed"], ["hollow", "accepted"]]
    assert (found["run_id"] == before[0]["run_id"]).tolist() == [False, True]


@pytest.mark.parametrize(("number", "lacking"), [(1, ["ranges", "recipe", "masked"]), (2, ["recipe", "masked"])])
def test_a_model_of_an_earlier_format_runs(number, lacking, tmp_path):
    model = onnx.load(model_path("buildings"))
    fields = json.loads(model.metadata_props[0].value) | {"format": number}
    fields = {name: value for name, value in fields.items() if name not in lacking}
    onnx.helper.set_model_props(model, {"geofacade": json.dumps(fields)})
    onnx.save(model, tmp_path / "old.onnx")
    runtime = load_model(tmp_path / "old.onnx", workers=1, device="cpu").runtime
    assert (runtime.spec.classes, runtime.spec.recipe, bool(runtime.spec.ranges)) == (("building",), "", number == 2)
    assert number == 2 or runtime.description in ("cpu bf16", "cpu f32")


@pytest.mark.filterwarnings("ignore:The orthophoto")
def test_a_county_alone_grades_each_village_by_its_own_rule(folder, tmp_path):
    geofacade.refresh(folder / "west.gpkg", major_collapse=0.5)
    save_county(
        folder / "county.gpkg", [for_county(Contents.read(folder / f"{name}.gpkg")) for name in ("east", "west")]
    )
    grades = [row["condition"] for row in read(folder / "county.gpkg")]
    assert (geofacade.refresh(folder / "county.gpkg")["condition"].tolist(), grades[::3]) == (grades, ["CC3", "CC2"])
    page = geofacade.report(folder / "county.gpkg", tmp_path / "a.html").read_text(encoding="utf-8")
    assert "In west, a roof is CC3 if 25% of it is damaged or 50% has collapsed" in page
    assert geofacade.refresh(folder / "county.gpkg", major_collapse=0.9)["condition"].tolist()[::3] == ["CC2", "CC2"]
