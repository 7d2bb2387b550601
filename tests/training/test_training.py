import itertools
from pathlib import Path

import numpy as np
import pytest
import shapely
from scenes import ROOFS, on_map, paint, write_polygons, write_raster

from geofacade.geo.raster import open_raster
from geofacade.training import chips
from geofacade.training.chips import Chips
from geofacade.training.scores import Sample, score
from geofacade.training.sites import Site, load_sites

SPLITS = Path(__file__).parents[2] / "training_data/splits.toml"


@pytest.fixture
def plain_chips(monkeypatch):
    for name in ("_add_houses", "_add_collar"):
        monkeypatch.setattr(chips, name, lambda *_: None)
    monkeypatch.setattr(chips, "weathered", lambda rgb, rng: rgb)
    return lambda sites: Chips(sites, 0.2).batch(60, np.random.default_rng(0))


def site(ortho, merged=False):
    return Site(
        "a", open_raster(ortho), np.array([on_map(roof) for roof in ROOFS]), on_map(shapely.box(0, 0, 200, 150)), merged
    )


def test_targets_lie_on_the_roofs(plain_chips, ortho):
    pictures, targets, weights = plain_chips([site(ortho)])
    red, roof = pictures[:, ::2, ::2, 0] > 160, targets[:, 0] > 0.5
    assert (red & roof).sum() / (red | roof).sum() > 0.93
    assert (weights[:, 1][roof] > 0).all()


def test_merged_labels_teach_nothing_about_walls_inside_them(plain_chips, ortho):
    merged = site(ortho, merged=True)
    _, targets, weights = plain_chips([Site("a", merged.raster, merged.buildings[1:], merged.area, merged=True)])
    inside = (targets[:, 0] == 1) & (targets[:, 1] == 0)
    assert inside.any()
    assert not weights[:, 1][inside].any()
    assert weights[:, 0][inside].all()


def test_no_pixel_of_held_out_ground_reaches_a_chip(plain_chips, tmp_path):
    bands = paint(ROOFS)
    bands[2, :, 500:], bands[2, 600:] = 255, 255
    write_raster(tmp_path / "a.tif", bands)
    write_polygons(tmp_path / "a.gpkg", ROOFS, layer="buildings")
    write_polygons(tmp_path / "a.gpkg", [shapely.box(0, 0, 200, 150)], layer="area")
    (tmp_path / "splits.toml").write_text("[a]\nscore = [0.5, 0, 1, 1]\ntune = [0, 0.8, 0.5, 1]")
    pictures, _, _ = plain_chips(load_sites(tmp_path, tmp_path / "splits.toml", "train"))
    assert pictures[..., 2].max() <= 114


def test_the_real_splits_share_no_ground(real_data):
    roles = {role: load_sites(real_data / "data/ortho", SPLITS, role) for role in ("train", "tune", "score")}
    assert {site.name for site in roles["score"]} >= {"banepa-south-b", "kampala-a", "zanzibar-b"}
    for some, others in itertools.combinations(roles.values(), 2):
        for a, b in itertools.product(some, others):
            assert a.raster.grid.crs != b.raster.grid.crs or (a.area & b.area).area < 1e-6 * a.area.area


def test_training_learns_and_a_resumed_run_equals_an_unbroken_one(torch, ortho, tmp_path, monkeypatch):
    from geofacade.training import buildings, trainer

    monkeypatch.setattr(trainer, "_SAVE_EVERY", 10)
    monkeypatch.setattr(buildings, "_BATCH", 2)
    monkeypatch.setattr(chips, "weathered", lambda rgb, rng: rgb)

    def train(name, progress):
        schedule = trainer.Schedule(steps=30, learning_rate=3e-3)
        return buildings.train_buildings(
            [site(ortho)], schedule, checkpoint=tmp_path / name, pretrained=False, progress=progress
        )

    def stop(stage, done, total):
        if done == 22:
            raise KeyboardInterrupt

    steps = []
    unbroken = train("a", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        train("b", stop)
    resumed = train("b", lambda stage, done, total: steps.append(done))
    assert steps == list(range(21, 31))
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())
    picture = paint(ROOFS)[:, :512, :640]
    roof = unbroken(torch.from_numpy(picture)[None] / 255)[0, 0].detach().numpy()
    is_roof = picture[0, ::2, ::2] > 160
    assert np.percentile(roof[is_roof], 20) > np.percentile(roof[~is_roof], 95)


def test_scores_against_a_case_worked_out_on_paper():
    truth = shapely.box(np.arange(4) * 20, 0, np.arange(4) * 20 + 10, 10)
    # In order of confidence: right, a false alarm, IoU 0.62, a double of the first.
    found = np.array([shapely.box(20, 0, 26.2, 10), truth[0], shapely.box(0, 50, 9, 59), truth[0]])
    scores = score([Sample(found, np.array([0.7, 0.9, 0.8, 0.2]), truth)], confidence=0.5)
    assert scores.map50 == pytest.approx((26 + 25 * 2 / 3) / 101)
    assert scores.map50_95 == pytest.approx((26 + 0.3 * 25 * 2 / 3) / 101)
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((2 / 3, 1 / 2, 4 / 7))


def test_scores_have_no_limit_on_objects_and_cope_with_none():
    truth = shapely.box(np.arange(500) * 20, 0, np.arange(500) * 20 + 10, 10)
    assert score([Sample(truth, np.linspace(0.6, 0.9, 500), truth)], confidence=0.5).map50_95 == 1
    assert score([Sample(truth[:0], np.zeros(0), truth)], confidence=0.5).f1 == 0
