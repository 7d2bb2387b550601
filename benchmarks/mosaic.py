"""Score and time `mosaic` on the real house, and on simulated walls of up to 500 frames. See docs/mosaic.md."""

import argparse
import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np
from speed import GEOFACADE, measure
from tables import table

import geofacade
from geofacade.facades.mosaic.frames import mapped
from geofacade.facades.mosaic.lens import Lens

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from frames import along, drawn_wall, write_frames
from house import COUNTS, House

FITS = {"Four points": ("P1", "P3", "P4", "P6"), "Two points, and the wall's lines": ("P4", "P6")}
PEER = """
import sys, cv2, rasterio
frames = [rasterio.open(path).read(1) for path in sys.argv[2:]]
frames = [cv2.cvtColor(cv2.equalizeHist(cv2.normalize(f, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)), 8) for f in frames]
stitcher = cv2.Stitcher.create(cv2.Stitcher_SCANS)
status, picture = stitcher.stitch(frames)
print(len(stitcher.component()) if status == 0 else 0)
"""


def scored(house, work, names, calibration, implant):
    """Return the greatest error of the other points in cm, and the areas found on an implant as shares of its own."""
    (output := work / "house.gpkg").unlink(missing_ok=True)
    control = house.write_control(work / "control.csv", names)
    found = geofacade.facade(work / "implanted", output, control=control, calibration=calibration, conditions="heating")
    views = {row["source"]: np.reshape(json.loads(row["homography"]), (3, 3)) for row in found.attrs["views"]}
    errors = []
    for name, frame, *pixel in house.sightings:
        point = (
            Lens.read(calibration).straight_points(np.array([pixel]), (640, 512)) if calibration else np.array([pixel])
        )
        errors += [np.hypot(*(mapped(views[f"{frame}.tif"], point)[0] - house.on_wall(name)))] * (name not in names)
    shares = found["area_m2"][found["outline"].intersects(implant)] / implant.area
    return f"{100 * max(errors):.1f}", ", ".join(f"{share:.0%}" for share in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work, house = parser.parse_args().work, House(Path(os.environ["GEOFACADE_DATA"]))
    work.mkdir(parents=True, exist_ok=True)
    output, counts = work / "mosaic.tif", [f"--{name}={value}" for name, value in COUNTS.items()]
    runs = {"45 real frames": measure([*GEOFACADE, "mosaic", house.folder, "-o", output, *counts], output)}
    print(runs["45 real frames"][2])
    runs["OpenCV's Stitcher"] = measure(
        [sys.executable, "-c", PEER, output, *sorted(house.folder.glob("*.tiff"))], output
    )
    print("Frames that the Stitcher joined:", runs["OpenCV's Stitcher"][2])
    for count in (125, 250, 500):
        if not (folder := work / str(count)).exists():
            write_frames(folder, along(count, step_m=0.5), drawn_wall(length_m=count // 2 + 3))
        runs[f"{count} simulated frames"] = measure([*GEOFACADE, "mosaic", folder, "-o", output], output)
        print(runs[f"{count} simulated frames"][2].splitlines()[0])
    table(["", "Seconds", "Peak GB"], [(name, f"{s:.1f}", f"{gb:.2f}") for name, (s, gb, _) in runs.items()])

    implant = house.write_implanted(work / "implanted")
    rows = [
        (name, "yes" if lens else "no", *scored(house, work, names, lens, implant))
        for name, names in FITS.items()
        for lens in (house.calibration, None)
    ]
    table(["Fitted to", "Calibration", "Worst other point, cm", "Area of the implant"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
