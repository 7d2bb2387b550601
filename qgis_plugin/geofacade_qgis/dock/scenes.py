"""The picture that shows a building or a finding."""

from __future__ import annotations

from ..layers import Row, opened, rows_of
from .picture import Scene


class Scenes:
    """The pictures of one survey."""

    def __init__(self, path: str) -> None:
        self._pictures, self._outlines = opened(path, "pictures"), opened(path, "facade_outlines")
        self._anomalies = opened(path, "facade_anomalies")

    def roof(self, feature: Row) -> Scene | None:
        """Return a building's roof with one outline on it."""
        pictures = rows_of(self._pictures, building_id=feature["building_id"], kind="roof")
        if not pictures:
            return None
        scene = Scene.stored(pictures[0])
        scene.outline(feature["geometry"], is_chosen=True)
        return scene

    def wall(self, view_id: str | None, chosen: str | None = None) -> Scene | None:
        """Return a wall face-on, with the anomalies that are not rejected."""
        if not view_id or not (pictures := rows_of(self._pictures, view_id=view_id)):
            return None
        scene, anomalies = Scene.stored(pictures[0]), rows_of(self._anomalies, view_id=view_id)
        ids = {row["anomaly_id"] for row in anomalies if row["review"] != "rejected"} | {chosen}
        for row in rows_of(self._outlines, facade_id=pictures[0]["facade_id"]):
            if row["anomaly_id"] in ids:
                scene.outline(row["geometry"], is_chosen=row["anomaly_id"] == chosen)
        return scene
