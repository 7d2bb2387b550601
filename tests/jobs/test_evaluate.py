import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from faster_coco_eval import COCO, COCOeval_faster
from label_files import objects, write_pictures
from scenes import ROOFS, command, on_map, read, write_polygons
from shapely import affinity

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.labels.confusion import best_confidence
from geofacade.labels.layers import Outlines
from geofacade.labels.samples import Sample

TRUTH = list(shapely.box(np.arange(4) * 20, 0, np.arange(4) * 20 + 10, 10))


def test_a_case_worked_out_on_paper(tmp_path, out):
    # In order of confidence: right, a false alarm, IoU 0.62, a double of the first.
    found = [shapely.box(20, 0, 26.2, 10), TRUTH[0], shapely.box(30, 5, 39, 14), TRUTH[0]]
    paths = (
        write_polygons(tmp_path / "f.shp", found, confidence=[0.7, 0.9, 0.8, 0.2]),
        write_polygons(tmp_path / "t.gpkg", TRUTH, "EPSG:4326"),
    )
    for _ in range(2):
        scores = geofacade.evaluate(*paths, out, conf=0.5).overall
    assert (scores.map50, scores.map50_95) == pytest.approx(((26 + 25 * 2 / 3) / 101, (26 + 0.3 * 25 * 2 / 3) / 101))
    assert (scores.precision, scores.recall, scores.f1, scores.iou) == pytest.approx((2 / 3, 1 / 2, 4 / 7, 162 / 481))
    errors = read(out, "evaluation_errors")
    assert [(row["class"], row["confidence"]) for row in errors] == [
        ("false_alarm", 0.8),
        ("miss", None),
        ("miss", None),
    ]
    assert errors[0]["geometry"].equals(on_map(found[2]))


def test_classes_and_their_confusion(tmp_path):
    found = write_polygons(tmp_path / "f.gpkg", TRUTH[:3], **{"class": ["Tile ", "tin", "tin"]})
    truth = write_polygons(tmp_path / "t.gpkg", TRUTH, roof=["tile", "tile", "tin", "thatch"])
    done = geofacade.evaluate(found, truth, class_field="roof")
    assert {name: (s.precision, s.recall) for name, s in done.classes.items()} == {
        "thatch": (None, 0),
        "tile": (1, 0.5),
        "tin": (0.5, 1),
    }
    assert (done.confusion["tile"]["tin"], done.confusion["thatch"]["(background)"]) == (1, 1)
    assert sorted(done.errors["class"]) == ["miss", "wrong_class"]
    for options in ({}, {"class_field": "roof", "ignore_classes": True}):
        assert geofacade.evaluate(found, truth, **options).overall.recall == 0.75
    with pytest.warns(GeofacadeWarning, match="no name in common"):
        geofacade.evaluate(found, write_polygons(tmp_path / "u.gpkg", TRUTH[:2], **{"class": ["a", "b"]}))


def test_a_large_set_scores_as_the_plain_coco_evaluator_scores_its_boxes(tmp_path):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 700, (900, 2))
    truth = np.hstack([corners, corners + rng.uniform(8, 20, (900, 2))])
    found, confidence = np.vstack([truth[:800], truth[:150]]) + rng.normal(0, 1.3, (950, 4)), rng.random(950)
    ours = geofacade.evaluate(
        write_polygons(tmp_path / "f.gpkg", shapely.box(*found.T), confidence=confidence),
        write_polygons(tmp_path / "t.gpkg", shapely.box(*truth.T)),
    ).overall

    def entries(boxes):
        return [{"image_id": 1, "category_id": 1, "bbox": [*b[:2], *(b[2:] - b[:2])]} for b in boxes]

    labelled = [entry | {"id": n + 1, "area": 1, "iscrowd": 0} for n, entry in enumerate(entries(truth))]
    labels = COCO({"images": [{"id": 1}], "categories": [{"id": 1, "name": "a"}], "annotations": labelled})
    plain = COCOeval_faster(
        labels, labels.loadRes([e | {"score": s} for e, s in zip(entries(found), confidence, strict=True)]), "bbox"
    )
    plain.params.maxDets = [9999]
    plain.evaluate()
    plain.accumulate()
    precision = plain.eval["precision"][:, :, 0, 0, 0]
    assert (ours.map50, ours.map50_95) == pytest.approx((precision[0].mean(), precision.mean()))


def test_only_ground_that_was_both_surveyed_and_labelled_counts(tmp_path, ortho, stand_in, out):
    geofacade.survey(ortho, out, building_model=stand_in)
    truth = write_polygons(
        tmp_path / "t.gpkg", [ROOFS[0], ROOFS[4], affinity.translate(ROOFS[0], -50)], layer="buildings"
    )
    with pytest.warns(GeofacadeWarning, match="lies away from the labels"):
        assert geofacade.evaluate(out, truth).overall.precision == 0.4
    write_polygons(truth, [shapely.box(-60, 0, 70, 100)], layer="area")
    assert geofacade.evaluate(out, truth).overall.f1 == geofacade.evaluate(stand_in, [ortho, truth]).overall.f1 == 1
    with pytest.raises(InputError, match="is an input"):
        geofacade.evaluate(out, truth, truth)


def test_the_tuned_threshold_is_the_lowest_that_costs_next_to_nothing():
    truth = shapely.box(np.arange(100) * 20, 0, np.arange(100) * 20 + 10, 10)
    found = np.concatenate([truth, shapely.transform(truth, lambda xy: xy + 50)])  # all right, then all false
    names = np.full(200, "a", object)
    sample = Sample(
        "site", Outlines(found, names, 1 - np.arange(200) / 256), Outlines(truth, names[:100], np.ones(100))
    )
    assert best_confidence([sample]) == pytest.approx(1 - 103 / 256, abs=0.001)  # F1 200 / 204 is the last above 0.98


def test_nothing_found_and_nothing_labelled(tmp_path):
    nothing, truth = write_polygons(tmp_path / "f.gpkg", []), write_polygons(tmp_path / "t.gpkg", TRUTH)
    scores = geofacade.evaluate(nothing, truth).overall
    assert (scores.precision, scores.recall, scores.map50) == (None, 0, 0)
    with pytest.raises(InputError, match="No label"):
        geofacade.evaluate(truth, nothing)


@pytest.mark.parametrize("kind", ["labelme", "yolo", "voc"])
def test_pictures_in_one_format_against_another(tmp_path, out, kind):
    found = write_pictures(tmp_path / "found", kind, 3, lambda number: objects(number)[: 1 + (number > 0)])
    done = command("evaluate", found, write_pictures(tmp_path / "truth", "coco", 4), "-o", out, "--json")
    result = json.loads(done.stdout.splitlines()[-1])
    assert [(each["precision"], each["recall"]) for each in result["classes"].values()] == [(1, 0.75), (1, 0.5)]
    assert [row["source"] for row in read(out, "evaluation_errors")] == ["p0.jpg", "p3.jpg", "p3.jpg"]


def test_predictions_as_ultralytics_and_coco_save_them(tmp_path):
    truth, (left, top, *_) = write_pictures(tmp_path / "truth", "yolo boxes", 2), objects(0)[0][1].bounds
    (tmp_path / "predict/labels").mkdir(parents=True)
    (tmp_path / "predict/labels/p0.txt").write_text((truth / "labels/p0.txt").read_text().replace("\n", " 0.6\n"))
    assert [geofacade.evaluate(tmp_path / "predict", truth, conf=conf).overall.recall for conf in (0.5, 0.7)] == [
        0.5,
        0,
    ]
    (tmp_path / "r.json").write_text(
        json.dumps([{"image_id": 0, "category_id": 7, "bbox": [left, top, 40, 30], "score": 0.9}])
    )
    assert (
        geofacade.evaluate(tmp_path / "r.json", write_pictures(tmp_path / "coco", "coco", 2)).classes["roof"].recall
        == 0.5
    )


def test_a_model_on_pictures_and_the_printed_table(tmp_path, stand_in):
    done = geofacade.evaluate(stand_in, write_pictures(tmp_path, "labelme"), ignore_classes=True)
    assert (done.overall.precision, done.overall.recall) == (1, 0.5)
    assert done.errors.geometry[0].bounds == pytest.approx(
        affinity.scale(objects(0)[1][1], 1, -1, origin=(0, 0)).bounds
    )
    printed = command("evaluate", tmp_path, tmp_path).stdout.splitlines()
    assert printed[1].split() == ["roof", "3", "3", *["1.000"] * 6]


def test_the_bundled_model_scores_what_its_card_says(real_data):
    splits = Path(__file__).parents[2] / "training_data/splits.toml"
    scores = geofacade.evaluate("buildings", splits).overall
    card = next(model.card for model in geofacade.models() if model.name == "buildings")
    assert scores.map50 == pytest.approx(card["scores"]["map50"], abs=0.015)
    assert scores.map50 > 0.6
