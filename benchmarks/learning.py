"""How well `learn` tells concrete from tin in Banepa, from the examples that it asks for. See docs/models.md.

The truth is OpenStreetMap's `roof_material`. The method was chosen on the western half, so the eastern is the test.
"""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import geopandas
import numpy as np
import shapely

import geofacade
from geofacade.store.blobs import register_functions

BUDGET, ROUND, REPEATS = 40, 10, 10


def review(path, ids, truth):
    with closing(sqlite3.connect(path)) as connection, connection:
        register_functions(connection)
        statement = "UPDATE buildings SET class = ?, review = 'accepted' WHERE building_id = ?"
        connection.executemany(statement, [(truth[id_], id_) for id_ in ids])


def trial(survey, truth, absent, choose):
    """Review 40 buildings, and return the accuracy on the others. `absent` makes each trial another village."""
    path, model = Path(shutil.copy(survey, survey.with_name("trial.gpkg"))), survey.with_name("style")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany("DELETE FROM buildings WHERE building_id = ?", [(id_,) for id_ in absent])
    for _ in range(BUDGET // ROUND):
        review(path, choose(path), truth)
    geofacade.learn(path, model)
    rest = geofacade.refresh(path, style_model=model).query("review == 'unreviewed'")
    return (rest["class"] == rest["building_id"].map(truth)).mean()


def at_random(path, rng):
    return rng.choice(geofacade.refresh(path).query("review == 'unreviewed'")["building_id"], ROUND, replace=False)


def measure(name, ortho, tagged, folder):
    survey = folder / "survey.gpkg"
    tagged.to_file(folder / "footprints.gpkg")
    ids = geofacade.survey(ortho, survey, footprints=folder / "footprints.gpkg")["building_id"]
    truth, rng = dict(zip(ids, tagged["roof_material"], strict=True)), np.random.default_rng(0)
    ways = {"chosen by learn": lambda path: geofacade.learn(path).review_next, "at random": lambda p: at_random(p, rng)}
    print(f"{name}: {len(truth)} buildings, {(tagged['roof_material'] == 'concrete').mean():.0%} of them concrete")
    for way, choose in ways.items():
        scores = [trial(survey, truth, rng.choice(ids, len(ids) // 5, replace=False), choose) for _ in range(REPEATS)]
        print(f"  {BUDGET} {way}: {np.mean(scores):.1%} ({min(scores):.1%} to {max(scores):.1%} in {REPEATS} trials)")
    review(survey, ids, truth)
    print(f"  All, cross-validated: {geofacade.learn(survey).accuracy:.1%}")


def main():
    data = Path(os.environ["GEOFACADE_DATA"], "data/ortho")
    tagged = geopandas.read_file(data / "banepa.gpkg", layer="buildings").query("roof_material in ['concrete', 'tin']")
    x = shapely.get_x(shapely.centroid(tagged.geometry.to_numpy()))
    for name, part in (("Eastern half", tagged[x >= np.median(x)]), ("Whole town", tagged)):
        with tempfile.TemporaryDirectory() as folder:
            measure(name, data / "banepa.tif", part, Path(folder))


if __name__ == "__main__":
    main()
