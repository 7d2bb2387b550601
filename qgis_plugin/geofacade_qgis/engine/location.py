"""Which engine the plugin uses: the one that it has set up, or one that the user chose."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
import zipfile
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingException, QgsSettings

from ..words import tr

CHOSEN = "geofacade/engine"
_PLUGIN = Path(__file__).parents[1]


def private_folder() -> Path:
    """Return the folder for the plugin's own engine. A profile's path on Windows is too long, and may roam."""
    is_windows = sys.platform == "win32"
    return Path(os.environ["LOCALAPPDATA"] if is_windows else QgsApplication.qgisSettingsDirPath(), "geofacade-engine")


def python_in(environment: Path) -> Path:
    """Return the Python of a virtual environment, or of conda's."""
    names = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python",)
    return next((environment / name for name in names if (environment / name).exists()), environment / names[0])


def wheel() -> Path:
    """Return the engine that the plugin carries."""
    if not (wheels := sorted(_PLUGIN.glob("geofacade-*.whl"))):
        raise QgsProcessingException(tr("This copy of the plugin lacks the engine. Install it again from its ZIP."))
    return wheels[-1]


def version() -> str:
    """Return the version that the plugin was built with."""
    return wheel().name.split("-")[1]


@functools.cache
def wheel_hash() -> str:
    """Return what tells the plugin's engine from an earlier plugin's. A ZIP lists the checksums of its files."""
    with zipfile.ZipFile(wheel()) as archive:
        return hashlib.sha256(ascii([(each.filename, each.CRC) for each in archive.infolist()]).encode()).hexdigest()


def receipt() -> Path:
    """Return the file that a finished set-up leaves."""
    return private_folder() / "installed"


def command_of(path: str) -> list[str]:
    """Return the command of an install that is given as its folder, its Python or its `geofacade` program."""
    program = python_in(Path(path)) if Path(path).is_dir() else Path(path)
    if not program.is_file():
        message = (
            "The engine {path} does not exist. Choose another, or set one up, on the Engine tab of the geofacade panel."
        )
        raise QgsProcessingException(tr(message, path=program))
    return [str(program)] + ["-m", "geofacade"] * (program.stem.lower() != "geofacade")


def chosen() -> str:
    """Return the install that the user chose, if any."""
    return str(QgsSettings().value(CHOSEN, "") or "")


def engine_command() -> list[str]:
    """Return the command of the engine, or say what to do for one."""
    if chosen():
        return command_of(chosen())
    if not receipt().is_file():
        raise QgsProcessingException(
            tr("The engine is not set up. Press Set up on the Engine tab of the geofacade panel.")
        )
    if receipt().read_text() != wheel_hash():
        raise QgsProcessingException(
            tr("The engine is from an earlier plugin. Press Set up on the Engine tab of the geofacade panel.")
        )
    return command_of(str(private_folder() / "env"))
