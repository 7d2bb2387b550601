"""One command of the engine, followed through its JSON."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Sequence
from typing import Any

from qgis.core import QgsProcessingException

from ..words import term, tr
from . import location
from .process import run


def call(command: str, options: Sequence[str], files: Sequence[str], feedback: Any) -> dict[str, Any]:
    """Run a command and return its result. After `--`, no file's name can pass for an option."""
    ends: dict[str, dict[str, Any]] = {}
    other: deque[str] = deque(maxlen=5)
    stages = [""]

    def follow(line: str) -> None:
        try:
            event = json.loads(line)
            kind = event.pop("event")
        except (ValueError, TypeError, KeyError, AttributeError):
            other.append(line)
            return
        if kind == "progress":
            if event["stage"] != stages[-1]:
                stages.append(event["stage"])
                name, colon, stage = event["stage"].rpartition(": ")
                feedback.setProgressText(name + colon + term(stage))
            feedback.setProgress(100 * event["done"] / max(event["total"], 1))
        elif kind == "warning":
            feedback.pushWarning(event["message"])
        else:
            ends[kind] = event

    status = run([*location.engine_command(), command, "--json", *options, "--", *files], feedback, follow)
    if "result" in ends:  # which a batch gives even if a village has failed
        return ends["result"]
    if "error" in ends:
        raise QgsProcessingException(ends["error"]["message"])
    message = "The engine stopped with status {status}. If memory was not short, set it up again. It said: {output}"
    raise QgsProcessingException(tr(message, status=status, output=" ".join(other)))


def check(command: Sequence[str], feedback: Any) -> None:
    """Refuse an engine that does not start, or whose commands may differ from the plugin's."""
    lines: list[str] = []
    status = run([*command, "--version"], feedback, lines.append)
    found = next((line.split()[-1] for line in lines if line.startswith("geofacade ")), None)
    if status or not found:
        message = "{path} is not a working geofacade. Choose the Python that has it installed. It said: {output}"
        raise QgsProcessingException(tr(message, path=command[0], output=" ".join(lines[-3:])))
    if found.split(".")[:2] != location.version().split(".")[:2]:
        message = "{path} has geofacade {found}, and this plugin needs {wanted}. Upgrade the older of them."
        raise QgsProcessingException(tr(message, path=command[0], found=found, wanted=location.version()))
