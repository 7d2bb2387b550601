import json

import numpy as np
import pytest
import shapely
from damage_scenes import PIXEL_M, write_scene
from editing import at, draw, edit, sql
from scenes import GREEN, ROOFS, SAMPLE, assert_same, command, on_map, paint, place, read, write_polygons, write_raster
from shapely import affinity

import geofacade
from geofacade import GeofacadeWarning, InputError

SQUARE, COURTYARD, RANGE, ELL, TURNED = ROOFS
COURT = shapely.box(95, 71, 105, 79)
TARPAULIN, HOLE = shapely.box(12, 12, 15, 16), shapely.box(87, 64, 92, 68)
# The range is 170 m long, and the stand-in's tile 40 m.
WEEDS, GAP = shapely.box(30, 123, 130, 127), affinity.rotate(shapely.box(40, 65, 43, 67), 30)
MARKS = [("addition", TARPAULIN), ("collapse", HOLE), ("plant", WEEDS), ("deficiency", GAP)]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("scene") / "hamlet.tif", ROOFS, [*MARKS, ("atrium", COURT)])


@pytest.fixture
def survey(scene, stand_ins, out):
    return lambda ortho=scene, **options: geofacade.survey(ortho, out, **stand_ins | options)


def classes(out, layer="roof_damage"):
    return sorted(row["class"] for row in read(out, layer))


@pytest.mark.parametrize("workers", [1, 3])
def test_each_mark_is_found_once_and_whole_on_its_own_building(survey, out, workers):
    survey(workers=workers)
    assert_same([row["geometry"] for row in read(out, "roof_damage")], [on_map(shape) for _, shape in MARKS], 0.8)
    for (name, shape), roof, grade in zip(
        MARKS, (SQUARE, COURTYARD, RANGE, TURNED), ("CC2", "CC3", "CC2", "CC1"), strict=True
    ):
        mark, building = at(out, shape, "roof_damage"), at(out, roof)
        assert (mark["class"], mark["building_id"], mark["review"]) == (name, building["building_id"], "unreviewed")
        assert building["damage_m2"] == pytest.approx(shape.area, rel=0.15)
        assert building["damage_fraction"] == pytest.approx(shape.area / roof.area, rel=0.15)
        assert building["roof_condition"] == grade
    assert [at(out, ELL)[name] for name in ("damage_m2", "condition", "risk_score", "priority")] == [0, "CC0", 0, 5]
    assert len(read(out, "pictures")) == 5


def test_roofing_and_atria(survey, out):
    survey()
    assert_same([row["geometry"] for row in read(out, "roof_parts")], [*map(on_map, ROOFS), on_map(COURT)], 0.9)
    court = at(out, COURT, "roof_parts")
    assert (court["class"], court["building_id"]) == ("atrium", at(out, COURTYARD)["building_id"])


def test_damage_over_a_shared_wall_is_cut_there_and_none_lies_on_the_ground(tmp_path, survey, out):
    west, east = shapely.box(10, 10, 20, 20), shapely.box(20, 10, 30, 20)
    marks = [("addition", shapely.box(16, 12, 23, 16)), ("addition", shapely.box(30.2, 10, 33, 20))]
    found = survey(
        write_scene(tmp_path / "a.tif", [west, east], marks, (50, 30)),
        footprints=write_polygons(tmp_path / "f.gpkg", [west, east]),
    )
    assert found["damage_m2"].tolist() == pytest.approx([16, 12], rel=0.1)
    by_id = found.set_index("building_id").geometry
    assert [by_id[row["building_id"]].buffer(1e-6).covers(row["geometry"]) for row in read(out, "roof_damage")] == [
        True
    ] * 2


def test_what_was_not_seen_is_never_sound(tmp_path, survey):
    cut, under_a_tree, whole = shapely.box(44, 4, 56, 12), shapely.box(5, 5, 15, 15), shapely.box(20, 18, 30, 26)
    gone, cut_and_damaged = shapely.box(20, 4, 30, 12), shapely.box(42, 18, 54, 26)
    marks = [(GREEN, shapely.box(5, 5, 15, 11)), ("addition", shapely.box(46, 20, 56, 24))]
    ortho = write_scene(tmp_path / "a.tif", [cut, under_a_tree, whole, cut_and_damaged], marks, (50, 30))
    footprints = write_polygons(tmp_path / "f.gpkg", [cut, under_a_tree, gone, whole, cut_and_damaged])
    found = survey(ortho, footprints=footprints)
    assert found["roof_condition"].fillna("").tolist() == ["", "", "", "CC0", "CC2"]
    assert found["damage_m2"].iloc[-1] == pytest.approx(16, rel=0.1)
    (tmp_path / "out.gpkg").unlink()
    assert survey(ortho).query("seen_fraction.isna() and not damage_m2 > 0")["roof_condition"].isna().tolist() == [True]


@pytest.mark.parametrize(("pixel_m", "bands", "cause"), [(0.2, 3, "are 0.2 m"), (0.125, 1, "is grey")])
@pytest.mark.filterwarnings("ignore:Roof styles")
def test_imagery_that_cannot_show_damage_gives_null_and_says_why(tmp_path, survey, out, pixel_m, bands, cause):
    ortho = write_raster(tmp_path / "a.tif", paint([SQUARE], pixel_m, (30, 30))[:bands], place(pixel_m))
    with pytest.warns(GeofacadeWarning, match=cause):
        found = survey(ortho, footprints=write_polygons(tmp_path / "f.gpkg", [SQUARE]))
    assert found[["damage_m2", "roof_condition", "priority"]].isna().all(axis=None)
    assert cause in json.loads(read(out, "runs")[0]["settings"])["roofs_not_assessed"]
    assert (len(read(out, "pictures")), read(out, "roof_parts")) == (1, [])


def test_only_the_sharp_sheets_of_a_folder_are_assessed(tmp_path, survey, out):
    (folder := tmp_path / "sheets").mkdir()
    write_raster(folder / "sharp.tif", paint(ROOFS, PIXEL_M, (70, 40)), place(PIXEL_M))
    write_raster(folder / "coarse.tif", paint(ROOFS, 0.25), place(0.25))
    with pytest.warns(GeofacadeWarning, match="coarse.tif are 0.25 m"):
        survey(folder)
    assert [at(out, roof)["roof_condition"] for roof in ROOFS] == ["CC0", None, None, None, None]


def test_a_rerun_keeps_ids_and_replaces_what_nobody_touched(survey, out):
    survey()
    before = {layer: read(out, layer) for layer in ("buildings", "roof_damage", "roof_parts")}
    survey()
    for layer, rows in before.items():
        again, same = read(out, layer), [name for name in rows[0] if name not in ("run_id", "generated_hash")]
        assert [[row[name] for name in same] for row in again] == [[row[name] for name in same] for row in rows]
        assert {row["run_id"] for row in again} == {read(out, "runs")[1]["run_id"]}
    survey(roof_conf=0.9999)
    assert (classes(out), at(out, SQUARE)["condition"]) == ([], "CC0")


def test_reviews_of_damage_outlast_a_rerun(survey, out):
    survey()
    edit(out, TARPAULIN, "roof_damage", review="rejected")
    edit(out, HOLE, "roof_damage", **{"class": "deficiency"})
    sql(out, "DELETE FROM roof_damage WHERE class = 'plant'")
    sql(out, "DELETE FROM roof_parts WHERE class = 'atrium'")
    draw(out, shapely.box(141, 21, 143, 23), "roof_damage", **{"class": "collapse"})
    with pytest.warns(GeofacadeWarning, match="stay deleted"):
        survey()
    assert classes(out) == ["addition", "collapse", "deficiency", "deficiency"]
    assert "atrium" not in classes(out, "roof_parts")
    assert [at(out, roof)["condition"] for roof in ROOFS] == ["CC0", "CC1", "CC0", "CC2", "CC1"]


def test_deleting_all_damage_is_no_fresh_start_but_emptying_the_buildings_is(survey, out):
    survey()
    sql(out, "DELETE FROM roof_damage")
    with pytest.warns(GeofacadeWarning, match="4 of the roof_damage"):
        survey()
    assert classes(out) == []
    sql(out, "DELETE FROM buildings")
    survey()
    assert (len(classes(out)), len(classes(out, "roof_parts"))) == (4, 6)


def test_outlines_that_people_drew_or_changed_are_inspected_as_they_stand(survey, out):
    survey()
    west, east = shapely.box(20, 120, 80, 130), shapely.box(80, 120, 190, 130)
    edit(out, RANGE, outline=west)
    draw(out, east)
    edit(out, SQUARE, review="rejected")
    geofacade.refresh(out)
    assert at(out, east)["roof_condition"] is None
    survey()
    assert [at(out, part)["damage_m2"] for part in (west, east)] == pytest.approx([200, 200], rel=0.1)
    assert "addition" not in classes(out)


def test_a_building_drawn_in_place_of_a_rejected_one_takes_its_damage(survey, out):
    survey()
    edit(out, SQUARE, review="rejected")
    draw(out, SQUARE.buffer(0.3, join_style="mitre"))
    assert geofacade.refresh(out).iloc[-1]["roof_condition"] == "CC2"


def test_a_part_that_a_person_drew_is_no_assessment(ortho, stand_in, out):
    geofacade.survey(ortho, out, building_model=stand_in)
    draw(out, SQUARE, "roof_parts", **{"class": "roofing"})
    assert geofacade.refresh(out)["condition"].isna().all()


def test_a_run_on_other_ground_or_coarser_pixels_leaves_the_damage(tmp_path, scene, survey, out):
    survey()
    before = read(out, "roof_damage")
    survey(area=write_polygons(tmp_path / "area.gpkg", [ELL.envelope]))
    with pytest.warns(GeofacadeWarning, match="Roof damage needs"):
        survey(roof_resolution=0.05)
    assert read(out, "roof_damage") == before
    assert at(out, ELL)["condition"] == "CC0"


def test_the_summary_names_what_to_visit_first(scene, stand_ins, out):
    models = ["--building-model", stand_ins["building_model"], "--roof-model", stand_ins["roof_model"]]
    text = command("survey", scene, "-o", out, *models).stdout
    assert "CC0: 1, CC1: 1, CC2: 2, CC3: 1\nDamage on 4 roofs" in text
    (first,) = [row for row in read(out) if row["priority"] == 1]
    assert f"Visit first\n  1. {first['building_id']}  {first['condition']}" in text
    result = json.loads(command("refresh", out, "--json").stdout)
    assert result["damage"] == {name: 1 for name, _ in MARKS}
    assert [row["priority"] for row in result["first"]] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"roof_model": "buildings"}, "knows no damage"),
        ({"roof_model": "style"}, "tells roof styles apart"),
        ({"building_model": "damage"}, "--roof-model"),
        ({"roof_conf": 50}, "--roof-conf is 50"),
        ({"roof_resolution": 12.5}, "in metres"),
    ],
)
def test_a_model_in_the_wrong_place_is_refused(survey, out, options, cause):
    with pytest.raises(InputError, match=cause):
        survey(**options)
    assert not out.exists()


def test_evaluate_counts_the_flagged_buildings(tmp_path, scene, stand_ins):
    labels = [*(("roofing", roof) for roof in ROOFS), *MARKS[:3], ("collapse", shapely.box(141, 21, 143, 23))]
    truth = write_polygons(
        tmp_path / "truth.gpkg", [shape for _, shape in labels], **{"class": [name for name, _ in labels]}
    )
    done = geofacade.evaluate(stand_ins["roof_model"], [scene, truth])
    counts = {name: (f.damaged, f.damaged_flagged, f.sound, f.sound_flagged) for name, f in done.flags.items()}
    assert (counts["any"], counts["collapse"]) == ((4, 3, 1, 1), (2, 1, 3, 0))
    assert done.classes["plant"].map50 == pytest.approx(1)
    assert "Flagged" in command("evaluate", stand_ins["roof_model"], scene, truth).stdout


def test_the_bundled_model_on_the_simulated_village():
    flags = geofacade.evaluate("damage", [SAMPLE / "village.tif", SAMPLE / "village.roofs.geojson"]).flags["any"]
    assert flags.damaged > 5
    assert (flags.recall > 0.75, flags.false_alarm_rate < 0.1) == (True, True)


def test_the_bundled_model_scores_on_real_ground_as_its_card_says(real_data):
    flags = geofacade.evaluate("damage", SAMPLE.parent / "training_data/splits.toml").flags["any"]
    (card,) = [model.card["scores"] for model in geofacade.models() if model.name == "damage"]
    assert (flags.damaged, flags.sound) == (card["damaged"], card["sound"])
    np.testing.assert_allclose(
        [flags.damaged_flagged, flags.sound_flagged], [card["damaged_flagged"], card["sound_flagged"]], atol=3
    )


def test_a_reviewed_survey_serves_as_labels(scene, survey, stand_ins, out):
    survey()
    with pytest.raises(InputError, match=r"No roof in .* is fully reviewed"):
        geofacade.evaluate(stand_ins["roof_model"], [scene, out])
    edit(out, TARPAULIN, "roof_damage", review="rejected")
    edit(out, HOLE, "roof_damage", review="accepted")
    for roof in (ELL, RANGE):  # the range has damage that nobody has looked at
        edit(out, roof, review="accepted")
    flags = geofacade.evaluate(stand_ins["roof_model"], [scene, out]).flags["any"]
    assert (flags.damaged, flags.damaged_flagged, flags.sound, flags.sound_flagged) == (1, 1, 2, 1)
