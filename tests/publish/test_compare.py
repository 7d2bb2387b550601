import json
import shutil

import pytest
import rasterio
import shapely
from affine import Affine
from counties import HOUSES, write_village
from damage_scenes import PIXEL_M, write_scene
from editing import at, edit, sql
from scenes import EAST, NORTH, command, place, read, write_raster
from shapely import affinity
from walls import wall, write_tiff

import geofacade
from geofacade import GeofacadeWarning, InputError

SHIFT = 6, 4  # so far that most houses would fall on nothing, or on a neighbour
LOTS = [
    shapely.box(x, y, x + 9 + (x * y) % 5, y + 8 + (x + y) % 4)
    for y in (10, 33, 57, 84)
    for x in (10, 31, 53, 78, 101, 170)
]
GONE, NEW, WORSE, BETTER, RESTYLED, BEYOND, SPLIT, MISSED, STEADY, GROWN, OVERLOOKED = LOTS[:11]


def hole(house, side):
    return "collapse", shapely.box(*(corner := shapely.get_coordinates(house).min(axis=0) + 1), *corner + side)


def moved(shape):
    return affinity.translate(shape, SHIFT[0], -SHIFT[1])


@pytest.fixture(scope="module")
def flights(tmp_path_factory, stand_ins):
    folder = tmp_path_factory.mktemp("flights")
    before = [house for house in LOTS if house != NEW]
    marks = [hole(BETTER, 4), hole(STEADY, 3), hole(GROWN, 3), hole(OVERLOOKED, 4)]
    geofacade.survey(
        write_scene(folder / "old.tif", before, marks), folder / "old.gpkg", date="2025-05-01", **stand_ins
    )
    halves = list((SPLIT - shapely.box(14.5, 0, 15.3, 99)).geoms)
    after = [house for house in LOTS if house not in (GONE, SPLIT)] + halves
    marks = [hole(WORSE, 4), hole(STEADY, 3.2), hole(GROWN, 6), hole(OVERLOOKED, 4), ((200, 60, 0), RESTYLED)]
    transform = Affine.translation(*SHIFT) @ place(PIXEL_M)
    ortho = write_scene(folder / "new.tif", after, marks, (150, 150), transform=transform, crs="EPSG:25832")
    geofacade.survey(ortho, folder / "new.gpkg", date="2026-05-01", **stand_ins)
    for name in ("old", "new"):
        sql(folder / f"{name}.gpkg", "UPDATE buildings SET class = 'traditional'")
    for house in (RESTYLED, STEADY):  # the second only in the model's eyes
        edit(folder / "new.gpkg", moved(house), **{"class": "modern"})
    sql(folder / "new.gpkg", "DELETE FROM buildings WHERE fid = ?", at(folder / "new.gpkg", moved(MISSED))["fid"])
    sql(
        folder / "old.gpkg",
        "DELETE FROM roof_damage WHERE building_id = ?",
        at(folder / "old.gpkg", OVERLOOKED)["building_id"],
    )
    return folder


def test_every_kind_of_change_with_the_shift_removed(flights, out):
    done = command("compare", flights / "old.gpkg", flights / "new.gpkg", "-o", out, "--json")
    result = json.loads(done.stdout.splitlines()[-1])
    assert result["shift_m"]["new"] == pytest.approx(SHIFT, abs=0.2)
    assert (result["differences"], result["count"]) == ([], len(LOTS))
    changes = [
        at(out, moved(house.centroid.buffer(1)) if house != SPLIT else moved(shapely.Point(11, 35)), "changes")
        for house in LOTS
    ]
    expected = [
        "gone",
        "new",
        "worse",
        "better",
        "class_changed",
        "not_seen",
        "unchanged",
        "not_seen",
        "unchanged",
        "worse",
    ]
    assert [row["change"] for row in changes[:10]] == expected
    assert {row["change"] for house, row in zip(LOTS[10:], changes[10:], strict=True) if house.bounds[0] < 150} == {
        "unchanged"
    }
    assert [changes[5]["reason"], changes[7]["reason"][:17]] == ["outside the new flight", "missed in the new"]
    assert (changes[10]["new_condition"], changes[10]["reason"]) == (
        "CC3",
        "the surveys differ, but the roof looks the same",
    )
    worse = changes[2]
    assert (worse["old_roof_condition"], worse["new_roof_condition"], worse["old_damage_m2"]) == ("CC0", "CC3", 0)
    assert worse["new_damage_m2"] == pytest.approx(16, abs=1)
    assert changes[6]["new_building_id"].count(";") == 1
    assert sql(out, "SELECT count(*) FROM layer_styles WHERE styleQML LIKE '%not_seen%'") == [(1,)]


def test_a_rerun_keeps_reviews_of_changes(flights, out):
    geofacade.compare(flights / "old.gpkg", flights / "new.gpkg", out)
    edit(out, moved(GONE), "changes", review="rejected", note="under a tree")
    again = geofacade.compare(flights / "old.gpkg", flights / "new.gpkg", out)
    assert ("gone" in set(again["change"]), len(read(out, "changes"))) == (False, len(LOTS))
    assert geofacade.export(out, out.with_suffix(".shp")).counts == {"changes": len(LOTS) - 1}


def test_the_wrong_files_are_refused(flights, out, tmp_path, stand_ins):
    old, new = flights / "old.gpkg", flights / "new.gpkg"
    geofacade.survey(write_village(tmp_path / "far.tif", 5), tmp_path / "far.gpkg", **stand_ins)
    cases = {"earlier one first": (new, old, out), "the same": (old, old, out), "is an input": (old, new, new)}
    for cause, arguments in (cases | {"no ground": (old, tmp_path / "far.gpkg", out)}).items():
        with pytest.raises(InputError, match=cause):
            geofacade.compare(*arguments)


def test_it_says_when_models_or_resolutions_differ(flights, out, tmp_path, stand_ins):

    with rasterio.open(flights / "old.tif") as source:
        coarse = write_raster(tmp_path / "coarse.tif", source.read()[:, ::2, ::2], place(2 * PIXEL_M))
    geofacade.survey(coarse, tmp_path / "coarse.gpkg", **stand_ins)
    with pytest.warns(GeofacadeWarning) as said:
        changes = geofacade.compare(flights / "old.gpkg", tmp_path / "coarse.gpkg", out)
    assert all(part in " ".join(str(each.message) for each in said) for part in ("different models", "0.125 and 0.25"))
    assert changes["change"].value_counts().to_dict() == {"unchanged": len(LOTS) - 4, "not_seen": 3}


@pytest.mark.filterwarnings("ignore:The surveys are of one flight")
def test_a_facade_is_compared_only_with_the_same_wall(tmp_path, stand_ins, out):
    geofacade.survey(write_village(tmp_path / "a.tif"), tmp_path / "plain.gpkg", **stand_ins)
    south, north = (EAST + 10, NORTH - 34, EAST + 30, NORTH - 34), (EAST + 30, NORTH - 24, EAST + 10, NORTH - 24)

    def survey(name, foot, *defects):
        shutil.copy(tmp_path / "plain.gpkg", path := tmp_path / f"{name}.gpkg")
        picture = write_tiff(tmp_path / f"{name}.tif", wall(*defects))
        geofacade.facade(picture, path, wall=foot, pixel_size=0.01, conditions="heating")
        return path

    damp = survey("damp", south)
    geofacade.compare(damp, survey("mended", south, []), out)
    row = at(out, HOUSES[2], "changes")
    assert (row["change"], row["reason"], row["new_anomalies"], row["old_anomaly_m2"] > 1) == (
        "better",
        "facade",
        0,
        True,
    )
    geofacade.compare(damp, survey("other", north, []), out)
    assert at(out, HOUSES[2], "changes")["change"] == "unchanged"


def test_two_batches_pair_their_villages_by_ground(tmp_path, stand_ins, out):
    write_village(tmp_path / "2025/alder.tif", 0, hole_m=0)
    write_village(tmp_path / "2025/birch.tif", 1)
    write_village(tmp_path / "2026/Alder village.tif", 0, hole_m=5)
    write_village(tmp_path / "2026/cedar.tif", 2)
    for year in ("2025", "2026"):
        geofacade.batch(tmp_path / year, tmp_path / f"out{year}", workers=1, **stand_ins)
    changes = geofacade.compare(tmp_path / "out2025", tmp_path / "out2026", out)
    assert changes.groupby(["village", "change"]).size().to_dict() == {
        ("Alder village", "unchanged"): 2,
        ("Alder village", "worse"): 1,
        ("birch", "not_seen"): 3,
        ("cedar", "not_seen"): 3,
    }
