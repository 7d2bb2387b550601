import csv
import json
import os
import shutil

import geopandas
import pytest
import shapely
from counties import HOUSES, TEXT, as_options, findings, statuses, write_village
from damage_scenes import street, write_scene
from editing import at, draw, edit, sql
from scenes import UTM, assert_same, command, on_map, read, write_polygons
from shapely import affinity

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.networks import runtime
from geofacade.store.blobs import to_blobs


@pytest.fixture
def flights(tmp_path):
    for number, name in enumerate(("alder", "birch", "宏村 été")):
        write_village(tmp_path / "in" / f"{name}.tif", number)
    return tmp_path / "in"


@pytest.fixture
def run(tmp_path, stand_ins):
    return lambda source, **options: geofacade.batch(source, tmp_path / "out", **{"workers": 1} | stand_ins | options)


def test_a_folder_on_several_processes_with_one_bad_village(flights, tmp_path, stand_ins):
    (flights / "broken.tif").write_bytes((flights / "alder.tif").read_bytes()[:9000])
    out = tmp_path / "out"
    done = command("batch", flights, "-o", out, *as_options(stand_ins), "--workers", 2, "--json")
    result = json.loads(done.stdout.splitlines()[-1])
    assert (done.returncode, done.stderr, result["status"]) == (1, "", {"done": 3, "failed": 1})
    names = {"alder.gpkg", "birch.gpkg", "宏村 été.gpkg", "county.gpkg", "summary.csv"}
    assert {path.name for path in out.iterdir()} == names
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        rows = {row["village"]: row for row in csv.DictReader(file)}
    assert "cut short" in rows["broken"]["error"]
    counts = [rows["宏村 été"][name] for name in ("status", "coverage_m2", "buildings", "damaged", "CC3", "CC0")]
    assert counts == ["done", "2400", "3", "1", "1", "2"]
    county = sorted(read(out / "county.gpkg"), key=lambda row: row["priority"])
    assert [row["priority"] for row in county] == list(range(1, 10))
    assert [row["damage_m2"] for row in county[:3]] == pytest.approx([16, 9, 4], abs=1)
    geofacade.survey(flights / "birch.tif", tmp_path / "birch.gpkg", **stand_ins)
    assert findings(out / "birch.gpkg") == findings(tmp_path / "birch.gpkg")


def test_models_load_once(flights, run, tmp_path, stand_ins):
    own = {name: shutil.copy(path, tmp_path) for name, path in stand_ins.items()}
    runtime._runtime.cache_clear()
    run(flights, **own)
    assert runtime._runtime.cache_info().misses == 3


def test_a_rerun_does_only_what_changed_and_keeps_reviews(flights, run):
    out = run(flights).folder
    edit(out / "alder.gpkg", HOUSES[1], assessed_condition="CC3", note="seen on site")  # and never refreshed
    before = (out / "birch.gpkg").read_bytes()
    assert set(statuses(run(flights)).values()) == {"skipped"}
    assert (out / "birch.gpkg").read_bytes() == before
    assert [row["condition"] for row in read(out / "county.gpkg") if row["note"]] == ["CC3"]

    write_village(flights / "alder.tif", 0, compress="deflate")
    write_village(flights / "cedar.tif", 3)
    (out / "宏村 été.gpkg").unlink()
    assert statuses(run(flights)) == {"alder": "done", "birch": "skipped", "cedar": "done", "宏村 été": "done"}
    assert [row["note"] for row in read(out / "alder.gpkg") if row["note"]] == ["seen on site"]
    (flights / "cedar.tif").unlink()
    assert set(statuses(run(flights, conf=0.6, date="2026-05-01")).values()) == {"done"}
    assert set(statuses(run(flights, conf=0.6, date="2026-05-02")).values()) == {"done"}
    assert len(read(out / "county.gpkg")) == 9
    assert (out / "cedar.gpkg").exists()


def test_other_imagery_under_an_old_name_loses_nothing(flights, run):
    out = run(flights).folder
    edit(out / "birch.gpkg", affinity.translate(HOUSES[1], 1000), review="accepted")
    reviewed = findings(out / "birch.gpkg")
    for number, name in enumerate(("alder", "birch")):
        write_village(flights / f"{name}.tif", number, houses=HOUSES[:2])
    with pytest.warns(GeofacadeWarning, match="former survey is kept"):
        done = run(flights)
    assert statuses(done) == {"alder": "done", "birch": "failed", "宏村 été": "skipped"}
    assert "--previous" in done.villages["error"][1]
    assert (len(read(out / "alder.gpkg")), len(read(out / "earlier/alder.gpkg"))) == (2, 3)
    assert findings(out / "birch.gpkg") == reviewed


def test_edits_in_the_county_go_back_to_the_villages_once(flights, run):
    county = run(flights).county
    ranks = {row["building_id"]: row["priority"] for row in read(county)}
    assert dict(geofacade.refresh(county)[["building_id", "priority"]].to_numpy()) == ranks
    alder, birch, wider = county.with_stem("alder"), county.with_stem("birch"), shapely.box(25, 8, 41, 16)
    sql(county, "CREATE TABLE mine AS SELECT 1 AS one")
    sql(county, "ALTER TABLE buildings ADD COLUMN Owner TEXT")
    edit(county, HOUSES[0], note=TEXT, Owner="the parish")
    edit(county, shapely.box(6, 6, 8, 8), "roof_damage", review="rejected")
    edit(county, HOUSES[1], outline=wider)
    draw(county, shapely.box(1045, 25, 1050, 30), **{"class": "temple"})
    edit(alder, HOUSES[2], note="in its own file")
    for conf in (0.6, 0.7):  # which surveys each village again
        run(flights, conf=conf)
        for path in (alder, county):
            assert [at(path, HOUSES[0])[name] for name in ("note", "Owner", "condition")] == [TEXT, "the parish", "CC0"]
            assert (at(path, wider)["area_m2"], at(path, HOUSES[2])["note"]) == (
                pytest.approx(128, 0.01),
                "in its own file",
            )
        assert [row["village"] for row in read(birch) if row["class"] == "temple"] == ["birch"]
    assert (sql(county, "SELECT * FROM mine"), list(county.parent.glob("*edited*"))) == ([(1,)], [])


def test_an_outline_drawn_in_a_county_in_degrees_keeps_its_place(tmp_path, run):
    write_village(tmp_path / "in/alder.tif")
    write_village(tmp_path / "in/birch.tif", 1, crs="EPSG:25832")
    county = run(tmp_path / "in").county
    (shed,) = geopandas.GeoSeries([on_map(shapely.box(45, 25, 50, 30))], crs=UTM).to_crs(4326)
    (blob,) = to_blobs([shapely.MultiPolygon([shed])], 4326)
    sql(county, "INSERT INTO buildings (geom, note) VALUES (?, 'shed')", blob)
    sql(county, "UPDATE buildings SET review = 'accepted'")
    before = [row["geometry"] for row in read(county.with_stem("alder"))]
    run(tmp_path / "in")
    *found, drawn = read(county.with_stem("alder"))
    assert [(row["geometry"], row["review"]) for row in found] == [(shape, "accepted") for shape in before]
    assert drawn["geometry"].bounds == pytest.approx(on_map(shapely.box(45, 25, 50, 30)).bounds, abs=0.001)


@pytest.mark.parametrize(
    ("in_county", "in_village"),
    [
        ("DELETE FROM buildings WHERE village = 'alder'", None),
        ("UPDATE buildings SET note = NULL", None),
        ("UPDATE buildings SET note = 'theirs'", "UPDATE buildings SET note = 'ours'"),
        ("DELETE FROM coverage", None),
    ],
)
def test_what_would_take_from_a_village_is_only_kept_aside(tmp_path, run, in_county, in_village):
    out = run(ortho := write_village(tmp_path / "alder.tif")).folder
    sql(out / "alder.gpkg", "UPDATE buildings SET note = 'first'")
    sql(run(ortho).county, in_county)
    sql(out / "alder.gpkg", in_village or "SELECT 1")
    village, county = read(out / "alder.gpkg"), read(out / "county.gpkg")
    with pytest.warns(GeofacadeWarning, match="county-edited.gpkg"):
        run(ortho)
    assert (read(out / "alder.gpkg"), read(out / "county-edited.gpkg")) == (village, county)


def test_overlapping_flights_in_two_systems_count_a_building_once(tmp_path, run):
    houses = street()
    (tmp_path / "in").mkdir()
    write_scene(tmp_path / "in/west.tif", houses, size_m=(44, 40))
    moved = [affinity.translate(house, 2, 1) for house in houses]
    write_scene(tmp_path / "in/whole.tif", moved, size_m=(70, 45), crs="EPSG:25832")
    done = run(tmp_path / "in")
    assert list(done.villages["buildings"]) == [18, 24]
    assert len(read(done.county)) == 24


def test_a_building_on_a_boundary_is_in_exactly_one_village(tmp_path, run):
    houses = [
        shapely.box(x, y, x + 8, y + 8) for y, x in ((5, 90), (20, 95), (35, 96), (50, 98), (65, 20), (100, 96.5))
    ]
    ortho = write_scene(tmp_path / "county.tif", houses)
    names = ["A/B", "..", "CON", "A/B", "county", "=1+1"]
    grounds = [
        shapely.box(0, 0, 100, 90),
        shapely.box(100, 0, 200, 90),
        shapely.box(10, 60, 40, 80),  # within the first
        shapely.box(0, 90, 100, 150),
        shapely.box(101, 90, 200, 150),  # with a gap under the last house's middle
        shapely.box(5000, 0, 5100, 90),
    ]
    boundaries = write_polygons(tmp_path / "villages.gpkg", grounds, "EPSG:4326", code=range(6), Name=names)
    with pytest.warns(GeofacadeWarning, match="overlap"):
        done = run(ortho, villages=boundaries)
    files = ["A_B.gpkg", "village.gpkg", "_CON.gpkg", "A_B-2.gpkg", "county-2.gpkg"]
    assert list(done.villages["file"][:5]) == files
    assert (list(done.villages["status"])[-2:], done.failed) == (["done", "not_covered"], [])
    assert list(done.villages["coverage_fraction"][:5]) == pytest.approx([1] * 5, abs=0.002)
    assert "'=1+1" in done.summary.read_text(encoding="utf-8")
    each = [read(done.folder / name) for name in files]
    assert_same([row["geometry"] for rows in each for row in rows], [on_map(house) for house in houses], 0.9)
    assert [rows[0]["village"] for rows in each[:3]] == names[:3]

    # A moved boundary moves its buildings, and namesakes keep their files in any order.
    grounds[:2] = shapely.box(0, 0, 50, 90), shapely.box(50, 0, 200, 90)
    write_polygons(boundaries, grounds[::-1], "EPSG:4326", Name=names[::-1])
    with pytest.warns(GeofacadeWarning, match="overlap"):
        again = run(ortho, villages=boundaries)
    assert list(again.villages["file"][1:]) == files[::-1]
    assert [len(read(done.folder / name)) for name in files[:3]] == [0, 4, 1]
    assert len(read(again.county)) == len(houses)


@pytest.mark.filterwarnings("ignore:.*No entry of")
def test_a_countys_register_and_last_years_batch(flights, run, tmp_path, stand_ins):
    places = [HOUSES[0].centroid, shapely.Point(1050, 30), shapely.Point(9000, 0)]
    register = write_polygons(tmp_path / "register.gpkg", places, id=["1", "2", "3"])
    old = run(flights, register=register)
    assert [row["status"] for row in read(old.county, "register")] == ["matched", "not_seen", "not_found"]
    edit(old.folder / "alder.gpkg", HOUSES[0], note=TEXT)
    draw(old.folder / "alder.gpkg", shapely.box(26, 9, 28, 11), "roof_damage")
    write_village(flights / "cedar.tif", 3)
    new = geofacade.batch(flights, tmp_path / "new", previous=old.folder, workers=1, **stand_ins)
    assert new.failed == []
    assert {row["building_id"] for row in read(old.county)} < {row["building_id"] for row in read(new.county)}
    assert [(row["register_id"], row["note"]) for row in read(new.county) if row["note"]] == [("1", TEXT)]


def test_what_is_not_a_batchs_own_is_never_replaced(flights, run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/summary.csv").write_text("my own")
    with pytest.raises(InputError, match="summary"):
        run(flights)
    (tmp_path / "out/summary.csv").unlink()
    write_polygons(tmp_path / "out/county.gpkg", HOUSES)
    with pytest.raises(InputError, match=r"county\.gpkg"):
        run(flights)
    assert os.listdir(tmp_path / "out") == ["county.gpkg"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"building_model": "buildngs"}, "neither a file"),
        ({"roof_model": "style"}, "tells roof styles"),
        ({"area": "missing.gpkg"}, "does not exist"),
        ({"name_field": "name"}, "--villages"),
        ({"previous": __file__}, "folder of an earlier batch"),
    ],
)
def test_a_bad_option_stops_the_batch_before_any_village(flights, run, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        run(flights, **options)
    assert not (tmp_path / "out").exists()


def test_raising_from_progress_cancels(flights, run, tmp_path):
    def cancel(stage, done, total):
        if stage.endswith("Scanning"):
            raise RuntimeError("cancelled")

    with pytest.raises(RuntimeError, match="cancelled"):
        run(flights, progress=cancel)
    assert not list((tmp_path / "out").glob("*.gpkg"))
