"""The panel, and the survey that its tabs work on."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.gui import QgsDockWidget
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QScrollArea, QTabWidget, QVBoxLayout, QWidget

from .. import layers
from ..words import tr
from .engine_tab import EngineTab
from .review_tab import ReviewTab
from .runner import Runner
from .survey_tab import SurveyTab
from .walls_tab import WallsTab
from .widgets import button, label, row


class Dock(QgsDockWidget):
    """The survey at the top, the tabs in the middle, and the engine's progress at the foot."""

    def __init__(self, iface: Any) -> None:
        super().__init__("geofacade")
        self.setObjectName("geofacade")
        self.iface, self.runner, self.path = iface, Runner(), ""
        self.surveys, self.totals, self.tabs = QComboBox(), label(), QTabWidget()
        self.surveys.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.survey, self.review = SurveyTab(self), ReviewTab(self)
        self.walls, self.engine = WallsTab(self), EngineTab(self)
        titles = tr("Survey"), tr("Review"), tr("Walls"), tr("Engine")
        for tab, title in zip((self.survey, self.review, self.walls, self.engine), titles):
            self.tabs.addTab(tab, title)
        body, head = QWidget(), row(self.surveys, button(tr("Open…"), self._open))
        head.layout().setStretch(0, 1)
        layout = QVBoxLayout(body)
        for widget in (head, self.totals, self.tabs, self.runner):
            layout.addWidget(widget)
        self.setWidget(QScrollArea(widgetResizable=True))
        self.widget().setWidget(body)
        self.widget().setMinimumWidth(body.minimumSizeHint().width() + 24)  # it scrolls only up and down
        self.surveys.activated.connect(lambda: self._work_on(self.surveys.currentData()))
        self.tabs.currentChanged.connect(lambda: self._turn_page())
        for signal, slot in self._signals():
            signal.connect(slot)
        self._list_surveys()
        if not self.engine.is_ready():
            self.tabs.setCurrentWidget(self.engine)

    def _signals(self) -> list[tuple[Any, Any]]:
        project = QgsProject.instance()
        return [
            (project.layersAdded, self._list_surveys),
            (project.layersRemoved, self._list_surveys),
            (self.iface.mapCanvas().selectionChanged, self._follow_selection),
        ]

    def shut_down(self) -> None:
        """Save the review, stop the engine, and leave nothing on the map."""
        self.review.end()
        self.runner.cancel()
        self.runner.wait()
        self.walls.forget_wall()
        for signal, slot in self._signals():
            signal.disconnect(slot)

    def needed_path(self) -> str:
        """Return the survey, or say that there is none."""
        if not self.path:
            self.runner.say(tr("Run or open a survey first."), is_error=True)
        return self.path

    def open_survey(self, path: str) -> None:
        """Load a survey, and work on it."""
        layers.load(path, layers.ortho_beside(path))
        self._list_surveys()
        if own := next((each for each in layers.surveys() if layers.same_file(each, path)), None):
            self._work_on(own)
        elif not layers.layers_in(path):
            self.runner.say(tr("{path} is not a survey from geofacade.", path=path), is_error=True)

    def take_result(self, result: dict[str, Any]) -> None:
        """Work on the survey that the engine has just written."""
        self.open_survey(result["output"])
        self.show_totals(result)
        if self.review.review:
            self.review.begin()

    def show_totals(self, result: dict[str, Any]) -> None:
        """Show the engine's counts."""
        if self.path and layers.same_file(result["output"], self.path):
            grades = "  ".join(f"{grade}: {count:,}" for grade, count in sorted(result["condition"].items())[::-1])
            if unknown := result["count"] - sum(result["condition"].values()):
                grades += "  " + tr("not assessed: {count:,}", count=unknown)
            figures = {name: result[name] for name in ("count", "damaged", "damage_m2")}
            totals = tr("{count:,} buildings, {damaged:,} damaged roofs ({damage_m2:,.0f} m²)", **figures)
            self.totals.setText(f"{totals}\n{grades}")

    def _open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, tr("Survey"), "", "GeoPackage (*.gpkg)")[0]:
            self.open_survey(path)

    def _list_surveys(self, *_: object) -> None:
        paths = layers.surveys()
        self.surveys.clear()
        for path in paths:
            self.surveys.addItem(Path(path).name, path)
        self._work_on(self.path if self.path in paths else next(iter(paths), ""))

    def _work_on(self, path: str) -> None:
        self.surveys.setCurrentIndex(self.surveys.findData(path))
        if path != self.path:
            self.path = path
            self.totals.clear()
            self.walls.forget_wall()
            self._turn_page()

    def _turn_page(self) -> None:
        self.engine.is_ready()
        if self.tabs.currentWidget() is self.review:
            self.review.begin()
        else:
            self.review.end()

    def _follow_selection(self, layer: Any) -> None:
        is_ours = self.path and self.isVisible() and layer is layers.loaded(self.path, "facade_anomalies")
        if is_ours and layer.selectedFeatureCount() == 1:
            self.walls.show_anomaly(layer.selectedFeatureIds()[0])
