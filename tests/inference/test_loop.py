import numpy as np
import pytest
import shapely
from scenes import ROOFS, assert_same, on_map, paint, write_raster

from geofacade.geo.raster import open_raster
from geofacade.inference.decode import decode
from geofacade.inference.layout import Scale
from geofacade.inference.loop import Scanner
from geofacade.networks.runtime import load_model
from geofacade.networks.spec import ModelSpec


class Counting:
    """A runtime that counts its pictures, and takes them in batches as CUDA does."""

    def __init__(self, model, batch_size=1):
        self.inner = load_model(model, device="cpu", workers=2).runtime
        self.spec, self.description, self.batch_size, self.pictures = self.inner.spec, "test", batch_size, []

    def __call__(self, pictures):
        self.pictures.append(len(pictures))
        return [np.concatenate([self.inner(picture[None])[0].copy() for picture in pictures])]


def scan(path, runtime, area=None, **options):
    raster = open_raster(path)
    return Scanner(runtime=runtime, workers=2, **options).scan(raster, *Scale().lay_out(raster, runtime.spec), area)


@pytest.mark.parametrize("mark", ["alpha", "mask", "nodata", "nan", "black", "white"])
def test_empty_tiles_never_reach_the_model(tmp_path, stand_in, mark):
    bands, valid = paint(ROOFS[:1], size_m=(500, 400)), np.zeros((2000, 2500), bool)
    valid[:400, :400] = True
    options = {"mask": {"mask": valid}, "nodata": {"nodata": 7}, "alpha": {"photometric": "RGB", "alpha": "YES"}}
    if mark == "alpha":
        bands = np.concatenate([bands, valid[None] * np.uint8(255)])
    elif mark != "mask":
        bands = np.where(valid, bands, {"nodata": 7, "nan": np.float32("nan"), "black": 0, "white": 255}[mark])
    runtime = Counting(stand_in)
    result = scan(write_raster(tmp_path / "a.tif", bands, **options.get(mark, {})), runtime)
    assert (sum(runtime.pictures), len(result.findings)) == (1, 1)
    assert result.seen.area == pytest.approx(400 * 400, rel=0.01)


def test_batches_give_the_same_result(ortho, stand_in):
    batched = Counting(stand_in, batch_size=3)
    one, many = scan(ortho, Counting(stand_in)), scan(ortho, batched)
    assert sorted(batched.pictures) == [1, 3]
    assert shapely.equals_exact(one.findings.outlines, many.findings.outlines).all()


def test_an_area_is_followed_only_as_far_as_its_buildings_reach(tmp_path, stand_in):
    long_range = shapely.box(10, 20, 400, 30)
    path = write_raster(tmp_path / "a.tif", paint([long_range, shapely.box(10, 300, 30, 320)], size_m=(600, 400)))
    runtime = Counting(stand_in)
    result = scan(path, runtime, on_map(shapely.box(0, 0, 40, 40)))
    assert_same(result.grid.to_map(result.findings.outlines), [on_map(long_range)], 0.97)
    assert sum(runtime.pictures) == 4


def test_progress_can_cancel(ortho, stand_in):
    def cancel(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scan(ortho, Counting(stand_in), progress=cancel)


@pytest.mark.parametrize("task", ["detect", "segment"])
def test_a_crowd_of_400_in_one_tile(task):
    x, y = np.mgrid[16:640:32, 16:640:32].reshape(2, -1)
    rows = np.array([x, y, 0 * x + 24, 0 * x + 24, 0 * x + 0.9, 0 * x + 1], np.float32)
    rows = np.hstack([rows, rows + np.float32([[1], [1], [0], [0], [-0.1], [0]])])  # each with a weaker double
    spec = ModelSpec(task=task, architecture="test", classes=("a",))
    found = decode([rows, np.ones((1, 160, 160), np.float32)], spec, (1000, 0, 1640, 640), 0.25)
    assert_same(found.outlines, shapely.box(x + 988, y - 12, x + 1012, y + 12), 0.999)


def test_an_edge_parts_two_roofs_and_leaves_no_gap():
    maps = np.full((2, 320, 320), -9, np.float32)
    maps[0, 50:100, 50:150], maps[1, 50:100, 99:101] = 9, 9
    spec = ModelSpec(task="maps", architecture="test", classes=("a",), thresholds={"seed": 0.5, "roof": 0.5})
    found = decode([maps], spec, (0, 0, 640, 640), 0.5)
    assert_same(found.outlines, [shapely.box(100, 100, 200, 200), shapely.box(200, 100, 300, 200)], 0.98)
