"""A program as a child process that knows nothing of QGIS, and that can be stopped."""

from __future__ import annotations

import os
import queue
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsApplication, QgsProcessingException
from qgis.PyQt.QtCore import QCoreApplication

from ..threads import is_main_thread
from ..words import tr

_OF_QGIS = re.compile(r"(PYTHON|GDAL_|OGR_|CPL_|PROJ_|GEOTIFF_|QT_|QGIS_|OSGEO4W|VIRTUAL_ENV|__PYVENV).*", re.I)
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")
_POLL_S, _GRACE_S = 0.03, 3


class Cancelled(Exception):
    """The user has stopped the work."""


def without_qgis(environment: Mapping[str, str], roots: Sequence[str]) -> dict[str, str]:
    """Return an environment without QGIS's Python, GDAL and PROJ, and without its folders among the search paths."""
    kept = {name: value for name, value in environment.items() if not _OF_QGIS.fullmatch(name)}
    own = [Path(os.path.normcase(root)) for root in roots if root and root.rstrip("/") not in ("/usr", "/usr/local")]
    for name in [name for name in kept if name.upper() in _SEARCH_PATHS]:
        folders = filter(None, kept[name].split(os.pathsep))
        others = (each for each in folders if not any(Path(os.path.normcase(each)).is_relative_to(r) for r in own))
        kept[name] = os.pathsep.join(others)
    # The second keeps a folder named geofacade, where QGIS was started, from being taken for the engine.
    return kept | {"PYTHONIOENCODING": "utf-8", "PYTHONSAFEPATH": "1", "PYTHONUNBUFFERED": "1"}


def clean_environment() -> dict[str, str]:
    """Return the environment for the engine."""
    return without_qgis(os.environ, [QgsApplication.prefixPath(), os.environ.get("OSGEO4W_ROOT", "")])


def run(
    command: Sequence[str], feedback: Any, on_line: Callable[[str], None], environment: Mapping[str, str] | None = None
) -> int:
    """Run a program to its end, giving each line that it prints to `on_line`. Returns its exit status."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment or clean_environment(),
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            start_new_session=True,
        )
    except OSError as error:
        message = tr("{program} could not be started: {cause}", program=command[0], cause=error.strerror)
        raise QgsProcessingException(message) from error
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    threading.Thread(target=_pass_on, args=(process.stdout, lines), daemon=True).start()
    try:
        while not feedback.isCanceled():
            if is_main_thread():  # as in the batch dialog and the console, whose window must not freeze
                QCoreApplication.processEvents()
            with suppress(queue.Empty):
                if (line := lines.get(timeout=_POLL_S)) is None:
                    return process.wait()
                on_line(line)
        raise Cancelled
    finally:
        _stop(process)


def _pass_on(stream: Any, lines: queue.SimpleQueue[str | None]) -> None:
    with stream:
        for line in stream:
            lines.put(line.rstrip())
    lines.put(None)


def _stop(process: subprocess.Popen[str]) -> None:
    """Let it tidy up if it can. The engine's files are safe even if it is killed."""
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(_GRACE_S)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
