"""Processing runs an algorithm on any thread, and layers may be touched on one only."""

from __future__ import annotations

from concurrent.futures import Future
from typing import Any, Callable

from qgis.PyQt.QtCore import QCoreApplication, QObject, Qt, QThread, pyqtSignal


class _Courier(QObject):
    sent = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.sent.connect(self._deliver, Qt.ConnectionType.BlockingQueuedConnection)

    def _deliver(self, errand: Callable[[], None]) -> None:
        errand()


_COURIER = _Courier()  # QGIS imports plugins on its main thread


def is_main_thread() -> bool:
    """Return whether this is the thread of the window."""
    return bool(QThread.currentThread() == QCoreApplication.instance().thread())


def on_main_thread(work: Callable[[], Any]) -> Any:
    """Do something on the window's thread, and wait for it."""
    if is_main_thread():
        return work()
    outcome: Future[Any] = Future()

    def errand() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - it is raised again on the calling thread
            outcome.set_exception(error)

    _COURIER.sent.emit(errand)
    return outcome.result()
