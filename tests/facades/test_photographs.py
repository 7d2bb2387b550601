"""Cracks in visible light, and what tells a photograph from a thermogram."""

import json
import shutil

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from editing import sql
from PIL import Image
from scenes import command, read, write_stand_in
from walls import CRACK, DAMP, in_pixels, on, photograph, wall, write_labelme, write_tiff

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.facades.files.opening import open_frames
from geofacade.facades.files.radiometry import Reading

FOOT = {"wall": (500_000, 6_651_400, 500_005.6, 6_651_400), "crs": "EPSG:32632", "pixel_size": 0.01}


def assert_is_the_crack(found, crack=CRACK, near_px=5):
    (outline,) = in_pixels(found)
    assert shapely.hausdorff_distance(outline, crack) < 3 * near_px
    assert outline.difference(crack.buffer(near_px)).area < 0.05 * outline.area


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(photograph()).save(tmp_path / "photo.jpg", quality=92)
    return tmp_path / "photo.jpg"


def test_a_photograph_gives_its_crack_and_no_temperatures(photo, out, tmp_path):
    done = command("facade", photo, "-o", out, "--pixel-size", 0.002, "--plots", tmp_path / "plots")
    assert (done.stderr, "crack: 1" in done.stdout, "Limits" in done.stdout) == ("", True, False)
    (row,), (view,), (picture,) = (read(out, layer) for layer in ("facade_anomalies", "views", "pictures"))
    assert (row["method"], row["mean_c"], picture["temperatures"]) == ("photograph", None, None)
    assert (view["kind"], view["conclusive"], row["height_m"]) == ("photograph", True, pytest.approx(0.4, abs=0.1))
    plot = np.array(Image.open(tmp_path / "plots/photo.anomalies.png"))
    assert plot[-20:, :20].mean(axis=(0, 1)) == pytest.approx(photograph()[-20:, :20].mean(axis=(0, 1)), abs=3)


def test_sound_render_gives_nothing_and_is_conclusive_only_when_sharp(tmp_path, out):
    Image.fromarray(photograph(None)).save(path := tmp_path / "a.png")
    results = [geofacade.facade(path, out, pixel_size=size) for size in (None, 0.01, 0.001)]
    assert [(len(each), bool(each.attrs["views"][0]["conclusive"])) for each in results] == [(0, False)] * 2 + [
        (0, True)
    ]


@pytest.mark.parametrize("form", ["turned", "large", "16 bits", "CMYK", "palette", "transparent"])
def test_a_photograph_as_people_save_it(form, tmp_path, out):
    image, path, zoom, options = Image.fromarray(photograph()), tmp_path / "a.jpg", 1, {}
    if form == "turned":
        (exif := Image.Exif())[0x0112] = 6
        image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=92)
    elif form == "large":
        image.resize((560 * (zoom := 6), 2400), Image.Resampling.BICUBIC).save(path)
    elif form == "CMYK":
        image.convert("CMYK").save(path, quality=92)
    elif form == "16 bits":
        path, options = tmp_path / "a.tif", {"kind": "photo"}
        with rasterio.open(
            path, "w", "GTiff", 560, 400, 3, None, Affine.scale(0.002, -0.002), "uint16", photometric="RGB"
        ) as file:
            file.write(photograph().transpose(2, 0, 1).astype(np.uint16) * 257)
    else:
        image = image.quantize() if form == "palette" else image.convert("RGBA")
        image.paste((0, 0, 0, 0), (0, 0, 60, 400)) if form == "transparent" else None
        image.save(path := tmp_path / "a.png")
    crack = shapely.transform(CRACK, lambda xy: xy * zoom)
    assert_is_the_crack(geofacade.facade(path, out, **options), crack, 5 * zoom)


def test_a_mosaic_of_photographs_has_no_seams(tmp_path, out):
    along = np.arange(100, 2900, 40)
    crack = shapely.LineString(np.column_stack([along, 200 + np.random.default_rng(1).normal(0, 12, len(along))]))
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 3000, 400, 3, None, Affine.scale(0.002, -0.002), "uint8"
    ) as file:
        file.write(photograph(crack, size=(400, 3000)).transpose(2, 0, 1))
    assert_is_the_crack(geofacade.facade(tmp_path / "a.tif", out), crack)


def test_a_grey_photograph_is_known_as_one_and_its_first_findings_go(tmp_path, out):
    Image.fromarray(photograph()).convert("L").save(path := tmp_path / "grey.png")
    with pytest.warns(GeofacadeWarning, match="no degrees"):
        assert geofacade.facade(path, out, kind="thermal").attrs["views"][0]["kind"] == "grey picture"
    assert_is_the_crack(geofacade.facade(path, out))
    assert [len(read(out, layer)) for layer in ("views", "facade_anomalies", "facade_outlines")] == [1, 1, 1]


def test_a_grey_picture_from_an_ordinary_camera_is_a_photograph(tmp_path, out):
    (exif := Image.Exif()).get_ifd(0x8769)[0x829A] = 0.01
    Image.fromarray(photograph()).convert("L").resize((2800, 2000)).save(path := tmp_path / "grey.jpg", exif=exif)
    assert geofacade.facade(path, out)["class"].tolist() == ["crack"]


def test_any_finder_of_spalling_sees_the_whole_photograph(tmp_path, out):
    rgb = photograph(None, size=(900, 1200))
    rgb[300:500, 700:1000] = 200, 40, 30
    Image.fromarray(rgb).save(tmp_path / "a.png")
    wall_only = write_labelme(tmp_path / "a.json", [("wall", shapely.box(0, 0, 1200, 900))], (900, 1200))
    write_stand_in(tmp_path / "red.onnx", ("Spalling",))
    found = geofacade.facade(tmp_path / "a.png", out, models=tmp_path / "red.onnx", components=wall_only)
    assert (found["class"].tolist(), in_pixels(found)[0].bounds) == (
        ["detachment"],
        pytest.approx((700, 300, 1000, 500), abs=6),
    )


def test_a_crack_on_what_is_outlined_as_a_window_is_left_out(photo, tmp_path, out):
    labels = write_labelme(tmp_path / "a.json", [("window", CRACK.envelope.buffer(9, join_style="mitre"))])
    assert geofacade.facade(photo, out, components=labels).empty


def test_a_photograph_and_a_thermogram_of_one_wall_do_not_replace_each_other(photo, tmp_path, out):
    frame = write_tiff(tmp_path / "frame.tif", wall())
    heat, seen = (geofacade.facade(path, out, conditions="heating", **FOOT) for path in (frame, photo))
    sql(out, "DELETE FROM facade_anomalies WHERE anomaly_id = ?", on(heat, DAMP)["anomaly_id"])
    with pytest.warns(GeofacadeWarning, match="1 of the facade_anomalies found were deleted"):
        geofacade.facade(frame, out, conditions="heating", **FOOT)
    geofacade.facade(photo, out, **FOOT)
    expected = {*heat["anomaly_id"], *seen["anomaly_id"]} - {on(heat, DAMP)["anomaly_id"]}
    assert ({row["anomaly_id"] for row in read(out, "facade_anomalies")}, len(expected)) == (expected, 3)
    assert len(read(out, "facades")) == 1


def test_what_cannot_be_examined_is_named(photo, tmp_path, out):
    frame = write_tiff(tmp_path / "frame.tif", wall())
    (tmp_path / "cut.jpg").write_bytes(photo.read_bytes()[:9000])
    hues = np.dstack([(wall() * 40 % 256).astype(np.uint8), np.full((400, 560, 2), (255, 150), np.uint8)])
    Image.frombytes("HSV", (560, 400), hues.tobytes()).convert("RGB").save(tmp_path / "odd.png")
    for path, options, cause in (
        (photo, {"kind": "thermal"}, "is a photograph"),
        (photo, {"kind": "infrared"}, "--kind"),
        (photo, {"method": "bridge"}, "for thermograms"),
        (photo, {"visible": frame}, "for a thermal frame"),
        (photo, {"models": "buildings"}, "not for pictures of walls"),
        (photo, {"models": ["cracks", "cracks"]}, "both models of cracks"),
        (frame, {"kind": "photo"}, "no photograph"),
        (frame, {"visible": tmp_path / "none.jpg"}, "does not exist"),
        (tmp_path / "cut.jpg", {"kind": "photo"}, "cut short"),
        (tmp_path / "odd.png", {}, "unknown colours"),
    ):
        with pytest.raises(InputError, match=cause):
            geofacade.facade(path, out, **options)
    assert not out.exists()


def test_a_run_records_its_models_and_names_one_that_it_did_not_use(photo, out):
    with pytest.warns(GeofacadeWarning, match="hollows.onnx was not used"):
        geofacade.facade(photo, out, models="hollows")
    assert sorted(json.loads(read(out, "runs")[0]["models"])) == ["components.onnx", "cracks.onnx"]


def test_real_cracks_are_found_and_real_sound_facades_are_quiet(real_data, tmp_path):
    cracked = sorted(real_data.glob("data/facade/cracks/images/val/*"))[::10]
    sound = sorted(real_data.glob("data/facade/hslu/images/val/*"))[::6]
    found, false = (
        geofacade.facade(paths, tmp_path / f"{len(paths)}.gpkg", kind="photo") for paths in (cracked, sound)
    )
    assert found.loc[found["class"] == "crack", "source"].nunique() >= 14
    assert len(false) <= 1


def test_real_grey_photographs_and_thermograms_are_told_apart(real_data, tmp_path):
    photos = [tmp_path / path.name for path in sorted(real_data.glob("data/facade/cracks/images/val/*"))[::20]]
    for path in photos:
        Image.open(real_data / "data/facade/cracks/images/val" / path.name).convert("L").save(path)
    frames = sorted(real_data.glob("data/thermal/campus/*_T.jpg"))[::3]
    paths = [*photos, *(shutil.copy(path, tmp_path / f"{number}.jpg") for number, path in enumerate(frames))]
    kinds = [picture.kind for picture in open_frames([[path] for path in paths], paths, Reading(), "auto")]
    assert kinds == ["photograph"] * 10 + ["grey picture"] * 20


def test_real_chinese_lettering_is_no_spalling(real_data, out):
    photos = [real_data / f"data/thermal/campus/DJI_0{number}_V.jpg" for number in (576, 579, 591, 597, 618)]
    assert geofacade.facade(photos, out, separate=True).empty
