"""Time a batch beside its villages' pure analysis, and each reader beside the survey that fed it. See docs/speed.md."""

import argparse
import os
import shutil
import sys
import time
from pathlib import Path

import rasterio
from playwright.sync_api import sync_playwright
from rasterio.windows import Window
from speed import GEOFACADE, measure
from tables import table

import geofacade

SIDE_PX, COUNT = 1250, 50
API = "import sys, geofacade; geofacade.batch(*sys.argv[1:])"


def cut_villages(town, folder):
    folder.mkdir(parents=True)
    with rasterio.open(town) as source:
        across = source.width // SIDE_PX
        for number in range(COUNT):
            window = Window(number % across * SIDE_PX, number // across * 1100, SIDE_PX, SIDE_PX)
            place = {"width": SIDE_PX, "height": SIDE_PX, "transform": source.window_transform(window)}
            with rasterio.open(folder / f"{number}.tif", "w", **source.profile | place) as village:
                village.write(source.read(window=window))


def analysis_seconds(orthos, output):
    """Return the seconds of warm surveys on all cores, up to the moment at which each begins to save, and in all."""
    marks, analysis, whole = [], 0, 0
    for number, ortho in enumerate([orthos[0], *orthos]):
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        geofacade.survey(
            ortho,
            output,
            progress=lambda stage, done, _: (stage, done) == ("Saving", 0) and marks.append(time.perf_counter()),
        )
        if number:
            analysis, whole = analysis + marks[-1] - start, whole + time.perf_counter() - start
    return analysis, whole


def seconds_until_usable(page):
    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.fill("input[type=search]", "-0")
        tab.keyboard.press("Enter")
        tab.wait_for_selector(".gf-popup img")
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the villages and the results")
    work, town = parser.parse_args().work.resolve(), Path(os.environ["GEOFACADE_DATA"], "data/ortho/banepa.tif")
    villages, county, nothing = work / "villages", work / "county", work / "nothing"
    if not villages.exists():
        cut_villages(town, villages)
    analysis, whole = analysis_seconds(sorted(villages.iterdir()), work / "one.gpkg")
    times = {
        "Their analysis alone: models loaded, nothing saved": analysis,
        "`geofacade.survey()` in a warm loop": whole,
    }
    lines = {
        "`geofacade.batch()`": [sys.executable, "-c", API, villages, county],
        "`geofacade batch`": [*GEOFACADE, "batch", villages, "-o", county],
    }
    for name, line in lines.items():
        shutil.rmtree(county, ignore_errors=True)
        times[name] = measure(line, nothing)[0]
    times["The same again, with nothing changed"] = measure(line, nothing)[0]
    table(
        [f"{COUNT} villages", "Seconds", "Times the analysis"],
        [(name, f"{s:.1f}", f"{s / analysis:.2f}") for name, s in times.items()],
    )

    survey, earlier = work / "town.gpkg", work / "earlier.gpkg"
    rows = {"`survey`": measure([*GEOFACADE, "survey", town, "-o", survey], survey)}
    shutil.copyfile(survey, earlier)
    for name, ending, *more in (
        ("map", "html"),
        ("report", "htm"),
        ("compare", "gpkg", earlier),
        ("export", "shp"),
        ("export", "xlsx"),
    ):
        output = work / f"{name}.{ending}"
        rows[f"`{name}`" + f", .{ending}" * (name == "export")] = measure(
            [*GEOFACADE, name, *more, survey, "-o", output], output
        )
    first = rows["`survey`"][0]
    table(
        ["Banepa", "Seconds", "Times the survey"],
        [(name, f"{s:.1f}", f"{s / first:.2f}") for name, (s, _, _) in rows.items()],
    )
    print(f"From opening the map to a found building's popup: {seconds_until_usable(work / 'map.html'):.1f} s")


if __name__ == "__main__":
    main()
