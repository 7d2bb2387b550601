"""People's work is never lost."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio.shutil
import shapely
from affine import Affine
from editing import at, draw, dump, edit, sql
from frames import along, write_frames
from scenes import (
    EAST,
    NORTH,
    ROOFS,
    assert_roofs,
    on_map,
    paint,
    place,
    read,
    textured,
    write_polygons,
    write_raster,
    write_stand_in,
)
from shapely import affinity

import geofacade
from geofacade import GeofacadeWarning, InputError

SQUARE, COURTYARD, RANGE = ROOFS[:3]
FIELD = shapely.box(40, 10, 60, 30)


@pytest.fixture
def rerun(ortho, stand_in, out):
    """Survey once, and return the way to do it again."""

    def run(source=ortho, **options):
        return geofacade.survey(source, out, building_model=stand_in, **options)

    run()
    return run


@pytest.fixture
def other_findings(tmp_path, rerun):
    """Rerun as a different model would, with outlines of our choosing."""
    return lambda shapes: rerun(footprints=write_polygons(tmp_path / "found.geojson", shapes))


def test_a_rerun_keeps_ids_and_fids(rerun, out):
    before = read(out)
    rerun()
    after = read(out)
    assert [(r["fid"], r["building_id"], r["geometry"]) for r in after] == [
        (r["fid"], r["building_id"], r["geometry"]) for r in before
    ]
    assert {row["run_id"] for row in after} == {read(out, "runs")[1]["run_id"]}


EDITS = {
    "accepted": {"review": "accepted"},
    "rejected": {"review": "rejected"},
    "a note": {"note": "</script> `x` {{7*7}} =1+1 '; DROP TABLE runs; 宏村"},
    "a class": {"class": "ancestral hall"},
    "a grade": {"assessed_condition": "CC2", "assessor": "MK", "action": "Visit"},
    "a register link": {"register_id": "007"},
    "an outline": {"outline": shapely.box(11, 11, 19, 24)},
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_survives_whether_or_not_the_building_is_found_again(rerun, other_findings, out, name):
    edit(out, SQUARE, **EDITS[name])
    geofacade.refresh(out)
    edited = at(out, SQUARE)
    rerun()
    assert (at(out, SQUARE), len(read(out))) == (edited, 5)
    other_findings([affinity.translate(SQUARE, 2, 1), RANGE])
    assert (at(out, SQUARE), len(read(out))) == (edited, 2)
    other_findings([RANGE])
    assert (at(out, SQUARE), len(read(out))) == (edited, 2)


def test_a_rejected_building_counts_nowhere_and_does_not_come_back_in_pieces(rerun, other_findings, out):
    edit(out, RANGE, review="Rejected ", assessed_condition="CC3")
    assert len(rerun()) == 4
    assert (at(out, RANGE)["condition"], at(out, RANGE)["priority"]) == (None, None)
    assert other_findings([shapely.box(20 + 34 * n, 120, 54 + 34 * n, 130) for n in range(5)]).empty


def test_a_moved_outline_leaves_no_double_behind(rerun, out):
    edit(out, SQUARE, outline=FIELD)
    assert_roofs(rerun(), [FIELD, *ROOFS[1:]])


def test_a_deleted_building_stays_deleted_until_the_layer_is_emptied(rerun, out):
    first = {row["building_id"] for row in read(out)}
    sql(out, "DELETE FROM buildings WHERE fid = ?", at(out, SQUARE)["fid"])
    with pytest.warns(GeofacadeWarning, match="1 of the buildings"):
        assert_roofs(rerun(), ROOFS[1:])
    sql(out, "DELETE FROM buildings")
    again = rerun()
    assert_roofs(again)
    assert not first & set(again["building_id"])


def test_drawn_and_split_buildings_stay_and_get_their_own_ids(rerun, out):
    original = at(out, RANGE)
    draw(out, FIELD)
    edit(out, RANGE, outline=shapely.box(20, 120, 60, 130))
    draw(out, shapely.box(60, 120, 190, 130), **{k: v for k, v in original.items() if k not in ("fid", "geometry")})
    found = rerun()
    assert len(found) == found["building_id"].nunique() == 7
    assert at(out, shapely.box(20, 120, 60, 130))["building_id"] == original["building_id"]
    assert (at(out, FIELD)["village"], at(out, FIELD)["area_m2"]) == ("hamlet", pytest.approx(400, rel=0.002))


def test_a_finding_gives_way_to_a_drawn_neighbour(rerun, out):
    neighbour = shapely.box(18, 10, 30, 20)
    draw(out, neighbour)
    assert_roofs(rerun(), [shapely.box(10, 10, 18, 20), neighbour, *ROOFS[1:]])


def test_added_fields_layers_and_styles_stay(other_findings, out):
    sql(out, 'ALTER TABLE buildings ADD COLUMN "Owner\'s ""name""" TEXT')
    sql(out, 'UPDATE buildings SET "Owner\'s ""name""" = \'Lin\' WHERE fid = ?', at(out, SQUARE)["fid"])
    sql(out, "UPDATE layer_styles SET styleQML = 'mine' WHERE f_table_name = 'buildings'")
    write_polygons(out, [FIELD], layer="wells", depth=[12])
    styles = read(out, "layer_styles")
    assert_roofs(other_findings([RANGE]), [SQUARE, RANGE])
    assert at(out, SQUARE)['Owner\'s "name"'] == "Lin"
    assert (read(out, "wells")[0]["depth"], read(out, "layer_styles")) == (12, styles)


def test_a_building_with_drawn_damage_is_not_taken_from_under_it(other_findings, out):
    draw(out, shapely.box(12, 12, 14, 14), "roof_damage", **{"class": "plant"})
    assert_roofs(other_findings([RANGE]), [SQUARE, RANGE])
    assert read(out, "roof_damage")[0]["building_id"] == at(out, SQUARE)["building_id"]


def test_a_rerun_changes_nothing_outside_its_area(tmp_path, rerun, out):
    others = [at(out, roof) for roof in ROOFS[1:]]
    area = write_polygons(tmp_path / "area.shp", [shapely.box(0, 0, 90, 40)])
    found = rerun(
        area=area, footprints=write_polygons(tmp_path / "found.shp", [FIELD, affinity.translate(COURTYARD, 2)])
    )
    assert_roofs(found, [FIELD, *ROOFS[1:]])
    rerun(area=area)
    assert [at(out, roof) for roof in ROOFS[1:]] == others


def test_ids_differ_between_villages_of_the_same_name(rerun, ortho, stand_in, tmp_path):
    other = geofacade.survey(ortho, tmp_path / "other.gpkg", building_model=stand_in)
    assert not set(other["building_id"]) & set(rerun()["building_id"])


def test_detections_keep_reviews_and_other_models_classes(tmp_path, ortho, stand_in, out):
    geofacade.detect(ortho, out, model=stand_in)
    edit(out, SQUARE, "detections", review="rejected")
    edit(out, RANGE, "detections", **{"class": "wall"})
    geofacade.detect(ortho, out, model=write_stand_in(tmp_path / "b.onnx", ["tile"]))
    found = geofacade.detect(ortho, out, model=stand_in)
    assert found["class"].value_counts().to_dict() == {"tile": 5, "building": 3, "wall": 1}
    assert len(geofacade.survey(ortho, out, building_model=stand_in)) == 5
    assert len(read(out, "detections")) == 10


FLIGHT = textured(paint(ROOFS), 1)


@pytest.fixture
def flown(tmp_path, stand_in, out):
    geofacade.survey(
        write_raster(tmp_path / "a.tif", FLIGHT), out, building_model=stand_in, date="2026/4/3", village="Hongcun"
    )
    return lambda path, **options: geofacade.survey(path, out, building_model=stand_in, **options)


@pytest.mark.parametrize(
    ("bands", "transform", "options"),
    [
        pytest.param(textured(paint(ROOFS), 2), None, {}, id="other light"),
        pytest.param(textured(paint(ROOFS[1:]), 1), None, {}, id="one house gone"),
        pytest.param(FLIGHT, Affine(0.2, 0, EAST + 2, 0, -0.2, NORTH), {}, id="two metres off"),
        pytest.param(FLIGHT, None, {"date": "2027-01-01"}, id="another date"),
    ],
)
def test_another_flight_is_refused_even_under_the_same_name(tmp_path, flown, out, bands, transform, options):
    before = dump(out)
    with pytest.raises(InputError, match="A new flight is a new file"):
        flown(write_raster(tmp_path / "a.tif", bands, transform), **options)
    assert dump(out) == before


def test_the_same_flight_is_known_when_moved_compressed_cropped_or_resampled(tmp_path, flown, out):
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "cog.tif", driver="COG", compress="jpeg")
    for path in (
        shutil.copy(tmp_path / "a.tif", tmp_path / "copy.tif"),
        tmp_path / "cog.tif",
        write_raster(tmp_path / "crop.tif", FLIGHT[:, 13:, 21:], Affine(0.2, 0, EAST + 4.2, 0, -0.2, NORTH - 2.6)),
        write_raster(tmp_path / "fine.tif", np.kron(FLIGHT, np.ones((2, 2), np.uint8)), place(0.1)),
    ):
        assert_roofs(flown(path))
    assert_roofs(flown(tmp_path / "a.tif", resolution=0.15))
    assert {(run["village"], run["survey_date"]) for run in read(out, "runs")} == {("Hongcun", "2026-04-03")}


def test_a_flight_of_other_ground_is_added(tmp_path, flown, out):
    beside = write_raster(tmp_path / "b.tif", textured(paint(ROOFS), 2), Affine(0.2, 0, EAST + 197, 0, -0.2, NORTH))
    assert_roofs(flown(beside, date="2026-05-01"), [*ROOFS, *(affinity.translate(roof, 197) for roof in ROOFS)])
    assert read(out, "coverage")[1]["geometry"].contains(on_map(shapely.Point(300, 50)))


@pytest.mark.parametrize("refusal", ["UPDATE facade_anomalies SET review = 'rejected'", "DELETE FROM facade_anomalies"])
def test_what_was_refused_on_a_mosaic_does_not_come_back_on_its_frames(tmp_path, out, refusal):
    frames = write_frames(tmp_path / "frames", along(8)[2:5])
    assert (geofacade.facade(frames, out)["delta_k"] > 1.5).sum() == 1
    sql(out, f"{refusal} WHERE delta_k > 1.5")
    with pytest.warns(geofacade.GeofacadeWarning, match="stay deleted"):
        found = [geofacade.facade(frames, out, separate=separate) for separate in (True, True, False)]
    assert [(each["delta_k"] > 1.5).sum() for each in found] == [0, 0, 0]


def test_a_field_of_any_name_and_a_deleted_one_do_not_disturb_a_rerun(rerun, out):
    with closing(sqlite3.connect(out)) as connection, connection:  # as QGIS's SQLite can, and newer ones refuse to
        connection.execute("ALTER TABLE buildings ADD renamed INTEGER")
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("UPDATE sqlite_master SET sql = replace(sql, 'renamed', 'rowid') WHERE name = 'buildings'")
    sql(out, "ALTER TABLE buildings DROP assessor")
    sql(out, "UPDATE buildings SET rowid = 1, assessed_condition = 'CC2' WHERE fid = 3")
    assert geofacade.refresh(out)["priority"].notna().tolist() == [False, False, True, False, False]
    rerun()
    assert [(row["rowid"], row["assessor"]) for row in read(out)][1:3] == [(None, None), (1, None)]
