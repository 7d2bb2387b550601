"""The bundled U-Net beside the component paper's two baselines, on held-out real facades. It needs the torch extra."""

import itertools
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
from sklearn.cluster import KMeans
from tables import table

from geofacade.facades.recognition import PHOTO_CLASSES
from geofacade.networks.runtime import load_model
from geofacade.training.facades.legend import Legend
from geofacade.training.facades.parts import confusion, ious
from geofacade.training.facades.plates import read_plates

CLASSES = {name: PHOTO_CLASSES.index(name) for name in ("wall", "window")}
STEPS = 12


def small(plate, legend):
    """Return the RGB and the class, or -1, of every fourth pixel each way."""
    rgb, codes = plate.load()
    return np.ascontiguousarray(rgb[2::4, 2::4]), legend.usual[codes[2::4, 2::4]]


def hsv_steps(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL).astype(int) * STEPS // 256


def best_range(examples, number):
    """The paper does not print its ranges, so take the box of hue, saturation and value with the best IoU."""
    pixels = np.concatenate([hsv_steps(rgb).reshape(-1, 3) for rgb, _ in examples])
    truth = np.concatenate([(classes == number).ravel() for _, classes in examples])
    spans = np.array(list(itertools.combinations(range(STEPS + 1), 2)))
    within = (spans[:, :1] <= np.arange(STEPS)) & (np.arange(STEPS) < spans[:, 1:])
    counts = (np.histogramdd(pixels, [range(STEPS + 1)] * 3, weights=weights)[0] for weights in (truth, None))
    hits, found = (np.einsum("hsv,ah,bs,cv->abc", each, *[within * 1.0] * 3, optimize=True) for each in counts)
    return spans[list(np.unravel_index((hits / (found + truth.sum() - hits)).argmax(), hits.shape))]


def by_k_means(rgb):
    """The paper's settings. The largest cluster is taken as wall, and the darker of the others as windows."""
    fit = KMeans(3, n_init=10, max_iter=300, random_state=42).fit(rgb.reshape(-1, 3).astype(np.float32))
    labels, wall = fit.labels_.reshape(rgb.shape[:2]), np.bincount(fit.labels_).argmax()
    window = min(set(range(3)) - {wall}, key=lambda cluster: fit.cluster_centers_[cluster].sum())
    return labels == wall, labels == window


def baseline_ious(method, examples):
    masks = [
        [
            (found & (classes >= 0), classes == number)
            for found, number in zip(method(rgb), CLASSES.values(), strict=True)
        ]
        for rgb, classes in examples
    ]
    shared, either = (
        np.sum([[join(*pair).sum() for pair in own] for own in masks], axis=0)
        for join in (np.logical_and, np.logical_or)
    )
    return (shared / either).tolist()


def main(scratch):
    folder, legend = Path(os.environ["GEOFACADE_DATA"], "data/facade"), Legend(PHOTO_CLASSES)
    network = load_model("components", workers=1).runtime
    plates = read_plates(
        [folder / "cmp", folder / "hslu"],
        scratch,
        coder=legend.parts,
        zoom_for=lambda rgb: network.spec.tile_px / max(rgb.shape),
        thermal=False,
    )
    tuning = [small(plate, legend) for plate in plates if plate.role == "tune"]
    boxes = [best_range(tuning, number) for number in CLASSES.values()]

    def by_hsv(rgb):
        return [((box[:, 0] <= hsv_steps(rgb)) & (hsv_steps(rgb) < box[:, 1])).all(axis=2) for box in boxes]

    scoring, rows = [plate for plate in plates if plate.role == "score"], []
    for sources in (("cmp", "hslu"), ("cmp",), ("hslu",)):
        own = [plate for plate in scoring if plate.source in sources]
        scores = ious(confusion(network, own, legend))
        rows.append((f"U-Net, {len(own)} of {' and '.join(sources)}", *(scores[n] for n in CLASSES.values())))
    examples = [small(plate, legend) for plate in scoring]
    rows += [(name, *baseline_ious(method, examples)) for name, method in (("HSV", by_hsv), ("K-means", by_k_means))]
    table(["Method", "Wall IoU", "Window IoU"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
