"""The timings of the commands that read a survey, on a small one, a town, and ten times a town."""

import shutil
import sqlite3
import time
from contextlib import closing

import geopandas
from tables import table

from geofacade.store.blobs import register_functions
from timing.runs import API, CLI, EVERY, PLUGIN, QGIS_PYTHON, Job, Target
from timing.surveys import survey


def _jobs(inputs, found):
    earlier, truth = shutil.copyfile(found, inputs.output("earlier.gpkg")), inputs.output("truth.gpkg")
    truth.unlink(missing_ok=True)
    labels = geopandas.read_file(found, layer="buildings", columns=["class"]).dropna()
    labels.set_geometry(labels.translate(0.3, 0.3)).to_file(truth)
    with closing(sqlite3.connect(earlier)) as connection, connection:
        register_functions(connection)
        for style in ("traditional", "modern"):
            chosen = "SELECT fid FROM buildings WHERE class = ? ORDER BY fid * 7919 % 1009 LIMIT 20"
            connection.execute(f"UPDATE buildings SET review = 'accepted' WHERE fid IN ({chosen})", [style])
    exports = {
        f"`export`, .{ending}": Job("export", [found], inputs.output(f"export.{ending}"), through=(CLI, API))
        for ending in ("geojson", "shp", "kml", "csv", "xlsx")
    }
    return {
        "`map`": Job("map", [found], inputs.output("map.html"), through=EVERY),
        "`report`": Job("report", [found], inputs.output("report.html"), through=EVERY),
        "`compare`": Job("compare", [earlier, found], inputs.output("changes.gpkg"), through=EVERY),
        **exports,
        "`refresh`": Job("refresh", [found], None, through=EVERY),
        "`learn`": Job("learn", [earlier], inputs.output("style.onnx"), through=EVERY),
        "`evaluate`": Job("evaluate", [found, truth], None, through=(CLI, API)),
    }


def _until_usable(page):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.fill("input[type=search]", "-0")
        tab.keyboard.press("Enter")
        tab.wait_for_selector(".gf-popup img")
        return time.perf_counter() - start


def readers(inputs):
    sizes, counts, others = [], [], {}
    for raster in (inputs.sample, inputs.large, inputs.huge):
        job = survey(inputs, raster)
        runs = {"`survey`": inputs.surveyed.get(raster) or job.run()}
        counts.append(int(runs["`survey`"].printed.split(": ")[1].split()[0].replace(",", "")))
        for name, reader in _jobs(inputs, job.output).items():
            runs[name] = reader.run()
            if raster == inputs.large:
                through = set(reader.through) - (set() if QGIS_PYTHON else {PLUGIN})
                others[name] = [f"{reader.run(each).seconds:.1f}" if each in through else "" for each in (API, PLUGIN)]
        sizes.append(runs)
        if shutil.which("chromium"):
            print(f"\n{counts[-1]:,} buildings: a popup opens {_until_usable(inputs.output('map.html')):.1f} s in")
    small, town, tenfold = sizes
    rows = [
        (name, *(f"{runs[name].seconds:.1f}" for runs in sizes), f"{run.peak_gb:.2f}", *others.get(name, ("", "")))
        for name, run in tenfold.items()
    ]
    headings = [f"{count:,} buildings" for count in counts]
    table(["Seconds", *headings, "Its peak GB", f"{API}, {counts[1]:,}", f"{PLUGIN}, {counts[1]:,}"], rows)
    slowest = max(runs[name].seconds / runs["`survey`"].seconds for runs in (small, town, tenfold) for name in others)
    growth = max(tenfold[name].seconds / town[name].seconds for name in others) * counts[1] / counts[2]
    yield Target("The slowest reader, at any size", slowest, "times its survey", most=1)
    yield Target("A reader's time for each building, at ten times as many", growth, "times as long", most=1.25)
