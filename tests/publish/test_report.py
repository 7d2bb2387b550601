import base64
import re

import cv2
import numpy as np
import pytest
from counties import HOUSES, TEXT
from editing import at, sql
from scenes import command, read

import geofacade
from geofacade import InputError
from geofacade.facades.files.palettes import usual_palettes


def test_the_report_in_a_browser_and_on_paper(village, tmp_path, visit):
    assert command("report", village, "-o", tmp_path / "report.html").returncode == 0
    page = visit(tmp_path / "report.html", (680, 900), offline=True)
    assert page.inner_text("h1") == f"Condition report: {TEXT}"
    text = page.inner_text("body")
    parts = ("2026-04-30", "2 of 3 flagged", "perhaps demolished\n\n007", f"SECRET {TEXT}", "Inside 20 °C", "EN 16096")
    assert [part for part in parts if part not in text] == []
    assert "Wind under 5 m/s: unknown" in text
    ranked = geofacade.refresh(village).sort_values("priority")
    assert page.locator("#priority a").all_inner_texts() == list(ranked["building_id"])
    sheets = {id_: page.locator(".sheet").nth(i) for i, id_ in enumerate(ranked["building_id"])}
    damaged, graded, walled = (sheets[at(village, house)["building_id"]] for house in HOUSES)
    assert re.search(r"Collapse\s+1[56]\.\d m²\s+\d+%\s+Not reviewed", damaged.inner_text())
    assert damaged.locator("svg path[stroke-dasharray]").count() == 2
    assert "Not reviewed" not in graded.inner_text()
    assert walled.locator("figure svg").count() == 2

    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")  # 680 pixels are A4 less its margins
    assert 3 <= len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) <= 6


def test_the_scale_beside_a_thermogram_is_true(village, tmp_path):
    html = geofacade.report(village, tmp_path / "report.html").read_text(encoding="utf-8")
    (svg,) = [each for each in re.findall(r"<svg.*?</svg>", html, re.DOTALL) if "°C" in each]
    high, *_, low = map(float, re.findall(r">(-?[\d.]+) °C<", svg))
    jpeg = base64.b64decode(re.search(r"base64,([^\"]+)", svg)[1])
    colour = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)[78:86, 200:300].mean(axis=(0, 1))
    level = np.abs(usual_palettes()["iron"] - colour).sum(axis=1).argmin()
    assert low + (high - low) * level / 255 == pytest.approx(6.14 + 2, abs=0.15)  # the drawn band


def test_in_chinese_and_with_only_what_is_reviewed(village, tmp_path):
    sql(village, "UPDATE facade_anomalies SET review = 'accepted' WHERE fid = 1")
    html = geofacade.report(village, tmp_path / "r.html", language="zh", reviewed_only=True).read_text(encoding="utf-8")
    assert (html.count('class="sheet"'), html.count(">未复核<"), "优先清单" in html) == (2, 0, True)
    assert read(village)[0]["building_id"] not in html
    with pytest.raises(InputError, match="print that page"):
        geofacade.report(village, tmp_path / "report.pdf")


def test_a_long_report_lists_every_building_and_says_that_only_the_first_have_sheets(village, tmp_path, monkeypatch):
    monkeypatch.setattr("geofacade.publish.report._MOST_SHEETS", 1)
    page = geofacade.report(village, tmp_path / "report.html").read_text(encoding="utf-8")
    assert [page.count(text) for text in ('class="sheet"', "#sheet-", "Only the first 1 ", 'class="wall"')] == [1] * 4
    assert all(id_ in page for (id_,) in sql(village, "SELECT building_id FROM buildings"))
