"""Score `facade` on real close-ups of cracks and spalling, and on sound facades. See docs/facade-networks.md."""

import json
import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import shapely
from tables import table

import geofacade
from geofacade.facades.files.photographs import read_photograph
from geofacade.geo.grid import projected
from geofacade.inference.pictures import objects
from geofacade.labels.importers import read_photos
from geofacade.labels.layers import Outlines
from geofacade.labels.samples import LEAST_CONFIDENCE, Sample
from geofacade.labels.scores import class_scores
from geofacade.labels.splits import roles_of
from geofacade.networks.runtime import load_model

FOLDER = Path(os.environ["GEOFACADE_DATA"], "data/facade")


def held_out(name, roles=("score",)):
    """Return the photos that `train` gives these roles."""
    photos = read_photos(FOLDER / name)
    own = roles_of(photos, [photo.picture.read_bytes() for photo in photos])
    return [photo for photo, role in zip(photos, own, strict=True) if role in roles]


def truth_of(photo):
    shapes, names = ([getattr(shape, field) for shape in photo.shapes] for field in ("outline", "name"))
    return Outlines(np.array(shapes, object), np.array(names, object), np.ones(len(shapes)))


def by_network(photos):
    network, samples = load_model("cracks", workers=1).runtime, []
    for photo in photos:
        found = objects(network, read_photograph(photo.picture).whole(max(photo.size)), LEAST_CONFIDENCE)
        names = np.array(network.spec.classes, object)[found.labels]
        samples.append(Sample(photo.name, Outlines(found.outlines, names, found.scores), truth_of(photo)))
    return samples


def by_command(photos, output):
    found, samples = geofacade.facade([photo.picture for photo in photos], output, kind="photo", separate=True), []
    views = {view["source"]: view for view in found.attrs["views"]}
    for photo in photos:
        own, matrix = found[found["source"] == photo.name], json.loads(views[photo.name]["homography"])
        shapes = projected(own["outline"].to_numpy(), np.linalg.inv(np.reshape(matrix, (3, 3))))
        names = own["class"].replace("detachment", "spalling").to_numpy(object)
        samples.append(Sample(photo.name, Outlines(shapes, names, own["confidence"].to_numpy(float)), truth_of(photo)))
    return samples


def main(scratch):
    rows = []
    for folder, name, roles in (
        ("cracks", "crack", ("score",)),
        ("cracks", "crack", ("tune", "score")),
        ("spalling", "spalling", ("score",)),
    ):
        photos = held_out(folder, roles)
        samples, given = by_network(photos), by_command(photos, scratch / f"{len(rows)}.gpkg")
        boxes, masks = (
            class_scores(each, confidence=1)[name].map50 for each in ([s.as_boxes() for s in samples], samples)
        )
        scores = class_scores([sample.as_boxes() for sample in given], confidence=0)[name]
        flagged = sum(shapely.intersects(s.found.shapes, shapely.union_all(s.truth.shapes)).any() for s in given)
        rows.append(
            (name, len(photos), boxes, masks if name == "crack" else "", scores.precision, scores.recall, flagged)
        )
    table(["Class", "Pictures", "Box mAP50", "Mask mAP50", "`facade`: precision", "Recall", "Pictures flagged"], rows)
    sound = {name: [photo.picture for photo in held_out(name)] for name in ("cmp", "hslu")}
    sound["campus"] = sorted(FOLDER.parent.glob("thermal/campus/*_V.jpg"))
    results = {
        name: geofacade.facade(paths, scratch / f"{name}.gpkg", kind="photo", separate=True)
        for name, paths in sound.items()
    }
    rows = [(name, len(sound[name]), len(found), found["source"].nunique()) for name, found in results.items()]
    table(["Sound facades", "Pictures", "Findings", "Pictures flagged"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", geofacade.GeofacadeWarning)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
