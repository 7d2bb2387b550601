"""Installing the plugin's wheel into a private environment. QGIS's own Python is left as it is."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager, QgsProcessingException, QgsSettings
from qgis.PyQt.QtNetwork import QNetworkProxy

from ..threads import on_main_thread
from ..words import tr
from . import location
from .calls import check
from .process import clean_environment, run
from .pythons import candidates, pythons_of_qgis

_IS_RECENT = "import sys; sys.exit(sys.version_info < (3, 15) or sys.maxsize < 2**32)"
_IS_WHOLE = f"import ctypes, pip, sqlite3, ssl; {_IS_RECENT}"
_USUAL_PACKAGES = 80
_OFFLINE = ("NewConnectionError", "ProxyError", "timed out", "SSLError", "Connection broken", "(from versions: none)")


class _Installer:
    def __init__(self, feedback: Any) -> None:
        self._feedback, self._packages = feedback, 0
        self._environment = _proxy() | clean_environment() | {"PIP_QUIET": "0"}  # its lines are the progress
        self.folder = location.private_folder() / "env"
        self.said: list[str] = []

    @property
    def python(self) -> Path:
        return location.python_in(self.folder)

    def succeeds(self, *command: object, environment: Mapping[str, str] | None = None) -> bool:
        try:
            return not run(list(map(str, command)), self._feedback, self._follow, environment or self._environment)
        except QgsProcessingException as error:  # it is no program
            self.said.append(str(error))
            return False

    def _follow(self, line: str) -> None:
        self.said.append(line)
        self._feedback.pushConsoleInfo(line)
        if line.startswith("Collecting "):
            self._packages += 1
            self._feedback.setProgress(10 + 55 * min(self._packages / _USUAL_PACKAGES, 1))
        elif line.startswith("Installing collected"):
            self._feedback.setProgressText(tr("Installing the libraries"))
            self._feedback.setProgress(70)

    def has_environment(self, *maker: object) -> bool:
        """Make the environment anew with a command, if one is given, and return whether it works."""
        if maker:
            shutil.rmtree(self.folder, ignore_errors=True)
            if not self.succeeds(*maker, self.folder):
                return False
            root = os.environ.get("OSGEO4W_ROOT")
            if root and Path(os.path.normcase(str(maker[0]))).is_relative_to(os.path.normcase(root)):
                hook = f"import os; os.add_dll_directory({str(Path(root, 'bin'))!a})\n"  # for its ssl and sqlite3
                (self.folder / "Lib/site-packages/osgeo4w.pth").write_text(hook)
        return self.python.exists() and self.succeeds(self.python, "-c", _IS_WHOLE)

    def has_fetched_python(self) -> bool:
        """Where there is no fit Python, QGIS's own fetches uv into the private folder, and uv fetches one."""
        tools = location.private_folder() / "tools"
        self._environment["UV_PYTHON_INSTALL_DIR"] = str(location.private_folder() / "python")
        for python in pythons_of_qgis(sys.platform, Path(sys.base_prefix), Path(sys.executable)):
            pip = (python, "-m", "pip", "install", "--upgrade", "--target", tools, "uv")
            if self.succeeds(*pip, environment=_proxy() | os.environ) and (found := sorted(tools.glob("*/uv*"))):
                uv = next((path for path in found if path.name in ("uv", "uv.exe")), found[0])
                return self.has_environment(uv, "venv", "--no-project", "--seed", "--python", "3.15")
        return False


def set_up(feedback: Any, extras: Sequence[str] = ()) -> None:
    """Install or update the engine, and use it from now on."""
    installer, wheel = _Installer(feedback), location.wheel()
    location.private_folder().mkdir(parents=True, exist_ok=True)
    feedback.setProgressText(tr("Looking for Python"))
    pythons = candidates(sys.platform, Path(sys.base_prefix), Path(sys.executable), clean_environment())
    is_update = installer.has_environment()
    if not is_update:
        location.receipt().unlink(missing_ok=True)
        recent = (python for python in pythons if installer.succeeds(python, "-c", _IS_RECENT))
        if not (
            any(installer.has_environment(each, "-m", "venv") for each in recent) or installer.has_fetched_python()
        ):
            message = "No usable Python 3.15 was found, and none could be fetched. Install it from python.org, and press Set up again."
            raise QgsProcessingException(tr(message))
    feedback.setProgressText(tr("Downloading the libraries"))
    pip = (installer.python, "-m", "pip", "install", "--no-input", "--prefer-binary", "--progress-bar=off")
    installer.said.clear()
    if not installer.succeeds(*pip, f"{wheel}[{','.join(['dji', *extras])}]"):
        raise QgsProcessingException(_advice(installer.said))
    if is_update and not installer.succeeds(*pip, "--force-reinstall", "--no-deps", wheel):  # a version may be rebuilt
        raise QgsProcessingException(_advice(installer.said))
    check(location.command_of(str(installer.folder)), feedback)
    location.receipt().write_text(location.wheel_hash())
    QgsSettings().remove(location.CHOSEN)


def _advice(lines: Sequence[str]) -> str:
    output = " ".join(lines)
    if "No space left" in output or "Errno 28" in output:
        return tr("The disk is full. Free 2 GB in {folder}, and press Set up again.", folder=location.private_folder())
    if any(sign in output for sign in _OFFLINE):
        return tr(
            "The libraries could not be downloaded. Check the internet connection and the proxy in QGIS's options, and press Set up again."
        )
    message = "The engine could not be installed. Delete {folder}, and press Set up again. pip said: {output}"
    return tr(message, folder=location.private_folder(), output=" ".join(lines[-4:]))


def _proxy() -> dict[str, str]:
    """Return QGIS's web proxy as pip and uv take it. Its password may be in QGIS's vault, and not in the settings."""
    proxy = on_main_thread(lambda: QNetworkProxy(QgsNetworkAccessManager.instance().fallbackProxy()))
    kinds = QNetworkProxy.ProxyType.HttpProxy, QNetworkProxy.ProxyType.HttpCachingProxy
    if not proxy.hostName() or proxy.type() not in kinds:
        return {}
    login = f"{quote(proxy.user(), safe='')}:{quote(proxy.password(), safe='')}@" if proxy.user() else ""
    return dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://{login}{proxy.hostName()}:{proxy.port() or 80}")
