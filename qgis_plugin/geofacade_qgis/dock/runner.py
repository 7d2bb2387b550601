"""The panel's one running algorithm, with its progress, its messages and its cancel button."""

from __future__ import annotations

import json
from collections import deque
from typing import Any, Callable

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.PyQt.QtCore import QCoreApplication, pyqtSignal
from qgis.PyQt.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from ..words import tr
from .widgets import button, label, row

Done = Callable[[dict[str, Any]], object]


class _Feedback(QgsProcessingFeedback):
    staged = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.said: list[str] = []

    def setProgressText(self, text: str) -> None:
        self.staged.emit(text)

    def pushWarning(self, warning: str) -> None:
        self.said.append(warning)

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.said.append(error)


class Runner(QWidget):
    """Runs algorithms in the background, one after another."""

    idle = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[tuple[str, dict[str, Any], Done | None]] = deque()
        self._running: tuple[Any, ...] | None = None
        self.bar, self.message = QProgressBar(), label()
        self.cancel_button = button(tr("Cancel"), self.cancel)
        self._progress = row(self.bar, self.cancel_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.message)
        layout.addWidget(self._progress)
        self._progress.hide()

    @property
    def current(self) -> str | None:
        """The name of the algorithm that runs."""
        return self._running[0] if self._running else None

    def say(self, text: str, *, is_error: bool = False) -> None:
        """Show a message."""
        self.message.setStyleSheet("color: #c0392b" if is_error else "")
        self.message.setText(text)

    def start(self, name: str, parameters: dict[str, Any], done: Done | None = None) -> None:
        """Run an algorithm when its turn comes. `done` gets the engine's result, if it succeeds."""
        if (name, parameters) not in [each[:2] for each in self._waiting]:
            self._waiting.append((name, parameters, done))
        if not self._running:
            self._next()

    def cancel(self) -> None:
        """Stop the engine, and drop what waits."""
        self._waiting.clear()
        if self._running:
            self._running[1].cancel()

    def wait(self) -> None:
        """Return once nothing runs."""
        while self._running:
            QCoreApplication.processEvents()

    def _next(self) -> None:
        name, parameters, done = self._waiting.popleft()
        algorithm, context = (
            QgsApplication.processingRegistry().algorithmById(f"geofacade:{name}"),
            QgsProcessingContext(),
        )
        context.setProject(QgsProject.instance())
        is_valid, problem = algorithm.checkParameterValues(parameters, context)
        feedback = _Feedback()
        if not is_valid:
            feedback.said.append(problem)
            self._finish(feedback, done, False, {})
            return
        if name != "refresh":  # which follows by itself, and must not wipe what is still to be read
            self.say("")
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
        self._running = name, feedback, context, task  # none of which may be collected while it runs
        feedback.progressChanged.connect(self._advance)
        feedback.staged.connect(self._stage)
        task.executed.connect(lambda is_ok, results: self._finish(feedback, done, is_ok, results))
        self._stage(algorithm.displayName())
        self._advance(0)
        self._progress.show()
        QgsApplication.taskManager().addTask(task)

    def _advance(self, percent: float) -> None:
        self.bar.setValue(int(percent))

    def _stage(self, text: str) -> None:
        self.bar.setFormat(f"{text} %p%")

    def _finish(self, feedback: _Feedback, done: Done | None, is_ok: bool, results: dict[str, Any]) -> None:
        self._ended, self._running = self._running, None  # QGIS still uses them after this signal
        self._progress.hide()
        if feedback.said or not is_ok:
            self.say(tr("Cancelled.") if feedback.isCanceled() else "\n".join(feedback.said), is_error=not is_ok)
        self.idle.emit()
        if is_ok and done:
            done(json.loads(results.get("RESULT", "{}")))
        if self._waiting and not self._running:
            self._next()
