import csv
import datetime
import json
import subprocess

import geopandas
import openpyxl
import pytest
import shapely
from damage_scenes import street, write_scene
from editing import at, draw, edit, sql
from scenes import ROOFS, UTM, command, on_map, read, write_polygons
from shapely import affinity

import geofacade
from geofacade import GeofacadeWarning, InputError

SQUARE, COURTYARD, RANGE, ELL, TURNED = ROOFS
# On a roof, in a courtyard, at a door, on open ground, and beyond the imagery.
PLACES = {"007": (15, 15), "B 2": (100, 75), "祠-3": (138, 25), "D4": (60, 30), "E5": (900, 30)}
STATUSES = {"007": "matched", "B 2": "matched", "祠-3": "matched", "D4": "not_found", "E5": "not_seen"}
LINKS = ["007", "B 2", None, "祠-3", None]


@pytest.fixture
def survey(ortho, stand_in, out):
    return lambda register=None, **options: geofacade.survey(
        options.pop("ortho", ortho), out, building_model=stand_in, register=register, **options
    )


def points(path, places=PLACES, crs=UTM, **fields):
    return write_polygons(path, [shapely.Point(xy) for xy in places.values()], crs, **{"id": list(places), **fields})


def coordinates(crs="EPSG:4326"):
    places = geopandas.GeoSeries([on_map(shapely.Point(xy)) for xy in PLACES.values()], crs=UTM).to_crs(crs)
    return list(zip(PLACES, places.x, places.y, strict=True))


def table(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def statuses(out):
    return {row["register_id"]: row["status"] for row in read(out, "register")}


def links(out):
    return [at(out, roof)["register_id"] for roof in ROOFS]


def angle(degrees, side):
    return f"{int(degrees)}°{int(degrees * 60) % 60}′{degrees * 3600 % 60:.3f}″{side}"


def workbook(path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("名录")
    for row in (["Listed houses"], [], ["ID", "经度", "纬度"], *coordinates()):
        sheet.append(row)
    sheet["A4"], sheet["A4"].number_format = 7, "000"
    book.save(path)
    return path


FORMS = {
    "gpkg": lambda f: points(f / "a.gpkg", crs="EPSG:3857"),
    "shp": lambda f: points(f / "a.shp", crs="EPSG:25833"),
    "geojson": lambda f: points(f / "a.geojson", crs="EPSG:4326"),
    "xlsx": lambda f: workbook(f / "a.xlsx"),
    "csv": lambda f: table(f / "a.csv", [("id", "lon", "lat"), *coordinates()]),
    "x and y": lambda f: table(f / "a.csv", [("No.", "X", "Y"), *coordinates(UTM)]),
    "x for north": lambda f: table(f / "a.csv", [("编号", "Y坐标", "X坐标"), *coordinates(UTM)]),
    "x and y in degrees": lambda f: table(f / "a.txt", [("id", "x", "y"), *coordinates()], delimiter="\t"),
    "wkt": lambda f: table(f / "a.csv", [("id", "WKT"), *((n, f"POINT ({x} {y})") for n, x, y in coordinates())]),
    "seconds": lambda f: table(
        f / "a.csv", [("id", "Lat", "Long"), *((n, angle(y, "N"), angle(x, "E")) for n, x, y in coordinates())]
    ),
    "as Excel saves it": lambda f: table(
        f / "A.CSV",
        [
            ["Listed houses, 2026"],
            [],
            (" Id ", "Easting (m)", "Northing (m)", ""),
            *(
                (n, *(f"{v:_.2f}".replace(".", ",").replace("_", ".") for v in (x, y)), "")
                for n, x, y in coordinates(UTM)
            ),
            ("", "", "", ""),
            ("Total: 5", "", "", ""),
        ],
        "utf-8-sig",
        delimiter=";",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_links(tmp_path, survey, out, form):
    survey(FORMS[form](tmp_path))
    assert (statuses(out), links(out)) == (STATUSES, LINKS)
    entries = read(out, "register")
    assert [row["building_id"] for row in entries[:3]] == [at(out, r)["building_id"] for r in (SQUARE, COURTYARD, ELL)]
    assert [row["distance_m"] for row in entries[:3]] == pytest.approx([0, 0, 2], abs=0.3)


def test_a_table_in_another_crs_needs_its_name(tmp_path, survey, out):
    path = table(tmp_path / "a.csv", [("id", "x", "y"), *coordinates("EPSG:3857")])
    with pytest.raises(InputError, match="--register-crs"):
        survey(path)
    survey(path, register_crs="epsg:3857")
    assert statuses(out) == STATUSES


def test_attributes_keep_their_names_types_and_text(tmp_path, qgis_python, survey, out):
    fields = {
        "Année": [1790, 1850, 1900, 1910, 1920],
        'o"wner; DROP': ["=1+1", "</script>", None, "", "x"],
        "Status": list("abcde"),
        "listed": [datetime.datetime(2001, 2, 3)] * 5,
    }
    survey(points(tmp_path / "a.gpkg", **fields), id_field="ID")
    first, second, *_ = read(out, "register")
    assert [first[name] for name in ("Année", 'o"wner; DROP', "Status_2", "listed")] == [
        1790,
        "=1+1",
        "a",
        "2001-02-03",
    ]
    assert (second['o"wner; DROP'], second["status"]) == ("</script>", "matched")
    done = subprocess.run([qgis_python, "-m", "osgeo_utils.samples.validate_gpkg", out], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_outlines_are_matched_across_a_shift(tmp_path, survey, out):
    houses = street()
    drawn = [affinity.translate(house, 3.5, -1) for house in houses]
    register = write_polygons(tmp_path / "a.gpkg", drawn, ref=range(len(houses)))
    survey(register, ortho=write_scene(tmp_path / "a.tif", houses[:9] + houses[10:], size_m=(70, 50)))
    assert [at(out, house)["register_id"] for n, house in enumerate(houses) if n != 9] == [
        str(n) for n in range(24) if n != 9
    ]
    assert [id_ for id_, status in statuses(out).items() if status != "matched"] == ["9"]


def test_a_plot_takes_all_its_buildings_and_a_terrace_all_its_entries(tmp_path, survey, out):
    shapes = [shapely.box(5, 5, 60, 85), shapely.box(20, 120, 30, 130), shapely.box(30, 120, 40, 130)]
    survey(write_polygons(tmp_path / "a.gpkg", shapes, id=["plot", "1", "2"]))
    assert links(out) == ["plot", None, "1; 2", None, "plot"]


def test_a_point_beside_another_entrys_house_and_a_repeated_id(tmp_path, survey, out):
    shapes = [shapely.Point(xy) for xy in ((15, 15), (22, 15), (145, 25), (60, 30))]
    survey(write_polygons(tmp_path / "a.gpkg", shapes, id=["A", "gone", "farm", "farm"]))
    assert [row["status"] for row in read(out, "register")] == ["matched", "not_found", "matched", "not_found"]


def test_a_listed_house_under_tin_leads(tmp_path, stand_ins, out):
    houses = [affinity.translate(SQUARE, 15 * n) for n in range(4)]
    marks = [("addition", affinity.translate(shapely.box(12, 12, 15, 15 + n), 15 * n)) for n in range(2)]
    register = points(tmp_path / "a.gpkg", {"tin": (15, 15), "sound": (60, 15)})
    geofacade.survey(write_scene(tmp_path / "a.tif", houses, marks, (80, 30)), out, register=register, **stand_ins)
    for house, style in zip(houses, ("modern", "traditional", "traditional", "modern"), strict=True):
        edit(out, house, **{"class": style})
    geofacade.refresh(out)
    assert [at(out, house)["priority"] for house in houses] == [1, 2, 4, 3]


def test_links_are_no_edits_and_follow_a_new_register(tmp_path, survey, out):
    survey(points(tmp_path / "a.gpkg"))
    for _ in range(2):
        survey()
    assert (statuses(out), links(out)) == (STATUSES, LINKS)
    assert {row["run_id"] for row in read(out)} == {read(out, "runs")[-1]["run_id"]}
    survey(points(tmp_path / "b.gpkg", {"007": (100, 125)}))
    assert (statuses(out), links(out)) == ({"007": "matched"}, [None, None, "007", None, None])


def test_what_officers_do_to_links_and_entries_stays(tmp_path, survey, out):
    register = points(tmp_path / "a.gpkg")
    survey(register)
    edit(out, SQUARE, register_id=None)
    edit(out, RANGE, register_id="e5 ")
    edit(out, COURTYARD, review="rejected")
    draw(out, shapely.box(55, 25, 65, 35))
    sql(out, "UPDATE register SET note = 'Visited' WHERE register_id = '祠-3'")
    wanted = STATUSES | {"007": "not_found", "B 2": "not_found", "D4": "matched", "E5": "matched"}
    geofacade.refresh(out)
    assert statuses(out) == wanted
    survey(register)
    assert (statuses(out), len(read(out, "register"))) == (wanted, 5)
    assert [row["note"] for row in read(out, "register") if row["note"]] == ["Visited"]


def test_entries_with_no_place_and_a_register_of_the_next_village(tmp_path, survey, out):
    path = table(tmp_path / "a.csv", [("id", "lon", "lat"), ("A", "", ""), ("B", 0, 0), coordinates()[-1]])
    with pytest.warns(GeofacadeWarning) as warned:
        survey(path)
    assert ["2 entries" in str(each.message) or "nearest is 700 m" in str(each.message) for each in warned].count(
        True
    ) == 2
    assert statuses(out) == dict.fromkeys(("A", "B", "E5"), "not_seen")


def test_the_command_reports_each_status(tmp_path, ortho, stand_in, out):
    register = points(tmp_path / "a.gpkg", PLACES | {"\x1b[2J": (70, 30)})
    text = command("survey", ortho, "-o", out, "--building-model", stand_in, "--register", register).stdout
    assert "matched: 3, not found: 2, not seen: 1\n  Not found, perhaps demolished: D4,  [2J" in text
    result = json.loads(command("refresh", out, "--json").stdout)
    assert (result["register"]["matched"], result["not_found"]) == (3, ["D4", "\x1b[2J"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no columns of coordinates"),
        ("id,address\n1,Here", "no columns of coordinates"),
        ("id,lon,lat\n", "no entry with a place"),
        ("house,lon,lat\n1,9.001,60", "--id-field, from: house, lon, lat"),
        ("id,lon,lat\n1,9.001,60\n\n,9.001,60", "Row 4 .* has no id"),
        ("id,lon,lat\n1,9.001,sixty", "Row 2 .* '9.001' and 'sixty'"),
        ("id,lon,lat\n1,9,001,59,999", "Row 2 .* more cells"),
        ("id,lon,lat\n1,9.001,59.9995\n2,9.002,59.9995\n3,59.9995,9.001", "Row 4 .* other way round"),
        ("id,lon,lat\n1,118.5,24.7", "within 100 km"),
        ('id,lon,lat,name\n1,9.001,60,"Mill\n2,9.001,60,Barn', "Check its quotes"),
        ("id,lon,lat\n祠堂,9.001,60".encode("gbk"), "UTF-8"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, survey, out, content, cause):
    (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=cause):
        survey(tmp_path / "a.csv")
    assert not out.exists()


def test_bad_options_and_files_are_refused(tmp_path, survey, out):
    good = points(tmp_path / "a.shp")
    (tmp_path / "a.xlsx").write_text("not a workbook")
    for options, cause in [
        ({"id_field": "id"}, "Give --register too"),
        ({"register": good, "id_field": "name"}, "no field 'name'"),
        ({"register": good, "register_crs": "EPSG:44"}, "--register-crs is 'EPSG:44'"),
        ({"register": tmp_path / "none.csv"}, "does not exist"),
        ({"register": tmp_path / "a.xlsx"}, "cannot be read"),
    ]:
        with pytest.raises(InputError, match=cause):
            survey(**options)
    good.with_suffix(".prj").unlink()
    with pytest.raises(InputError, match="no coordinate system"):
        survey(good)
    assert not out.exists()
