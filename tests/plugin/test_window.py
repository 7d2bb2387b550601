"""The plugin in a real QGIS, under Xvfb, from its ZIP and with the engine that it sets up itself."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from affine import Affine
from frames import along, write_frames
from scenes import SAMPLE, command, paint, read, write_raster

from geofacade.networks.runtime import model_path

HERE = Path(__file__).parent
STEPS = re.findall(r"^def (step_\w+)", (HERE / "in_window.py").read_text(encoding="utf-8"), re.MULTILINE)
QUIET = """
[qgis]
checkVersion=false
[fonts]
downloadMissingFonts=false
[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
[app]
news-feed\\items\\httpsfeedqgisorg\\disabled=true
"""


@pytest.fixture(scope="module")
def window(tmp_path_factory, torch, qgis_program):
    work = tmp_path_factory.mktemp("window")
    subprocess.run([sys.executable, HERE.parents[1] / "qgis_plugin/build.py", "-o", work], check=True)
    (folder := work / "宏村 été").mkdir()
    for name in ("village.tif", "facade.tif"):
        shutil.copy(SAMPLE / name, folder)
    shutil.copy(SAMPLE / "village.buildings.geojson", folder / "labels.geojson")
    write_frames(folder / "frames", along(8))
    shutil.copy(model_path("buildings"), work)
    write_raster(folder / "field.tif", paint([], 0.1, (40, 30)), Affine(1e-6, 0, 118, 0, -1e-6, 24), "EPSG:4326")
    (folder / "cut.tif").write_bytes((SAMPLE / "village.tif").read_bytes()[:200_000])
    (folder / "register.csv").write_text("Listed houses\nid;x;y\nR-1;700100;2679900\nR-2;700020;2679867\n")
    (settings := work / "profiles/default/QGIS/QGIS3.ini").parent.mkdir(parents=True)
    settings.write_text(QUIET)
    names = {"GEOFACADE_WINDOW": work, "GEOFACADE_EXISTING": sys.executable, "QGIS_CUSTOM_CONFIG_PATH": work}
    environment = os.environ | {name: str(value) for name, value in names.items()} | {"LANG": "C.UTF-8"}
    # QGIS would take an activated virtual environment's Python for its own.
    environment["PATH"] = os.pathsep.join([str(Path(qgis_program).parent), os.defpath, f"{sys.base_prefix}/bin"])
    line = ["xvfb-run", "-a", "-s", "-screen 0 1400x920x24", qgis_program, "--nologo", "--noversioncheck"]
    ran = subprocess.run([*line, "--code", HERE / "in_window.py"], env=environment, capture_output=True, timeout=900)
    assert (work / "steps.json").exists(), ran.stderr
    return work, environment, ran.stderr.decode(errors="replace")


@pytest.mark.parametrize("step", STEPS)
def test_an_officers_work(window, step):
    results = json.loads((window[0] / "steps.json").read_text())
    assert step in results, window[2][-3000:]
    assert not results[step]["errors"], results[step]["errors"]


def test_every_parameter_is_an_option_of_its_command(window):
    options = json.loads((window[0] / "options.json").read_text())
    helps = {name: command(name, "--help").stdout for name in options}
    assert len(helps) > 9
    assert [(name, each) for name in options for each in options[name] if f"{each} " not in helps[name]] == []


def test_qgis_process(window, qgis_program):
    work, environment, _ = window
    # Debian's wrapper around it adds an option that it does not know.
    line = [max(Path(qgis_program).parent.glob("qgis_process*")), "run", "geofacade:survey", "--"]
    parameters = [f"INPUT={SAMPLE / 'village.tif'}", f"OUTPUT={work / 'alone.gpkg'}", "VILLAGE=宏村"]
    ran = subprocess.run([*line, *parameters], env=environment | {"QT_QPA_PLATFORM": "offscreen"}, capture_output=True)
    assert {row["village"] for row in read(work / "alone.gpkg")} == {"宏村"}, ran.stderr
    assert b"BUILDINGS" in ran.stdout
