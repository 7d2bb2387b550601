"""Run one of the plugin's algorithms in QGIS's Python, and print its seconds. Usage: in_qgis.py ENGINE PROFILE CALL."""

import json
import os
import shlex
import sys
import time
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"
sys.path.append(str(Path(__file__).parents[2] / "qgis_plugin"))

from geofacade_qgis.algorithms.provider import Provider
from geofacade_qgis.engine.location import CHOSEN
from qgis.core import QgsApplication, QgsProcessingContext, QgsProcessingFeedback, QgsSettings
from qgis.PyQt.QtCore import QSettings

# The parameters that take a command's arguments, unless that is one file.
ARGUMENTS = {"compare": ("OLD", "NEW")}


def main(engine, profile, call):
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, profile)
    application, provider = QgsApplication([], False, profile), Provider()
    application.initQgis()
    application.processingRegistry().addProvider(provider)
    QgsSettings().setValue(CHOSEN, engine)
    name, arguments, options = json.loads(call)
    algorithm = provider.algorithm(name).create()
    single = "FOLDER" if Path(arguments[0]).is_dir() else "IMAGES" if name == "facade" else "INPUT"
    values = {key: arguments[place] for place, key in enumerate(ARGUMENTS.get(name, [single]))}
    values |= {key.upper(): options.pop(key) for key in list(options) if algorithm.parameterDefinition(key.upper())}
    values["EXTRA"] = shlex.join(f"--{key}={value}" for key, value in options.items())
    start = time.perf_counter()
    algorithm.run(values, QgsProcessingContext(), QgsProcessingFeedback(), catchExceptions=False)
    print(time.perf_counter() - start, flush=True)
    os._exit(0)  # QGIS's objects do not survive Python's own order of clearing up


if __name__ == "__main__":
    main(*sys.argv[1:])
