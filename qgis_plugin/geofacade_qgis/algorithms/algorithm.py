"""The algorithms: any command of the engine, and its set-up."""

from __future__ import annotations

import json
import shlex
from typing import Any

import qgis.utils
from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingOutputFile,
    QgsProcessingOutputString,
    QgsProcessingOutputVectorLayer,
    QgsSettings,
)

from .. import layers
from ..engine import location
from ..engine.calls import call, check
from ..engine.process import Cancelled
from ..engine.setup import set_up
from ..threads import on_main_thread
from ..words import tr
from .commands import Command
from .parameters import Call, File, Folder, Output, Raster, Survey, Switch, Text


class _Described(QgsProcessingAlgorithm):
    def __init__(self, command: Command) -> None:
        super().__init__()
        self.command = command

    def createInstance(self) -> _Described:
        return type(self)(self.command)

    def name(self) -> str:
        return self.command.name

    def displayName(self) -> str:
        return self.command.title

    def shortHelpString(self) -> str:
        return self.command.help

    def flags(self) -> Any:
        hidden = QgsProcessingAlgorithm.Flag.FlagHideFromToolbox
        return super().flags() | hidden if self.command.is_hidden else super().flags()

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in self.command.parameters:
            # The batch dialog fails on the kind of output that QGIS would add for an HTML file.
            is_plain_file = isinstance(parameter, Output) and parameter.detail
            self.addParameter(parameter.definition(), not is_plain_file)
            if is_plain_file:
                self.addOutput(QgsProcessingOutputFile(parameter.name, parameter.label))


class EngineAlgorithm(_Described):
    """Saves edits, runs a command, and then reloads and loads the layers."""

    def initAlgorithm(self, configuration: Any = None) -> None:
        super().initAlgorithm()
        self.addParameter(Text("EXTRA", tr("Further options of the command"), is_advanced=True).definition())
        if self.command.layers:
            self.addParameter(Switch("LOAD", tr("Load the layers"), detail=True).definition())
        self.addOutput(QgsProcessingOutputString("RESULT", tr("The engine's result, as JSON")))
        for name in self.command.layers:
            self.addOutput(QgsProcessingOutputVectorLayer(name.upper(), name))

    def processAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        asked, own = Call(self, parameters, context, feedback), self.command.parameters
        outputs = {each.name: each.values(asked)[0] for each in own if isinstance(each, Output)}
        asked.values.update(outputs)  # a temporary output gets another name each time that it is read
        files = [
            path for each in own if isinstance(each, (Survey, Folder, Output)) for path in each.values(asked) if path
        ]
        on_main_thread(lambda: layers.save_edits(files))
        options = [word for each in own if not each.is_argument for word in each.words(asked)]
        arguments = [word for each in own if each.is_argument for word in each.words(asked)]
        try:
            result = call(self.name(), options + _split(asked.read("String", "EXTRA")), arguments, feedback)
        except Cancelled:
            raise QgsProcessingException(tr("Cancelled.")) from None
        finally:  # a batch may have finished some villages
            if self.command.layers:
                on_main_thread(lambda: layers.reload(files))
        for names in result.get("left_out", ()):
            feedback.pushWarning(tr("Left out: {names}", names=", ".join(names)))
        failed = [village for village in result.get("villages", ()) if village["error"]]
        for village in failed:
            feedback.reportError(f"{village['village']}: {village['error']}", False)
        if failed and not result["county"]:
            raise QgsProcessingException(tr("No village could be surveyed."))
        path = result.get("county") or result.get("output")
        if self.command.layers and path and qgis.utils.iface and asked.read("Boolean", "LOAD"):
            orthos = [ortho for each in own if isinstance(each, Raster) for ortho in each.values(asked)]
            on_main_thread(lambda: layers.load(path, next(iter(orthos), None)))
        sources = {name.upper(): f"{path}|layername={name}" for name in self.command.layers}
        return outputs | sources | {"RESULT": json.dumps(result, ensure_ascii=False)}


def _split(text: str) -> list[str]:
    """Split at spaces outside quotes. A backslash is part of a Windows path."""
    try:
        return shlex.split(text.replace("\\", "\\\\"))
    except ValueError as error:
        raise QgsProcessingException(tr("The further options have a quote that is not closed.")) from error


class SetUp(_Described):
    """Installs the engine, or takes an existing one."""

    def processAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        try:
            if existing := self.parameterAsFile(parameters, "EXISTING", context):
                check(location.command_of(existing), feedback)
                QgsSettings().setValue(location.CHOSEN, existing)
            else:
                set_up(feedback, ["torch"] * self.parameterAsBoolean(parameters, "TORCH", context))
        except Cancelled:
            raise QgsProcessingException(tr("Cancelled.")) from None
        except OSError as error:
            raise QgsProcessingException(tr("The engine's folder cannot be written: {cause}", cause=error)) from error
        return {}


def set_up_command() -> Command:
    """Describe the set-up."""
    return Command(
        "setup",
        tr("Set up the engine"),
        tr("Installs the engine in a private folder, which needs the internet once. QGIS's own Python is not changed."),
        [
            Switch("TORCH", tr("With training and GPU support (several GB)")),
            File("EXISTING", tr("Or use this install: its Python, or its geofacade program")),
        ],
    )
