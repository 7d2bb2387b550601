"""The GeoPackage as other programs see it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyogrio
import pytest
import shapely
from counties import HOUSES, write_village
from editing import draw, edit, sql
from frames import along, write_frames
from needs import require
from pyproj import CRS
from scenes import ROOFS, UTM, layers_of, on_map, paint, read, write_polygons, write_raster
from walls import wall, write_tiff

import geofacade
from geofacade.geo.measure import same_crs
from geofacade.store.schema import BOOKKEEPING, DETECT_LAYERS, LAYERS, SURVEY_LAYERS
from geofacade.store.transaction import writing

ODD_SYSTEMS = [
    "EPSG:4549",
    "EPSG:32632+5773",
    "ESRI:102025",
    "+proj=tmerc +lon_0=118.5 +x_0=50000 +ellps=GRS80",
    "+proj=tmerc +lon_0=117 +x_0=500000 +ellps=krass +towgs84=15.8,-154.4,-82.3",
    'LOCAL_CS["Site grid",UNIT["metre",1]]',
]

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
        "Point Z",
        "anomaly_id facade_id building_id class component method confidence area_m2 height_m mean_c reference_c "
        "delta_k review note",
    ),
    "facade_outlines": ("MultiPolygon", "anomaly_id facade_id class"),
    "detections": ("MultiPolygon", "class confidence area_m2"),
    "coverage": ("MultiPolygon", "run_id"),
    "pictures": (None, "picture temperatures"),
    "runs": (None, "format_version software_version survey_date inputs models settings"),
}


def test_a_field_with_no_buildings_gives_every_layer_with_its_schema(tmp_path, stand_in, out):
    field = write_raster(tmp_path / "field.tif", paint([]))
    assert geofacade.survey(field, out, building_model=stand_in).empty
    assert geofacade.detect(field, out, model=stand_in).crs == UTM
    assert set(layers_of(out)) == {*PROMISED, "layer_styles"}
    for name, (geometry, fields) in PROMISED.items():
        layer = pyogrio.read_info(out, layer=name)
        assert (layer["geometry_type"], set(fields.split()) - set(layer["fields"])) == (geometry, set())
        assert "Wall plane" in layer["crs"] if name == "facade_outlines" else not geometry or layer["crs"] == UTM


FIONA = """
import fiona, json, sys
rows = {name: list(fiona.open(sys.argv[1], layer=name)) for name in fiona.listlayers(sys.argv[1])}
print(json.dumps({name: [row["properties"].get("area_m2") for row in own] for name, own in rows.items()}))
"""


def test_fiona_reads_every_layer(qgis_python, stand_ins, tmp_path, out):
    """Fiona has no wheels for our Python, so it runs in the system's."""
    require(not subprocess.run([qgis_python, "-c", "import fiona"], check=False).returncode, "needs python3-fiona")
    geofacade.survey(write_village(tmp_path / "a.tif"), out, **stand_ins)
    geofacade.facade(write_tiff(tmp_path / "frame.tif", wall()), out)
    areas = json.loads(subprocess.check_output([qgis_python, "-c", FIONA, out]))
    assert areas == {name: [row.get("area_m2") for row in read(out, name)] for name in layers_of(out)}
    assert len(areas["buildings"]) == len(HOUSES)


def test_the_index_extent_and_record_are_right_and_name_no_folder(ortho, stand_in, out):
    found = geofacade.survey(ortho, out, building_model=stand_in)
    assert pyogrio.read_info(out, layer="buildings")["total_bounds"] == pytest.approx(found.total_bounds)
    assert len(pyogrio.read_dataframe(out, layer="buildings", bbox=on_map(ROOFS[0]).bounds)) == 1
    (run,) = read(out, "runs")
    assert json.loads(run["inputs"]) == ["hamlet.tif"]
    assert len(json.loads(run["models"])["red-roofs.onnx"]) == 64
    assert ortho.parent.name.encode() not in out.read_bytes()


VALIDATE = """
import sys
from osgeo_utils.samples.validate_gpkg import check
for path in sys.argv[1:]:
    for fault in check(path, abort_at_first_error=False, extra_checks=True, warning_as_error=True):
        print(path, fault)
"""


@pytest.mark.filterwarnings("ignore::geofacade.GeofacadeWarning")
def test_gdals_validator_accepts_every_kind_of_file(qgis_python, stand_ins, tmp_path):
    ortho, out, own = write_village(tmp_path / "in/a.tif"), tmp_path / "survey.gpkg", tmp_path / "own.gpkg"
    listed = write_polygons(tmp_path / "in.geojson", HOUSES[:1], id=["R-1"], built=[1820], open=[True], share=[0.5])
    write_polygons(own, HOUSES, layer="wells", dataset_options={"VERSION": "1.2"})
    for path in (out, own, out):
        geofacade.survey(ortho, path, date="2026-04-30", register=listed, **stand_ins)
        edit(path, HOUSES[1], outline=shapely.box(25, 8, 38, 16), note="mine")
        draw(path, shapely.box(45, 5, 50, 9))
    frame = write_tiff(tmp_path / "frame.tif", wall())
    geofacade.facade(frame, out, building="R-1", side="S", pixel_size=0.01)
    geofacade.facade(write_frames(tmp_path / "frames", along(8)[2:5]), out)
    geofacade.facade(frame, tmp_path / "walls.gpkg")
    geofacade.compare(own, out, tmp_path / "changes.gpkg")
    geofacade.evaluate(out, listed, tmp_path / "errors.gpkg")
    geofacade.survey(ortho, tmp_path / "next.gpkg", previous=out, **stand_ins)
    for number, crs in enumerate([*ODD_SYSTEMS, "EPSG:4979"]):
        with writing(tmp_path / f"crs-{number}.gpkg", LAYERS, CRS(crs)):
            pass
    geofacade.detect(ortho, tmp_path / "detect.gpkg", model=stand_ins["building_model"])
    write_village(tmp_path / "in/b.tif", 1, crs="EPSG:25832")
    for _ in range(2):
        geofacade.batch(tmp_path / "in", tmp_path / "county", workers=1, **stand_ins)
    for stored in (Path(__file__).parents[1] / "stored").glob("*.gpkg"):
        geofacade.refresh(shutil.copy(stored, tmp_path))
    done = subprocess.run([qgis_python, "-c", VALIDATE, *tmp_path.rglob("*.gpkg")], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("crs", [*ODD_SYSTEMS, "EPSG:4979", "EPSG:4326", "EPSG:2263"])
def test_any_crs_is_kept_and_known_again(out, crs):
    for layers in (DETECT_LAYERS, SURVEY_LAYERS):
        with writing(out, layers, CRS(crs)) as package:
            assert same_crs(package.crs(layers[0]), CRS(crs))
    for name in ("detections", "buildings"):
        assert same_crs(CRS(pyogrio.read_info(out, layer=name)["crs"]), CRS(crs))
    assert len(sql(out, "SELECT DISTINCT srs_id FROM gpkg_geometry_columns")) == 2  # and the walls' plane


def test_an_edited_copy_of_a_standard_crs_is_not_taken_for_it(out):
    edited = CRS(CRS(UTM).to_wkt("WKT1_GDAL").replace('"central_meridian",9]', '"central_meridian",9.5]'))
    with writing(out, DETECT_LAYERS, edited):
        pass
    assert '"central_meridian",9.5]' in pyogrio.read_info(out, layer="detections")["crs"]


def test_the_reference_names_every_layer_field_and_table():
    page = (Path(__file__).parents[2] / "docs/geopackage.md").read_text(encoding="utf-8")
    sections = {"buildings": page.partition("## Fields of `buildings`")[2]}
    for layer in LAYERS:
        (line,) = [
            line for line in page.splitlines() if line.startswith(f"| `{layer.name}` | {layer.geometry or 'none'}")
        ]
        names = {re.sub("^(old|new)_", "", name) for name in layer.fields} - {"run_id", "generated_hash"}
        assert names <= set(re.findall(r"`(\w+)`", sections.get(layer.name, line))), layer.name
    assert all(f"`{table.split()[0]}`" in page for table in BOOKKEEPING)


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
    by_class = [[{"traditional": "#b39ddb", "modern": "#4dd2ff", None: "#cccccc"}[row["class"]]] for row in read(out)]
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
