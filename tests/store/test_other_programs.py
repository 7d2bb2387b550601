"""The GeoPackage as other programs see it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import fiona
import pytest
from scenes import ROOFS, UTM, on_map, paint, read, write_polygons, write_raster
from walls import wall, write_tiff

import geofacade

PROMISED = {
    "buildings": (
        "MultiPolygon",
        "building_id village register_id class confidence area_m2 seen_fraction damage_m2 damage_fraction "
        "roof_condition facade_condition assessed_condition condition risk_score priority action assessor review note",
    ),
    "roof_parts": ("MultiPolygon", "building_id class area_m2"),
    "roof_damage": ("MultiPolygon", "damage_id building_id class confidence area_m2 review note"),
    "facades": ("LineString", "facade_id building_id azimuth_deg unit"),
    "views": ("Point", "facade_id source camera time conditions homography"),
    "facade_anomalies": (
        "3D Point",
        "anomaly_id facade_id building_id class component method confidence area_m2 height_m mean_c reference_c "
        "delta_k review note",
    ),
    "facade_outlines": ("MultiPolygon", "anomaly_id facade_id class"),
    "detections": ("MultiPolygon", "class confidence area_m2"),
    "coverage": ("MultiPolygon", "run_id"),
    "pictures": ("None", "picture temperatures"),
    "runs": ("None", "format_version software_version survey_date inputs models settings"),
}


def test_a_field_with_no_buildings_gives_every_layer_with_its_schema(tmp_path, stand_in, out):
    field = write_raster(tmp_path / "field.tif", paint([]))
    assert geofacade.survey(field, out, building_model=stand_in).empty
    assert geofacade.detect(field, out, model=stand_in).crs == UTM
    assert set(fiona.listlayers(out)) == {*PROMISED, "layer_styles"}
    for name, (geometry, fields) in PROMISED.items():
        with fiona.open(out, layer=name) as layer:
            assert layer.schema["geometry"] == geometry
            assert set(fields.split()) <= set(layer.schema["properties"])
            assert (
                "Wall plane" in layer.crs_wkt if name == "facade_outlines" else geometry == "None" or layer.crs == UTM
            )


def test_the_index_extent_and_record_are_right_and_name_no_folder(ortho, stand_in, out):
    found = geofacade.survey(ortho, out, building_model=stand_in)
    with fiona.open(out, layer="buildings") as layer:
        assert layer.bounds == pytest.approx(found.total_bounds)
        assert len(list(layer.filter(bbox=on_map(ROOFS[0]).bounds))) == 1
    (run,) = read(out, "runs")
    assert json.loads(run["inputs"]) == ["hamlet.tif"]
    assert len(json.loads(run["models"])["red-roofs.onnx"]) == 64
    assert ortho.parent.name.encode() not in out.read_bytes()


@pytest.mark.parametrize("users_own", [False, True])
def test_gdals_validator_accepts_it(qgis_python, ortho, stand_in, out, users_own):
    if users_own:
        write_polygons(out, ROOFS, layer="wells", dataset_options={"VERSION": "1.2"})
    for _ in range(2):
        geofacade.survey(ortho, out, building_model=stand_in)
    frame = write_tiff(out.with_suffix(".tif"), wall())
    geofacade.facade(frame, out, building=read(out)[0]["building_id"], side="S", pixel_size=0.01)
    geofacade.facade(write_tiff(out.with_name("unplaced.tif"), wall(seed=1)), out)
    done = subprocess.run([qgis_python, "-m", "osgeo_utils.samples.validate_gpkg", out], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_qgis_shows_the_styles_and_loses_no_edit_to_a_run(qgis_python, ortho, stand_in, out):
    geofacade.survey(ortho, out, building_model=stand_in)
    rerun = [sys.executable, "-m", "geofacade", "survey", ortho, "-o", out, "--building-model", stand_in]
    done = subprocess.run(
        [qgis_python, Path(__file__).with_name("in_qgis.py"), out, *rerun],
        capture_output=True,
        text=True,
        env=os.environ | {"QT_QPA_PLATFORM": "offscreen"},
    )
    assert done.stdout, done.stderr
    seen = json.loads(done.stdout)
    assert seen["saved"] == [True, True]
    by_class = [[{"traditional": "#ffffff", "modern": "#4dd2ff", None: "#cccccc"}[row["class"]]] for row in read(out)]
    assert seen["colours"] == [["#d7191c"], ["#999999"], *by_class[2:]]
    assert seen["review"] == [{name: name} for name in ("unreviewed", "accepted", "rejected")]
    assert seen["area_is_locked"]
    assert list(seen["renderers"].values()) == ["RuleRenderer"] * 8
    rows = read(out)
    assert (rows[0]["priority"], rows[2]["note"], rows[5]["review"]) == (
        1,
        "typed before the run, saved after it",
        "accepted",
    )
    assert [row["run_id"] == read(out, "runs")[1]["run_id"] for row in rows] == [False, False, True, True, True, False]
