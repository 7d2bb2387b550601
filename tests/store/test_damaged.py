"""Whatever a file holds, the result is a result or a clear error."""

import os
import random
import shutil
import sqlite3
import struct
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import shapely
from counties import write_village
from editing import sql
from hypothesis import given
from hypothesis import strategies as st
from scenes import command

import geofacade
from geofacade import GeofacadeError, InputError
from geofacade.geo.raster import open_raster
from geofacade.publish.sheets import write_xlsx
from geofacade.publish.texts import Texts
from geofacade.roofs.register import read_register
from geofacade.store import schema
from geofacade.store.blobs import from_blobs, to_blobs

pytestmark = pytest.mark.filterwarnings("ignore")

WEST = Path(__file__).parents[1] / "stored/format-1-batch/west.gpkg"
ROUNDS = int(os.environ.get("GEOFACADE_FUZZ_ROUNDS", "1"))
CURVE = b"GP\0\1" + struct.pack("<iBII6d", 32632, 1, 8, 3, 0, 0, 1, 1, 2, 0)
ODD = [None, "", "x", -1, 1e999, 2**62, b"\xff\xfe", "[]", "{}", "[1]", '{"a": 1}', "[0,0,0,0,0,0]", "\0", CURVE]
POINTS = st.tuples(*[st.floats(-1e8, 1e8)] * 2)
SHAPES = st.one_of(POINTS.map(shapely.Point), st.lists(POINTS, min_size=4, max_size=6).map(shapely.Polygon))


def scrambled(content, rng, count):
    content = bytearray(content)
    for _ in range(count):
        content[rng.randrange(len(content))] = rng.choice([0, 255, *b'",;\n-.=[', rng.randrange(256)])
    return bytes(content[: rng.choice([None, None, None, rng.randrange(len(content))])])


def readers(path, folder):
    yield lambda: geofacade.map(path, folder / "map.html")
    yield lambda: geofacade.report(path, folder / "report.html")
    for ending in ("xlsx", "kml", "shp"):
        yield lambda ending=ending: geofacade.export(path, folder / f"a.{ending}")
    yield lambda: geofacade.compare(WEST, path, folder / "changes.gpkg")
    yield lambda: geofacade.learn(path)
    yield lambda: geofacade.refresh(path)


def try_all(path, folder):
    for call in readers(path, folder):
        with suppress(InputError):
            call()


@given(st.lists(SHAPES, min_size=1, max_size=3))
def test_geometries_come_back_from_their_blobs(shapes):
    assert shapely.equals_exact(from_blobs(to_blobs(np.array(shapes), 4326)), shapes).all()


@given(SHAPES, st.randoms(use_true_random=False))
def test_a_damaged_blob_is_none_or_finite(shape, rng):
    found = from_blobs([scrambled(to_blobs(np.array([shape]), 4326)[0], rng, 3), CURVE])
    assert (np.isfinite(shapely.get_coordinates(found)).all(), found[1]) == (True, None)


@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_any_value_in_any_field_or_no_such_field(tmp_path, out, seed):
    rng, _ = random.Random(seed), shutil.copy(WEST, out)
    tables = [layer.name for layer in (*schema.SURVEY_LAYERS, schema.REGISTER)]
    tables += ["gpkg_geometry_columns", *(each.split()[0] for each in schema.BOOKKEEPING)]
    for table in rng.sample(tables, 4):
        (field,) = rng.choice(sql(out, "SELECT name FROM pragma_table_info(?)", table))
        with suppress(sqlite3.Error):
            if rng.random() < 0.15:
                sql(out, f'ALTER TABLE {table} DROP "{field}"')
            elif rng.random() < 0.05:
                sql(out, f"DROP TABLE {table}")
            else:
                sql(out, f'UPDATE {table} SET "{field}" = ?', rng.choice(ODD))
    try_all(out, tmp_path)


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_damaged_bytes(tmp_path, out, seed):
    out.write_bytes(scrambled(WEST.read_bytes(), random.Random(seed), 60))
    try_all(out, tmp_path)


@pytest.mark.parametrize(
    "content", [b"", WEST.read_bytes()[:200_000], b"II*\0" * 99, None], ids=["empty", "cut", "tiff", "none"]
)
def test_a_broken_file_is_named(tmp_path, out, content):
    if content is not None:
        out.write_bytes(content)
    for call in (*readers(out, tmp_path), lambda: geofacade.evaluate(out, WEST)):
        with pytest.raises(InputError, match=out.name):
            call()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content] * (content is not None)


def test_a_damaged_outline_is_named_and_not_passed_over(tmp_path, out):
    sql(shutil.copy(WEST, out), "UPDATE buildings SET geom = substr(geom, 1, 60) WHERE fid = 2")
    with pytest.raises(InputError, match="geometry of `buildings` with the fid 2"):
        geofacade.export(out, tmp_path / "a.csv")


@pytest.mark.parametrize("ending", ["csv", "xlsx", "geojson"])
def test_a_damaged_register(tmp_path, ending):
    raster, path = open_raster(write_village(tmp_path / "a.tif")), tmp_path / f"register.{ending}"
    rows = [("R-1", 9.0001, 59.9999, "祠堂"), ("R-2", "9°00′01″E", "59°59′59″N", "a, b")]
    if ending == "xlsx":
        write_xlsx(path, {"a": (["id", "lon", "lat", "name"], rows)})
        with zipfile.ZipFile(path) as book:
            parts = {name: book.read(name) for name in book.namelist()}
    elif ending == "csv":
        path.write_text("id,lon,lat,name\n" + "".join('{},{},{},"{}"\n'.format(*row) for row in rows), encoding="utf-8")
    else:
        geofacade.export(WEST, path, layer="register")
    whole, refused = path.read_bytes(), 0
    assert len(read_register(path, raster, id_field=None, crs=None).rows) == 2
    for seed in range(40 * ROUNDS):
        rng = random.Random(seed)
        path.write_bytes(scrambled(whole, rng, 2))
        if ending == "xlsx" and seed % 2:
            with zipfile.ZipFile(path, "w") as book:
                for name, part in parts.items():
                    book.writestr(name, scrambled(part, rng, 1) if rng.random() < 0.2 else part)
        try:
            read_register(path, raster, id_field=None, crs=None)
        except InputError as error:
            refused += path.name in str(error)
    assert refused


@pytest.mark.parametrize(
    "content", ["a = " + "[" * 5000, "[map]\ntitle = 5", "[map.title]\na = 1", "language = [1]", "x" * 2**21]
)
def test_an_odd_translation_is_refused(tmp_path, content):
    (tmp_path / "a.toml").write_text(content)
    with pytest.raises(InputError, match=r"a\.toml"):
        Texts.of(str(tmp_path / "a.toml"))


def test_a_damaged_translation(tmp_path):
    whole = (Path(geofacade.__file__).parent / "publish/locales/zh.toml").read_bytes()
    for seed in range(40 * ROUNDS):
        (tmp_path / "a.toml").write_bytes(scrambled(whole, random.Random(seed), 1))
        with suppress(GeofacadeError):
            texts = Texts.of(str(tmp_path / "a.toml"))
            assert all(isinstance(texts(key), str) for key in texts.phrases)


def in_a_gigabyte(*arguments):
    import resource

    return command(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_too_many_buildings_are_refused_before_they_are_read(tmp_path, out):
    count = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 2000000)"
    sql(shutil.copy(WEST, out), f"{count} INSERT INTO buildings (review) SELECT NULL FROM n")
    for limit, *line in (("500,000", "map", out, "-o", tmp_path / "a.html"), ("2,000,000", "refresh", out)):
        done = in_a_gigabyte(*line)
        assert (done.returncode, f"the limit is {limit}" in done.stderr) == (2, True), done.stderr
    with pytest.raises(InputError, match="the limit is"):
        geofacade.export(out, tmp_path / "a.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_too_large_a_register_is_refused_before_it_is_read(tmp_path, out, ending):
    path = tmp_path / f"register.{ending}"
    if ending == "csv":
        path.write_bytes(b"id,x,y\n" + b"1,2,3\n" * 6_000_000)
    else:
        write_xlsx(path, {"a": (["id", "x", "y"], [])})
        with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as book:
            book.writestr("xl/sharedStrings.xml", b"")
            book.getinfo("xl/sharedStrings.xml").file_size = 2**31
    done = in_a_gigabyte("survey", write_village(tmp_path / "a.tif"), "-o", out, "--register", path)
    assert (done.returncode, "limit" in done.stderr) == (2, True), done.stderr


def test_a_row_of_totals_is_no_entry(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,lon,lat\nR-1,9.0001,59.9999\nR-2,9,0.1\nTotal,18.0001,60.0999\n")
    entries = read_register(path, open_raster(write_village(tmp_path / "a.tif")), id_field=None, crs=None)
    assert [row["register_id"] for row in entries.rows] == ["R-1", "R-2"]
