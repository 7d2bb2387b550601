import csv
import json
from xml.etree import ElementTree

import openpyxl
import pyogrio
import pytest
import shapely
from counties import HOUSES, TEXT, write_village
from editing import edit
from pyproj import CRS
from scenes import UTM, assert_roofs, command, on_map, read

import geofacade
from geofacade import InputError


@pytest.mark.parametrize(
    ("name", "crs", "expected"),
    [
        ("a.geojson", None, "EPSG:4326"),
        ("a.geojson", "EPSG:3857", "EPSG:3857"),
        ("宏村 a!b.shp", None, UTM),
        ("a.shp", "epsg:4490", "EPSG:4490"),
        ("a.kml", None, "EPSG:4326"),
    ],
)
def test_outlines_and_text_come_back(village, tmp_path, name, crs, expected):
    for _ in range(2):
        path = geofacade.export(village, tmp_path / name, crs=crs).path
    for file in list(tmp_path.glob(f"{path.stem}.*")):
        file.rename(file.with_stem("plain"))
    frame = pyogrio.read_dataframe(path.with_stem("plain"))
    assert frame.crs.equals(CRS(expected), ignore_axis_order=True)
    assert_roofs(frame, HOUSES)
    assert set(frame["village"]) == {TEXT}
    assert sorted(frame["condition"])[0] == "CC1"  # the grade that was not yet refreshed
    assert list(frame["保护级" if name.endswith("shp") else "保护级别"].dropna()) == ["SECRET 省级"]
    assert frame["priority"].dtype.kind == "i"


def test_a_long_chinese_note_is_whole_in_a_shapefile(village, tmp_path):
    edit(village, HOUSES[0], note=(note := "屋脊 west 坍塌，" * 40))
    geofacade.export(village, tmp_path / "a.shp")
    row = read(tmp_path / "a.shp", "a")[0]
    assert "".join(value for name, value in row.items() if name.startswith("note")) == note
    assert (row["roof_cond"], (tmp_path / "a.cpg").read_text()) == ("CC3", "UTF-8")


def test_text_stays_text_in_spreadsheets_and_balloons(village, tmp_path):
    assert command("export", village, "-o", tmp_path / "a.csv", "--crs", UTM).returncode == 0
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        row = list(csv.DictReader(file))[1]
    assert (row["register_id"], row["assessor"], row["village"]) == ("'=1+1", "SECRET é", TEXT)
    assert on_map(HOUSES[1]).contains(shapely.Point(float(row["x"]), float(row["y"])))

    edit(village, HOUSES[0], note="<r>bell \x07</r>")
    geofacade.export(village, tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book.sheetnames == ["buildings", "roof_damage", "facade_anomalies", "register"]
    cells = {column[0].value: column[1:] for column in book["buildings"].columns}
    assert (cells["register_id"][1].value, cells["register_id"][1].data_type) == ("=1+1", "s")
    assert (cells["latitude"][0].value, cells["village"][0].value) == (pytest.approx(60, abs=0.01), TEXT)
    assert cells["note"][0].value.startswith("<r>bell")
    assert book["register"]["A3"].value == "007"

    geofacade.export(village, tmp_path / "a.kml")
    balloons = [each.text for each in ElementTree.parse(tmp_path / "a.kml").iterfind(".//{*}Placemark/{*}description")]
    assert all("&lt;img" in text and "<img" not in text for text in balloons)


def test_anomalies_keep_their_height(village, tmp_path):
    geofacade.export(village, tmp_path / "a.json", layer="Facade_Anomalies")
    features = json.loads((tmp_path / "a.json").read_text(encoding="utf-8"))["features"]
    heights = [row["height_m"] for row in read(village, "facade_anomalies")]
    assert [each["geometry"]["coordinates"][2] for each in features] == pytest.approx(heights)


@pytest.mark.parametrize("ending", ["geojson", "shp", "kml", "csv", "xlsx"])
@pytest.mark.filterwarnings("ignore:More than one layer")
def test_a_county_is_ranked_together_and_a_users_file_is_kept(tmp_path, stand_ins, ending):
    for number in range(2):
        geofacade.survey(write_village(tmp_path / f"{number}.tif", number), tmp_path / f"{number}.gpkg", **stand_ins)
    path = tmp_path / f"a.{ending}"
    assert geofacade.export(tmp_path, path, reviewed_only=True).counts == {"buildings": 0}
    geofacade.export(tmp_path, path)
    assert sorted(map(int, pyogrio.read_dataframe(path)["priority"])) == [1, 2, 3, 4, 5, 6]
    (tmp_path / f"mine.{ending}").write_text("id,lon,lat")
    with pytest.raises(InputError, match="left as it is"):
        geofacade.export(tmp_path, tmp_path / f"mine.{ending}")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.dxf", {}, r"\.geojson, \.shp"),
        ("a.kml", {"crs": "EPSG:3857"}, "always in WGS 84"),
        ("a.shp", {"crs": "Beijing something"}, "no coordinate system"),
        ("a.geojson", {"crs": "+proj=tmerc +lon_0=9.5 +ellps=GRS80"}, "cannot name"),
        ("a.shp", {"crs": "+proj=ortho +lon_0=-170 +lat_0=-60"}, "no place in"),
        ("a.csv", {"layer": "pictures"}, "one of buildings"),
    ],
)
def test_bad_options(village, tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        geofacade.export(village, tmp_path / name, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["village.gpkg"]
