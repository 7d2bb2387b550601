"""Score every method of `facade` on the frames that training_data/make_walls.py wrote. See docs/facade-methods.md."""

import argparse
import json
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from tables import table

import geofacade
from geofacade.geo.grid import projected
from geofacade.geo.outlines import one_to_one, overlaps
from geofacade.labels.importers import read_photos
from geofacade.store.schema import FACADE_ANOMALIES

BRIDGE = "thermal_bridge"
RUNS = [
    ("default", True, True),
    ("default", False, True),
    ("default", True, False),
    ("default", False, False),
    ("two-stage", False, True),
    ("hollow-network", False, True),
    ("whole-image", False, True),
    ("component", False, True),
    ("component", True, True),
    ("bridge", False, True),
    ("bridge", True, True),
    ("hollow", True, True),
]
"""The method, whether it is given the components, and whether it is given degrees."""


def prepare(source, scratch):
    """Write each frame's components without its defects, and the frame again as counts of no known scale."""
    for name in ("components", "counts"):
        (scratch / name).mkdir(parents=True)
    for path in source.glob("*.json"):
        labels = json.loads(path.read_text())
        labels["shapes"] = [shape for shape in labels["shapes"] if shape["label"] not in FACADE_ANOMALIES.classes]
        (scratch / "components" / path.name).write_text(json.dumps(labels))
        counts = np.rint((np.asarray(Image.open(path.with_suffix(".tif"))) + 100) * 40).astype(np.uint16)
        Image.fromarray(counts).save(scratch / "counts" / path.with_suffix(".tif").name)


def findings(source, scratch, weather, method, masked, degrees):
    """Return the classes and the outlines in pixels that the command finds, by frame."""
    output, components = (
        scratch / f"{weather}-{method}-{masked}-{degrees}.gpkg",
        scratch / "components" if masked else None,
    )
    found = geofacade.facade(
        source if degrees else scratch / "counts",
        output,
        method=method,
        conditions=weather,
        components=components,
        separate=True,
    )
    by_frame = {}
    for view in found.attrs["views"]:
        own, matrix = found[found["view_id"] == view["view_id"]], np.reshape(json.loads(view["homography"]), (3, 3))
        by_frame[Path(view["source"]).stem] = (
            own["class"].to_numpy(),
            projected(own["outline"].to_numpy(), np.linalg.inv(matrix)),
        )
    return by_frame


def count(photo, classes, outlines, native, counts):
    """A finding matches one defect at IoU 0.3. One on wall that is labelled as warm already counts neither way."""
    defects = [shape for shape in photo.shapes if shape.name in FACADE_ANOMALIES.classes]
    truths, ignored = np.array([shape.outline for shape in defects], object), shapely.union_all(photo.ignored)
    twins = (
        one_to_one(outlines, truths, *overlaps(outlines, truths)) if len(outlines) and defects else [-1] * len(outlines)
    )
    counts.update(f"all {shape.name}" for shape in defects)
    for name, outline, twin in zip(classes, outlines, twins, strict=True):
        if twin >= 0:
            counts.update(
                ["hits", f"hits {defects[twin].name}"] + ["named", f"named {name}"] * (name == defects[twin].name)
            )
        elif outline.intersection(ignored).area < outline.area / 2:
            counts.update(["false"] + ["new"] * (outline.intersection(native).area < outline.area / 2))
    true = shapely.union_all([shape.outline for shape in defects if shape.name == BRIDGE])
    marked = shapely.union_all(outlines[classes == BRIDGE]).difference(ignored.difference(true))
    counts.update(
        {"shared_px": marked.intersection(true).area, "both_px": marked.area + true.area, "defects": len(defects)}
    )


def main(scratch):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="`test` or `tune`, as make_walls.py wrote it")
    parser.add_argument("--runs", type=int, default=len(RUNS), help="only so many of the first rows")
    arguments, rows, totals = parser.parse_args(), [], []
    sets = {name: (arguments.folder / name, scratch / name) for name in ("untouched", "heating", "sunlit")}
    for pair in sets.values():
        prepare(*pair)
    for run in RUNS[: arguments.runs]:
        counts = Counter()
        for weather in ("heating", "sunlit"):
            untouched, found = findings(*sets["untouched"], weather, *run), findings(*sets[weather], weather, *run)
            for photo in read_photos(sets[weather][0]):
                stem = Path(photo.name).stem
                native = shapely.union_all(untouched[stem.rpartition(" aug")[0]][1]).buffer(3)
                count(photo, *found.get(stem, (np.empty(0), np.empty(0, object))), native, counts)
        hits, given = counts["hits"], ", ".join(["components"] * run[1] + ["degrees" if run[2] else "counts"])
        precisions = (hits / max(hits + counts[wrong], 1) for wrong in ("false", "new"))
        rows.append((run[0], given, *precisions, hits / counts["defects"], 2 * counts["shared_px"] / counts["both_px"]))
        totals.append(counts)
    table(["Method", "Given", "Precision", "Precision, new findings only", "Recall", "Bridges: pixel F-score"], rows)
    kinds = [name for name in FACADE_ANOMALIES.classes if totals[0][f"all {name}"]]
    rows = [
        (name, totals[0][f"all {name}"], *(t[f"{what} {name}"] for t in totals[:2] for what in ("hits", "named")))
        for name in kinds
    ]
    table(["Defect", "Implanted", "Found with components", "Named right", "Found without", "Named right"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", geofacade.GeofacadeWarning)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
