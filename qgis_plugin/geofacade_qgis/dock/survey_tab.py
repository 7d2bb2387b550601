"""The usual path: choose the orthophoto, and press Run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsMapLayerProxyModel
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt.QtCore import QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QToolButton,
    QWidget,
)

from .. import layers
from ..words import language, tr
from .widgets import button, row

if TYPE_CHECKING:
    from .dock import Dock


class Picker(QWidget):
    """A layer of the project, or any file."""

    changed = pyqtSignal()

    def __init__(self, kinds: Any, *, is_optional: bool) -> None:
        super().__init__()
        self.box, browse = QgsMapLayerComboBox(), QToolButton(text="…", clicked=lambda: self._browse())
        self._file = ""
        self.box.setFilters(kinds)
        self.box.setAllowEmptyLayer(is_optional)
        self.box.setExcludedProviders(["wms", "arcgismapserver", "wcs"])
        self.box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        if is_optional:
            self.box.setLayer(None)
        self.box.currentIndexChanged.connect(lambda: self.changed.emit())
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.box, 1)
        layout.addWidget(browse)

    def _browse(self) -> None:
        if path := QFileDialog.getOpenFileName(self)[0]:
            self.choose(path)

    def choose(self, path: str) -> None:
        """Offer a file, and select it."""
        self._file = path
        self.box.setAdditionalItems([Path(path).name])
        self.box.setCurrentIndex(self.box.count() - 1)
        self.changed.emit()  # the box may not have moved, and two flights' files often have one name

    @property
    def value(self) -> str | None:
        """A layer's id, or a path."""
        layer = self.box.currentLayer()
        return (self.path if layer is None else layer.id()) or None

    @property
    def path(self) -> str:
        """The file."""
        layer = self.box.currentLayer()
        return self._file * bool(self.box.currentText()) if layer is None else layers.place_of(layer)[0]


class SurveyTab(QWidget):
    """Surveys a village, and makes its map and its report."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock, self._proposed, kinds = dock, "", QgsMapLayerProxyModel.Filter
        self._surveyed = ""
        self.ortho = Picker(kinds.RasterLayer, is_optional=False)
        self.area = Picker(kinds.PolygonLayer, is_optional=True)
        self.register = Picker(kinds.VectorLayer, is_optional=True)
        self.village, self.date, self.output = QLineEdit(), QLineEdit(placeholderText="YYYY-MM-DD"), QgsFileWidget()
        self.output.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.output.setConfirmOverwrite(False)
        self.output.setFilter("GeoPackage (*.gpkg)")
        self.run_button, self.reviewed_only = button(tr("Run"), self._run), QCheckBox(tr("Only reviewed findings"))
        self.map_button = button(tr("Web map"), lambda: self._publish("map"))
        self.report_button = button(tr("Report"), lambda: self._publish("report"))
        form = QFormLayout(self)
        form.addRow(tr("Orthophoto"), self.ortho)
        form.addRow(tr("Area (optional)"), self.area)
        form.addRow(tr("Register (optional)"), self.register)
        form.addRow(tr("Village"), self.village)
        form.addRow(tr("Day of the flight"), self.date)
        form.addRow(tr("Save as"), self.output)
        form.addRow(self.run_button)
        form.addRow(row(self.map_button, self.report_button))
        form.addRow(self.reviewed_only)
        self.ortho.changed.connect(self._propose)
        self._propose()

    def _propose(self) -> None:
        """Name the output after the orthophoto, unless the user has named it."""
        if self._surveyed and self.ortho.path and not layers.same_file(self.ortho.path, self._surveyed):
            self._surveyed = ""  # the next village must not get the name, the day or the file of the last
            self.village.clear()
            self.date.clear()
            self.output.setFilePath(self._proposed)
        if Path(self.ortho.path).is_file() and self.output.filePath() == self._proposed:
            self._proposed = str(Path(self.ortho.path).with_name(f"{Path(self.ortho.path).stem}-survey.gpkg"))
            self.output.setFilePath(self._proposed)

    def _run(self) -> None:
        if not (self.ortho.value and (output := self.output.filePath())):
            self._dock.runner.say(tr("Choose an orthophoto, and where to save the survey."), is_error=True)
            return
        output += "" if output.lower().endswith(".gpkg") else ".gpkg"
        self._surveyed = self.ortho.path
        parameters = {"INPUT": self.ortho.value, "AREA": self.area.value, "REGISTER": self.register.value}
        parameters |= {"VILLAGE": self.village.text(), "DATE": self.date.text(), "OUTPUT": output}
        self._dock.runner.start("survey", parameters, self._dock.take_result)

    def _publish(self, name: str) -> None:
        def show(result: dict[str, Any]) -> None:
            self._dock.runner.say(f"{self._dock.runner.message.text()}\n{result['output']}".strip())
            QDesktopServices.openUrl(QUrl.fromLocalFile(result["output"]))

        if path := self._dock.needed_path():
            parameters = {"INPUT": path, "OUTPUT": str(Path(path).with_name(f"{Path(path).stem}-{name}.html"))}
            choices = {"LANGUAGE": int(language() == "zh"), "REVIEWED_ONLY": self.reviewed_only.isChecked()}
            self._dock.runner.start(name, parameters | choices, show)
