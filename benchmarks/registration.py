"""Register the campus pairs, and measure the error at their authors' landmarks. See docs/facade-networks.md."""

import json
import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from tables import table

from geofacade.facades.registration import register

FIRST_OF_THE_SECOND_BUILDING = "DJI_0573"


def error(points, matrix):
    moved = cv2.perspectiveTransform(np.array([points["visible"]]), matrix)[0]
    return float(np.median(np.linalg.norm(moved - points["thermal"], axis=1)))


def main():
    folder = Path(os.environ["GEOFACADE_DATA"], "data/thermal/campus")
    landmarks, rows = json.loads((folder / "landmarks.json").read_text()), []
    thermal = {name: np.array(Image.open(folder / f"{name}_T.jpg").convert("F")) for name in landmarks}
    visible = {name: np.array(Image.open(folder / f"{name}_V.jpg")) for name in landmarks}
    found = {name: register(thermal[name], visible[name]) for name in landmarks}
    later = [name for name in landmarks if name >= FIRST_OF_THE_SECOND_BUILDING]
    earlier = [name for name in landmarks if name not in later]
    for title, names, others in (("Tuned on", earlier, later), ("Held out", later, earlier), ("All", [*landmarks], [])):
        before = [error(landmarks[name], np.eye(3)) for name in names]
        after = [error(landmarks[name], found[name]) for name in names if found[name] is not None]
        wrong = [register(thermal[name], visible[others[n % len(others)]]) for n, name in enumerate(names) if others]
        refused = f"{sum(each is None for each in wrong)} of {len(wrong)}" if others else ""
        rows.append(
            (title, len(names), float(np.median(before)), len(after), float(np.median(after)), max(after), refused)
        )
    table(["Pairs", "Count", "Median px before", "Registered", "Median px", "Worst px", "Wrong photos refused"], rows)


if __name__ == "__main__":
    main()
