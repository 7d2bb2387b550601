"""The tab for walls: which wall, which pictures, under what conditions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from qgis.core import QgsDistanceArea, QgsGeometry, QgsPointXY, QgsProcessing, QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from .. import layers
from ..algorithms.commands import CONDITIONS
from ..words import term, tr
from .spotlight import Spotlight
from .wall_dialogs import CornerPicker, WallViewer
from .wall_tools import ClickTool, nearest_wall
from .widgets import button, label, row

if TYPE_CHECKING:
    from .dock import Dock


class WallsTab(QWidget):
    """Examines a wall, and shows what was found on one."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock, self._canvas = dock, dock.iface.mapCanvas()
        self._spotlight, self.viewer = Spotlight(self._canvas), WallViewer(self)
        self._ends: list[Any] = []
        self._building: str | None = None
        self._corners: dict[str, str] = {}
        self.picker: CornerPicker | None = None
        self._tools = (
            ClickTool(self._canvas, lambda: self._layer("buildings"), self._click_wall),
            ClickTool(self._canvas, lambda: self._layer("facade_anomalies"), self._draw_wall),
            ClickTool(self._canvas, lambda: self._layer("facade_anomalies"), self._click_anomaly),
        )
        self.click_button = button(tr("Click a wall"), lambda: self._use(0, tr("Click a side of a building.")))
        self.draw_button = button(
            tr("Draw one"), lambda: self._use(1, tr("Click its left end, and then its right, as seen from outside."))
        )
        self.show_button = button(tr("Click an anomaly"), lambda: self._use(2, tr("Click an anomaly to see its wall.")))
        self.corners_button, self.run_button = (
            button(tr("Click the corners"), self._preview),
            button(tr("Run"), self._run),
        )
        self.wall, self.scale, self.pictures = label(), label(), QgsFileWidget()
        self.pictures.setStorageMode(QgsFileWidget.StorageMode.GetMultipleFiles)
        self.pictures.fileChanged.connect(lambda: self._set_corners({}))
        self.conditions, self.inside = QComboBox(), QCheckBox(tr("The camera stood indoors"))
        self.conditions.addItems([term(each) if each else tr("Not stated") for each in CONDITIONS])
        self.numbers = {name: QLineEdit() for name in ("INDOOR", "OUTDOOR", "WIND", "HOURS_SINCE_SUN")}
        form = QFormLayout(self)
        form.addRow(row(self.click_button, self.draw_button, button(tr("Turn round"), self._turn)))
        form.addRow(self.wall)
        form.addRow(tr("Pictures"), self.pictures)
        form.addRow(self.corners_button, self.scale)
        form.addRow(tr("Conditions"), self.conditions)
        form.addRow(tr("Air inside (°C)"), self.numbers["INDOOR"])
        form.addRow(tr("Air outside (°C)"), self.numbers["OUTDOOR"])
        form.addRow(tr("Wind (m/s)"), self.numbers["WIND"])
        form.addRow(tr("Hours since sun"), self.numbers["HOURS_SINCE_SUN"])
        form.addRow(self.inside)
        form.addRow(self.run_button)
        form.addRow(row(self.show_button, button(tr("All walls"), self._show_all)))
        self._set_corners({})
        self.forget_wall()

    def forget_wall(self) -> None:
        """Drop the chosen wall, and give the map its usual tool back."""
        for tool in self._tools:
            self._canvas.unsetMapTool(tool)
        self._set_wall([], None)

    def show_anomaly(self, fid: int) -> None:
        """Show the wall of an anomaly."""
        if path := self._dock.path:
            for anomaly in layers.rows_of(layers.opened(path, "facade_anomalies"), [fid]):
                self.viewer.show_wall(path, anomaly.get("view_id"), anomaly)

    def _layer(self, name: str) -> Any:
        return layers.loaded(self._dock.path, name) if self._dock.path else None

    def _use(self, tool: int, hint: str) -> None:
        if path := self._dock.needed_path():
            layers.load(path)
            self._canvas.setMapTool(self._tools[tool])
            self._dock.runner.say(hint)

    def _click_wall(self, tool: ClickTool, point: Any) -> None:
        if found := nearest_wall(tool.near(point), point):
            self._set_wall(list(found[1:]), found[0]["building_id"] or None)

    def _draw_wall(self, tool: ClickTool, point: Any) -> None:
        self._set_wall([*self._ends, point] if len(self._ends) == 1 else [point], None)

    def _click_anomaly(self, tool: ClickTool, point: Any) -> None:
        spot = QgsGeometry.fromPointXY(point)
        if near := tool.near(point):
            self.show_anomaly(min(near, key=lambda each: each.geometry().distance(spot)).id())

    def _turn(self) -> None:
        self._set_wall(self._ends[::-1], None)

    def _set_wall(self, ends: list[Any], building: str | None) -> None:
        self._ends, self._building, self._length_m = ends, building, 0.0
        self._spotlight.clear()
        self.wall.setText(tr("No wall is chosen, so the findings will have no place on the map."))
        if not ends or (layer := self._layer("facade_anomalies")) is None:
            return
        if len(ends) == 1:
            self._spotlight.outline(QgsGeometry.fromPointXY(ends[0]), layer.crs())
            return
        (left, right), ruler = ends, QgsDistanceArea()
        ruler.setSourceCrs(layer.crs(), QgsProject.instance().transformContext())
        ruler.setEllipsoid(layer.crs().ellipsoidAcronym())
        self._length_m, facing = ruler.measureLine(left, right), math.degrees(ruler.bearing(left, right)) + 90
        middle, step = QgsPointXY((left.x() + right.x()) / 2, (left.y() + right.y()) / 2), (right - left) / 4
        outward = QgsPointXY(middle.x() + step.y(), middle.y() - step.x())
        self._spotlight.outline(QgsGeometry.fromMultiPolylineXY([ends, [middle, outward]]), layer.crs())
        self.wall.setText(
            tr("A wall of {length:.1f} m, facing {facing:.0f}°", length=self._length_m, facing=facing % 360)
        )

    def _files(self) -> list[str]:
        files = list(QgsFileWidget.splitFilePaths(self.pictures.filePath())) if self.pictures.filePath() else []
        if not files:
            self._dock.runner.say(tr("Choose the pictures first."), is_error=True)
        return files

    def _preview(self) -> None:
        def ask(preview: dict[str, Any]) -> None:
            picker = self.picker = CornerPicker(self, preview, self._length_m)
            picker.accepted.connect(lambda: self._set_corners(picker.parameters))
            picker.open()

        def draw(picture: dict[str, Any]) -> None:
            self._dock.runner.start("preview", {"INPUT": picture["path"], **temporary}, ask)

        files, temporary = self._files(), {"OUTPUT": QgsProcessing.TEMPORARY_OUTPUT}
        if len(files) > 1:  # the corners are then clicked on their mosaic, which the engine makes again for the run
            self._dock.runner.start("mosaic", {"IMAGES": files, **temporary}, draw)
        elif files:
            draw({"path": files[0]})

    def _set_corners(self, corners: dict[str, str]) -> None:
        self._corners = corners
        self.scale.setText(corners["SIZE"].replace(",", " × ") + " m" if corners else tr("For sizes in metres"))

    def _run(self) -> None:
        def show(result: dict[str, Any]) -> None:
            self._dock.runner.start("refresh", {"INPUT": path, "LOAD": False}, self._dock.show_totals)
            views = layers.rows_of(layers.opened(path, "views"))
            latest = max(layers.rows_of(layers.opened(path, "runs")), key=lambda run: run["fid"])["run_id"]
            self.viewer.show_wall(
                path,
                next((each["view_id"] for each in views if each["run_id"] == latest and not each["mosaic_id"]), None),
            )

        if not ((path := self._dock.needed_path()) and (files := self._files())):
            return
        parameters: dict[str, Any] = {"IMAGES": files, "OUTPUT": path, "BUILDING": self._building, **self._corners}
        parameters |= {"CONDITIONS": self.conditions.currentIndex(), "INSIDE": self.inside.isChecked()}
        parameters |= {name: edit.text().strip().replace(",", ".") or None for name, edit in self.numbers.items()}
        if len(self._ends) == 2:
            parameters["WALL"] = ",".join(f"{end.x()!r},{end.y()!r}" for end in self._ends)
        self._dock.runner.start("facade", parameters, show)

    def _show_all(self) -> None:
        if path := self._dock.needed_path():
            self.viewer.show_wall(path)
