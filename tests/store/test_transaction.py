"""A run that fails or is killed leaves the file as it was, also while other programs have it open."""

import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pyogrio
import pytest
import shapely
from editing import at, dump, edit, sql
from scenes import ROOFS, command, paint, read, write_polygons, write_raster

import geofacade
from geofacade import InputError, OutputError
from geofacade.store import transaction

HOLDER = """
import sqlite3, sys
from geofacade.store.blobs import register_functions
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
register_functions(connection)
for line in sys.stdin:
    print(connection.execute(line).fetchall(), flush=True)
"""


@pytest.fixture
def run(ortho, stand_in, out):
    geofacade.survey(ortho, out, building_model=stand_in)
    edit(out, ROOFS[0], note="mine")
    return lambda: geofacade.survey(ortho, out, building_model=stand_in)


@contextmanager
def held_open(path):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as other:

        def ask(statement):
            print(statement, file=other.stdin, flush=True)
            return other.stdout.readline().strip()

        yield ask


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_another_process_edits_before_and_after_a_run(run, out, mode):
    with held_open(out) as ask:
        ask(f"PRAGMA journal_mode = {mode}")
        ask("UPDATE buildings SET note = 'before' WHERE fid = 2")
        inode = out.stat().st_ino
        run()
        assert ask("SELECT count(*) FROM runs") == "[(2,)]"
        ask("UPDATE buildings SET note = 'after' WHERE fid = 3")
    assert [row["note"] for row in read(out)] == ["mine", "before", "after", None, None]
    assert (out.stat().st_ino, sql(out, "PRAGMA journal_mode")) == (inode, [(mode,)])


def test_an_edit_made_during_the_scan_is_kept(run, ortho, stand_in, out):
    def meanwhile(stage, done, total):
        if (stage, done) == ("Scanning", 2):
            edit(out, ROOFS[1], review="accepted")

    geofacade.survey(ortho, out, building_model=stand_in, progress=meanwhile)
    assert at(out, ROOFS[1])["review"] == "accepted"


@pytest.mark.parametrize("lock", [["BEGIN EXCLUSIVE"], ["BEGIN IMMEDIATE"], ["BEGIN", "SELECT count(*) FROM runs"]])
def test_a_locked_file_is_left_as_it_was(run, out, monkeypatch, lock):
    monkeypatch.setattr(transaction, "LOCK_WAIT_S", 0.1)
    before = out.read_bytes()
    with held_open(out) as ask:
        for statement in lock:
            ask(statement)
        with pytest.raises(OutputError, match="locked by another program"):
            run()
    assert out.read_bytes() == before


@pytest.fixture
def many_footprints(tmp_path):
    sheds = [shapely.box(x, y, x + 2, y + 2) for x in range(0, 198, 3) for y in range(32, 148, 3)]
    return write_polygons(tmp_path / "sheds.gpkg", sheds), len(sheds)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size, which Windows lacks")
@pytest.mark.parametrize("existing", [True, False])
def test_a_full_disk(run, ortho, out, many_footprints, existing):
    import resource

    before, limit = dump(out), out.stat().st_size + 100_000
    target = out if existing else out.with_name("new.gpkg")
    listed = set(out.parent.iterdir())
    done = command(
        *("survey", ortho, "-o", target, "--footprints", many_footprints[0]),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (done.returncode, "could not be saved" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert (dump(out), set(out.parent.iterdir())) == (before, listed)


@pytest.mark.parametrize("mode", ["wal", "delete", "new"])
def test_killed_at_random_moments_while_saving(run, ortho, tmp_path, out, many_footprints, mode):
    sheds, count = many_footprints
    if mode != "new":
        sql(out, f"PRAGMA journal_mode = {mode}")
    before, rng, saving_s, interrupted = dump(out), random.Random(0), None, 0
    for attempt in range(6):
        target = tmp_path / f"{attempt}.gpkg"
        if mode != "new":
            shutil.copy(out, target)
        line = [sys.executable, "-m", "geofacade", "survey", ortho, "-o", target, "--footprints", sheds, "--json"]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
            next(event for event in process.stdout if "Saving" in event)
            start = time.monotonic()
            if saving_s is None:  # the first run shows how long there is to aim at
                next(event for event in process.stdout if "result" in event)
                saving_s = time.monotonic() - start
            elif attempt == 5:  # the commit follows this event at once
                next(event for event in process.stdout if "Saving" in event)
            else:
                time.sleep(rng.uniform(0, saving_s) * (attempt > 1))
            process.kill()
        if not target.exists() or dump(target) == before:
            interrupted += 1
        else:
            kept = ["mine"] * (mode != "new")
            assert [row["note"] for row in read(target)] == kept + [None] * count
            assert sql(target, "SELECT count(*) FROM rtree_buildings_geom") == [(count + len(kept),)]
    assert interrupted


def test_the_log_of_a_deleted_file_is_not_replayed_into_a_new_one(run, out):
    log = out.with_name(f"{out.name}-wal")
    with closing(sqlite3.connect(out, isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = wal")
        connection.execute("DROP TABLE buildings")
        stale = log.read_bytes()
    out.unlink()
    log.write_bytes(stale)
    run()
    assert len(read(out)) == 5


def plain_database(path):
    sql(path, "CREATE TABLE accounts (name)")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("My notes. " * 99), "not a GeoPackage"),
        (plain_database, "not a GeoPackage"),
        (lambda path: write_polygons(path, ROOFS, layer="Buildings"), "that geofacade did not write"),
    ],
)
def test_an_output_that_is_something_else_is_refused_before_any_work(ortho, out, make, cause):
    make(out)
    before = out.read_bytes()
    with pytest.raises(InputError, match=cause):
        geofacade.survey(ortho, out, progress=lambda *_: pytest.fail("work began"))
    with pytest.raises(InputError, match=out.name):
        geofacade.refresh(out)
    assert out.read_bytes() == before


def test_an_output_that_is_an_input_is_refused(tmp_path, ortho, out):
    write_polygons(out, ROOFS, layer="area")
    before = out.read_bytes(), ortho.read_bytes()
    for output, options in ((ortho, {}), (tmp_path / "." / out.name, {"area": f"{out}|layername=area"})):
        with pytest.raises(InputError, match="is an input"):
            geofacade.survey(ortho, output, **options)
    assert (out.read_bytes(), ortho.read_bytes()) == before


@pytest.mark.parametrize("name", ["out.shp", "out", "folder.gpkg", "file/out.gpkg"])
def test_a_name_that_cannot_be_a_geopackage_is_refused(tmp_path, ortho, name):
    (tmp_path / "folder.gpkg").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=name.split("/")[0]):
        geofacade.survey(ortho, tmp_path / name)


def test_another_crs_and_a_newer_format_are_refused(run, tmp_path, out):
    with pytest.raises(InputError, match="Write to a new file"):
        geofacade.survey(write_raster(tmp_path / "b.tif", paint(ROOFS), crs="EPSG:32633"), out)
    sql(out, "UPDATE runs SET format_version = 99")
    with pytest.raises(InputError, match="newer geofacade"):
        run()


def test_a_users_own_geopackage_gains_the_layers(ortho, stand_in, out):
    write_polygons(out, ROOFS[:2], "+proj=tmerc +lon_0=9.1 +ellps=WGS84", "buildings", name=["a", "b"])
    own = read(out)
    geofacade.detect(ortho, out, model=stand_in)
    assert geofacade.refresh(out).empty
    assert (read(out), len(read(out, "detections"))) == (own, 5)
    assert pyogrio.read_info(out, layer="detections")["features"] == 5
    assert sql(out, "SELECT count(*) FROM rtree_detections_geom") == [(5,)]
