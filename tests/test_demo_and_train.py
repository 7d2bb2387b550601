"""Awkward names, broken files and outputs that are something else, through `demo` and `train`."""

import os
import pickle

import pytest
from label_files import write_pictures
from scenes import ROOFS, SAMPLE, paint, read, write_polygons, write_raster

import geofacade
from geofacade import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*only the ground near its labels")


def test_the_demo_in_an_awkward_folder_and_once_more(tmp_path):
    folder = tmp_path / "宏村 été; #1 [a] 100%"
    first, second = geofacade.demo(folder), geofacade.demo(folder)
    assert list(first.buildings["building_id"]) == list(second.buildings["building_id"])
    assert len(read(second.geopackage, "facade_anomalies")) == len(first.anomalies) > 0


@pytest.mark.parametrize("name", ["", "simulated-village.tif", "simulated-village.gpkg", "map.html"])
def test_the_demo_replaces_nothing_of_the_users(tmp_path, name):
    (path := tmp_path / "demo" / name).parent.mkdir(exist_ok=True)
    path.write_text("my own")
    with pytest.raises(InputError, match=path.name):
        geofacade.demo(tmp_path / "demo")
    assert path.read_text() == "my own"


def test_a_name_that_begins_with_a_tilde_is_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="is not a file"):
        geofacade.refresh("~no such user.gpkg")


def test_training_keeps_names_as_text(torch, tmp_path):
    (folder := tmp_path / "宏村 été").mkdir()
    names = ["</script> {{7*7}} $x^$", "=1+1 祠堂"]
    houses = (SAMPLE / "village.buildings.geojson").read_text(encoding="utf-8")
    (folder / "labels.geojson").write_text(houses.replace("traditional", names[0]).replace("modern", names[1]), "utf-8")
    done = geofacade.train("style", [SAMPLE / "village.tif", folder / "labels.geojson"], folder / "样式.onnx")
    assert set(geofacade.survey(SAMPLE / "village.tif", folder / "a.gpkg", style_model=done.model)["class"]) == set(
        names
    )


def cut_raster(folder):
    path = write_raster(folder / "a.tif", paint(ROOFS))
    path.write_bytes(path.read_bytes()[:1_500_000])
    return {"data": [path, write_polygons(folder / "a.gpkg", ROOFS)]}


def cut_picture(folder):
    path = write_pictures(folder / "set", "labelme", 12) / "p3.jpg"
    path.write_bytes(path.read_bytes()[:-300])
    return {"data": path.parent}


def no_labels(folder):
    return {"data": [write_raster(folder / "a.tif", paint([])), write_polygons(folder / "a.gpkg", [])]}


def unknown_class(folder):
    (folder / "best.pt").write_bytes(pickle.dumps(os.getcwd))
    return {"start": folder / "best.pt"}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (cut_raster, "cut short"),
        (cut_picture, r"p3\.jpg.*truncated"),
        (no_labels, r"a\.gpkg"),
        (unknown_class, r"best\.pt"),
        (lambda _: {"start": "yolov8n.pt"}, r"yolov8n\.pt"),
        (lambda _: {"architecture": "yolov88n"}, "yolov88n"),
        (lambda folder: {"output": write_polygons(folder / "mine.gpkg", ROOFS)}, r"mine\.gpkg"),
    ],
)
def test_training_refuses_bad_input_and_leaves_nothing(torch, tmp_path, monkeypatch, make, cause):
    monkeypatch.chdir(tmp_path)
    options = {"data": write_pictures(tmp_path / "sound", "voc", 12), "output": "a.onnx"} | make(tmp_path)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(InputError, match=cause):
        geofacade.train("objects", **options, steps=1, batch=2)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
