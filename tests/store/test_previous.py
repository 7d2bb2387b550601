import json
import shutil
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from damage_scenes import PIXEL_M, street, write_scene
from editing import at, draw, dump, edit, sql
from pyproj import CRS
from rasterio.vrt import WarpedVRT
from scenes import ROOFS, UTM, on_map, place, read, write_polygons, write_raster
from shapely import affinity

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.geo.shift import find_shift

HOUSES, SIZE_M, SHIFT = street(), (70, 50), (3.5, 1.5)


def moved(shape):
    return affinity.translate(shape, *SHIFT)


def tarpaulin(house):
    return "addition", house.centroid.buffer(1, cap_style="square")


@pytest.fixture
def old(tmp_path, stand_ins):
    ortho = write_scene(tmp_path / "2026.tif", HOUSES, [tarpaulin(HOUSES[0])], SIZE_M)
    register = write_polygons(
        tmp_path / "r.gpkg", [HOUSES[n].centroid for n in (4, 12)], id=["A", "B"], Built=[1790, 1820]
    )
    geofacade.survey(
        ortho, tmp_path / "2026.gpkg", village="Hongcun", date="2026-04-30", register=register, **stand_ins
    )
    return tmp_path / "2026.gpkg"


@pytest.fixture
def fly(tmp_path, old, stand_ins, out):
    def fly(houses=HOUSES, output=out, **options):
        ortho = write_scene(tmp_path / "2027.tif", [*map(moved, houses)], [tarpaulin(moved(HOUSES[1]))], SIZE_M)
        return geofacade.survey(ortho, output, **{"previous": old, "date": "2027-04-30", **stand_ins, **options})

    return fly


def ids(path, houses=HOUSES, move=moved):
    return [at(path, move(house))["building_id"] for house in houses]


def test_ids_and_peoples_work_cross_the_shift_and_damage_does_not(old, fly, out):
    sql(old, 'ALTER TABLE buildings ADD COLUMN "État du mur" INTEGER')
    edit(old, HOUSES[0], note="Owner away", assessed_condition="CC3", review="accepted", **{"État du mur": 3})
    edit(old, HOUSES[2], register_id="typed", **{"class": "cuo"})
    geofacade.refresh(old, major=0.1)
    before = dump(old)
    fly()
    assert dump(old) == before
    assert ids(out) == ids(old, move=lambda house: house)
    first, second, third, _, listed = (at(out, moved(house)) for house in HOUSES[:5])
    assert [first[name] for name in ("note", "État du mur", "village")] == ["Owner away", 3, "Hongcun"]
    assert [first[name] for name in ("condition", "assessed_condition", "review")] == ["CC0", None, "unreviewed"]
    assert (second["condition"], third["class"], third["register_id"], listed["register_id"]) == (
        "CC3",
        "cuo",
        "typed",
        "A",
    )
    assert [row["building_id"] for row in read(out, "roof_damage")] == [second["building_id"]]
    assert {row["building_id"] for row in read(out, "pictures")} == set(ids(out))
    assert [(row["status"], row["Built"], row["distance_m"]) for row in read(out, "register")] == [
        ("matched", 1790, 0),
        ("matched", 1820, 0),
    ]
    run = read(out, "runs")[0]
    assert (json.loads(run["settings"])["shift_m"], run["survey_date"]) == (
        pytest.approx([3.5, -1.5], abs=0.15),
        "2027-04-30",
    )


def test_what_was_carried_outlasts_reruns_and_the_next_flight(tmp_path, old, fly, out):
    fly(output=tmp_path / "plain.gpkg")
    guess = at(tmp_path / "plain.gpkg", moved(HOUSES[2]))["class"]
    sql(old, "UPDATE geofacade_generated SET class = 'other' WHERE id = ?", at(old, HOUSES[2])["building_id"])
    edit(old, HOUSES[2], **{"class": guess})  # a correction that the new flight's model happens to agree with
    edit(old, HOUSES[3], note="Cleared later")
    edit(old, HOUSES[4], register_id=None)
    fly()
    edit(out, moved(HOUSES[3]), note=None)
    fly()
    fly(previous=None)
    assert [at(out, moved(HOUSES[n]))[name] for n, name in ((3, "note"), (4, "register_id"))] == [None, None]
    assert sum(row["run_id"] == read(out, "runs")[-1]["run_id"] for row in read(out)) == len(HOUSES) - 2
    fly(previous=out, output=(third := tmp_path / "2028.gpkg"))
    assert ids(third) == ids(old, move=lambda house: house)
    assert sql(third, "SELECT id FROM geofacade_generated WHERE class IS NULL") == [(ids(third)[2],)]


def test_previous_can_be_given_after_the_first_run(old, fly, out):
    edit(old, HOUSES[1], note="Old note")
    fly(previous=None)
    edit(out, moved(HOUSES[1]), note="New note")
    edit(out, tarpaulin(moved(HOUSES[1]))[1], "roof_damage", review="accepted")
    fly()
    assert ids(out) == ids(old, move=lambda house: house)
    assert at(out, moved(HOUSES[1]))["note"] == "New note\nOld note"
    assert [(row["building_id"], row["review"]) for row in read(out, "roof_damage")] == [(ids(out)[1], "accepted")]


def test_houses_that_were_joined_built_rejected_or_pulled_down(old, fly, out):
    for number in (8, 9, 12):
        edit(old, HOUSES[number], note=f"Note {number}")
    edit(old, HOUSES[5], review="rejected")
    joined, built = (HOUSES[8] | HOUSES[9]).envelope, shapely.box(10, 38, 16, 44)
    with pytest.warns(GeofacadeWarning, match=f"not found again: {at(old, HOUSES[12])['building_id']}"):
        found = fly([*HOUSES[:12], *HOUSES[13:], joined, built])
    assert sorted(at(out, moved(joined))["note"].splitlines()) == ["Note 8", "Note 9"]
    assert not set(ids(out, [built, HOUSES[5]])) & {row["building_id"] for row in read(old)}
    assert found["building_id"].is_unique
    assert [row["status"] for row in read(out, "register")] == ["matched", "not_found"]


def test_a_building_that_was_drawn_and_never_refreshed(old, fly, out):
    draw(old, shed := shapely.box(10, 38, 16, 44), note="Drawn", **{"class": "granary"})
    fly([*HOUSES, shed])
    assert [at(out, moved(shed))[name] for name in ("note", "class")] == ["Drawn", "granary"]


def test_the_new_flight_may_be_in_degrees(tmp_path, old, stand_ins, out):
    ortho = write_scene(tmp_path / "a.tif", [*map(moved, HOUSES)], size_m=SIZE_M)
    with rasterio.open(ortho) as file, WarpedVRT(file, crs="EPSG:4326") as warped:
        ortho = write_raster(tmp_path / "b.tif", warped.read(), warped.transform, "EPSG:4326", nodata=0)
    found = geofacade.survey(ortho, out, previous=old, **stand_ins).to_crs(UTM).set_index("building_id")
    wanted = zip(ids(old, move=lambda house: house), HOUSES, strict=True)
    assert all(found.geometry[id_].contains(on_map(moved(house)).centroid) for id_, house in wanted)


def test_a_survey_of_the_first_format_can_be_the_previous_one(tmp_path, ortho, stand_in, out):
    old = shutil.copy(Path(__file__).parents[1] / "stored/format-1.gpkg", tmp_path / "old.gpkg")
    geofacade.survey(ortho, out, building_model=stand_in, previous=old)
    assert [at(out, ROOFS[0])[name] for name in ("building_id", "note")] == [
        at(old, ROOFS[0])["building_id"],
        "Visited",
    ]


def test_what_cannot_be_an_earlier_survey_is_refused(tmp_path, old, fly, stand_ins, out):
    for options, cause in [
        ({"date": "2025-01-01"}, "dated 2026-04-30"),
        ({"output": old}, "is an input"),
        ({"output": old, "previous": None}, "as --previous"),
        ({"previous": tmp_path / "r.gpkg"}, "holds no layers from geofacade"),
        ({"previous": tmp_path / "none.gpkg"}, "is not a file"),
    ]:
        with pytest.raises(InputError, match=cause):
            fly(**options)
    far = write_scene(
        tmp_path / "far.tif", HOUSES, size_m=SIZE_M, transform=Affine.translation(900, 0) * place(PIXEL_M)
    )
    with pytest.raises(InputError, match="shares no ground"):
        geofacade.survey(far, out, previous=old, **stand_ins)
    with pytest.raises(InputError, match="at no shift"):
        fly([shapely.box(x, y, x + 2.5, y + 2.5) for x in range(5, 60, 9) for y in range(5, 40, 11)])
    assert not out.exists()


def test_a_real_towns_outlines_find_themselves_after_a_shift_and_a_warp(real_data):
    town = geopandas.read_file(real_data / "data/ortho/banepa.gpkg", layer="buildings").to_crs("EPSG:32645")
    old, rng = town.geometry.to_numpy(), np.random.default_rng(0)
    middle = town.total_bounds.reshape(2, 2).mean(axis=0)
    new = shapely.transform(old, lambda xy: xy + (2, -1) + (xy - middle) * 0.002)
    rough = shapely.transform(new, lambda xy: xy + 0.4 * np.sin(xy[:, ::-1] * 50))[rng.random(len(old)) < 0.7]
    shift = find_shift(old, rough, CRS("EPSG:32645"))
    assert np.quantile(shapely.distance(shapely.centroid(shift.apply(old)), shapely.centroid(new)), 0.99) < 0.5
    assert find_shift(old, shapely.transform(rough, lambda xy: xy + 40), CRS("EPSG:32645")) is None
