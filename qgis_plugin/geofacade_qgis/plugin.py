"""What the plugin adds to QGIS, and takes away again."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt

from .algorithms.provider import Provider


class Plugin:
    """A Processing provider and, where there is a window, a dock."""

    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.provider: Any = None
        self.dock: Any = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        from .dock.dock import Dock

        self.initProcessing()
        self.dock = Dock(self.iface)
        self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        action = self.dock.toggleViewAction()
        action.setIcon(self.provider.icon())
        self.iface.addToolBarIcon(action)
        self.iface.addPluginToRasterMenu("geofacade", action)

    def unload(self) -> None:
        if self.dock is not None:
            self.dock.shut_down()
            self.iface.removeToolBarIcon(self.dock.toggleViewAction())
            self.iface.removePluginRasterMenu("geofacade", self.dock.toggleViewAction())
            self.iface.removeDockWidget(self.dock)
            self.dock.deleteLater()
        QgsApplication.processingRegistry().removeProvider(self.provider)
        self.dock = self.provider = None
