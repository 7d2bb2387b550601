import json
import math
import re
import shutil
import tomllib
from pathlib import Path

import cv2
import folium
import numpy as np
import pytest
import shapely
from affine import Affine
from counties import HOUSES, TEXT, serving, write_village
from editing import edit, sql
from pyproj import Transformer
from scenes import EAST, GREEN, NORTH, RED, UTM, on_map, paint_grid, read, write_polygons, write_raster

import geofacade
from geofacade import GeofacadeWarning, InputError

TO_DEGREES = Transformer.from_crs(UTM, 4326, always_xy=True).transform
MAP = "Object.values(window).find((each) => each instanceof L.Map)"


def data_of(page):
    return json.loads(re.search(r'application/json" id="\w+">(.*?)</script>', page.read_text(encoding="utf-8"))[1])


def on_screen(page, point):
    lon, lat = TO_DEGREES(*on_map(point).coords[0])
    spot = page.evaluate(f"{MAP}.latLngToContainerPoint([{lat}, {lon}])")
    return spot["x"], spot["y"]


def colour_at(page, point):
    page.wait_for_function("[...document.querySelectorAll('.leaflet-tile')].every((e) => e.style.opacity === '1')")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    x, y = on_screen(page, point)
    return cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR_RGB)[round(y), round(x)].tolist()


def popup(page):
    page.wait_for_function("document.querySelectorAll('.gf-popup').length === 1")
    page.wait_for_function("[...document.querySelectorAll('.gf-popup img')].every((each) => each.naturalWidth)")
    return page.locator(".gf-popup")


def test_on_a_desktop_from_disk(village, tmp_path, visit):
    geofacade.map(village, tmp_path / "宏村 #1?.html", title=TEXT, attribution=TEXT)
    page = visit(tmp_path / "宏村 #1?.html", offline=True)
    assert (page.title(), page.inner_text("h1")) == (TEXT, TEXT)
    assert TEXT in page.inner_text(".leaflet-control-attribution")
    assert page.inner_text(".leaflet-control-scale").endswith(" m")
    assert "CC3 major symptoms" in page.inner_text(".gf-legend")
    page.get_by_label("Colour by roof style").check()
    assert "CC3" not in page.inner_text(".gf-legend")

    page.get_by_label("Buildings").uncheck()
    assert colour_at(page, shapely.Point(25.5, 12)) == pytest.approx(RED, abs=20)
    assert colour_at(page, shapely.Point(24.5, 12)) == pytest.approx(GREEN, abs=20)
    page.get_by_label("Buildings").check()

    anomaly = read(village, "facade_anomalies")[-1]["geometry"]
    page.fill("input[type=search]", "=1+")
    page.keyboard.press("Enter")
    assert all(part in popup(page).inner_text() for part in ("CC1 minor", "Reviewed", "=1+1", TEXT))
    page.evaluate(
        f"void {MAP}.closePopup().setView({list(TO_DEGREES(EAST + 20, NORTH - 20))[::-1]}, 20, {{animate: false}})"
    )
    page.wait_for_function("!document.querySelector('.gf-popup')")
    page.mouse.click(*on_screen(page, shapely.Point(anomaly.x - EAST, NORTH - anomaly.y)))
    assert re.search(r"Wall facing 180°.*m², [+-]\d\.\d K\s*Not reviewed", popup(page).inner_text(), re.DOTALL)
    assert popup(page).locator("img").count() == 1


def test_on_a_phone_from_a_web_server_in_chinese(village, tmp_path, visit):
    geofacade.map(village, tmp_path / "site/index.html", language="zh_CN", title="宏村")
    with serving(tmp_path / "site") as (address, _):
        page = visit(f"{address}/index.html", (360, 640), is_mobile=True, has_touch=True)
        page.touchscreen.tap(*on_screen(page, HOUSES[0].centroid))
        assert re.search(r"坍塌, 1[56]\.\d m²\s*未复核.*CC3 严重病害", popup(page).inner_text(), re.DOTALL)
        page.wait_for_function(f"!{MAP}._panAnim?._inProgress")
        boxes = [
            page.locator(name).bounding_box() for name in (".gf-head", ".leaflet-control-layers", ".leaflet-popup")
        ]
        head, layers, shown = (shapely.box(b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]) for b in boxes)
        assert shapely.box(0, 0, 360, 640).contains(head | layers | shown)
        assert (head & layers).area == (head & shown).area == 0
        page.wait_for_load_state("networkidle")


def test_a_planner_adds_to_the_map_and_saves_it_elsewhere(village, tmp_path, visit):
    made = geofacade.map(village)
    assert isinstance(made, folium.Map)
    folium.Marker(TO_DEGREES(EAST + 45, NORTH - 20)[::-1], popup="Town hall").add_to(made)
    for name in ("first.html", "site/second.html", "site/second.html"):
        made.save(tmp_path / name)
    shutil.rmtree(tmp_path / "first_files")
    page = visit(tmp_path / "site/second.html", offline=True)
    assert colour_at(page, shapely.Point(50, 30)) == pytest.approx(GREEN, abs=20)
    page.click(".leaflet-marker-icon")
    assert "Town hall" in page.inner_text(".leaflet-popup")
    assert page.evaluate("document.querySelector('.leaflet-marker-icon').naturalWidth") == 25


def test_a_real_town(real_data, tmp_path, visit):
    buildings = geofacade.survey(real_data / "data/ortho/banepa.tif", tmp_path / "town.gpkg")
    geofacade.map(tmp_path / "town.gpkg", tmp_path / "town.html")
    page = visit(tmp_path / "town.html", offline=True)
    count = (
        f"Object.values({MAP}._layers).filter((each) => each instanceof L.Polygon && each.options.interactive).length"
    )
    assert page.evaluate(count) == len(buildings) > 3000
    page.fill("input[type=search]", buildings["building_id"].iloc[2000].lower())
    page.keyboard.press("Enter")
    assert buildings["building_id"].iloc[2000] in popup(page).inner_text()
    assert page.evaluate(count) < len(buildings) / 2
    assert max(map(int, data_of(tmp_path / "town.html")["imagery"][0]["levels"])) == 19  # 13 cm a pixel


def test_private_things_stay_out_unless_asked_for(village, tmp_path):
    before = village.read_bytes()
    geofacade.map(village, tmp_path / "site/map.html")
    everything = b"".join(path.read_bytes() for path in (tmp_path / "site").rglob("*") if path.is_file())
    assert [word for word in (b"SECRET", b"private-folder", b"mrs-wang", bytes(tmp_path)) if word in everything] == []
    assert village.read_bytes() == before
    geofacade.map(village, tmp_path / "site/map.html", fields="Note, 保护级别")
    data = data_of(tmp_path / "site/map.html")
    assert data["labels"] == ["Note", "保护级别"]
    assert [f"SECRET {TEXT}", "SECRET 省级"] in [each["values"] for each in data["buildings"]]
    with pytest.raises(InputError, match=r"'notes'.*assessor"):
        geofacade.map(village, fields="notes")


def test_reviewed_only_calls_no_doubtful_roof_sound_and_leaves_no_old_picture(village, tmp_path):
    page = tmp_path / "map.html"
    geofacade.map(village, page)
    edit(village, HOUSES[0], review="accepted")
    geofacade.map(village, page, reviewed_only=True, fields=["condition"])
    data = data_of(page)
    assert [each["values"] for each in data["buildings"]] == [["CC1 minor symptoms"], ["Not assessed"]]
    assert (data["walls"], sum(pack.read_text().count("<svg") for pack in tmp_path.glob("map_files/pictures/*"))) == (
        [],
        2,
    )
    sql(village, "UPDATE roof_damage SET review = 'Accepted '")
    edit(village, HOUSES[1], review="rejected")
    geofacade.map(village, page, reviewed_only=True, fields=["condition", "priority"])
    assert [each["values"] for each in data_of(page)["buildings"]] == [["CC3 major symptoms", "1"]]


def test_many_villages_and_imagery_that_has_moved(tmp_path, stand_ins, visit):
    for number, crs in enumerate((UTM, "EPSG:25832")):
        write_village(tmp_path / f"in/{number}.tif", 200 * number, hole_m=2, crs=crs)
    done, page = geofacade.batch(tmp_path / "in", tmp_path / "out", workers=1, **stand_ins), tmp_path / "map.html"
    for source in (done.folder, done.county, list(done.folder.glob("*.gpkg"))):
        geofacade.map(source, page)
        assert [len(data_of(page)[name]) for name in ("buildings", "imagery", "villages")] == [6, 2, 2]
    county = visit(page)
    county.get_by_text("1", exact=True).click()  # its name, 200 km from the other's
    county.wait_for_selector(".leaflet-tile-loaded[width='512']", state="attached")
    (tmp_path / "in").rename(tmp_path / "moved")
    with pytest.warns(GeofacadeWarning, match=r"0\.tif and 1 more was not found.*--ortho"):
        geofacade.map(done.folder, page)
    geofacade.map(done.folder, page, ortho=tmp_path / "moved")
    assert len(data_of(page)["imagery"]) == 2
    with pytest.raises(InputError, match="none of the surveyed ground"):
        geofacade.map(done.folder / "0.gpkg", page, ortho=tmp_path / "moved/1.tif")


@pytest.mark.parametrize("turn", [0, 30])
def test_tiles_are_sharp_and_in_place_a_kilometre_from_the_middle(tmp_path, stand_ins, turn):
    roofs = [shapely.box(x, -60, x + 10, 10) for x in (10, 1900)]
    transform = Affine.translation(EAST, NORTH + 20) @ Affine.rotation(turn) @ Affine.scale(0.2, -0.2)
    roofs = [shapely.affinity.rotate(on_map(roof), turn, (EAST, NORTH + 20)) for roof in roofs]
    ortho = write_raster(tmp_path / "long.tif", paint_grid(roofs, transform, (300, 10_000)), transform)
    geofacade.survey(ortho, tmp_path / "long.gpkg", **stand_ins)
    geofacade.map(tmp_path / "long.gpkg", tmp_path / "map.html")
    zoom = max(int(path.name) for path in tmp_path.glob("map_files/tiles/0/*"))
    assert 40_075_017 * math.cos(math.radians(60)) / 512 / 2**zoom <= 0.2

    def redness(x, y):
        east, north = Transformer.from_crs(UTM, 3857, always_xy=True).transform(*transform @ (x / 0.2, y / 0.2))
        column, row = (int((0.5 + side / 40_075_016.686) * 512 * 2**zoom) for side in (east, -north))
        (tile,) = tmp_path.glob(f"map_files/tiles/0/{zoom}/{column // 512}_{row // 512}.jpg")
        return int(cv2.imread(str(tile))[row % 512, column % 512, 2])

    assert [redness(x + step, 15) > 135 for x in (10, 1900) for step in (-0.25, 0.25)] == [False, True] * 2


def test_ground_that_was_not_surveyed_is_neither_shown_nor_in_the_tiles(tmp_path, stand_ins, visit):
    area = write_polygons(tmp_path / "area.gpkg", [shapely.box(40, 0, 60, 40)])
    geofacade.survey(write_village(tmp_path / "a.tif"), tmp_path / "a.gpkg", area=area, **stand_ins)
    geofacade.map(tmp_path / "a.gpkg", tmp_path / "map.html")
    page = visit(tmp_path / "map.html", offline=True)
    assert colour_at(page, shapely.Point(41, 12)) == pytest.approx(GREEN, abs=20)
    assert colour_at(page, shapely.Point(38, 12)) == [0xE8, 0xE6, 0xE1]
    assert max(cv2.imread(str(tile))[..., 2].max() for tile in tmp_path.rglob("*.jpg")) < 150  # no red roof


@pytest.mark.parametrize("lacking", [None, b"GP\x00\x11" + bytes(4) + shapely.Point().wkb], ids=["null", "empty"])
def test_an_anomaly_without_a_point_is_listed_and_not_drawn(village, tmp_path, visit, lacking):
    sql(village, "UPDATE facade_anomalies SET geom = ? WHERE fid = 1", lacking)
    with pytest.warns(GeofacadeWarning, match="1 facade anomalies have no place"):
        geofacade.map(village, tmp_path / "map.html")
    (wall,) = data_of(tmp_path / "map.html")["walls"]
    assert [bool(each["at"]) for each in wall["anomalies"]] == [False, True, True]
    markers = f"Object.values({MAP}._layers).filter((each) => each instanceof L.CircleMarker).length"
    assert visit(tmp_path / "map.html").evaluate(markers) == 2
    for ending in ("csv", "xlsx", "kml", "shp", "geojson"):
        assert geofacade.export(village, tmp_path / f"a.{ending}", layer="facade_anomalies").counts == {
            "facade_anomalies": 3
        }


def test_outputs_that_are_something_else_are_refused(village, tmp_path):
    (tmp_path / "mine.html").write_text("<p>mine")
    (tmp_path / "saved_files").mkdir()
    for name, cause in (("mine.html", "not a page"), ("saved.html", "not the folder"), ("village.gpkg", r"\.html")):
        with pytest.raises(InputError, match=cause):
            geofacade.map(village, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.html", "saved_files", "village.gpkg"]


def test_nothing_found_is_still_a_map_and_a_report(tmp_path, stand_ins, visit):
    geofacade.survey(write_village(tmp_path / "field.tif", houses=[], hole_m=0), tmp_path / "a.gpkg", **stand_ins)
    geofacade.map(tmp_path / "a.gpkg", tmp_path / "map.html")
    assert colour_at(visit(tmp_path / "map.html"), shapely.Point(30, 20)) == pytest.approx(GREEN, abs=20)
    assert "No building shows" in visit(geofacade.report(tmp_path / "a.gpkg", tmp_path / "r.html")).inner_text("body")


def test_translations(village, tmp_path):
    def shape(language):
        tables = tomllib.loads(
            (Path(geofacade.__file__).parent / f"publish/locales/{language}.toml").read_text("utf-8")
        )
        del tables["language"]
        return {(a, b): sorted(re.findall(r"\$\{?([a-z_]+)", text)) for a in tables for b, text in tables[a].items()}

    assert shape("zh") == shape("en")
    (tmp_path / "fr.toml").write_text('language = "fr"\n[map]\nlegend = "Légende"', encoding="utf-8-sig")
    geofacade.map(village, tmp_path / "map.html", language=str(tmp_path / "fr.toml"))
    assert [data_of(tmp_path / "map.html")["words"][key] for key in ("legend", "layers")] == ["Légende", "Layers"]
    with pytest.raises(InputError, match="en, zh"):
        geofacade.map(village, language="klingon")
