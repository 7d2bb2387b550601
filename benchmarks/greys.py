"""Fit the rule that tells grey photographs from thermograms, and score it. See docs/facade-methods.md."""

import os
import warnings
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression
from tables import table

from geofacade.facades.files.greys import SURE, SURE_AT_A_SENSORS_SIZE, traits_of
from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading

DATA = Path(os.environ["GEOFACADE_DATA"], "data")
PHOTOS = (*(f"facade/{name}/**/*.jp*g" for name in ("cracks", "spalling", "cmp", "hslu")), "thermal/campus/*_V.jpg")
DRAWN = ("thermal/campus/*_T.jpg", "thermal/masonry/*")
MEASURED = ("thermal/house/*.tiff", "thermal/flir/*.jpg", "thermal/dji/*")


def as_grey(path, pattern):
    """Return a picture as it is, and temperatures as a camera would draw them."""
    if pattern not in MEASURED:
        return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    picture = open_thermogram(path, Reading())
    values = np.nan_to_num(own := picture.read((0, 0, *picture.size)), nan=np.nanmedian(own))
    grey = np.interp(values, np.percentile(values, [1, 99.5]), (0, 255)).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", grey)[1], cv2.IMREAD_GRAYSCALE)


def fitted(sets):
    """A thermogram counts four times, and a small set as 20 pictures."""
    is_photo = np.concatenate([[pattern in PHOTOS] * len(own) for pattern, own in sets.items()])
    weights = np.concatenate([[max(20 / len(own), 1)] * len(own) for own in sets.values()]) * np.where(is_photo, 1, 4)
    model = LogisticRegression(C=3, fit_intercept=False, max_iter=999)
    return model.fit(np.vstack(list(sets.values())), is_photo, weights).coef_[0]


def main():
    sets, rows = {}, []
    for pattern in (*PHOTOS, *DRAWN, *MEASURED):
        paths = sorted(DATA.glob(pattern))
        sets[pattern] = np.array([traits_of(as_grey(path, pattern)) for path in paths[:: len(paths) // 200 + 1]])
    for pattern, own in sets.items():
        scores = own @ fitted({name: each for name, each in sets.items() if name != pattern})
        rows.append((pattern, len(own), *(int((scores > least).sum()) for least in (SURE, SURE_AT_A_SENSORS_SIZE))))
    table(["Left out", "Pictures", "Taken for photographs", "If they had a sensor's size"], rows)
    print("Weights:", fitted(sets).round(2).tolist())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
