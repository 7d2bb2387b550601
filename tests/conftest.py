import importlib.util
import os
import random
import shutil
import sys
from pathlib import Path

import pytest
from damage_scenes import write_roof_stand_in
from hypothesis import settings
from needs import require
from scenes import ROOFS, paint, write_raster, write_stand_in

_CHROMIUMS = ("chromium", "chromium-browser", "google-chrome", "chrome")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


_CONNECTIONS = []


def _refuse_the_network(event, arguments):
    """No test may leave this machine, so each one also shows that its code fetches nothing."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect", "socket.sendto"):
        address = arguments if event.startswith("socket.get") else arguments[1]
        if isinstance(address, tuple) and address[0] not in (None, "", "127.0.0.1", "::1", "localhost"):
            _CONNECTIONS.append(address[0])
            raise OSError(f"{event} to {address[0]}")


sys.addaudithook(_refuse_the_network)


@pytest.fixture(autouse=True)
def _no_connection():
    yield
    tried, _CONNECTIONS[:] = list(_CONNECTIONS), []
    assert tried == []


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONIOENCODING", "utf-8")  # for commands, whose pipes on Windows are in its code page
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("GEOFACADE_DATA")
    require(
        folder and Path(folder, "data/ortho").is_dir(), "needs the real imagery: set GEOFACADE_DATA (CONTRIBUTING.md)"
    )
    os.environ["GEOFACADE_DATA"] = str(Path(folder).resolve())  # the splits file names it too
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def torch():
    require(importlib.util.find_spec("ultralytics"), 'needs the torch extra: pip install -e ".[torch]"')
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def qgis_python():
    python = os.environ.get("GEOFACADE_QGIS_PYTHON")
    require(python, "needs QGIS: set GEOFACADE_QGIS_PYTHON to a Python that can import qgis")
    return python


@pytest.fixture(scope="session")
def qgis_program():
    program = shutil.which(os.environ.get("GEOFACADE_QGIS", ""))
    require(program and shutil.which("xvfb-run"), "needs xvfb-run, a package index, and GEOFACADE_QGIS set to QGIS")
    return program


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("GEOFACADE_CHROMIUM") or next(filter(None, map(shutil.which, _CHROMIUMS)), None)
    require(program, "needs Chromium or Chrome on the path, or named by GEOFACADE_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    return write_stand_in(tmp_path_factory.mktemp("model") / "red-roofs.onnx")


@pytest.fixture(scope="session")
def stand_ins(stand_in):
    """The options of a survey with models that are perfect on drawn scenes."""
    return {"building_model": stand_in, "roof_model": write_roof_stand_in(stand_in.with_name("colours.onnx"))}


@pytest.fixture(scope="session")
def ortho(tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("ortho") / "hamlet.tif", paint(ROOFS))


@pytest.fixture
def seeded():
    return random.Random(0)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.gpkg"
