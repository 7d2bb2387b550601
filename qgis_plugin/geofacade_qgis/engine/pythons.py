"""Where Pythons may be. On Windows and macOS, `sys.executable` is QGIS itself, and is never tried."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path


def pythons_of_qgis(platform: str, prefix: Path, executable: Path) -> list[Path]:
    """Return the Python that QGIS embeds, as programs."""
    if platform == "win32":
        return _existing([prefix / "python.exe"])
    bundle = [executable.parent / "bin/python3", *sorted(executable.parent.glob("python3*"))]
    return _existing([prefix / "bin/python3", *(bundle if platform == "darwin" else ())])


def candidates(platform: str, prefix: Path, executable: Path, environment: Mapping[str, str]) -> list[Path]:
    """Return the Pythons to try. Only on Linux is QGIS's own an ordinary one, which can come first."""
    folders = [Path(each) for each in environment.get("PATH", "").split(os.pathsep) if each]
    if platform == "win32":
        roots = [
            Path(environment.get("LOCALAPPDATA", ""), "Programs/Python"),
            Path(environment.get("PROGRAMFILES", "")),
        ]
        others = [root / "Python315/python.exe" for root in roots if root.is_absolute()]
        others += [folder / "python.exe" for folder in folders if folder.name != "WindowsApps"]  # which opens a shop
    else:
        if platform == "darwin":  # a program from the Dock has next to nothing on its path
            framework = Path("/Library/Frameworks/Python.framework/Versions/3.15/bin")
            folders += [framework, Path("/opt/homebrew/bin"), Path("/usr/local/bin")]
        others = [folder / "python3.15" for folder in folders]
    own = pythons_of_qgis(platform, prefix, executable)
    return _existing([*own, *others] if platform == "linux" else [*others, *own])


def _existing(paths: list[Path]) -> list[Path]:
    return list(dict.fromkeys(path for path in paths if os.path.isfile(path)))  # noqa: PTH113 - it never raises
