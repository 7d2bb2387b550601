"""The rasters that break similar tools, as the villages of one batch."""

import contextlib
import shutil
import sqlite3

import numpy as np
import pyogrio
import pytest
import rasterio.shutil
import shapely
from affine import Affine
from counties import TEXT, write_village
from pyproj import Geod, Transformer
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from scenes import (
    EAST,
    GREEN,
    NORTH,
    RED,
    ROOFS,
    UTM,
    assert_same,
    on_map,
    paint,
    paint_grid,
    place,
    read,
    write_raster,
)

import geofacade
from geofacade import OutputError
from geofacade.store import transaction
from geofacade.store.schema import BUILDINGS

SIZE_M, HOUSES = (66, 84), [ROOFS[0], ROOFS[4]]
RGB = paint(HOUSES, 0.2, SIZE_M)
CROWD = [shapely.box(x, y, x + 4, y + 4) for x in range(2, 122, 6) for y in range(2, 122, 6)]
TURNED = Affine.translation(EAST + 33, NORTH - 42) @ Affine.rotation(30) @ Affine(0.15, 0, -60, 0, 0.2, -60)
POINTS = [GroundControlPoint(y * 5, x * 5, EAST + x, NORTH - y) for x in (0, 66) for y in (0, 84)]
COLLAR = np.pad(RGB, ((0, 0), (0, 700), (0, 700)))

SOUND = {
    "seams and shapes": (ROOFS, paint(ROOFS), {}),
    "padded": (
        ROOFS,
        np.pad(paint(ROOFS), ((0, 0), (37, 0), (37, 0)), "edge"),
        {"transform": place() @ Affine.translation(-37, -37)},
    ),
    "crowd": (CROWD, paint(CROWD, 0.2, (126, 126)), {}),
    "turned and south up": (HOUSES, paint_grid(list(map(on_map, HOUSES)), TURNED, (600, 800)), {"transform": TURNED}),
    "control points": (HOUSES, RGB, {"transform": False, "gcps": POINTS}),
    "PNG with .aux.xml": (HOUSES, RGB, {"driver": "PNG"}),
    "JPEG 2000": (HOUSES, RGB, {"driver": "JP2OpenJPEG"}),
    "BigTIFF": (HOUSES, RGB, {"bigtiff": "yes", "tiled": True}),
    "12 bits": (HOUSES, RGB * np.uint16(16), {}),
    "float with NaN": (HOUSES, np.where(COLLAR, COLLAR / np.float32(255), np.float32("nan")), {}),
    "BGR": (HOUSES, RGB[::-1], {"colorinterp": [ColorInterp.blue, ColorInterp.green, ColorInterp.red]}),
    "five bands": (HOUSES, RGB[[0, 1, 2, 1, 1]], {"photometric": "RGB"}),
    "palette": (HOUSES, (RGB[:1] == RED[0]).astype(np.uint8), {"colormap": {0: GREEN, 1: RED}}),
    "black collar": (HOUSES, COLLAR, {}),
    "mask": (HOUSES, np.where(COLLAR, COLLAR, np.uint8(RED)[:, None, None]), {"mask": COLLAR[0] > 0}),
    "4 cm": (HOUSES, paint(HOUSES, 0.04, SIZE_M), {"transform": place(0.04)}),
    "nothing": ([], paint([], 0.2, SIZE_M), {}),
}
SYSTEMS = {
    "degrees": (4326, 10, 60),
    "Mercator": (3857, 9, 61),
    "feet": (26734, -150, 60),
    "Gauss": (4548, 118.3, 24.7),
}
BROKEN = {"cut": "cut short", "empty": "0 bytes", "text": "cannot be read as a raster", "unplaced": "world file"}


@pytest.fixture(scope="module")
def county(tmp_path_factory, stand_ins):
    (folder := tmp_path_factory.mktemp("cases") / "宏村 été").mkdir()
    for name, (_, bands, options) in SOUND.items():
        write_raster(folder / f"{name}.tif", bands, **options)
    for name, (code, lon, lat) in SYSTEMS.items():
        to_map = Transformer.from_crs(4326, code, always_xy=True).transform
        steps = ((0, 0), (90, 0.2), (180, 0.2))
        corner, east, south = (np.array(to_map(*Geod(ellps="WGS84").fwd(lon, lat, *step)[:2])) for step in steps)
        write_raster(
            folder / f"{name}.tif",
            RGB,
            Affine(*np.column_stack([east - corner, south - corner, corner]).flat),
            f"EPSG:{code}",
        )
    (folder / "sheets").mkdir()
    write_raster(folder / "sheets/west.tif", RGB[..., :75])
    write_raster(folder / "sheets/east.tif", RGB[..., 75:], place() @ Affine.translation(75, 0))
    rasterio.shutil.copy(folder / "BigTIFF.tif", folder / "virtual.vrt", driver="VRT")
    (folder / "cut.tif").write_bytes((folder / "12 bits.tif").read_bytes()[:400_000])
    (folder / "empty.tif").touch()
    (folder / "text.tif").write_text("<html>404</html>")
    write_raster(folder / "unplaced.tif", RGB, False, None)
    done = geofacade.batch(folder, folder / "out", workers=1, **stand_ins)
    return done.folder, done.villages.set_index("village")


@pytest.mark.parametrize("name", [*SOUND, "sheets", "virtual"])
def test_every_kind_of_raster_gives_its_roofs(county, name):
    assert county[1]["status"][name] == "done", county[1]["error"][name]
    found = [row["geometry"] for row in read(county[0] / f"{name}.gpkg")]
    assert_same(found, list(map(on_map, SOUND[name][0] if name in SOUND else HOUSES)), 0.88)


@pytest.mark.parametrize("name", SYSTEMS)
def test_areas_are_true_in_every_system_and_in_the_county(county, name):
    for path in (county[0] / f"{name}.gpkg", county[0] / "county.gpkg"):
        assert sorted(row["area_m2"] for row in read(path) if row["village"] == name) == pytest.approx([100, 300], 0.02)


def test_roofs_that_are_too_coarse_to_judge_are_not_counted_as_sound(county):
    assert county[1].loc["BigTIFF", ["damaged", "damage_m2"]].isna().all()
    assert county[1].loc["4 cm", ["damaged", "damage_m2"]].tolist() == [0, 0]


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_fails_alone_and_leaves_nothing(county, name):
    assert (county[1]["status"][name], (county[0] / f"{name}.gpkg").exists()) == ("failed", False)
    assert BROKEN[name] in county[1]["error"][name]


def test_a_county_with_no_buildings_has_every_field(tmp_path, stand_ins):
    done = geofacade.batch(write_village(tmp_path / "field.tif", houses=[], hole_m=0), tmp_path / "out", **stand_ins)
    assert (done.failed, list(done.villages["buildings"])) == ([], [0])
    layer = pyogrio.read_info(done.county, layer="buildings")
    assert (layer["features"], layer["crs"], list(layer["fields"])) == (0, UTM, list(BUILDINGS.fields))


def test_names_stay_text_and_files_stay_in_the_folder(tmp_path, stand_ins):
    names = [TEXT.replace('"', "'"), "=1+1", "../up", "..", "CON", "a", "A"]
    for number in range(len(names)):
        write_village(tmp_path / f"{number}.tif", number, houses=HOUSES[:1], hole_m=0)
    rows = "".join(f"{name},{number}.tif\n" for number, name in enumerate(names))
    (tmp_path / "list.csv").write_text(f"village,orthophoto\n{rows}", encoding="utf-8")
    done = geofacade.batch(tmp_path / "list.csv", tmp_path / "out", workers=1, **stand_ins)
    assert [row["village"] for row in read(done.county)] == names
    assert [path.parent for path in tmp_path.rglob("*.gpkg")] == [done.folder] * (len(names) + 1)
    assert "\n'=1+1," in done.summary.read_text(encoding="utf-8")


def test_files_in_use_keep_what_they_held(tmp_path, stand_ins, monkeypatch):
    def run(conf):
        return geofacade.batch(ortho, tmp_path / "out", conf=conf, workers=1, **stand_ins)

    monkeypatch.setattr(transaction, "LOCK_WAIT_S", 0.05)
    ortho = write_village(tmp_path / "a.tif")
    out = run(0.5).folder
    for name in ("a.gpkg", "county.gpkg"):
        before = read(shutil.copy(out / name, tmp_path))
        with contextlib.closing(sqlite3.connect(out / name)) as other:
            other.execute("BEGIN IMMEDIATE")
            if name == "a.gpkg":
                assert "locked" in run(0.6).villages["error"][0]
            else:
                with pytest.raises(OutputError, match="locked"):
                    run(0.6)
        assert read(out / name) == before


def test_a_village_that_cannot_be_read_for_a_lock_does_not_drop_out_of_the_county(tmp_path, stand_ins, monkeypatch):
    monkeypatch.setattr(transaction, "LOCK_WAIT_S", 0.05)
    for number, name in enumerate("ab"):
        write_village(tmp_path / f"in/{name}.tif", number)
    out = geofacade.batch(tmp_path / "in", tmp_path / "out", workers=1, **stand_ins).folder
    with contextlib.closing(sqlite3.connect(out / "a.gpkg")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(OutputError, match=r"a\.gpkg is locked"):
            geofacade.batch(tmp_path / "in", out, workers=1, **stand_ins)
    assert len(read(out / "county.gpkg")) == 6
