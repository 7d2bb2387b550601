"""Training as a GPU does it."""

import os
from functools import partial
from itertools import islice

import numpy as np
import pytest
from scenes import SAMPLE

import geofacade
from geofacade.training.supply import batches


def test_processes_draw_the_batches_that_a_thread_does():
    def drawn(processes):
        supply = batches(lambda rng: (os.getpid(), rng.random()), seed=3, first=5, processes=processes)
        makers, values = zip(*islice(supply, 9), strict=True)
        supply.close()
        return set(makers), values

    (own, expected), (others, values) = drawn(0), drawn(2)
    assert (own, values) == ({os.getpid()}, expected)
    assert (own & others, values[0]) == (set(), np.random.default_rng([3, 5]).random())


@pytest.mark.filterwarnings("ignore:.*only the ground near its labels")
@pytest.mark.parametrize(
    ("recipe", "data", "architecture"),
    [
        ("buildings", "buildings", None),
        ("objects", "buildings", None),
        ("damage", "roofs", None),
        ("components", "photographs", None),
        ("cracks", "photographs", None),
        ("interference", "thermograms", None),
        ("defects", "thermograms", None),
        ("hollows", "thermograms", "maskrcnn-resnet18"),
        ("hollows", "thermograms", "yolact-resnet18"),
    ],
)
def test_each_recipe_learns_from_other_processes(torch, recipe, data, architecture, request, monkeypatch, tmp_path):
    """On a GPU if there is one. Otherwise only the first batch is drawn as it would be there."""
    from geofacade.training import trainer

    if data in ("buildings", "roofs"):
        data = [SAMPLE / "village.tif", SAMPLE / f"village.{data}.geojson"]
    else:
        data = request.getfixturevalue(data)
    train = partial(geofacade.train, recipe, data, tmp_path / "m.onnx", architecture=architecture, batch=2, patience=0)
    if torch.cuda.is_available():
        assert train(steps=3, device="cuda").card["training"].startswith("3 steps")
        return

    def compare(draw, seed, first, processes):
        here, there = (next(batches(draw, seed, first, processes=count)) for count in (0, 1))
        np.testing.assert_equal(there, here)
        raise InterruptedError

    monkeypatch.setattr(trainer, "batches", compare)
    with pytest.raises(InterruptedError):
        train(steps=1)
