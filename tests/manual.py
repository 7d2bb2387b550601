"""The manual's examples, and a folder with the files that they name. As a script, it runs some and reports on each."""

import io
import json
import os
import re
import shlex
import shutil
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("*_data/README.md")])
_NEEDS_MORE = re.compile(r"training_data/|\$|--scheduler|imagenet|https?://")  # hours, a cluster or the network
_TRAINED = ("buildings", "objects")  # one of our networks and one of Ultralytics', for one step each


def examples(page):
    """Return a page's Python programs as text, and its commands as lists of words."""
    found = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.M):
        lines = [] if language == "python" else re.findall(r"(?:^|\.venv/bin/)geofacade (.*)", block, re.M)
        found += [block] if language == "python" else [shlex.split(line, comments=True) for line in lines]
    return found


def write_samples(folder, real_data):
    """Fill a folder with every file that an example may name."""
    import geopandas
    import openpyxl
    import shapely
    from editing import sql
    from frames import SIZE, along, write_frames
    from label_files import write_pictures
    from scenes import SAMPLE

    import geofacade

    (folder / "orthophotos").mkdir()
    for name in ("village", "next", "2027", "county", "orthophotos/village"):
        shutil.copy(SAMPLE / "village.tif", folder / f"{name}.tif")
    shutil.copy(SAMPLE / "facade.tif", folder / "mosaic.tif")
    shutil.copy(real_data / "data/thermal/flir/a645sc-wall.jpg", folder / "wall.jpg")
    shutil.copy(real_data / "models/stock-yolov8n-seg.pt", folder / "best.pt")
    truth = geopandas.read_file(SAMPLE / "village.buildings.geojson").to_crs(32650)
    truth.to_file(folder / "truth.gpkg")
    truth.rename(columns={"class": "roof"}).to_file(folder / "houses.shp")
    whole = {"name": ["Hongcun"], "geometry": [shapely.box(*truth.total_bounds)]}
    geopandas.GeoDataFrame(whole, crs=truth.crs).to_file(folder / "boundaries.gpkg")
    for name, rows in {
        "villages": [["village", "orthophoto"], ["Xidi", "village.tif"]],
        "listed": [["List no.", "x", "y"], ["R-17", 700020, 2679867]],
    }.items():
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(folder / f"{name}.xlsx")
    geofacade.survey(
        folder / "village.tif", folder / "village.gpkg", register=folder / "listed.xlsx", id_field="List no."
    )
    sql(folder / "village.gpkg", "UPDATE buildings SET review = 'accepted'")
    geofacade.batch(folder / "orthophotos", folder / "county", workers=1)
    for year in (2025, 2026):
        shutil.copy(folder / "village.gpkg", folder / f"{year}.gpkg")
        shutil.copytree(folder / "county", folder / f"county-{year}")
    shutil.copytree(write_pictures(folder / "photos", "labelme", 12), folder / "runs/predict")
    cameras, points, rows = along(4, step_m=1.5), [(2, 1), (5, 1), (5, 4), (2, 4)], ["image,column,row,x,y"]
    for number, (path, camera) in enumerate(zip(write_frames(folder / "frames", cameras), cameras, strict=True), 11):
        name = path.rename(path.with_stem(f"DJI_{number:04}")).name
        seen = [(u, v, *point) for (u, v), point in zip(camera.pixels(points), points, strict=True)]
        rows += [f"{name},{u},{v},{x},{y}" for u, v, x, y in seen if 0 < u < SIZE[0] and 0 < v < SIZE[1]]
    shutil.copytree(folder / "frames", folder / "flight")
    (folder / "points.csv").write_text("\n".join(rows))
    (folder / "lens.xml").write_text("<calibration><width>480</width><height>384</height><f>560</f></calibration>")


def _run(example):
    """Run an example, shortened where it must be, and return whether it was run."""
    from geofacade.cli import app
    from geofacade.networks.runtime import model_path

    if isinstance(example, str):
        exec(example, {})
        return True
    if _NEEDS_MORE.search(" ".join(example)):
        return False
    if example[0] == "train" and example[1] not in _TRAINED:  # the lines after it get the bundled model
        shutil.copy(model_path(example[1]), example[example.index("-o") + 1])
        return False
    words = ["R-17" if before == "--building" else word for before, word in zip(["", *example], example, strict=False)]
    words += ["--steps", "1", "--batch", "2"] * (example[0] == "train")
    assert not app(words, standalone_mode=False)
    return True


def _main(samples, work):
    results = {}
    for page in filter(examples, PAGES):
        name = page.relative_to(ROOT).as_posix()
        os.chdir(shutil.copytree(samples, work / name))
        for example in examples(page):
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said:
                try:
                    outcome = {"was_run": _run(example)}
                except Exception:  # noqa: BLE001 - it is the example's result
                    outcome = {"error": said.getvalue() + traceback.format_exc()}
            results.setdefault(name, []).append({"example": example, **outcome})
    (work / "results.json").write_text(json.dumps(results))


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
