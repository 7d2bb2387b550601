"""Every command that writes: its output is in use, or is something else, or there is nothing to put in it."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pyogrio
import pytest
import shapely
from counties import HOUSES, write_village
from editing import dump, sql
from scenes import SAMPLE, layers_of, read, write_polygons
from walls import photograph, wall, write_tiff

import geofacade
from geofacade import GeofacadeError, InputError, OutputError
from geofacade.store import schema, transaction

pytestmark = pytest.mark.filterwarnings("ignore::geofacade.GeofacadeWarning")

ENDINGS = ("csv", "xlsx", "kml", "geojson", "shp")
# Each command's output, the name of its main input, and the call.
COMMANDS = {
    "survey": ("a.gpkg", "ortho", lambda i, out: geofacade.survey(i.ortho, out, **i.models)),
    "detect": ("a.gpkg", "ortho", lambda i, out: geofacade.detect(i.ortho, out, model=i.models["building_model"])),
    "facade": ("a.gpkg", "frame", lambda i, out: geofacade.facade(i.frame, out, pixel_size=0.01)),
    "compare": ("a.gpkg", "survey", lambda i, out: geofacade.compare(i.survey, i.later, out)),
    "evaluate": ("a.gpkg", "truth", lambda i, out: geofacade.evaluate(i.survey, i.truth, out)),
    "batch": ("county.gpkg", "survey", lambda i, out: geofacade.batch(i.ortho, out.parent, workers=1, **i.models)),
    "map": ("a.html", "survey", lambda i, out: geofacade.map(i.survey, out)),
    "report": ("a.html", "survey", lambda i, out: geofacade.report(i.survey, out)),
    **{f"export-{e}": (f"a.{e}", "survey", lambda i, out: geofacade.export(i.survey, out)) for e in ENDINGS},
    "learn": ("a.onnx", "survey", lambda i, out: geofacade.learn(i.survey, out)),
    "temperatures": ("a.tif", "frame", lambda i, out: geofacade.temperatures(i.frame, out)),
    "mosaic": ("a.tif", "half", lambda i, out: geofacade.mosaic(i.half.parent, out)),
    "components": ("a.json", "half", lambda i, out: geofacade.components(i.half, out)),
    "preview": ("a.png", "half", lambda i, out: geofacade.preview(i.half, out)),
}
SLOW = {
    "demo": ("simulated-village.gpkg", None, lambda i, out: geofacade.demo(out.parent)),
    "train": ("a.onnx", None, lambda i, out: geofacade.train("style", SAMPLE / "village.tif", out)),
}
REPLACING = [name for name in COMMANDS if name != "components"]  # whose file people correct
GEOPACKAGES = [name for name, (output, *_) in COMMANDS.items() if output.endswith(".gpkg")]


def write_inputs(folder, models, houses, celsius):
    given = SimpleNamespace(models=models, survey=folder / "survey.gpkg", later=folder / "later.gpkg")
    given.ortho = write_village(folder / "village.tif", houses=houses, hole_m=3 * bool(houses))
    geofacade.survey(given.ortho, given.survey, **models)
    sql(given.survey, "UPDATE buildings SET review = 'accepted', class = fid % 2")
    shutil.copy(given.survey, given.later)
    given.truth, given.frame = write_polygons(folder / "truth.gpkg", HOUSES), write_tiff(folder / "wall.tif", celsius)
    given.half = folder / "halves/a.png"
    given.half.parent.mkdir()
    for name, half in (("a", np.s_[:, :420]), ("b", np.s_[:, 140:])):
        cv2.imwrite(str(given.half.with_stem(name)), photograph()[half])
    return given


@pytest.fixture(scope="module")
def given(tmp_path_factory, stand_ins):
    houses = [*HOUSES, shapely.box(44, 22, 54, 32)]
    return write_inputs(tmp_path_factory.mktemp("given") / "宏村 été", stand_ins, houses, wall())


@pytest.fixture(scope="module")
def empty(tmp_path_factory, stand_ins):
    return write_inputs(tmp_path_factory.mktemp("empty"), stand_ins, [], wall([]))


@pytest.fixture(scope="module")
def _results(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture
def written(given, _results, tmp_path, name):
    """A copy of a command's earlier output, and the call that writes it again."""
    output, _, call = COMMANDS[name]
    if not (_results / name).exists():
        call(given, _results / name / output)
    path = shutil.copytree(_results / name, tmp_path / "宏村 été") / output
    return path, lambda: call(given, path)


def content(folder):
    return {
        path: dump(path) if path.suffix == ".gpkg" else path.is_dir() or path.read_bytes()
        for path in folder.rglob("*")
        if path.name != "summary.csv"  # which says what a batch did this time
    }


@pytest.mark.parametrize("name", COMMANDS | SLOW)
def test_somebodys_file_is_refused(given, tmp_path, name, request):
    if name == "train":
        request.getfixturevalue("torch")
    output, _, call = (COMMANDS | SLOW)[name]
    (path := tmp_path / output).write_text("village,note\n" + "Xidi,mine\n" * 99)
    with pytest.raises(InputError, match=path.name):
        call(given, path)
    assert path.read_text() == "village,note\n" + "Xidi,mine\n" * 99
    path.unlink()
    path.mkdir()
    with pytest.raises(InputError, match=path.name):
        call(given, path)
    assert not list(path.iterdir())


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "batch"])
def test_an_input_is_refused(given, name):
    _, source, call = COMMANDS[name]
    before = (path := getattr(given, source)).read_bytes()
    with pytest.raises(InputError, match=path.name):
        call(given, path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", GEOPACKAGES)
def test_a_locked_geopackage_survives(written, monkeypatch):
    (path, again), before = written, content(written[0].parent)
    monkeypatch.setattr(transaction, "LOCK_WAIT_S", 0.05)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        for call in (again, lambda: geofacade.refresh(path)):
            with pytest.raises(OutputError, match="locked by another program"):
                call()
    assert content(path.parent) == before
    again()


@pytest.mark.parametrize("name", [name for name in REPLACING if name not in GEOPACKAGES])
def test_a_file_that_windows_holds_open_survives(written, monkeypatch):
    (path, again), before = written, content(written[0].parent)

    def refusing(move):
        def held(*names, **options):
            if path in map(Path, names):
                raise PermissionError(13, "The file is being used by another process")
            return move(*names, **options)

        return held

    with monkeypatch.context() as patch:
        for move in ("rename", "replace"):
            patch.setattr(os, move, refusing(getattr(os, move)))
        with pytest.raises(OutputError, match=f"{path.name}.*Close it"):
            again()
    assert content(path.parent) == before
    again()


@contextmanager
def room_for(size):
    import resource

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size, which Windows lacks")
@pytest.mark.parametrize("name", REPLACING)
def test_a_full_disk_leaves_the_earlier_result(written):
    (path, again), before = written, content(written[0].parent)
    with pytest.raises(OutputError, match="could not be saved"), room_for(min(path.stat().st_size // 2, 2000)):
        again()
    assert content(path.parent) == before


@pytest.mark.parametrize(
    "name", [name for name in COMMANDS if name not in ("learn", "mosaic", "components", "preview")]
)
def test_nothing_found_is_a_success_with_every_field(empty, tmp_path, name):
    output, _, call = COMMANDS[name]
    call(empty, path := tmp_path / output)
    assert path.stat().st_size
    if name in GEOPACKAGES:
        assert geofacade.refresh(path).empty
        layers = [layer for layer in schema.LAYERS if layer.name in layers_of(path)]
        for layer in layers:
            assert set(pyogrio.read_info(path, layer=layer.name)["fields"]) == set(layer.fields)
        assert not any(read(path, layer.name) for layer in layers if "review" in layer.fields)
    elif path.suffix in (".csv", ".kml"):
        assert "damage_fraction" in path.read_text(encoding="utf-8")
    elif path.suffix == ".shp":
        stored = pyogrio.read_info(path)
        assert (stored["features"], "dmg_frac" in stored["fields"]) == (0, True)


def test_there_is_nothing_to_learn_from_a_field(empty, tmp_path):
    with pytest.raises(GeofacadeError, match="no buildings"):
        geofacade.learn(empty.survey, tmp_path / "a.onnx")
