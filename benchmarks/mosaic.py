"""Score `mosaic` on the real house. See docs/mosaic.md."""

import argparse
import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np
from tables import table

import geofacade
from geofacade.facades.mosaic.frames import mapped
from geofacade.facades.mosaic.lens import Lens

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from house import COUNTS, House

FITS = {"Four points": ("P1", "P3", "P4", "P6"), "Two points, and the wall's lines": ("P4", "P6")}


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
    done = geofacade.mosaic(house.folder, work / "mosaic.tif", **COUNTS)
    removed = np.ptp(list(done.drift.values())), done.vignetting, done.overlap_before, done.overlap_after
    table(["Frames joined", "Drift, K", "Vignetting", "Overlaps before", "After"], [(len(done.drift), *removed)])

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
