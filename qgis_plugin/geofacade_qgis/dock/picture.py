"""A picture with outlines, and a GeoPackage's pictures of roofs and walls."""

from __future__ import annotations

import json
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from qgis.core import QgsStyle
from qgis.PyQt.QtCore import QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QTransform
from qgis.PyQt.QtWidgets import QSizePolicy, QWidget

from ..layers import Row
from ..words import tr

_SCALE_PX = 74
_ZERO_C_IN_K = 273.15


@dataclass
class Scene:
    """What to show. Outlines are in the picture's pixels."""

    image: Any
    outlines: list[tuple[Any, bool]] = field(default_factory=list)
    """Each ring, and whether it is the chosen finding's."""
    tenths: Sequence[int] | None = None
    """The temperature of each pixel in tenths of a kelvin, with 0 for none."""
    scale: tuple[str, ...] = ()
    """The labels of a colour scale, from the top."""
    colours: Sequence[int] = ()
    to_plane: Any = field(default_factory=QTransform)

    @classmethod
    def stored(cls, picture: Row) -> Scene:
        """Return a row of the table `pictures`."""
        a, b, c, d, e, f = json.loads(picture["transform"])
        scene = cls(QImage.fromData(picture["picture"]), to_plane=QTransform(a, d, b, e, c, f))
        if picture["temperatures"] and (grey := QImage.fromData(picture["temperatures"])).depth() == 16:
            scene._colour(grey)
        return scene

    def _colour(self, grey: Any) -> None:
        width, height, step = grey.width(), grey.height(), grey.bytesPerLine()
        data = grey.constBits().asstring(step * height)
        self.tenths = array("H", b"".join(data[y * step : y * step + 2 * width] for y in range(height)))
        sample = sorted(filter(None, self.tenths[:: len(self.tenths) // 5000 | 1])) or [1]
        low = sample[len(sample) // 25]
        high = max(sample[len(sample) * 998 // 1000], low + 4)
        levels = bytes([0, *(min(max(1 + 254 * (value - low) // (high - low), 1), 255) for value in range(1, 65536))])
        ramp = QgsStyle.defaultStyle().colorRamp("Inferno")
        self.colours = [(ramp.color(n / 254) if ramp else QColor(n, n, n)).rgb() for n in range(255)]
        pixels = bytes(map(levels.__getitem__, self.tenths))
        self.image = QImage(pixels, width, height, width, QImage.Format.Format_Indexed8).copy()
        self.image.setColorTable([QColor("gray").rgb(), *self.colours])
        self.scale = tuple(f"{(high - (high - low) * n / 4) / 10 - _ZERO_C_IN_K:.1f} °C" for n in range(5))

    def outline(self, geometry: Any, *, is_chosen: bool) -> None:
        """Add a polygon that is on the map, or in the wall's plane."""
        t = self.to_plane  # by hand, since Qt takes the tiny determinant of degrees for zero
        size = t.m11() * t.m22() - t.m12() * t.m21()
        for polygon in geometry.asMultiPolygon() if geometry.isMultipart() else ():
            for ring in polygon:
                steps = ((point.x() - t.dx(), point.y() - t.dy()) for point in ring)
                corners = [
                    QPointF((t.m22() * x - t.m21() * y) / size, (t.m11() * y - t.m12() * x) / size) for x, y in steps
                ]
                self.outlines.append((QPolygonF(corners), is_chosen))

    def reading(self, at: Any) -> str:
        """Return the temperature of a pixel."""
        x, y = math.floor(at.x()), math.floor(at.y())
        if self.tenths is None or not self.image.valid(x, y):
            return ""
        value = self.tenths[y * self.image.width() + x]
        return f"{value / 10 - _ZERO_C_IN_K:.1f} °C" if value else tr("No value")


class PictureView(QWidget):
    """Shows a scene as large as fits. Its signals give places in the picture's pixels."""

    hovered = pyqtSignal(QPointF)
    clicked = pyqtSignal(QPointF)

    def __init__(self) -> None:
        super().__init__()
        self.scene: Scene | None = None
        self.setMouseTracking(True)
        self.setMinimumHeight(130)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_scene(self, scene: Scene | None) -> None:
        """Show a scene, or nothing."""
        self.scene = scene
        self.update()

    def to_screen(self) -> Any:
        """Return the step from the picture's pixels to the widget's."""
        assert self.scene
        image, width = self.scene.image, self.width() - _SCALE_PX * bool(self.scene.scale)
        zoom = min(width / max(image.width(), 1), self.height() / max(image.height(), 1))
        return QTransform(
            zoom, 0, 0, zoom, (width - zoom * image.width()) / 2, (self.height() - zoom * image.height()) / 2
        )

    def mouseMoveEvent(self, event: Any) -> None:
        if self.scene:
            self.hovered.emit(self.to_screen().inverted()[0].map(QPointF(event.pos())))

    def mousePressEvent(self, event: Any) -> None:
        if self.scene:
            self.clicked.emit(self.to_screen().inverted()[0].map(QPointF(event.pos())))

    def paintEvent(self, event: Any) -> None:
        if not self.scene:
            return
        painter, step = QPainter(self), self.to_screen()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(frame := step.mapRect(QRectF(self.scene.image.rect())), self.scene.image)
        for ring, is_chosen in self.scene.outlines:
            painter.setPen(QPen(QColor("cyan" if is_chosen else "white"), 2.5 if is_chosen else 1.2))
            painter.drawPolyline(step.map(ring))
            if len(ring) < 4:  # corners that are still being clicked
                for index in range(len(ring)):
                    painter.drawEllipse(step.map(ring[index]), 4, 4)
        if self.scene.scale:
            self._paint_scale(painter, self.scene, frame)
        painter.end()

    def _paint_scale(self, painter: Any, scene: Scene, frame: Any) -> None:
        ramp = QImage(1, len(scene.colours), QImage.Format.Format_RGB32)
        for y, colour in enumerate(reversed(scene.colours)):
            ramp.setPixel(0, y, colour)
        height = max(frame.height() - 16, 90)
        bar = QRectF(frame.right() + 6, frame.center().y() - height / 2, 10, height)
        painter.drawImage(bar, ramp)
        painter.setPen(self.palette().text().color())
        for number, text in enumerate(scene.scale):
            box = QRectF(bar.right() + 3, bar.top() + height * number / (len(scene.scale) - 1) - 10, _SCALE_PX, 20)
            painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, text)
