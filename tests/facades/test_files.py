"""Camera files, tables and pictures, as they come."""

import importlib.util
import shutil

import cv2
import numpy as np
import openpyxl
import pytest
import rasterio
import shapely
from affine import Affine
from needs import require
from PIL import Image
from scenes import assert_same, command, read
from walls import BAND, DAMP, DEFECTS, PATCH, SIZE, in_pixels, on, wall, write_tiff

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.palettes import usual_palettes
from geofacade.facades.files.radiometry import Optics, Reading

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
SHAPES = [shape for shape, _ in DEFECTS]
SMALL = wall(size=(24, 32)).round(2) - 5.9


def values_of(path, **options):
    picture = open_thermogram(path, Reading(**options))
    return picture.read((0, 0, *picture.size))


def lines(values, separator=",", mark=".", form="{:.2f}"):
    return [separator.join(form.format(value).replace(".", mark) for value in row) for row in values]


def write(path, rows, encoding="utf-8", end="\n"):
    path.write_bytes(end.join(rows).encode(encoding))
    return path


@pytest.fixture
def thermal(real_data):
    return real_data / "data/thermal"


FORMS = {
    "celsius": lambda path, c: (write_tiff(path, c), {}),
    "kelvin": lambda path, c: (write_tiff(path, c.astype(float) + 273.15), {}),
    "fahrenheit, marked": lambda path, c: (write_tiff(path, c * 1.8 + 32, units="°F"), {}),
    "fahrenheit, said": lambda path, c: (write_tiff(path, c * 1.8 + 32), {"unit": "F"}),
    "hundredths": lambda path, c: (
        write_tiff(path, np.uint16((c + 273.15) * 100 + 0.5)),
        {"scale": 0.01, "offset": -273.15},
    ),
    "scaled band": lambda path, c: (write_tiff(path, np.int16(c * 100 + 0.5), scales=0.01), {}),
    "semicolons": lambda path, c: (write(path.with_suffix(".csv"), lines(c, ";", ",")), {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_wall_in_any_unit_gives_the_same_anomalies(form, tmp_path, out):
    path, options = FORMS[form](tmp_path / "墙 été.tif", wall())
    found = geofacade.facade(path, out, **options)
    assert_same(in_pixels(found), SHAPES, 0.9)
    assert (on(found, PATCH)["peak_k"], on(found, PATCH)["reference_c"]) == pytest.approx((3.05, 5.76), abs=0.06)


@pytest.mark.parametrize(
    "scaled", [lambda c: np.uint16((c + 273.15) * 100), lambda c: (c + 100) * 40, lambda c: (c - 3) / 6.5]
)
def test_numbers_of_no_known_scale_give_the_anomalies_and_no_degrees(scaled, tmp_path, out):
    path = write_tiff(tmp_path / "counts.tif", scaled(wall()))
    with pytest.warns(GeofacadeWarning, match="--scale"):
        found = geofacade.facade(path, out)
    assert_same(in_pixels(found), SHAPES, 0.9)
    assert found[["mean_c", "reference_c", "delta_k", "peak_k"]].isna().all(axis=None)
    assert read(out, "pictures")[0]["temperatures"] is None
    for refused in (
        lambda: geofacade.temperatures(path, tmp_path / "t.tif"),
        lambda: geofacade.facade(path, out, method="hollow"),
        lambda: geofacade.facade(path, out, emissivity=0.9),
    ):
        with pytest.raises(InputError, match="no known scale"):
            refused()


NUMBERED = ["," + ",".join(map(str, range(32))), *(f"{n},{row}" for n, row in enumerate(lines(SMALL)))]
TABLES = {
    "tabs in UTF-16": (lines(SMALL, "\t"), "utf-16"),
    "spaces": (["  " + row for row in lines(SMALL, "   ")], "ascii"),
    "quoted decimal commas": (lines(SMALL, ",", ",", '"{:.2f}"'), "utf-8-sig"),
    "a separator after each row": ([row + ";" for row in lines(SMALL, ";")], "ascii"),
    "numbered": (NUMBERED, "ascii"),
    "a frame's name": (
        ['File:,"C:\\a.jpg', "", *(f"{'Frame 1' * (not n)},{row}" for n, row in enumerate(lines(SMALL)))],
        "ascii",
    ),
    "a header in GBK": (["温度,数据", *lines(SMALL), "", "最高,9.1"], "gbk"),
    "fahrenheit in Windows-1252": (["Unit;°F", *lines(SMALL * 1.8 + 32, ";", ",", "{:.3f}")], "cp1252"),
    "units in the cells": (lines(SMALL * 1.8 + 32, ";", ".", "{:.3f} °F"), "utf-8"),
    "kelvin": (lines(SMALL + 273.15), "ascii"),
    "blank lines": ([line for row in lines(SMALL) for line in (row, "")], "ascii"),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_tables_as_programs_export_them(name, end, tmp_path):
    assert values_of(write(tmp_path / "a.CSV", *TABLES[name], end)) == pytest.approx(SMALL, abs=0.006)


def test_a_workbook_with_its_unit_on_another_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Temperature unit", "Fahrenheit"])
    for title in ("one", "two"):
        sheet = book.create_sheet(title)
        for row in (SMALL * 1.8 + 32).tolist():
            sheet.append([None, *row])
        book.save(tmp_path / f"{title}.xlsx")
    assert values_of(tmp_path / "one.xlsx") == pytest.approx(SMALL, abs=1e-4)
    with pytest.raises(InputError, match="layername=one"):
        values_of(tmp_path / "two.xlsx")
    assert values_of(tmp_path / "two.xlsx|layername=two", unit="F") == pytest.approx(SMALL, abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (lines(SMALL + 20, ",", ","), "commas both between"),
        ([*lines(SMALL)[:-1], lines(SMALL)[-1][:120]], "Row 24 .* cut short"),
        ([*lines(SMALL)[:-1], lines(SMALL)[-1][:30]], "Row 24 .* is cut short"),
        ([*lines(SMALL), "Frame 2", *lines(SMALL)], "several frames"),
        ([*lines(SMALL)[:5], lines(SMALL)[5].replace(",", ",oops", 1), *lines(SMALL)[6:]], "Row 6 .*oops"),
        (["x,y,t", *(f"{n},0,1.5" for n in range(99))], "one cell for each pixel"),
    ],
)
def test_a_table_that_cannot_be_trusted_names_the_cause(rows, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        values_of(write(tmp_path / "a.csv", rows))


def as_screenshot(colours, path):
    levels = ((wall() - 2.5) * 36).clip(0, 255).astype(np.uint8)
    rgb = colours[levels]
    rgb[110:360, 530:545] = colours[np.linspace(255, 0, 250).astype(int)][:, None]
    cv2.rectangle(rgb, (529, 109), (545, 360), (0, 0, 0))
    cv2.rectangle(rgb, (10, 8), (70, 45), (255, 255, 255), -1)
    for text, place in (("THERMO", (12, 385)), ("9.6", (505, 22)), ("+", (270, 200))):
        cv2.putText(rgb, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    Image.fromarray(rgb).save(path, quality=92)
    return path


GREY = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, 1)
PALETTES = {name: usual_palettes()[name] for name in ("iron", "jet", "inferno", "high contrast")} | {
    "white hot": GREY,
    "black hot": GREY[::-1],
    "known by its bar alone": cv2.applyColorMap(GREY[:, :1], cv2.COLORMAP_PARULA)[:, 0, ::-1],
}


@pytest.mark.parametrize("palette", PALETTES)
def test_a_screenshot_gives_relative_anomalies_and_its_overlays_none(palette, tmp_path, out):
    with pytest.warns(GeofacadeWarning, match="no radiometric data"):
        found = geofacade.facade(as_screenshot(PALETTES[palette], tmp_path / "a.jpg"), out)
    assert_same(in_pixels(found), SHAPES, 0.8)
    assert [on(found, shape)["class"] for shape in SHAPES] == ["warm", "warm", "cold"]
    assert found["delta_k"].isna().all()


def test_a_picture_is_read_upright_and_black_hot_when_told(tmp_path, out):
    exif = Image.Exif()
    exif[274] = 6
    exif.get_ifd(0x8825).update({1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 15.0, 0.0), 17: 12.5})
    Image.fromarray(np.rot90(255 - (wall() * 24).astype(np.uint8))).save(tmp_path / "a.jpg", exif=exif, quality=95)
    with pytest.warns(GeofacadeWarning):
        found = geofacade.facade(tmp_path / "a.jpg", out, black_hot=True)
    (view,) = read(out, "views")
    assert (on(found, DAMP)["class"], view["geometry"].coords[0], view["heading_deg"]) == (
        "cold",
        (-70.25, -33.5),
        12.5,
    )


@pytest.mark.parametrize(
    ("blank", "marked"), [(np.nan, None), (-9999, -9999), (-10000, None), (0, None), (-273.15, None)]
)
def test_empty_parts_of_a_mosaic_are_no_anomaly(blank, marked, tmp_path, out):
    celsius = wall([(PATCH, 3)])
    celsius[np.add(*np.mgrid[: SIZE[0], : SIZE[1]]) < 180] = celsius[150:200, 330:400] = blank
    assert_same(in_pixels(geofacade.facade(write_tiff(tmp_path / "a.tif", celsius, nodata=marked), out)), [PATCH], 0.9)


def test_temperatures_keeps_the_place_and_corrects_only_once(tmp_path):
    place = {"transform": Affine(0.01, 0, 5, 0, -0.01, 3), "crs": "EPSG:32632"}
    source, first, second = write_tiff(tmp_path / "a.tif", SMALL + 5, **place), tmp_path / "b.tif", tmp_path / "c.tif"
    with pytest.warns(GeofacadeWarning, match="apparent"):
        done = geofacade.temperatures(source, first, emissivity=0.9, reflected=-10)
    assert done.mean_c == pytest.approx(6.5, abs=0.1)  # by Stefan and Boltzmann, 6.5
    assert geofacade.temperatures(first, second, emissivity=0.9).mean_c == done.mean_c
    assert geofacade.temperatures(first, second, emissivity=1).mean_c == pytest.approx(SMALL.mean() + 5, abs=0.01)
    with rasterio.open(second) as file:
        assert (file.dtypes, file.units, file.transform, file.crs) == (("float32",), ("degC",), *place.values())
    with pytest.raises(InputError, match="both --emissivity and --reflected"):
        geofacade.temperatures(source, second, emissivity=0.9)
    for image, target in ((first, source), (first, first)):
        before = target.read_bytes()
        with pytest.raises(InputError, match="left as it is"):
            geofacade.temperatures(image, target)
        assert target.read_bytes() == before


def test_a_folder_gives_each_frame_once_and_passes_over_the_rest(tmp_path, out):
    folder = tmp_path / "宏村"
    folder.mkdir()
    write_tiff(folder / "a.TIF", wall())
    write(folder / "a.csv", lines(wall()))
    shutil.copy(folder / "a.TIF", folder / "a copy.tif")
    write_tiff(folder / "b.tif", wall([(BAND, 2)], seed=1))
    write(folder / "notes.txt", ["Cold night"])
    write(folder / "._a.tif", ["junk"])
    for _ in range(2):
        with pytest.warns(GeofacadeWarning, match=r"1 of the 4 files.*notes\.txt"):
            found = geofacade.facade(folder, out, plots=folder)
    assert found["source"].value_counts().to_dict() == {"a.TIF": 3, "b.tif": 1}
    assert Image.open(folder / "b.anomalies.png").width == 640
    (folder / "b.tif").write_bytes((folder / "b.tif").read_bytes()[:5000])
    done = command("facade", folder, "-o", tmp_path / "new.gpkg")
    assert (done.returncode, "b.tif" in done.stderr, (tmp_path / "new.gpkg").exists()) == (2, True, False)


def test_flir_agrees_with_its_own_software(thermal, tmp_path):
    geofacade.temperatures(thermal / "flir/e40bx.jpg", tmp_path / "t.tif")
    assert np.abs(values_of(tmp_path / "t.tif") - values_of(thermal / "flir/e40bx.csv")).max() < 0.2
    assert open_thermogram(tmp_path / "t.tif", Reading()).shot.camera == "FLIR E40bx"


def test_our_correction_agrees_with_flirs(thermal):
    path, new = thermal / "flir/e40bx.jpg", Optics(0.85, -5, 20)
    own = open_thermogram(path, Reading()).optics
    theirs = values_of(path, emissivity=new.emissivity, reflected=new.reflected, distance=new.distance)
    assert np.abs(theirs - values_of(path)).mean() > 2
    near = values_of(path, emissivity=new.emissivity, reflected=new.reflected, distance=0)
    assert (
        np.abs(
            Optics(own.emissivity, own.reflected).recomputed(values_of(path, distance=0), Optics(0.85, -5)) - near
        ).max()
        < 0.1
    )


def test_real_false_colours_follow_the_real_temperatures(thermal, tmp_path):
    for path in [*thermal.glob("flir/*.jpg"), *thermal.glob("dji/*")]:
        Image.fromarray(np.array(Image.open(path))).save(tmp_path / "shown.png")
        shown = values_of(tmp_path / "shown.png")
        true, known = cv2.resize(values_of(path), shown.shape[::-1]), np.isfinite(shown)
        ranks = [values[known].argsort().argsort() for values in (shown, true)]
        assert np.corrcoef(*ranks)[0, 1] > 0.85, path.name


def test_real_tables_closed_formats_and_photographs(thermal, tmp_path, out):
    done = geofacade.temperatures(thermal / "other/hikmicro.csv", tmp_path / "t.tif")
    assert (done.width, done.height, done.min_c, done.max_c) == (256, 192, 3.3, 61.8)  # as its header says
    shutil.copy(thermal / "other/testo871.bmt", tmp_path / "renamed.jpg")
    (tmp_path / "cut.jpg").write_bytes((thermal / "flir/e40bx.jpg").read_bytes()[:80_000])
    (tmp_path / "cut dji.jpg").write_bytes((thermal / "dji/M3T_IR.JPG").read_bytes()[:300_000])
    causes = {"renamed.jpg": "IRSoft", "cut.jpg": "cut short", "cut dji.jpg": "cut short"}
    causes |= {thermal / "other/testo871.bmt": "IRSoft"}
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            geofacade.facade(tmp_path / path, out)
    with pytest.raises(InputError, match="is a photograph"):
        geofacade.temperatures(thermal / "campus/DJI_0035_V.jpg", tmp_path / "v.tif")
    assert not out.exists()


def test_dji_without_its_extra_is_relative_and_keeps_the_drones_place(thermal, out, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "dji_thermal_cli" else find(name))
    with pytest.warns(GeofacadeWarning, match="dji extra"):
        geofacade.facade(thermal / "dji", out, crs="EPSG:32631")
    view = next(row for row in read(out, "views") if row["camera"] == "DJI M30T")
    assert (view["heading_deg"], view["pitch_deg"], view["time"]) == (170.4, -4.7, "2024-04-24T14:46:12")
    assert view["geometry"].distance(shapely.Point(595_925, 5_634_070)) < 15
    assert [row["temperatures"] for row in read(out, "pictures")] == [None] * 3


def test_dji_with_its_extra_gives_degrees(thermal, tmp_path):
    require(importlib.util.find_spec("dji_thermal_cli"), 'needs the dji extra: pip install -e ".[dji]"')

    def run(name, *options):
        return command("temperatures", thermal / "dji" / name, "-o", tmp_path / "t.tif", *options)

    for name, median in (("M2EA_IR.JPG", -10.45), ("M30T_IR.JPG", 2.0), ("M3T_IR.JPG", 20.77)):
        assert run(name).returncode == 0
        assert np.median(values_of(tmp_path / "t.tif")) == pytest.approx(median, abs=0.05)
    run("M3T_IR.JPG", "--emissivity", "0.8", "--reflected", "-10")
    assert np.median(values_of(tmp_path / "t.tif")) > 24
    assert "outside [1, 25]" in run("M3T_IR.JPG", "--distance", "90").stderr
