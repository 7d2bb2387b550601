import copy
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import distributed
import psutil
import pytest
import rasterio.shutil
from counties import as_options, findings, serving, statuses, write_large, write_village
from editing import dump
from scenes import command, read

import geofacade
from geofacade import InputError
from geofacade.jobs.batching import cluster, parts, pools
from geofacade.jobs.batching.records import Record
from geofacade.jobs.batching.tasks import Planner
from geofacade.jobs.batching.villages import Village
from geofacade.jobs.batching.work import work
from geofacade.jobs.orders import Choices, Order


def until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.fixture(scope="module")
def county(tmp_path_factory, stand_ins):
    """A list with one large village and two small ones, and its result on this machine."""
    folder = tmp_path_factory.mktemp("county")
    write_large(folder)
    for number in (2, 3):
        write_village(folder / f"{number}.tif", number)
    (folder / "list.csv").write_text("village,orthophoto\nlarge,large.vrt\ntwo,2.tif\nthree,3.tif\n")
    done = geofacade.batch(folder / "list.csv", folder / "local", workers=2, **stand_ins)
    assert (list(done.villages["buildings"]), list(done.villages["damaged"])) == ([192, 3, 3], [64, 1, 1])
    return folder


def test_a_killed_run_takes_its_processes_with_it_and_resumes(county, tmp_path, stand_ins, monkeypatch):
    line = [sys.executable, "-m", "geofacade", "batch", county / "large.vrt", "-o", tmp_path, *as_options(stand_ins)]
    with subprocess.Popen([*line, "--workers", "2"], stderr=subprocess.DEVNULL) as process:
        until(lambda: len(list(tmp_path.glob(".parts/large/[!.]*"))) >= 3)
        children = psutil.Process(process.pid).children()
        process.kill()
    assert len(children) >= 2
    until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children), 20)
    assert not (tmp_path / "large.gpkg").exists()

    first, *kept = tmp_path.glob(".parts/large/[!.]*")
    first.write_bytes(pickle.dumps(os.getcwd))  # which is no result, and is neither run nor used
    scanned, scan = [], parts._scan
    monkeypatch.setattr(parts, "_scan", lambda *arguments: scanned.append(1) or scan(*arguments))
    geofacade.batch(county / "large.vrt", tmp_path, workers=1, **stand_ins)
    assert len(scanned) == 4 - len(kept)
    assert findings(tmp_path / "large.gpkg") == findings(county / "local/large.gpkg")
    assert not (tmp_path / ".parts").exists()


def test_a_crash_costs_one_job_only():
    with pools.processes(2, 2) as pool:
        done = dict(pool.finish({"crash": os._exit, "sound": str, "later": float}, lambda: None))
    assert (done["sound"].result(), done["later"].result()) == ("1", 1.0)
    assert "killed twice" in str(done["crash"].exception())


def test_a_cluster_gives_the_same_results_even_when_a_worker_is_killed(county, tmp_path, stand_ins):
    dask, file = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen([*dask, *arguments, *local], stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0", "--scheduler-file", file)
        address = json.loads(
            until(lambda: file.exists() and file.read_text().strip().endswith("}") and file.read_text())
        )["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny", "--name", f"w{n}") for n in (0, 1)]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        busy = []
        options = {"scheduler": address, **stand_ins}
        watcher = threading.Thread(target=kill_when_both_work, args=(client, workers[0], busy))
        watcher.start()
        done = geofacade.batch(county / "list.csv", tmp_path / "out", **options)
        watcher.join()
        assert (len(busy), len(client.nthreads())) == (2, 1)
        assert set(statuses(done).values()) == {"done"}
        for name in ("large", "two", "county"):
            assert findings(tmp_path / f"out/{name}.gpkg") == findings(county / f"local/{name}.gpkg")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cluster, "CONNECT_S", 0.5)
        with pytest.raises(InputError, match="No Dask scheduler"):
            geofacade.batch(county / "2.tif", tmp_path / "other", **options)


def kill_when_both_work(client, worker, busy):
    """The large village comes first, so two busy workers have two of its parts."""
    busy.extend(until(lambda: all((now := client.processing()).values()) and now))
    worker.kill()


def test_a_cloud_optimised_geotiff_by_url(tmp_path, stand_ins):
    def publish(number):
        rasterio.shutil.copy(write_village(tmp_path / "plain.tif", number), tmp_path / "web/a.tif", driver="COG")

    (tmp_path / "web").mkdir()
    publish(0)
    geofacade.survey(tmp_path / "web/a.tif", tmp_path / "local.gpkg", **stand_ins)
    with serving(tmp_path / "web") as (address, _):
        url = f"{address}/a.tif?token=SECRET"
        assert command("survey", url, "-o", tmp_path / "a.gpkg", *as_options(stand_ins)).returncode == 0
        assert findings(tmp_path / "a.gpkg") == findings(tmp_path / "local.gpkg")
        assert "SECRET" not in "".join(dump(tmp_path / "a.gpkg"))

        (tmp_path / "web/cut.tif").write_bytes((tmp_path / "web/a.tif").read_bytes()[:-900])
        shutil.copy(write_large(tmp_path, 1, 1), tmp_path / "web/vrt.tif")
        names = ("a", "lost", "cut", "vrt")
        (tmp_path / "list.csv").write_text(
            "village,orthophoto\n" + "".join(f"{n},{url.replace('/a.', f'/{n}.')}\n" for n in names)
        )

        def run():
            return geofacade.batch(tmp_path / "list.csv", tmp_path / "out", workers=1, **stand_ins)

        done = run()
        assert list(done.villages["status"]) == ["done", "failed", "failed", "failed"]
        assert "Not Found" in done.villages["error"][1]
        assert "SECRET" not in done.summary.read_text(encoding="utf-8")
        assert statuses(run())["a"] == "skipped"
        publish(1)
        assert statuses(run())["a"] == "done"
        assert max(row["damage_m2"] for row in read(done.county)) == pytest.approx(9, abs=1)
    with serving(tmp_path / "web", ranges=False) as (address, _), pytest.raises(InputError, match="parts of files"):
        geofacade.survey(f"{address}/a.tif", tmp_path / "b.gpkg")


def test_a_job_that_is_given_out_again_does_not_repeat_what_was_saved(tmp_path, stand_ins):
    path = tmp_path / "a.gpkg"
    village = Village(name="a", mark="", ortho=write_village(tmp_path / "a.tif"))
    task = Planner(Order(output=path, choices=Choices(**stand_ins))).task(village, path, Record(name="a", mark=""))
    first, second = (work(copy.deepcopy(task), 1) for _ in range(2))
    assert (second.errors, second.run_id, len(read(path, "runs"))) == ([], first.run_id, 1)


@pytest.fixture
def small_cluster():
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, silence_logs=100, **options) as made:
        yield made


def worker_name(threads):
    return distributed.get_worker().name


def end_worker(threads):
    worker = distributed.get_worker()
    worker.loop.add_callback(worker.batched_stream.abort)  # all that the scheduler sees of a death
    time.sleep(1)


def test_a_worker_with_several_threads_gets_no_second_job_while_another_is_free(small_cluster, tmp_path):
    with cluster.cluster(small_cluster.scheduler_address, tmp_path) as pool:
        done = dict(pool.finish({"first": worker_name, "second": worker_name}, lambda: None))
    assert {future.result() for future in done.values()} == {0, 1}


def test_a_job_that_kills_its_workers_says_so(small_cluster, tmp_path):
    small_cluster.scheduler.allowed_failures = 0
    with cluster.cluster(small_cluster.scheduler_address, tmp_path) as pool:
        done = dict(pool.finish({"fatal": end_worker}, lambda: None))
    assert "--memory-limit" in str(done["fatal"].exception())


def test_a_worker_that_is_not_set_up_stops_the_batch(small_cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99.0")
    with pytest.raises(InputError, match=r"lacks geofacade 99\.0"):
        geofacade.batch(write_village(tmp_path / "a.tif"), tmp_path / "out", scheduler=small_cluster.scheduler_address)


def test_a_lost_scheduler_ends_the_batch_with_a_sentence(small_cluster, tmp_path, stand_ins, monkeypatch):
    def stop_it(stage, done, total):
        if stage == "Villages":
            small_cluster.close()

    monkeypatch.setattr(cluster, "CONNECT_S", 1)
    options = {"scheduler": small_cluster.scheduler_address, "progress": stop_it, **stand_ins}
    with pytest.raises(geofacade.GeofacadeError, match="is gone"):
        geofacade.batch(write_village(tmp_path / "a.tif"), tmp_path / "out", **options)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal to a group of processes")
def test_ctrl_c_ends_every_process_with_one_line(county, tmp_path, stand_ins):
    line = [sys.executable, "-m", "geofacade", "batch", county / "large.vrt", "-o", tmp_path, *as_options(stand_ins)]
    with subprocess.Popen([*line, "--workers", "2"], stderr=subprocess.PIPE, start_new_session=True) as process:
        until(lambda: any(tmp_path.glob(".parts/large/[!.]*")))
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[1]  # which ends only when no process has the pipe
    assert (process.returncode, said) == (1, b"Error: Interrupted.\n")
