import datetime
import re
from dataclasses import replace

import openpyxl
import pytest
from counties import statuses, write_village
from scenes import EAST, NORTH, read
from walls import wall, write_tiff

import geofacade
from geofacade import GeofacadeWarning, InputError
from geofacade.jobs.batching.lists import in_list

# ruff: noqa: E501
CLEAN = (
    "village,orthophoto,date,pictures,pixel_size\nAlder,flights/a.tif,2026-04-30,w.tif,0.01\n宏村,flights/b.tif,,,\n"
)
SAVED = {
    "semicolons": "village;orthophoto;date;pictures;pixel_size\nAlder;flights/a.tif;2026/4/30;w.tif;0,01\n宏村;flights/b.tif\n",
    "title and empty rows": "Flights of 2026,,\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "other case": CLEAN.replace("village,orthophoto", " VILLAGE ,Ortho photo").replace(
        "flights/a.tif", "Flights/A.TIF"
    ),
    "units in headings": CLEAN.replace("pixel_size", "Pixel size (m)").replace("pictures", "Façade pictures"),
    "Chinese headings": CLEAN.replace("village,orthophoto,date", "村名,正射影像,航拍日期").replace(
        "2026-04-30", "2026年4月30日"
    ),
    "Excel": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("2026-04-30", "2026-04-30 00:00"),
    "backslashes": CLEAN.replace("flights/", ".\\flights\\"),
    "another computer": CLEAN.replace("flights/a.tif", '"""D:\\Survey\\flights\\a.tif"""').replace(
        "flights/b", "\\\\nas\\x\\flights\\b"
    ),
    "merged cells": CLEAN.replace(",w.tif,0.01\n", ",,\n,,,w.tif,0.01\n"),
    "walls below": CLEAN.replace(",w.tif,0.01\n", ",-,n/a\n") + "alder,,,w.tif,0.01\n",
    "a local date and a total": CLEAN.replace("2026-04-30", "30/04/2026") + "Total,,,,0.01",
    "a repeated row": CLEAN + CLEAN.splitlines()[1],
}


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "flights").mkdir()
    for name in ("flights/a.tif", "flights/b.tif", "w.tif"):
        (tmp_path / name).touch()

    def listed(text):
        (tmp_path / "list.csv").write_text(text, encoding="utf-8", newline="")
        return in_list(tmp_path / "list.csv")

    return listed


def test_a_clean_list(listed, tmp_path):
    first, second = listed(CLEAN)
    assert (first.name, first.ortho) == ("Alder", tmp_path / "flights/a.tif")
    assert first.options == {"date": datetime.date(2026, 4, 30)}
    assert [(each.pictures, each.options) for each in first.walls] == [((tmp_path / "w.tif",), {"pixel_size": 0.01})]
    assert (second.name, second.walls, second.error) == ("宏村", {}, None)


@pytest.mark.parametrize("how", SAVED)
def test_a_list_as_people_save_it(listed, how):
    saved, clean = ([replace(each, mark=each.mark.lower()) for each in listed(text)] for text in (SAVED[how], CLEAN))
    assert saved == clean


def test_a_workbook(listed, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("flights")
    rows = [["Alder", "flights\\a.tif", datetime.datetime(2026, 4, 30), "w.tif", 0.01], ["宏村", "flights\\b.tif"]]
    for row in [["Flights"], [], CLEAN.splitlines()[0].split(","), *rows]:
        sheet.append(row)
    book.save(tmp_path / "list.xlsx")
    assert in_list(tmp_path / "list.xlsx") == listed(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2026-04-30", "04/05/2026", "Row 2 .* year, month and day"),
        ("0.01", "1 cm", "Row 2 .* pixel_size is '1 cm'"),
        ("flights/a.tif,2026-04-30,w.tif,0.01", "", "no orthophoto"),
    ],
)
def test_a_bad_row_fails_its_own_village(listed, old, new, cause):
    first, second = listed(CLEAN.replace(old, new))
    assert second.error is None
    assert re.search(cause, first.error)


def test_bad_headings_are_named(listed):
    with pytest.raises(InputError, match="no heading"):
        listed("Alder,flights/a.tif\n")
    with pytest.raises(InputError, match="two columns"):
        listed(CLEAN.replace("date", "orthophoto"))
    with pytest.warns(GeofacadeWarning, match="'conditons'"):
        listed(CLEAN.replace("date", "conditons"))


def test_walls_are_examined_and_a_corrected_row_replaces_its_own(tmp_path, stand_ins):
    for number, name in enumerate(("a", "b")):
        write_village(tmp_path / f"{name}.tif", number)
    write_tiff(tmp_path / "w.tif", wall())

    def run(south_m, picture="w.tif"):
        foot = f"{EAST + 5},{NORTH - south_m},{EAST + 15},{NORTH - south_m}"
        rows = f"Twin;a.tif;{picture};{foot};0,01;Heating\nTwin;b.tif\n"
        (tmp_path / "list.csv").write_text("village;orthophoto;pictures;wall;pixel size;conditions\n" + rows)
        return geofacade.batch(tmp_path / "list.csv", tmp_path / "out", workers=1, **stand_ins)

    done = run(15)
    assert list(done.villages["file"]) == ["Twin.gpkg", "Twin-2.gpkg"]
    count = done.villages["facade_anomalies"][0]
    assert count == len(read(done.county, "facade_anomalies")) >= 2
    assert statuses(run(15)) == {"Twin": "skipped"}
    assert list(run(34).villages["status"]) == ["done", "skipped"]
    assert [row["geometry"].y for row in read(done.folder / "Twin.gpkg", "facade_anomalies")] == [NORTH - 34] * count
    assert len(read(done.folder / "Twin.gpkg", "facades")) == len(read(done.folder / "Twin.gpkg", "runs")) - 2 == 1
    failed = run(34, "lost.tif").villages
    assert (failed["status"][0], failed["facade_anomalies"][0]) == ("failed", count)
