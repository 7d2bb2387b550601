"""Files that released versions wrote open whole."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
from editing import at
from scenes import ROOFS, read
from walls import wall, write_tiff

import geofacade
from geofacade.networks.runtime import load_model, model_path


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parents[1].glob("stored/format-?.gpkg")), ids=lambda path: path.name
)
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
    before = read(shutil.copy(Path(__file__).parents[1] / "stored/format-1-walls.gpkg", out), "facade_anomalies")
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
