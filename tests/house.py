"""The real house's survey: its authors' cameras and control points, by which a mosaic can be judged."""

import csv
from xml.etree import ElementTree

import cv2
import numpy as np
import shapely
from walls import write_tiff

from geofacade.facades.files.opening import open_thermogram
from geofacade.facades.files.radiometry import Reading
from geofacade.facades.mosaic.frames import mapped

COUNTS = {"scale": 0.025, "offset": -100}


class House:
    def __init__(self, data):
        self.folder = data / "data/thermal/house"
        self.calibration = self.folder / "control/DUNR-GeoCamCal-TIR.xml"
        self._project = ElementTree.parse(self.folder / "control/DUNR-ImgCoords-TIR.xml")
        with (self.folder / "control/DUNR-GeomControl.csv").open(encoding="utf-8-sig") as file:
            self.points = {row[0]: np.array(row[1:4], float) for row in list(csv.reader(file))[2:8]}
        frames = {each.get("id"): each.get("label") for each in self._project.iter("camera") if each.get("label")}
        self.sightings = [
            (
                f"P{int(marker.get('marker_id')) + 1}",
                frames[at.get("camera_id")],
                float(at.get("x")),
                float(at.get("y")),
            )
            for marker in self._project.iter("marker")
            for at in marker.iter("location")
            if int(at.get("camera_id")) < 45
        ]
        self._right = np.append((way := (self.points["P4"] - self.points["P6"])[:2]) / np.hypot(*way), 0)
        self._origin = np.append(self.points["P6"][:2], self.points["P5"][2])

    def on_wall(self, name):
        """Return a point in metres from the leftmost and the lowest."""
        step = self.points[name] - self._origin
        return np.array([step @ self._right, step[2]])

    def write_control(self, path, names):
        rows = [[frame, x, y, *self.on_wall(name)] for name, frame, x, y in self.sightings if name in names]
        path.write_text("\n".join(",".join(map(str, row)) for row in [["image", "column", "row", "x", "y"], *rows]))
        return path

    def homographies(self):
        """Return the step from the wall to each frame's pixels, by the authors' own adjustment."""
        chunk = self._project.find(".//component/transform")
        turn, shift, scale = (
            np.array(chunk.findtext(name).split(), float) for name in ("rotation", "translation", "scale")
        )
        focal, turn, result = float(self._project.findtext(".//calibration/f")), turn.reshape(3, 3), {}
        for camera in list(self._project.find(".//cameras"))[:45]:
            pose = np.array(camera.findtext("transform").split(), float).reshape(4, 4)
            axes = np.column_stack([self._right, (0, 0, 1), self._origin - (scale * turn @ pose[:3, 3] + shift)])
            result[camera.get("label")] = (
                np.array([[focal, 0, 320], [0, focal, 256], [0, 0, 1]]) @ (turn @ pose[:3, :3]).T @ axes
            )
        return result

    def write_implanted(self, folder):
        """Write the frames as °C with a patch that is 2 K warmer, and return that in the wall's plane."""
        folder.mkdir(exist_ok=True)
        implant = shapely.Point(5.95, 2.05).buffer(0.3)
        for name, homography in self.homographies().items():
            celsius = open_thermogram(self.folder / f"{name}.tiff", Reading(**COUNTS)).read((0, 0, 640, 512))
            ring = np.rint(16 * (mapped(homography, shapely.get_coordinates(implant)) - 0.5)).astype(np.int32)
            added = cv2.GaussianBlur(cv2.fillPoly(np.zeros_like(celsius), [ring], 2.0, shift=4), (0, 0), 4)
            write_tiff(folder / f"{name}.tif", celsius + added)
        return implant
