import json
import shutil

import cv2
import numpy as np
import pytest
import shapely
from editing import draw, dump, sql
from scenes import ROOFS, SAMPLE, command, read

import geofacade
from geofacade import GeofacadeWarning, InputError

VILLAGE, LABELS = SAMPLE / "village.tif", SAMPLE / "village.buildings.geojson"


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    path = tmp_path_factory.mktemp("village") / "village.gpkg"
    found = geofacade.survey(VILLAGE, path, footprints=LABELS)
    # A local way to class roofs, which the bundled model does not have: by their plan.
    is_court = found.area / found.convex_hull.area < 0.93
    return path, dict(zip(found["building_id"], np.where(is_court & (found.area > 200), "院落", "=other"), strict=True))


@pytest.fixture
def truth(surveyed, out):
    shutil.copy(surveyed[0], out)
    return surveyed[1]


def review(out, ids, truth, review="accepted"):
    for id_ in ids:
        sql(out, "UPDATE buildings SET class = ?, review = ? WHERE building_id = ?", truth[id_], review, id_)


def right(found, truth):
    return (found["class"] == found["building_id"].map(truth)).mean()


def test_it_chooses_its_examples_and_learns_any_classes(tmp_path, out, truth):
    model, asked = tmp_path / "local-style", []
    for _ in range(2):
        asked += geofacade.learn(out, suggest=8).review_next
        review(out, asked, truth)
    before = dump(out)
    learned = geofacade.learn(out, model)
    assert dump(out) == before
    assert (sum(learned.examples.values()), set(learned.examples)) == (16, {"院落", "=other"})
    assert learned.accuracy > 0.7
    assert len({*asked, *learned.review_next}) == 26
    assert right(geofacade.refresh(out, style_model=model), truth) > 0.9
    elsewhere = geofacade.survey(VILLAGE, tmp_path / "b.gpkg", footprints=LABELS, style_model=model)
    assert (elsewhere["class"] == list(truth.values())).mean() > 0.9


def test_refresh_changes_only_classes_that_nobody_answers_for(tmp_path, out, truth):
    ids = list(truth)
    review(out, ids[8:22], truth, "unreviewed")  # corrected, though not accepted
    geofacade.learn(out, tmp_path / "m")
    sql(out, "UPDATE buildings SET class = 'temple' WHERE building_id = ?", ids[0])
    sql(out, "UPDATE buildings SET review = 'accepted' WHERE building_id = ?", ids[1])
    sql(out, "UPDATE buildings SET note = 'mine' WHERE building_id = ?", ids[2])
    before, after = read(out), geofacade.refresh(out, style_model=tmp_path / "m")
    assert after["class"].tolist()[:2] == ["temple", before[1]["class"]]
    assert set(after["class"][2:]) == {"院落", "=other"}
    with pytest.warns(GeofacadeWarning, match="only one example were left out: temple, traditional"):
        assert sum(geofacade.learn(out).examples.values()) == 14  # the model's own answers are no examples
    again = geofacade.survey(VILLAGE, out, footprints=LABELS)
    assert (again["run_id"] == before[0]["run_id"]).sum() == 17
    assert again["note"].iloc[2] == "mine"
    assert again["class"].tolist() == after["class"].tolist()  # the file has kept what it learned


def test_spellings_are_one_class_and_rejected_buildings_are_none(out, truth):
    ids = list(truth)
    review(out, ids[:6], dict(zip(ids, ["Tile", "tile ", "Tile", "tin", "tin", "TIN"], strict=False)))
    review(out, ids[6:9], dict.fromkeys(ids, "pond"), "rejected")
    learned = geofacade.learn(out, suggest=99)
    assert learned.examples == {"Tile": 3, "tin": 3}
    assert set(learned.review_next) == set(ids[9:])


def test_too_few_reviews_say_where_to_begin(tmp_path, out, truth):
    done = command("learn", out, "-o", tmp_path / "m")
    assert (done.returncode, sum(id_ in done.stderr for id_ in truth), (tmp_path / "m").exists()) == (2, 10, False)
    review(out, list(truth)[8:22], truth)
    result = json.loads(command("learn", out, "-o", tmp_path / "m", "--json").stdout.splitlines()[-1])
    assert (len(result["review_next"]), (tmp_path / "m").exists()) == (10, True)


def test_nothing_else_is_overwritten_and_the_wrong_kind_of_model_is_refused(tmp_path, out, truth):
    (tmp_path / "notes").write_text("mine")
    for target in (out, tmp_path / "notes", geofacade.models()[1].path):
        with pytest.raises(InputError, match="left as it is"):
            geofacade.learn(out, target)
    with pytest.raises(InputError, match=r"finds objects\. Give one that tells"):
        geofacade.refresh(out, style_model="buildings")
    with pytest.raises(InputError, match=r"tells roof styles apart\. Give one that finds"):
        geofacade.detect(VILLAGE, out, model="style")


def test_each_building_has_one_picture_of_its_roof_drawn_ones_too(ortho, stand_in, out):
    geofacade.survey(ortho, out, building_model=stand_in)
    draw(out, shapely.box(40, 10, 60, 30))
    found = geofacade.survey(ortho, out, building_model=stand_in).set_index("building_id")
    pictures = read(out, "pictures")
    assert sorted(row["building_id"] for row in pictures) == sorted(found.index)
    reds = []
    for row in pictures:
        a, _, c, _, e, f = json.loads(row["transform"])
        x, y = found.geometry[row["building_id"]].representative_point().coords[0]
        reds.append(
            cv2.imdecode(np.frombuffer(row["picture"], np.uint8), 1)[int((y - f) / e), int((x - c) / a), 2] > 150
        )
    assert sum(reds) == len(ROOFS)
