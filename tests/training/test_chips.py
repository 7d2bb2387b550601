from dataclasses import replace

import numpy as np
import pytest
import shapely
from scenes import ROOFS, paint, place, write_polygons, write_raster

from geofacade.labels.data import read_data
from geofacade.training import chips
from geofacade.training.augment import weathered, with_precipitation
from geofacade.training.chips import UNKNOWN, Chips, Cutting
from geofacade.training.yard_painter import paint_yard

CUTTING = Cutting(resolution_m=0.2, side_px=256, from_above=True)


@pytest.fixture
def sites(tmp_path):
    bands = paint(ROOFS, 0.1)
    bands[2, :, 1300:], bands[2, 1200:] = 255, 255
    write_raster(tmp_path / "a.tif", bands, place(0.1))
    write_polygons(tmp_path / "a.gpkg", ROOFS, layer="buildings")
    write_polygons(tmp_path / "a.gpkg", [shapely.box(0, 0, 200, 150)], layer="area")
    (tmp_path / "splits.toml").write_text("[a]\nscore = [0.65, 0, 1, 1]\ntune = [0, 0.8, 1, 1]")
    return [site for site in read_data([tmp_path / "splits.toml"]).sites if site.role == "train"]


@pytest.fixture
def cut(tmp_path, monkeypatch):
    def cut(sites, cutting=CUTTING):
        supply, rng = Chips(sites, cutting, tmp_path), np.random.default_rng(0)
        return [supply.cut(rng) for _ in range(60)]

    monkeypatch.setattr(chips, "weathered", lambda rgb, rng: rgb)
    return cut


def test_labels_lie_on_the_roofs_and_held_out_ground_is_never_seen(cut, sites):
    rgb, numbers = (np.stack([getattr(chip, name) for chip in cut(sites)]) for name in ("rgb", "numbers"))
    red, roof = rgb[..., 0] > 135, (numbers > 0) & (numbers != UNKNOWN)
    assert (red & roof).sum() / (red | roof).sum() > 0.97
    assert rgb[..., 2].max() <= 114


def test_merged_labels_teach_nothing_about_walls_inside_them(torch, cut, sites):
    from geofacade.training.losses.maps import map_targets

    for merged in (False, True):
        courtyard = replace(sites[0], merged=merged, labels=sites[0].labels[np.array([1])])
        targets, weights = map(np.stack, zip(*(map_targets(chip.numbers) for chip in cut([courtyard])), strict=True))
        inside = (targets[:, 0] == 1) & (targets[:, 1] == 0) & (weights[:, 0] > 0)
        assert inside.any()
        assert weights[:, 1][inside].any() != merged


def test_yolo_boxes_and_masks_fit_each_other(torch, cut, sites):
    from geofacade.training.losses.yolo import yolo_targets

    shifts = []
    for chip in cut(sites):
        boxes, _, mask = yolo_targets(chip, {"": 0})
        for number, (x, y, width, height) in enumerate(boxes * 64, 1):
            rows, columns = np.nonzero(mask == number)
            seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            shifts.append(np.subtract(seen, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
    assert len(shifts) > 30
    assert np.percentile(np.abs(shifts), 90) < 1


def test_yards_are_painted_on_open_ground_alone():
    free, rng = np.indices((128, 128))[1] < 80, np.random.default_rng(0)
    for pixel_m in (0.05, 0.2, 1.0):
        rgb = np.zeros((128, 128, 3), np.uint8)
        for _ in range(40):
            paint_yard(rgb, free, pixel_m, rng)
        assert (rgb[free].any(axis=1).mean() > 0.2, rgb[~free].any()) == (True, False)


def test_weather_changes_the_look_but_moves_nothing():
    rgb, rng = np.ascontiguousarray(paint(ROOFS)[:, :256, :256].transpose(1, 2, 0)), np.random.default_rng(0)
    looks = [with_precipitation(weathered(rgb, rng), rng) for _ in range(40)]
    assert len({look.tobytes() for look in looks}) == 40
    assert np.corrcoef(np.mean(looks, axis=0)[..., 0].ravel(), rgb[..., 0].ravel())[0, 1] > 0.98
