"""The component paper's two baselines for walls and windows in visible light, on CMP's facades."""

import itertools
import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from sklearn.cluster import KMeans
from tables import table

CLASSES = {"wall": (2, 5, 6, 9, 10, 11), "window": (3, 8)}
"""CMP's numbers: ornament counts as wall, and blinds as windows."""

LONG_PX = 128
STEPS = 12


def facades():
    """Return each facade's BGR and the mask of each class."""
    folder, loaded = Path(os.environ["GEOFACADE_DATA"], "data/facade/cmp"), []
    masks = {path.stem: path for path in folder.rglob("*.png")}
    for path in sorted(folder.rglob("*.jpg")):
        bgr = cv2.imread(str(path))
        size = [round(side * LONG_PX / max(bgr.shape)) for side in bgr.shape[1::-1]]
        numbers = np.array(Image.open(masks[path.stem]).resize(size, Image.Resampling.NEAREST))
        truths = {name: np.isin(numbers, own) for name, own in CLASSES.items()}
        loaded.append((cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), truths))
    return loaded


def hsv_steps(bgr):
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV_FULL).astype(int) * STEPS // 256


def best_range(examples, name):
    """The paper does not print its ranges, so take the box of hue, saturation and value with the best IoU."""
    pixels = np.concatenate([hsv_steps(bgr).reshape(-1, 3) for bgr, _ in examples])
    truth = np.concatenate([truths[name].ravel() for _, truths in examples])
    spans = np.array(list(itertools.combinations(range(STEPS + 1), 2)))
    within = (spans[:, :1] <= np.arange(STEPS)) & (np.arange(STEPS) < spans[:, 1:])
    counts = (np.histogramdd(pixels, [range(STEPS + 1)] * 3, weights=weights)[0] for weights in (truth, None))
    hits, found = (np.einsum("hsv,ah,bs,cv->abc", each, *[within * 1.0] * 3, optimize=True) for each in counts)
    return spans[list(np.unravel_index((hits / (found + truth.sum() - hits)).argmax(), hits.shape))]


def by_k_means(bgr):
    """The paper's settings. The largest cluster is taken as wall, and the darker of the others as windows."""
    fit = KMeans(3, n_init=10, max_iter=300, random_state=42).fit(bgr.reshape(-1, 3).astype(np.float32))
    labels, wall = fit.labels_.reshape(bgr.shape[:2]), np.bincount(fit.labels_).argmax()
    window = min(set(range(3)) - {wall}, key=lambda cluster: fit.cluster_centers_[cluster].sum())
    return {"wall": labels == wall, "window": labels == window}


def main():
    everything = facades()
    tuning, scoring = everything[::2], everything[1::2]
    ranges = {name: best_range(tuning, name) for name in CLASSES}

    def by_hsv(bgr):
        return {
            name: ((box[:, 0] <= hsv_steps(bgr)) & (hsv_steps(bgr) < box[:, 1])).all(axis=2)
            for name, box in ranges.items()
        }

    rows = []
    for title, method in (("HSV ranges", by_hsv), ("K-means", by_k_means)):
        pairs = [(method(bgr), truths) for bgr, truths in scoring]
        shared, either = (
            [sum(join(a[name], b[name]).sum() for a, b in pairs) for name in CLASSES]
            for join in (np.logical_and, np.logical_or)
        )
        rows.append((title, *np.divide(shared, either).tolist()))
    table([f"{len(scoring)} facades", "Wall IoU", "Window IoU"], rows)


if __name__ == "__main__":
    main()
