"""A wall's scale, its place on the map, and people's work on its anomalies."""

import json
import math
import shutil
from pathlib import Path

import cv2
import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from editing import at, dump, sql
from scenes import ROOFS, UTM, read
from shapely import affinity
from walls import BAND, DAMP, PATCH, SIZE, on, wall, write_tiff

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.facades.wall import side_of
from geofacade.store.blobs import to_blobs

FOOT = {"wall": (500_000, 6_651_400, 500_005.6, 6_651_400), "crs": "EPSG:32632"}
SCALED = {"pixel_size": 0.01, "conditions": "heating"}


@pytest.fixture
def frame(tmp_path):
    return write_tiff(tmp_path / "frame.tif", wall())


@pytest.fixture(scope="module")
def surveyed(ortho, stand_ins, tmp_path_factory):
    path = tmp_path_factory.mktemp("village") / "village.gpkg"
    geofacade.survey(ortho, path, **stand_ins)
    return path


@pytest.fixture
def house(surveyed, out):
    """The id of a building in the output."""
    return at(shutil.copy(surveyed, out), ROOFS[0])["building_id"]


def set_field(out, row, layer="facade_anomalies", **fields):
    for name, value in fields.items():
        sql(out, f'UPDATE {layer} SET "{name}" = ? WHERE anomaly_id = ?', value, row["anomaly_id"])


def test_with_no_scale_metres_are_null(frame, out):
    patch = on(geofacade.facade(frame, out), PATCH)
    assert (math.isnan(patch["area_m2"]), math.isnan(patch["height_m"]), patch.geometry) == (True, True, None)
    assert patch["outline"].centroid.coords[0] == pytest.approx((170, 130), abs=1)
    assert [(row["unit"], row["azimuth_deg"]) for row in read(out, "facades")] == [("px", None)]


@pytest.mark.parametrize("how", ["pixel size", "mosaic", "mosaic in feet", "mosaic upside down", "tilted"])
def test_each_way_to_a_scale_gives_the_same_wall(how, tmp_path, out):
    celsius, profile, options = wall(), {}, {}
    if how == "pixel size":
        options = {"pixel_size": 0.01}
    elif how == "tilted":
        true = np.array([[60, 40], [500, 40], [500, 360], [60, 360]], np.float32)
        seen = np.array([[110, 60], [470, 25], [520, 385], [70, 330]], np.float32)
        celsius = cv2.warpPerspective(celsius, cv2.getPerspectiveTransform(true, seen), SIZE[::-1], borderValue=np.nan)
        options = {"corners": seen[[2, 0, 1, 3]], "size": "4.4x3.2", "origin": (0.6, 0.4)}
    elif how == "mosaic upside down":
        celsius, profile = celsius[::-1], {"transform": Affine(0.01, 0, -3, 0, 0.01, 40)}
    else:
        step, crs = (0.01 / 0.3048, "EPSG:2263") if "feet" in how else (0.01, None)
        profile = {"transform": Affine(step, 0, 100, 0, -step, 50), "crs": crs}
    found = geofacade.facade(write_tiff(tmp_path / "a.tif", celsius, **profile), out, **options)
    patch = found.loc[found["delta_k"].idxmax()]
    assert [patch["area_m2"], patch["height_m"], patch["outline"].centroid.x] == pytest.approx(
        [0.554, 1.3, 1.7], abs=0.025
    )
    (picture,) = read(out, "pictures")
    column, row = ~Affine(*json.loads(picture["transform"])) * (1.7, 1.3)
    tenths = cv2.imdecode(np.frombuffer(picture["temperatures"], np.uint8), cv2.IMREAD_UNCHANGED)
    assert tenths[int(row), int(column)] / 10 - 273.15 == pytest.approx(8.76, abs=0.25)


def test_a_picture_from_inside_is_mirrored_onto_its_wall(frame, out):
    patch = on(geofacade.facade(frame, out, inside=True, **FOOT, **SCALED), PATCH)
    assert patch.geometry.coords[0] == pytest.approx((500_005.6 - 1.7, 6_651_400, 1.3), abs=0.02)


def test_a_picture_leaves_a_wall_whose_line_was_deleted(frame, out):
    first = geofacade.facade(frame, out, **FOOT, **SCALED)
    sql(out, "DELETE FROM facades")
    again = geofacade.facade(frame, out, wall=(500_020, 6_651_400, 500_020, 6_651_406), **SCALED)
    assert (again["anomaly_id"].tolist(), set(again.geometry.x)) == (first["anomaly_id"].tolist(), {500_020})
    assert len(read(out, "facade_anomalies")) == 3


@pytest.mark.parametrize(("cellars", "walls"), [(0, 2), (None, 1)])
def test_a_wall_that_its_picture_has_left_stays_if_a_person_wrote_on_it(cellars, walls, frame, tmp_path, out):
    geofacade.facade(frame, out, **SCALED)
    sql(out, "ALTER TABLE facades ADD COLUMN cellars INTEGER")
    sql(out, "UPDATE facades SET cellars = ?", cellars)
    geofacade.facade(write_tiff(tmp_path / "other.tif", wall([])), out, **FOOT, **SCALED)
    geofacade.facade(frame, out, **FOOT, **SCALED)
    assert len(read(out, "facades")) == walls


def test_a_picture_that_shows_its_horizon_stays_finite(frame, out):
    found = geofacade.facade(frame, out, corners="100,150 260,230 260,290 100,390", size=(6, 3))
    assert np.abs(json.loads(found.attrs["views"][0]["bounds"])).max() < 50
    assert found["outline"].is_valid.all()


@pytest.mark.parametrize("crs", ["EPSG:32632", "EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("azimuth", range(0, 360, 45))
def test_a_wall_facing_any_way_in_any_crs(azimuth, crs, frame, out):
    left, right = (
        np.array([500_000, 6_651_400]),
        -np.array([math.cos(math.radians(azimuth)), -math.sin(math.radians(azimuth))]),
    )
    ends = geopandas.GeoSeries(shapely.points([left, left + 5.6 * right]), crs=UTM).to_crs(crs).get_coordinates()
    found = geofacade.facade(frame, out, wall=ends.to_numpy(), crs=crs, **SCALED).to_crs(UTM)
    assert on(found, PATCH).geometry.coords[0] == pytest.approx((*left + 1.7 * right, 1.3), abs=0.02)
    assert (read(out, "facades")[0]["azimuth_deg"] - azimuth + 180) % 360 == pytest.approx(180, abs=0.2)


@pytest.mark.parametrize("turn", [0, 20, 70, 200])
@pytest.mark.parametrize("facing", [0, 90, 180, 270])
def test_the_side_of_a_building_runs_from_left_to_right_past_small_steps(facing, turn):
    house = shapely.box(0, 0, 12, 8) | shapely.box(0, -0.5, 7, 0)
    outline = affinity.translate(affinity.rotate(house, -turn, origin=(0, 0)), 500_000, 6_651_400)
    foot = side_of(outline, (facing + turn + 30) % 360, geopandas.GeoSeries(crs=UTM).crs, "it")
    east, north = np.diff(foot.coords, axis=0)[0]
    assert math.cos(math.atan2(north, -east) - math.radians(facing + turn)) > 0.9999
    assert foot.length == pytest.approx({90: 8.5, 270: 8.5}.get(facing, 12), abs=0.51)
    assert outline.exterior.distance(foot.centroid) < 0.01


def test_a_wall_counts_towards_its_building(house, frame, out, tmp_path, ortho, stand_ins):
    sound = write_tiff(tmp_path / "sound.tif", wall([]))
    geofacade.facade(sound, out, building=house, side="north")
    assert at(out, ROOFS[0])["facade_condition"] is None  # with no conditions, nothing need have shown
    geofacade.facade(sound, out, building=house, side="north", **SCALED)
    assert at(out, ROOFS[0])["facade_condition"] == "CC0"
    found = geofacade.facade(frame, out, building=f" {house.lower()}", side="S", **SCALED)
    building = at(out, ROOFS[0])
    assert (building["condition"], building["priority"], set(found["building_id"])) == ("CC2", 1, {house})
    assert found.distance(building["geometry"].boundary).max() < 0.3
    assert [round(row["azimuth_deg"]) % 360 for row in read(out, "facades")] == [0, 180]
    geofacade.survey(ortho, out, **stand_ins)
    set_field(out, on(found, DAMP), review="rejected")
    assert geofacade.refresh(out).set_index("building_id").loc[house, "condition"] == "CC1"


def test_a_given_wall_finds_its_building_and_its_crs(house, frame, out):
    left, bottom, right, _ = at(out, ROOFS[0])["geometry"].bounds
    ends = np.array([[left, bottom + 0.4], [right, bottom + 0.4]])  # under the eaves
    degrees = geopandas.GeoSeries(shapely.points(ends), crs=UTM).to_crs(4326).get_coordinates().to_numpy()
    first = geofacade.facade(frame, out, wall=ends, **SCALED)
    again = geofacade.facade(frame, out, wall=",".join(map(str, degrees.ravel())), crs="EPSG:4326", **SCALED)
    assert (set(first["building_id"]), again["anomaly_id"].tolist()) == ({house}, first["anomaly_id"].tolist())
    before = dump(out)
    for options, cause in (
        ({"wall": ends[::-1]}, "on the left"),
        ({"wall": degrees[:, ::-1], "crs": "EPSG:4326"}, "longitude"),
        ({"wall": degrees}, "m long"),
        ({"building": house, "side": "SE"}, "Two walls"),
        ({"building": house, "side": "up"}, "--side"),
        ({"building": "nobody", "side": "S"}, "no building 'nobody'"),
        ({"building": house}, "both --building and --side"),
        ({"corners": "0,0,9,9,20,20,30,30", "size": "1,1"}, "four corners"),
        ({"corners": (0, 0, 99, 0, 99, 99, 0, 99)}, "--size"),
        ({"pixel_size": 10}, "metres"),
    ):
        with pytest.raises(InputError, match=cause):
            geofacade.facade(frame, out, **options)
    assert dump(out) == before


def test_frames_of_one_wall_lie_side_by_side_and_claim_no_height(frame, tmp_path, out):
    other = write_tiff(tmp_path / "other.tif", wall(seed=1))
    found = geofacade.facade([frame, other], out, **FOOT, **SCALED)
    assert (len(found), len(read(out, "facades")), found["height_m"].isna().all()) == (6, 1, True)
    assert found["outline"].union_all().area == pytest.approx(found["area_m2"].sum(), abs=1e-3)
    again = geofacade.facade([other, frame], out, **FOOT, **SCALED)
    assert again.drop(columns=["run_id", "generated_hash"]).equals(found.drop(columns=["run_id", "generated_hash"]))
    assert (len(geofacade.facade(other, out, **SCALED)), len(read(out, "facade_anomalies"))) == (3, 6)


def test_a_rerun_replaces_only_untouched_findings_of_its_own_wall(frame, tmp_path, out):
    found = geofacade.facade(frame, out, **FOOT, **SCALED)
    elsewhere = geofacade.facade(frame, out, wall=(500_020, 6_651_400, 500_020, 6_651_406), **SCALED)
    set_field(out, on(found, BAND), note="=1+1")
    set_field(out, on(found, DAMP), "facade_outlines", review="rejected")
    geofacade.facade(frame, out, **FOOT, **SCALED)
    assert len(read(out, "facade_anomalies")) == 6
    repaired = geofacade.facade(write_tiff(tmp_path / "repaired.tif", wall([])), out, **FOOT, **SCALED)
    kept = {row["anomaly_id"]: (row["review"], row["note"]) for row in read(out, "facade_anomalies")}
    assert kept == {
        on(found, BAND)["anomaly_id"]: ("unreviewed", "=1+1"),
        on(found, DAMP)["anomaly_id"]: ("rejected", None),
        **dict.fromkeys(elsewhere["anomaly_id"], ("unreviewed", None)),
    }
    assert (repaired.empty, {row["anomaly_id"] for row in read(out, "facade_outlines")}) == (True, set(kept))


def test_edits_of_an_outline_reach_its_anomaly_and_stay(frame, out):
    patch = on(geofacade.facade(frame, out, **SCALED), PATCH)
    (square,) = to_blobs([shapely.MultiPolygon([shapely.box(1.2, 0.8, 2.2, 1.8)])], 100_000)
    set_field(out, patch, "facade_outlines", geom=square, **{"class": "hollow"})
    again = on(geofacade.facade(frame, out, **SCALED), PATCH)
    assert again[["anomaly_id", "area_m2", "class"]].tolist() == [patch["anomaly_id"], 1, "hollow"]
    set_field(out, patch, **{"class": "warm"})
    geofacade.refresh(out)
    assert [row["class"] for row in read(out, "facade_outlines") if row["geometry"].area == pytest.approx(1)] == [
        "warm"
    ]


def test_reviews_and_deletions_follow_a_picture_to_its_scale_and_its_place(house, frame, out):
    found = geofacade.facade(frame, out, conditions="heating")
    set_field(out, on(found, PATCH), review="accepted", **{"class": "hollow"})
    sql(out, "DELETE FROM facade_anomalies WHERE anomaly_id = ?", on(found, DAMP)["anomaly_id"])
    for options in ({"building": house, "side": "W"}, {"pixel_size": 0.02}, {"pixel_size": 0.01}):
        with pytest.warns(GeofacadeWarning, match="stay deleted"):
            placed = geofacade.facade(frame, out, conditions="heating", **options)
    patch = on(placed, PATCH)
    assert sorted(placed["anomaly_id"]) == sorted(on(found, shape)["anomaly_id"] for shape in (BAND, PATCH))
    assert patch[["class", "review", "building_id"]].tolist() == ["hollow", "accepted", house]
    assert (patch["area_m2"], patch.geometry.z) == pytest.approx((0.554, 1.3), abs=0.02)
    assert [len(read(out, layer)) for layer in ("facades", "views", "facade_outlines")] == [1, 1, 2]


def test_a_picture_that_is_exported_again_replaces_its_findings(frame, out):
    geofacade.facade(frame, out)
    geofacade.facade(write_tiff(frame, wall([(PATCH, 3)])), out)
    assert [len(read(out, layer)) for layer in ("facade_anomalies", "views", "pictures")] == [1, 1, 1]
    assert not any(str(frame.parent) in line for line in dump(out))


def test_a_wall_is_added_to_a_stored_survey(frame, out):
    before = read(shutil.copy(Path(__file__).parents[1] / "stored/format-1.gpkg", out))
    geofacade.facade(frame, out, building=at(out, ROOFS[0])["building_id"], side="S", **SCALED)
    assert [row["building_id"] for row in read(out)] == [row["building_id"] for row in before]
    assert (at(out, ROOFS[0])["note"], at(out, ROOFS[0])["facade_condition"]) == ("Visited", "CC2")


def test_the_sample_facade_is_found_as_it_was_simulated(tmp_path):
    demo = geofacade.demo(tmp_path)
    labels = json.loads((Path(__file__).parents[2] / "sample_data/facade.json").read_text())["shapes"]
    truth = {shape["label"]: shapely.Polygon(shape["points"]) for shape in labels if shape["label"] != "window"}
    assert (len(demo.anomalies), [on(demo.anomalies, shape)["class"] for shape in truth.values()]) == (4, list(truth))
    assert demo.buildings.set_index("building_id")["facade_condition"].dropna().to_dict() == {
        demo.anomalies["building_id"].iloc[0]: "CC2"
    }
