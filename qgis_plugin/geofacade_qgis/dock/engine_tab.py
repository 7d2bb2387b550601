"""The tab that sets up the engine."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsProcessingException
from qgis.PyQt.QtWidgets import QCheckBox, QFileDialog, QVBoxLayout, QWidget

from ..engine import location
from ..words import tr
from .widgets import button, label

if TYPE_CHECKING:
    from .dock import Dock


class EngineTab(QWidget):
    """Says whether there is an engine, and gets one."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock, self.status = dock, label()
        self.torch = QCheckBox(tr("With training and GPU support (several GB)"))
        self.set_up_button = button(tr("Set up"), lambda: self._start({"TORCH": self.torch.isChecked()}))
        about = tr(
            "The engine does the analysis, on this computer. Setting it up needs the internet once, a few minutes, and about 1 GB of disk."
        )
        layout = QVBoxLayout(self)
        for widget in (
            self.status,
            label(about),
            self.torch,
            self.set_up_button,
            button(tr("Use an existing install…"), self._choose),
        ):
            layout.addWidget(widget)
        layout.addStretch()

    def is_ready(self) -> bool:
        """Show the engine's state, and return whether there is one."""
        try:
            self.status.setText(tr("The engine is ready: {path}", path=location.engine_command()[0]))
        except QgsProcessingException as error:
            self.status.setText(str(error))
            return False
        return True

    def _choose(self) -> None:
        if path := QFileDialog.getOpenFileName(
            self, tr("Its Python, or its geofacade program"), options=QFileDialog.Option.DontResolveSymlinks
        )[0]:
            self._start({"EXISTING": path})

    def _start(self, parameters: dict[str, object]) -> None:
        self._dock.runner.start("setup", parameters, lambda _: self.is_ready() and self._dock.tabs.setCurrentIndex(0))
