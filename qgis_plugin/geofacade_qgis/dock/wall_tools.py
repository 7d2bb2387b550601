"""Map tools for walls: click one, draw one, or click an anomaly."""

from __future__ import annotations

from typing import Any, Callable

from qgis.core import QgsFeatureRequest, QgsGeometry, QgsPointXY, QgsRectangle
from qgis.gui import QgsMapTool
from qgis.PyQt.QtCore import Qt

_REACH_PX = 14


class ClickTool(QgsMapTool):
    """Gives each click, as a point in a layer's CRS, to a function."""

    def __init__(self, canvas: Any, layer: Callable[[], Any], clicked: Callable[[ClickTool, Any], None]) -> None:
        super().__init__(canvas)
        self._layer, self._clicked = layer, clicked
        self.setCursor(Qt.CursorShape.CrossCursor)

    def canvasReleaseEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (layer := self._layer()) is not None:
            self._clicked(self, self.toLayerCoordinates(layer, event.mapPoint()))

    def near(self, point: Any) -> list[Any]:
        """Return the layer's features within a few screen pixels of a point, but none that is rejected."""
        layer = self._layer()
        on_map, reach = self.toMapCoordinates(layer, point), _REACH_PX * self.canvas().mapUnitsPerPixel()
        box = self.toLayerCoordinates(layer, QgsRectangle.fromCenterAndSize(on_map, 2 * reach, 2 * reach))
        return [each for each in layer.getFeatures(QgsFeatureRequest(box)) if each["review"] != "rejected"]


def nearest_wall(buildings: list[Any], point: Any) -> tuple[Any, Any, Any] | None:
    """Return the building whose outline is nearest, and that side's two ends from left to right as seen from outside."""
    sides = []
    for building in buildings:
        outline = building.geometry().forceRHR()  # clockwise, so the outside is on the left
        distance, _, after, _ = outline.closestSegmentWithContext(point)
        is_beyond = not outline.contains(QgsGeometry.fromPointXY(point))  # of a shared wall, the clicked house counts
        ends = (QgsPointXY(outline.vertexAt(index)) for index in (after, after - 1))
        sides.append(((distance * (1 + is_beyond), building.id()), (building, *ends)))
    return min(sides)[1] if sides else None
