"""Telling the parts of a facade, and laying a photograph on its thermogram."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image
from scenes import command, read
from walls import PATCH, SIZE, on, wall, with_window, write_tiff

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.facades.components import NUMBERED
from geofacade.facades.files.opening import frames_in
from geofacade.facades.files.pairs import Photos
from geofacade.facades.registration import register
from geofacade.geo.outlines import burnt
from geofacade.labels.importers import read_photos

WINDOWS = [
    shapely.box(*box) for box in ((300, 150, 400, 290), (40, 30, 110, 130), (440, 40, 530, 110), (60, 335, 150, 390))
]
POINTS = np.array([[[100.0, 80], [480, 90], [350, 280], [110, 350]]])


def thermogram():
    celsius = wall([(PATCH, 2)])
    for window in WINDOWS:
        with_window(celsius, window)
    return cv2.GaussianBlur(celsius, (0, 0), 1)


def its_photograph(zoom=2.0, size=(1600, 1200)):
    """Return the same wall in a wider and slightly tilted view, and the homography to that."""
    flat = wall([], noise=0.1)
    for window in WINDOWS:
        with_window(flat, window)
    grey = np.interp(flat, (1, 6, 7.5), (40, 190, 90)).astype(np.float32)
    matrix = np.array([[zoom, 0.03, 0], [-0.02, zoom, 0], [2e-5, 0, 1]])
    matrix[:2, 2] = np.divide(size, 2) - zoom * np.divide(SIZE[::-1], 2) + (21, -14)
    seen = cv2.warpPerspective(grey, matrix, size, borderValue=190)
    return (seen[..., None] * (1, 0.93, 0.8)).astype(np.uint8), matrix


@pytest.mark.parametrize(("zoom", "size"), [(1, (560, 400)), (2, (1600, 1200)), (1.3, (1600, 1200))])
def test_a_photograph_of_any_field_of_view_is_registered(zoom, size):
    rgb, matrix = its_photograph(zoom, size)
    back = cv2.perspectiveTransform(cv2.perspectiveTransform(POINTS, matrix), register(thermogram(), rgb))
    assert np.abs(back - POINTS).max() < 2.5


def test_a_photograph_of_something_else_is_not():
    rgb, noise = its_photograph()[0], np.random.default_rng(0).integers(0, 255, (300, 400, 3), dtype=np.uint8)
    others = rgb[::-1].copy(), noise, np.zeros_like(rgb), rgb[:20, :900].copy()
    assert [register(thermogram(), other) for other in others] == [None] * 4
    assert register(np.zeros(SIZE, np.float32), rgb) is None


def test_real_pairs_are_registered_within_three_pixels(real_data):
    folder, errors = real_data / "data/thermal/campus", []
    for name, points in list(json.loads((folder / "landmarks.json").read_text()).items())[::4]:
        thermal, visible = (Image.open(folder / f"{name}_{side}.jpg") for side in "TV")
        matrix = register(np.array(thermal.convert("F")), np.array(visible))
        moved = cv2.perspectiveTransform(np.array([points["visible"]]), np.eye(3) if matrix is None else matrix)[0]
        errors.append(np.median(np.linalg.norm(moved - points["thermal"], axis=1)))
    assert np.median(errors) < 3


@pytest.mark.parametrize(
    ("frame", "photos", "best"),
    [
        ("DJI_0035_T.JPG", ["DJI_0035_Z.JPG", "DJI_0035_W.JPG", "DJI_0036_W.JPG"], "DJI_0035_W.JPG"),
        ("DJI_20240101115959_0007_T.JPG", ["DJI_20240101120000_0007_V.JPG"], "DJI_20240101120000_0007_V.JPG"),
        ("DJI_20240101115959_0007_T.JPG", ["DJI_20240102120000_0007_V.JPG"], None),
        ("HM2024.jpeg", ["HM2024.VIS.jpeg"], "HM2024.VIS.jpeg"),
        ("North wall_IR.tif", ["north wall_rgb.PNG", "north wall_rgb.txt"], "north wall_rgb.PNG"),
    ],
)
def test_cameras_name_their_pairs(frame, photos, best):
    assert next((path.name for path in Photos(map(Path, photos)).of(Path(frame))), None) == best


def test_a_folder_keeps_all_but_the_photographs_of_pairs(tmp_path):
    for name in ("DJI_1_T.JPG", "DJI_1_V.JPG", "DJI_1_Z.JPG", "DJI_2_V.JPG", "barn.tif", "barn_W.tif", "barn_rgb.jpg"):
        (tmp_path / name).touch()
    assert [files[0].name for files in frames_in([tmp_path])] == [
        "DJI_1_T.JPG",
        "DJI_2_V.JPG",
        "barn.tif",
        "barn_W.tif",
    ]


@pytest.mark.parametrize("how", ["beside", "file", "folder", "wrong", "damaged"])
def test_a_frames_photograph_is_found_and_a_wrong_one_is_done_without(how, tmp_path, out, recwarn):
    frame, rgb = write_tiff(tmp_path / "a_T.tif", thermogram()), its_photograph()[0]
    path = tmp_path / {"beside": "a_V.jpg", "damaged": "a_V.jpg", "folder": "photos/a.jpg"}.get(how, "other.jpg")
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(rgb[::-1] if how == "wrong" else rgb).save(path)
    path.write_bytes(path.read_bytes()[: 5000 if how == "damaged" else None])
    is_used = how not in ("wrong", "damaged")
    found = geofacade.facade(
        frame, out, visible={"beside": None, "damaged": None, "folder": path.parent}.get(how, path)
    )
    assert (len(found), on(found, PATCH)["class"]) == (1, "warm")
    assert json.loads(read(out, "views")[0]["conditions"])["registered"] == is_used
    said = ["could not be laid" in str(each.message) for each in recwarn if each.category is GeofacadeWarning]
    assert said == [True] * (not is_used)


def test_the_photograph_within_a_flir_file_is_used(real_data, out):
    found = geofacade.facade(next(real_data.glob("data/thermal/flir/18*")), out)
    assert json.loads(found.attrs["views"][0]["conditions"])["registered"]


@pytest.mark.parametrize("name", ["parts.png", "parts.json"])
def test_components_are_written_as_facade_reads_them(name, tmp_path, out):
    frame, path = write_tiff(tmp_path / "a.tif", thermogram()), tmp_path / name
    shares = json.loads(command("components", frame, "-o", path, "--json").stdout.splitlines()[-1])["shares"]
    truth = burnt(WINDOWS, (0, 0, *SIZE[::-1]))
    if path.suffix == ".png":
        windows = np.array(Image.open(path)) == NUMBERED.index("window")
    else:
        windows = burnt([s.outline for s in read_photos(path)[0].shapes if s.name == "window"], (0, 0, *SIZE[::-1]))
    assert (windows & truth).sum() / (windows | truth).sum() > 0.8
    assert shares["wall"] == pytest.approx(1 - truth.mean(), abs=0.03)
    assert on(geofacade.facade(frame, out, components=path), PATCH)["component"] == "wall"
    with pytest.raises(InputError, match="may hold corrections"):
        geofacade.components(frame, path)


def test_the_parts_of_real_buildings_that_were_held_out(real_data, tmp_path):
    shared = either = 0
    for photo in read_photos(Path(__file__).parents[2] / "training_data/parts/test")[1:13]:
        (source,) = real_data.glob(f"data/thermal/*/{photo.name}")
        done = geofacade.components(source, tmp_path / f"{source.stem}.png")
        found = np.array(Image.open(done.path)) == NUMBERED.index("window")
        truth = burnt([shape.outline for shape in photo.shapes if shape.name == "window"], (0, 0, *photo.size))
        shared, either = shared + (found & truth).sum(), either + (found | truth).sum()
    assert shared / either > 0.7


@pytest.mark.parametrize(("method", "classes"), [("two-stage", ["hollow"]), ("hollow-network", ["hollow"])])
def test_the_papers_networks_outline_a_hollow_and_no_window(method, classes, tmp_path, out):
    found = geofacade.facade(write_tiff(tmp_path / "a.tif", thermogram()), out, method=method, conditions="sunlit")
    assert (found["class"].tolist(), found["outline"].area.item()) == (classes, pytest.approx(PATCH.area, rel=0.2))
    assert on(found, PATCH)["delta_k"] == pytest.approx(1.85, abs=0.2)


@pytest.mark.parametrize("option", ["model", "building_model", "roof_model"])
def test_a_model_for_walls_is_refused_for_a_map(option, ortho, out):
    with pytest.raises(InputError, match="Give it to `facade`"):
        (geofacade.detect if option == "model" else geofacade.survey)(ortho, out, **{option: "hollows"})


def test_the_bundled_models_keep_to_their_limit_and_have_cards():
    models = geofacade.models()
    assert sum(model.path.stat().st_size for model in models) < 50e6
    assert [model.name for model in models if not (model.card["scores"] and model.card["licence"])] == []
