"""A feature brought into view on the map, and outlined."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from qgis.core import QgsCoordinateTransform, QgsCsException, QgsProject, QgsRectangle, QgsUnitTypes
from qgis.gui import QgsRubberBand
from qgis.PyQt.QtGui import QColor

_LEAST_VIEW_M = 30


class Spotlight:
    """One outline on a canvas."""

    def __init__(self, canvas: Any) -> None:
        self._canvas = canvas
        self._band: Any = None

    def clear(self) -> None:
        """Remove the outline."""
        if self._band is not None:
            self._canvas.scene().removeItem(self._band)
            self._band = None

    def outline(self, geometry: Any, crs: Any) -> None:
        """Draw a geometry in place of the last."""
        self.clear()
        if not geometry.isEmpty():
            self._band = QgsRubberBand(self._canvas, geometry.type())
            self._band.setStrokeColor(QColor("cyan"))
            self._band.setFillColor(QColor(0, 0, 0, 0))
            self._band.setWidth(3)
            self._band.setIconSize(18)
            self._band.setToGeometry(geometry, crs)

    def show(self, geometry: Any, surroundings: Any, crs: Any) -> None:
        """Outline a geometry, and zoom to its surroundings."""
        self.outline(geometry, crs)
        if surroundings.isEmpty():  # a wall that has no place
            return
        box = QgsRectangle(surroundings.boundingBox())
        metre = QgsUnitTypes.fromUnitToUnitFactor(QgsUnitTypes.DistanceUnit.DistanceMeters, crs.mapUnits())
        box.grow(max(0.4 * max(box.width(), box.height()), _LEAST_VIEW_M / 3 * metre))
        with suppress(QgsCsException):
            step = QgsCoordinateTransform(crs, self._canvas.mapSettings().destinationCrs(), QgsProject.instance())
            self._canvas.setExtent(step.transformBoundingBox(box))
            self._canvas.refresh()
