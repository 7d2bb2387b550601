"""Where the default's findings lie on real frames with no implants, by their labels. See docs/facade-networks.md."""

import json
import os
import shutil
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import shapely
from tables import table

import geofacade
from geofacade.geo.grid import projected
from geofacade.labels.importers import read_photos

LABELS = Path(__file__).parents[1] / "training_data"
SETS = {"Buildings held out": "parts/test", "The other end of the house": "walls/test"}


def place_of(outline, photo):
    """Return the label under most of an outline. What has none is plant, ground, roof or sky."""
    shares, rest = Counter(), outline
    for shape in sorted(photo.shapes, key=lambda shape: shape.outline.envelope.area):
        shares[shape.name] += (rest & shape.outline).area
        rest -= shape.outline
    unknown = (rest & shapely.union_all(photo.ignored)).area
    return (shares + Counter({"unknown": unknown, "no label": rest.area - unknown})).most_common(1)[0][0]


def main(scratch):
    thermal, rows = Path(os.environ["GEOFACADE_DATA"], "data/thermal"), []
    for title, labels in SETS.items():
        counts = Counter()
        for number, photo in enumerate(read_photos(LABELS / labels)):
            (source,) = thermal.glob(f"*/{photo.name}")
            options = {"scale": 0.025, "offset": -100} if source.parent.name == "house" else {}
            alone = shutil.copy(source, scratch)  # away from its photograph
            found = geofacade.facade(alone, scratch / f"{len(rows)}-{number}.gpkg", conditions="heating", **options)
            matrix = np.reshape(json.loads(found.attrs["views"][0]["homography"]), (3, 3))
            counts.update(
                place_of(each, photo) for each in projected(found["outline"].to_numpy(), np.linalg.inv(matrix))
            )
        rows.append((title, counts.total(), ", ".join(f"{name} {count}" for name, count in counts.most_common())))
    table(["Frames", "Findings", "They lie on"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", geofacade.GeofacadeWarning)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
