import zipfile

import geopandas
import numpy as np
import pytest
import shapely
from scenes import (
    ROOFS,
    SAMPLE,
    UTM,
    assert_roofs,
    assert_same,
    on_map,
    paint,
    place,
    read,
    write_polygons,
    write_raster,
    write_stand_in,
)
from shapely import affinity

import geofacade
from geofacade import InputError

WEST = shapely.box(0, 0, 130, 110)


@pytest.fixture
def survey(ortho, stand_in, out):
    return lambda **options: geofacade.survey(ortho, out, **{"building_model": stand_in, **options})


def test_the_demo_finds_the_simulated_village_with_the_bundled_model(tmp_path):
    demo = geofacade.demo(tmp_path / "new" / "demo")
    truth = geopandas.read_file(SAMPLE / "village.buildings.geojson").to_crs(demo.buildings.crs).geometry
    found = demo.buildings.geometry.to_numpy()
    assert_same(found, truth, 0.8)
    assert shapely.get_num_interior_rings(shapely.get_parts(found)).sum() == truth.count_interior_rings().sum() > 5
    labelled = geopandas.read_file(SAMPLE / "village.buildings.geojson").to_crs(demo.buildings.crs)
    both = demo.buildings.set_geometry(demo.buildings.representative_point()).sjoin(labelled)
    assert (both["class_left"] == both["class_right"]).mean() > 0.9
    assert np.median(shapely.get_num_coordinates(found)) <= 11
    assert not np.triu(shapely.intersects(found[:, None], found), 1).any()
    assert geofacade.demo(tmp_path / "new" / "demo").buildings["building_id"].equals(demo.buildings["building_id"])


def test_the_demo_overwrites_nothing(tmp_path):
    (tmp_path / "simulated-village.tif").write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        geofacade.demo(tmp_path)
    assert (tmp_path / "simulated-village.tif").read_text() == "mine"


def test_survey_squares_and_detect_does_not(tmp_path, stand_in, out):
    blunt = ROOFS[4].buffer(-1).buffer(1)
    path = write_raster(tmp_path / "a.tif", paint([blunt]))
    assert geofacade.survey(path, out, building_model=stand_in).count_coordinates().tolist() == [5]
    assert geofacade.detect(path, out, model=stand_in).count_coordinates().item() > 8


@pytest.mark.parametrize(("names", "stored"), [(["Traditional", "modern"], "traditional"), (["cuo", "other"], "cuo")])
def test_a_building_model_with_classes_supplies_the_style_itself(tmp_path, survey, out, names, stored):
    survey(building_model=write_stand_in(tmp_path / "m.onnx", names))
    assert {row["class"] for row in read(out)} == {stored}
    assert "style.onnx" not in read(out, "runs")[0]["models"]


def test_imagery_too_coarse_for_styles_leaves_them_unknown(tmp_path, stand_in, out):
    with pytest.warns(geofacade.GeofacadeWarning, match="`class` is left empty"):
        found = geofacade.survey(
            write_raster(tmp_path / "a.tif", paint(ROOFS, 0.4), place(0.4)), out, building_model=stand_in
        )
    assert found["class"].isna().tolist() == [True] * 5


@pytest.mark.parametrize(
    ("name", "crs"),
    [("a.gpkg", "EPSG:3857"), ("a.shp", "EPSG:25833"), ("a.geojson", "EPSG:4326"), ("a.kml", "EPSG:4326")],
)
def test_an_area_in_any_format_and_crs_gives_whole_buildings(tmp_path, survey, out, name, crs):
    assert_roofs(survey(area=write_polygons(tmp_path / name, [WEST], crs)), [ROOFS[0], ROOFS[1], ROOFS[4]])
    assert read(out, "coverage")[0]["area_m2"] == pytest.approx(WEST.area, rel=0.002)


def test_areas_that_abut_share_no_building_and_lose_none(tmp_path, survey):
    west_half = shapely.box(0, 0, 103, 150)
    west = survey(area=write_polygons(tmp_path / "w.gpkg", [west_half]))
    assert 0 < len(west) < 5
    assert_roofs(survey(area=write_polygons(tmp_path / "e.gpkg", [shapely.box(0, 0, 200, 150) - west_half])))


def test_an_area_as_a_closed_line_a_zip_or_one_layer_of_several(tmp_path, survey):
    corner = shapely.box(0, 0, 30, 30)
    write_polygons(tmp_path / "line.shp", [shapely.LineString(corner.exterior)])
    with zipfile.ZipFile(tmp_path / "line.zip", "w") as archive:
        for part in tmp_path.glob("line.[sdp]*"):
            archive.write(part, part.name)
    for layer, shape in (("first", WEST), ("second", corner)):
        several = write_polygons(tmp_path / "several.gpkg", [shape], layer=layer)
    for area in (tmp_path / "line.shp", tmp_path / "line.zip", f"{several}|layername=second"):
        assert_roofs(survey(area=area), ROOFS[:1])
    with pytest.raises(InputError, match=r"several polygon layers \(first, second"):
        survey(area=several)


def test_footprints_are_kept_as_drawn_with_the_share_that_was_seen(tmp_path, survey):
    shapes = [shapely.Point(50, 40).buffer(5), shapely.box(195, 50, 215, 60)]
    elsewhere = affinity.translate(shapes[0], 5000)
    path = write_polygons(tmp_path / "f.gpkg", [*shapely.force_3d(shapes, 9), elsewhere], "EPSG:4326")
    found = survey(footprints=path, building_model="never loaded")
    assert_roofs(found, shapes, 0.9999)
    assert found["seen_fraction"].tolist() == pytest.approx([1, 0.25], abs=0.001)
    assert found["confidence"].isna().all()
    assert not found.has_z.any()


def test_footprints_from_an_earlier_survey_leave_out_what_was_rejected(tmp_path, survey):
    path = write_polygons(tmp_path / "old.gpkg", ROOFS[:2], layer="buildings", review=["accepted", "Rejected"])
    write_polygons(path, [WEST], layer="coverage")
    assert_roofs(survey(footprints=path), ROOFS[:1], 0.9999)


def test_a_footprint_that_is_no_polygon_is_not_dropped_in_silence(tmp_path, survey):
    with pytest.warns(geofacade.GeofacadeWarning, match=r"1 features of .* number 2"):
        assert len(survey(footprints=write_polygons(tmp_path / "a.geojson", [ROOFS[0], shapely.Point(5, 5)]))) == 1


def without_prj(folder):
    write_polygons(folder / "a.shp", [WEST]).with_suffix(".prj").unlink()
    return folder / "a.shp"


def text(name, content):
    return lambda folder: (folder / name).write_text(content) and folder / name


@pytest.mark.parametrize("option", ["area", "footprints"])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: folder / "a.gpkg", "does not exist"),
        (text("a.gpkg", "nonsense"), "cannot be read"),
        (text("a.geojson", '{"type": "FeatureCollection", "features": []}'), "holds no polygons"),
        (text("a.geojson", shapely.to_geojson(on_map(WEST))), "outside the coordinate system"),
        (lambda folder: write_polygons(folder / "a.gpkg", [shapely.Point(5, 5)]), "only points"),
        (lambda folder: write_polygons(folder / "a.gpkg", [affinity.translate(WEST, 9000)], UTM), "No polygon of"),
        (without_prj, "no coordinate system"),
    ],
)
def test_bad_polygon_files_are_refused_with_the_cause(tmp_path, survey, out, option, make, cause):
    with pytest.raises(InputError, match=cause):
        survey(**{option: make(tmp_path)})
    assert not out.exists()


@pytest.mark.parametrize(
    "options",
    [{"tile": 320, "overlap": 64}, {"tile": 640, "overlap": 400}, {"tile": 900}, {"resolution": 0.1}],
    ids=str,
)
def test_detect_at_any_scale(ortho, stand_in, out, options):
    assert_roofs(geofacade.detect(ortho, out, model=stand_in, **options), least_iou=0.9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tile": 640, "resolution": 0.2}, "only one"),
        ({"tile": 0}, "--tile is 0"),
        ({"resolution": float("nan")}, "--resolution is nan"),
        ({"tile": 640, "overlap": 640}, "Give 16 to 624"),
        ({"overlap": 0}, "must share a strip"),
        ({"resolution": 0.0001}, "limit is 1,000,000"),
        ({"conf": 25}, "between 0 and 1"),
        ({"workers": 0}, "--workers"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
    ],
)
def test_bad_options_are_refused(ortho, stand_in, out, options, cause):
    with pytest.raises(InputError, match=cause):
        geofacade.detect(ortho, out, model=stand_in, **options)
