"""The QGIS plugin of geofacade. It holds no analysis: the engine does that, in a process of its own."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    """Return the plugin. `qgis_process` gives no `iface`."""
    from .plugin import Plugin

    return Plugin(iface)
