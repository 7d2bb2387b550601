from collections import Counter

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.enums import Resampling
from scenes import place, write_raster

from geofacade.geo import chunks, reader
from geofacade.geo.chunks import Chunks
from geofacade.geo.raster import Raster, open_raster
from geofacade.geo.reader import read_tiles
from geofacade.geo.tiles import plan_tiles


@given(st.integers(1, 5000), st.integers(1, 5000), st.integers(64, 900), st.floats(0, 0.7))
def test_cores_cover_the_grid_once_and_lie_inside_their_tiles(width, height, tile_px, share):
    overlap_px = int(tile_px * share)
    tiling = plan_tiles(width, height, tile_px=tile_px, overlap_px=overlap_px)
    assert np.prod(tiling.cores[:, 2:] - tiling.cores[:, :2], axis=1).sum() == width * height
    assert ((tiling.cores - tiling.views) * [1, 1, -1, -1] >= overlap_px // 2).all()
    assert (tiling.windows[:, 2:] - tiling.windows[:, :2] == np.minimum((width, height), tile_px)).all()


@pytest.fixture(scope="module")
def picture():
    return cv2.resize(np.random.default_rng(0).integers(0, 255, (60, 80, 3), np.uint8), (3200, 2400))


def mosaic(source, resolution_m):
    raster = source if isinstance(source, Raster) else open_raster(source)
    grid = raster.grid.at_resolution(resolution_m)
    whole = np.zeros((grid.height, grid.width, 3), np.uint8)
    for tile in read_tiles(raster, grid, plan_tiles(grid.width, grid.height, tile_px=256, overlap_px=50).windows):
        left, top, right, bottom = tile.window
        whole[top:bottom, left:right] = tile.rgb
    return whole


@pytest.mark.parametrize("tiled", [True, False])
@pytest.mark.parametrize("factor", [1, 2, 3.2, 4, 5])
def test_tiles_equal_the_resized_picture_and_no_block_is_read_twice(tmp_path, monkeypatch, picture, tiled, factor):
    path = write_raster(tmp_path / "a.tif", picture.transpose(2, 0, 1), place(0.05), tiled=tiled)
    reads, read = Counter(), Chunks.read
    monkeypatch.setattr(Chunks, "read", lambda *args: reads.update([args[2]]) or read(*args))
    got = mosaic(path, 0.05 * factor / 0.9996)
    expected = cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    assert np.abs(got[: expected.shape[0], : expected.shape[1]].astype(int) - expected).max() <= (
        4 if factor > 1 else 0
    )
    assert len(reads) > 4
    assert set(reads.values()) == {1}


def test_a_wide_raster_is_read_in_swathes_with_the_same_pixels(tmp_path, monkeypatch, picture):
    monkeypatch.setattr(reader, "_SWATHE_PX", 700)
    path = write_raster(tmp_path / "a.tif", picture.transpose(2, 0, 1), tiled=True)
    assert np.array_equal(mosaic(path, 0.2), picture)


def test_the_coarsest_overview_that_is_sharp_enough_is_used(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.full((3, 1024, 1024), 10, np.uint8), place(0.04), tiled=True)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4, 8])
    for level in range(3):
        with rasterio.open(path, "r+", overview_level=level) as file:
            file.write(np.full((3, *file.shape), 20 + 10 * level, np.uint8))
    assert [int(mosaic(path, resolution_m)[5, 5, 0]) for resolution_m in (0.05, 0.1, 0.2, 0.4)] == [10, 20, 30, 40]


@pytest.mark.parametrize("compress", ["deflate", "jpeg"])
@pytest.mark.parametrize("resampling", ["nearest", "average", "cubic", "lanczos"])
def test_overviews_of_picked_pixels_are_passed_over(tmp_path, real_data, compress, resampling):
    with rasterio.open(real_data / "data/ortho/kampala-b.tif") as file:
        bands = file.read(window=((0, 1030), (0, 1101)))
    bands[:, 400:750, 400:850] = 0  # where it looks first
    path = write_raster(tmp_path / "a.tif", bands, place(0.05), tiled=True, compress=compress)
    expected = mosaic(path, 0.2)
    with rasterio.open(path, "r+") as file:
        file.build_overviews([2, 4, 8], Resampling[resampling])
    assert open_raster(path).sheets[0].overviews == (() if resampling == "nearest" else (2, 4, 8))
    assert resampling != "nearest" or np.abs(mosaic(path, 0.2).astype(int) - expected).mean() < 0.5


def test_one_stretch_serves_a_raster_that_is_nearly_all_empty(tmp_path):
    bands = np.zeros((3, 3000, 3000), np.uint16)
    bands[:, 2800:2900, :100] = np.array([9000, 4500, 1800])[:, None, None]
    bands[:, 2900:, :100] = np.array([900, 450, 180])[:, None, None]
    got = mosaic(write_raster(tmp_path / "a.tif", bands, nodata=0, tiled=True, compress="lzw"), 0.2)
    assert got[2850, 50] / got[2850, 50, 0] == pytest.approx([1, 0.5, 0.2], abs=0.01)
    assert got[2850, 50, 0] > 127
    assert got[2950, 50] == pytest.approx(got[2850, 50] / 10, abs=1)


def test_gdals_settings_are_left_as_they_were(ortho):
    before = rasterio.env.get_gdal_config("GDAL_CACHEMAX")
    mosaic(ortho, 0.4)
    assert rasterio.env.get_gdal_config("GDAL_CACHEMAX") == before


@pytest.mark.parametrize("room", [2**30, 2**21])
def test_a_second_pass_takes_kept_chunks_up_to_the_limit_and_sees_the_same(tmp_path, monkeypatch, picture, room):
    path = write_raster(tmp_path / "a.tif", picture[:-3, :-1].transpose(2, 0, 1), place(0.05), tiled=True)
    expected = [mosaic(path, resolution_m) for resolution_m in (0.2, 0.125)]
    reads, read = Counter(), Chunks.read
    monkeypatch.setattr(Chunks, "read", lambda *args: reads.update([args[2]]) or read(*args))
    monkeypatch.setattr(chunks, "_RESERVE_BYTES", room)
    with open_raster(path).keeping_for(0.125) as raster:
        assert np.array_equal(mosaic(raster, 0.2), expected[0])
    assert np.array_equal(mosaic(raster, 0.125), expected[1])
    assert set(reads.values()) == ({1} if room > 2**21 else {1, 2})


@pytest.mark.parametrize("size", [(2200, 1300), (2201, 1303)])
def test_a_jpeg_tiff_halves_itself_onto_the_same_pixels(size, tmp_path):
    grey = cv2.GaussianBlur(np.random.default_rng(0).uniform(-600, 850, size[::-1]), (0, 0), 3).clip(0, 255)
    place = {"crs": "EPSG:32632", "transform": Affine(0.1, 0, 5e5, 0, -0.1, 6e6), "compress": "jpeg", "tiled": True}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", *size, 3, dtype="uint8", **place) as file:
        file.write(np.stack([grey] * 3).astype(np.uint8))
        file.write_mask(np.add(*np.mgrid[: size[1], : size[0]]) > 400)
    raster = open_raster(tmp_path / "a.tif")
    grid = raster.grid.coarsened(2, 2)
    (tile,) = read_tiles(raster, grid, np.array([[0, 0, grid.width, grid.height]]))
    errors = np.abs(
        tile.rgb[:650, :1100, 0] - cv2.resize(grey[:1300, :2200], (1100, 650), interpolation=cv2.INTER_AREA)
    )
    assert (raster.sheets[0].bands.halves_itself, tile.valid[0, 197], tile.valid[0, 202]) == (True, 0, 255)
    assert max(errors[:, 210:].mean(axis=axis).max() for axis in (0, 1)) < 2.5  # a shift of one pixel gives about 14
