"""The kinds of input that break similar tools, through each command for walls."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from frames import along, drawn_wall, write_frames
from PIL import Image
from scenes import assert_same, read
from walls import DEFECTS, in_pixels, wall, with_window, write_tiff

import geofacade
from geofacade import InputError
from geofacade.facades import scan
from geofacade.facades.components import NUMBERED
from geofacade.facades.files.opening import MAX_FILES
from geofacade.facades.files.palettes import usual_palettes
from geofacade.facades.subject import TILE_PX

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning", "ignore:A file has no degrees", "ignore:The wall shows too few"
)

OUTPUTS = {"facade": "out.gpkg", "mosaic": "out.tif", "temperatures": "out.tif", "components": "out.png"}
ODD_NAME = "=1+1 `{{7*7}}` & 'x' %s" + ("" if sys.platform == "win32" else ' <script>"?')


@pytest.fixture(scope="module")
def pair():
    """Two frames that overlap, in °C."""
    return [camera.frame(drawn_wall()) for camera in along(8)[3:5]]


def run(name, paths, folder, **options):
    """Give `mosaic` all the frames, and the others the first."""
    return getattr(geofacade, name)(paths if name == "mosaic" else paths[0], folder / OUTPUTS[name], **options)


def pixels_of(path):
    with rasterio.open(path) as file:
        return file.read(1)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def as_table(path, celsius):
    rows = (";".join(f"{value:.2f}" for value in row).replace(".", ",") for row in celsius.tolist())
    path.with_suffix(".CSV").write_text("\n".join(rows))
    return path.with_suffix(".CSV")


FORMS = {
    "kelvin": (lambda path, celsius: write_tiff(path, celsius + np.float32(273.15)), {}),
    "hundredths": (
        lambda path, celsius: write_tiff(path, np.uint16((celsius + 273.15) * 100 + 0.5)),
        {"scale": 0.01, "offset": -273.15},
    ),
    "semicolons": (as_table, {}),
}


@pytest.mark.parametrize("name", ["mosaic", "temperatures", "components"])  # test_files.py has those of `facade`
def test_one_wall_in_any_unit_gives_the_same(name, pair, tmp_path):
    results = []
    for form, (write, options) in {"celsius": (write_tiff, {}), **FORMS}.items():
        (folder := tmp_path / form).mkdir()
        paths = [write(folder / f"{number}.TIF", celsius) for number, celsius in enumerate(pair)]
        results.append(pixels_of(run(name, paths, folder, **({} if name == "components" else options)).path))
    for other in results[1:]:
        assert other.shape == pytest.approx(results[0].shape, rel=0.02)
        if name == "mosaic":
            shares = [1, 50, 99]
            assert np.nanpercentile(other, shares) == pytest.approx(np.nanpercentile(results[0], shares), abs=0.05)
        else:
            assert np.mean(np.abs(other - results[0].astype(float)) < 0.01) > (0.99 if name == "components" else 0.9999)


def test_a_mosaic_of_counts_of_no_known_scale_has_no_degrees(pair, tmp_path, out):
    paths = [write_tiff(tmp_path / f"{n}.tif", np.uint16((celsius + 273.15) * 100)) for n, celsius in enumerate(pair)]
    done = run("mosaic", paths, tmp_path)
    assert (done.unit, geofacade.facade(done.path, out)["delta_k"].isna().tolist()) == ("levels", [True])
    with pytest.raises(InputError, match="no degrees"):
        geofacade.temperatures(done.path, tmp_path / "degrees.tif")


def test_false_colours_give_no_degrees_and_their_overlays_are_no_wall(pair, tmp_path):
    paths, iron = [tmp_path / f"{number}.jpg" for number in range(2)], usual_palettes()["iron"]
    for path, celsius in zip(paths, pair, strict=True):
        rgb = iron[np.uint8(((celsius + 1) * 17).clip(0, 215))]
        rgb[70:320, 455:468] = iron[np.linspace(255, 0, 250).astype(int)][:, None]
        cv2.rectangle(rgb, (454, 69), (468, 320), (0, 0, 0))
        cv2.rectangle(rgb, (10, 8), (70, 45), (255, 255, 255), -1)
        Image.fromarray(rgb).save(path, quality=95)
    with pytest.raises(InputError, match="no radiometric data"):
        run("temperatures", paths, tmp_path)
    parts, done = pixels_of(run("components", paths, tmp_path).path), run("mosaic", paths, tmp_path)
    assert (parts[70:320, 455:468].max(), parts[8:45, 10:70].max(), np.median(parts)) == (0, 0, NUMBERED.index("wall"))
    assert (done.unit, done.left_out, np.nanmax(pixels_of(done.path)) < 245) == ("levels", [], True)


@pytest.mark.parametrize("name", OUTPUTS)
def test_broken_files_name_their_cause_and_leave_nothing(name, pair, tmp_path):
    (folder := tmp_path / "in").mkdir()
    good, jpeg = write_tiff(folder / "good.tif", pair[1]), cv2.imencode(".jpg", np.uint8(pair[0] * 20))[1].tobytes()
    contents = {"cut.tif": good.read_bytes()[:300_000], "cut.jpg": jpeg[:9000], "empty.tif": b"", "text.tif": b"no"}
    for file, content in contents.items():
        (folder / file).write_bytes(content)
    (folder / "folder.tif").mkdir()
    for file in (*contents, "folder.tif", "missing.tif"):
        with pytest.raises(InputError, match=file):
            run(name, [folder / file, good], tmp_path)
    assert names_in(tmp_path) == ["in"]


@pytest.mark.parametrize("name", OUTPUTS)
def test_odd_names_survive_and_a_png_may_be_named_tif(name, pair, tmp_path):
    (folder := tmp_path / "宏村 été").mkdir()
    paths = [folder / f"{ODD_NAME} 墙{number}.tif" for number in range(2)]
    for path, celsius in zip(paths, pair, strict=True):
        Image.fromarray(np.uint16((celsius + 100) * 100)).save(path, "PNG")
    if name == "components":
        labels = json.loads(geofacade.components(paths[0], tmp_path / "墙.JSON").path.read_bytes())
        assert labels["imagePath"] == f"宏村 été/{paths[0].name}"
        return
    done = run(name, paths, folder, scale=0.01, offset=-100, **{"plots": folder / "图"} if name == "facade" else {})
    if name == "facade":
        assert (set(done["source"]), read(folder / "out.gpkg", "views")[0]["source"]) == (
            {paths[0].name},
            paths[0].name,
        )
        assert names_in(folder / "图") == [f"{paths[0].stem}.anomalies.png"]
    else:
        assert np.nanmedian(pixels_of(done.path)) == pytest.approx(np.median(pair[0]), abs=0.5)
        assert name != "mosaic" or list(done.drift) == [path.name for path in paths]


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_that_is_an_input_or_something_else_is_refused(name, pair, tmp_path):
    paths, other = [write_tiff(tmp_path / f"{n}.tif", each) for n, each in enumerate(pair)], tmp_path / OUTPUTS[name]
    other.write_text("a thesis")
    before = [path.read_bytes() for path in (*paths, other)]
    for target in (paths[0], other):
        with pytest.raises(InputError, match=target.name):
            getattr(geofacade, name)(paths if name == "mosaic" else paths[0], target)
    assert [path.read_bytes() for path in (*paths, other)] == before


def test_a_sound_wall_is_all_wall_and_an_empty_picture_is_nothing(tmp_path):
    sound = write_tiff(tmp_path / "sound.tif", wall([]))
    assert run("components", [sound], tmp_path).shares == {"wall": 1.0}
    empty = [write_tiff(tmp_path / f"{n}.tif", np.full((200, 300 + n), np.nan, "f4"), units="degC") for n in range(2)]
    assert geofacade.components(empty[0], tmp_path / "empty.json").shares == {"background": 1.0}
    with pytest.warns(geofacade.GeofacadeWarning, match="Next to no wall"):
        assert geofacade.facade(empty, tmp_path / "out.gpkg", conditions="heating").empty
    assert [bool(row["conclusive"]) for row in read(tmp_path / "out.gpkg", "views")] == [False] * 2
    for name, cause in (("temperatures", "no temperature in any pixel"), ("mosaic", "could be matched")):
        with pytest.raises(InputError, match=cause):
            run(name, empty, tmp_path)


@pytest.mark.parametrize("name", ["facade", "components"])
def test_a_misspelt_or_broken_model_is_refused(name, tmp_path):
    frame, broken = write_tiff(tmp_path / "a.tif", wall()), tmp_path / "broken.onnx"
    broken.write_bytes(b"no model")
    for model, cause in (("interferance", "neither a file"), (broken, "cannot be read"), ("buildings", "not for")):
        with pytest.raises(InputError, match=cause):
            run(name, [frame], tmp_path, models=model)
    assert names_in(tmp_path) == ["a.tif", "broken.onnx"]


def test_a_mosaic_that_is_padded_gives_the_same_and_no_seams(tmp_path):
    seam, size = TILE_PX - 96, (420, 2200)
    shapes, window = (
        [shapely.Point(seam, 310).buffer(50), shapely.box(900, 30, 1700, 54)],
        (seam - 50, 90, seam + 50, 220),
    )
    celsius = cv2.GaussianBlur(
        with_window(wall([(s, 2.5) for s in shapes], size=size), shapely.box(*window)), (0, 0), 1
    )
    for pad in (0, 37):
        (folder := tmp_path / str(pad)).mkdir()
        padded = np.pad(celsius, ((pad, 0), (pad, 0)), constant_values=np.nan)
        paths = [write_tiff(folder / "a.tif", padded, transform=Affine(0.01, 0, 0, 0, -0.01, 5))]
        found = run("facade", paths, folder, workers=1 + pad % 2)
        assert_same([shapely.affinity.translate(each, -pad, -pad) for each in in_pixels(found)], shapes, 0.88)
        assert np.array_equal(pixels_of(run("temperatures", paths, folder).path), padded, equal_nan=True)
        parts, truth = pixels_of(run("components", paths, folder).path)[pad:, pad:], np.zeros(size, bool)
        truth[window[1] : window[3], window[0] : window[2]] = True
        assert np.count_nonzero((parts == NUMBERED.index("window")) != truth) < 0.1 * truth.sum()
        assert np.mean(parts[30:54, 900:1700] == NUMBERED.index("wall")) > 0.95  # as `facade` takes the band


def test_frames_join_alike_with_any_number_of_workers(tmp_path):
    frames = write_frames(tmp_path / "in", along(8)[2:6])
    one, three = (pixels_of(geofacade.mosaic(frames, tmp_path / f"{n}.tif", workers=n).path) for n in (1, 3))
    assert np.array_equal(one, three, equal_nan=True)


def test_too_many_findings_are_refused(tmp_path, out, monkeypatch):
    monkeypatch.setattr(scan, "MAX_FINDINGS", len(DEFECTS) - 1)
    with pytest.raises(InputError, match="past the limit of 2 findings"):
        geofacade.facade(write_tiff(tmp_path / "a.tif", wall()), out)
    assert not out.exists()


CAPPED = """
import json, resource, sys
import geofacade
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**29,) * 2)
for name, source, output, options in json.load(sys.stdin):
    try:
        getattr(geofacade, name)(source, output, **options)
    except geofacade.InputError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, to cap the memory")
def test_what_is_past_a_limit_is_refused_within_a_memory_cap(tmp_path):
    texts = {
        "vast.vrt": '<VRTDataset rasterXSize="900000" rasterYSize="900000"><VRTRasterBand/></VRTDataset>',
        "line.csv": "1," * 20_000_000,
        "blank.csv": "\n" * 20_000_000,
        "cells.csv": ("1.5;" * 2500 + "\n") * 2100,
        "points.txt": "image,column,row,x,y\n" + "a,1,2,3,4\n" * 2001,
        "deep.json": '{"a":' + "[" * 1_000_000,
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(2**30)
    cases = [(name, file, {}, "limit") for name in OUTPUTS for file in ("vast.vrt", "line.csv", "large.csv")]
    cases += [("temperatures", file, {}, "limit") for file in ("blank.csv", "cells.csv")]
    cases += [(name, "vast.vrt", {"kind": "photo"}, "limit") for name in ("facade", "mosaic", "components")]
    for name in ("facade", "mosaic"):
        cases += [
            (name, [f"{number}.tif" for number in range(MAX_FILES + 1)], {}, "Name 1 to 10,000"),
            (name, ["a.tif", "b.tif"], {"control": "points.txt"}, "limit"),
            (name, ["a.tif", "b.tif"], {"calibration": "deep.json"}, "no calibration"),
        ]
    done = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input=json.dumps([(name, source, OUTPUTS[name], options) for name, source, options, _ in cases]),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert [said for said, case in zip(done.stdout.splitlines(), cases, strict=True) if case[3] not in said] == []
