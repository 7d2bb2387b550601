"""Two windows: a wall face-on, and a picture on which to click four corners."""

from __future__ import annotations

import math
from typing import Any

from qgis.core import QgsGeometry, QgsPointXY
from qgis.PyQt.QtCore import QPointF
from qgis.PyQt.QtGui import QImage, QPolygonF
from qgis.PyQt.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QDoubleSpinBox, QVBoxLayout

from ..layers import Row, opened, rows_of
from ..words import term, tr
from .picture import PictureView, Scene
from .scenes import Scenes
from .widgets import label, row


class WallViewer(QDialog):
    """The pictures of a survey's walls, with their anomalies and the temperature under the cursor."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Wall"))
        self.resize(820, 600)
        self._path = ""
        self._chosen: Row | None = None
        self.views, self.picture, self.facts, self.reading = QComboBox(), PictureView(), label(), label()
        layout = QVBoxLayout(self)
        for widget in (self.views, self.picture, row(self.facts, self.reading)):
            layout.addWidget(widget)
        self.views.activated.connect(lambda: self._draw())
        self.picture.hovered.connect(self._read)
        self.picture.clicked.connect(self._pick)

    def show_wall(self, path: str, view_id: str | None = None, anomaly: Row | None = None) -> None:
        """Show one picture, and offer the others."""
        self._path, self._chosen = path, anomaly
        self.views.clear()
        for view in rows_of(opened(path, "views")):
            if not view.get("mosaic_id"):
                self.views.addItem(str(view["source"]), view.get("view_id"))
        self.views.setCurrentIndex(self.views.findData(view_id) if view_id or anomaly else 0)
        self._draw()
        self.show()

    def _draw(self) -> None:
        view_id = self.views.currentData()
        chosen = self._chosen if self._chosen and self._chosen.get("view_id") == view_id else None
        scene = Scenes(self._path).wall(view_id, chosen["anomaly_id"] if chosen else None)
        self.picture.show_scene(scene)
        self.reading.setText(tr("This picture has no temperatures.") if scene and not scene.scale else "")
        if chosen:
            forms = {"area_m2": "{:.2f} m²", "delta_k": "{:+.1f} K", "mean_c": "{:.1f} °C"}
            measures = [form.format(chosen[name]) for name, form in forms.items() if chosen[name] is not None]
            self.facts.setText(" · ".join([term(chosen["class"]), *measures, term(chosen["review"])]))
        else:
            self.facts.setText(tr("Click an outline for its measures.") if scene else tr("There is no picture."))

    def _read(self, at: Any) -> None:
        if self.picture.scene and self.picture.scene.scale:
            self.reading.setText(self.picture.scene.reading(at))

    def _pick(self, at: Any) -> None:
        assert self.picture.scene
        point = self.picture.scene.to_plane.map(at)
        anomalies = rows_of(opened(self._path, "facade_anomalies"), view_id=self.views.currentData())
        by_id = {each["anomaly_id"]: each for each in anomalies if each["review"] != "rejected"}
        outlines = [each for each in rows_of(opened(self._path, "facade_outlines")) if each["anomaly_id"] in by_id]
        if outlines:
            spot = QgsGeometry.fromPointXY(QgsPointXY(point))
            self._chosen = by_id[min(outlines, key=lambda each: each["geometry"].distance(spot))["anomaly_id"]]
            self._draw()


class CornerPicker(QDialog):
    """Asks for the corners of a rectangle on the wall, and for its size."""

    def __init__(self, parent: Any, preview: dict[str, Any], width_m: float) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Corners"))
        self.resize(820, 680)
        self._scene, self._size = Scene(QImage(preview["path"])), (preview["width"], preview["height"])
        self._points: list[Any] = []
        self.picture = PictureView()
        self.picture.show_scene(self._scene)
        self.across, self.up = (QDoubleSpinBox(maximum=500, suffix=" m") for _ in range(2))
        self.across.setValue(width_m)
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        hint = label(
            tr(
                "Click the four corners of the wall, or of any rectangle on it, and give its real size. A fifth click moves the nearest corner."
            )
        )
        layout = QVBoxLayout(self)
        for widget in (
            hint,
            self.picture,
            row(label(tr("Width")), self.across, label(tr("Height")), self.up),
            self.buttons,
        ):
            layout.addWidget(widget)
        self.picture.clicked.connect(self._add)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        for box in (self.across, self.up):
            box.valueChanged.connect(lambda: self._check())
        self._check()

    @property
    def parameters(self) -> dict[str, str]:
        """The corners in the picture's own pixels, and the size."""
        across, down = self._size[0] / self._scene.image.width(), self._size[1] / self._scene.image.height()
        corners = ",".join(f"{point.x() * across:.1f},{point.y() * down:.1f}" for point in self._points)
        return {"CORNERS": corners, "SIZE": f"{self.across.value()},{self.up.value()}"}

    def _add(self, at: Any) -> None:
        if len(self._points) == 4:
            self._points.remove(min(self._points, key=lambda point: (point - at).manhattanLength()))
        self._points.append(QPointF(at))
        x, y = (sum(getattr(point, axis)() for point in self._points) / len(self._points) for axis in "xy")
        self._points.sort(key=lambda point: math.atan2(point.y() - y, point.x() - x))
        self._scene.outlines = [(QPolygonF(self._points + self._points[:1] * (len(self._points) == 4)), True)]
        self.picture.update()
        self._check()

    def _check(self) -> None:
        is_ready = len(self._points) == 4 and self.across.value() > 0 and self.up.value() > 0
        self.buttons.button(QDialogButtonBox.StandardButton.Ok).setEnabled(is_ready)
