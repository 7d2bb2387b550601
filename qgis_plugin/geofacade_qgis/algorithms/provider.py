"""The provider, which only registers the algorithms."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithm import EngineAlgorithm, SetUp, set_up_command
from .commands import commands


class Provider(QgsProcessingProvider):
    """geofacade in the toolbox."""

    def id(self) -> str:
        return "geofacade"

    def name(self) -> str:
        return "geofacade"

    def icon(self) -> Any:
        return QIcon(str(Path(__file__).parents[1] / "icon.svg"))

    def loadAlgorithms(self) -> None:
        for algorithm in (*map(EngineAlgorithm, commands()), SetUp(set_up_command())):
            self.addAlgorithm(algorithm)
