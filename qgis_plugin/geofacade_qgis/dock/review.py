"""A review: the findings in the order of priority, the decisions on them, and the way back."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from qgis.core import NULL, QgsProcessingException

from .. import layers
from ..layers import Row
from ..words import tr

BUILDINGS, DAMAGE, ANOMALIES = "buildings", "roof_damage", "facade_anomalies"


@dataclass(eq=False)
class Item:
    """One building or finding, as the review has it."""

    layer: str
    row: Row
    building: Item | None = None

    @property
    def state(self) -> str:
        """`unreviewed`, `accepted` or `rejected`."""
        return str(self.row["review"] or "unreviewed").strip().lower()

    @property
    def is_open(self) -> bool:
        """Whether it still needs a decision. What lies on a rejected building needs none."""
        return self.state == "unreviewed" and not (self.building and self.building.state == "rejected")


class Review:
    """The order is fixed when it begins, so that the list does not move under the officer's hands."""

    def __init__(self, path: str, *, everything: bool = False, only: Collection[str] | None = None) -> None:
        self.path, self.sources = path, {name: layers.opened(path, name) for name in (BUILDINGS, DAMAGE, ANOMALIES)}
        self._history: list[list[tuple[Item, Row]]] = []
        self._unsaved: deque[tuple[Item, Row]] = deque()
        findings = defaultdict(list)
        for name in (DAMAGE, ANOMALIES):
            for row in layers.rows_of(self.sources[name]):
                findings[row["building_id"]].append(Item(name, row))
        rows, self.items = layers.rows_of(self.sources[BUILDINGS]), list[Item]()
        self._styles = sorted({str(row["class"]) for row in rows if row["class"]} - {"traditional", "modern"})
        for row in sorted(rows, key=lambda row: row["priority"] or len(rows) + 1):
            own = findings.pop(row["building_id"], []) if row["building_id"] else []
            if row["building_id"] in only if only is not None else everything or row["risk_score"] or own:
                self.items += [building := Item(BUILDINGS, row), *own]
                for finding in own:
                    finding.building = building
        self.items += [item for own in findings.values() for item in own if only is None]

    def classes(self, item: Item) -> list[str]:
        """Return the classes that an item may have, from its layer's own form."""
        if item.layer == BUILDINGS:
            return ["traditional", "modern", *self._styles]
        source = self.sources[item.layer]
        entries = source.editorWidgetSetup(source.fields().indexOf("class")).config().get("map") or []
        pairs = entries.items() if isinstance(entries, dict) else (pair for entry in entries for pair in entry.items())
        return [value for label, value in pairs if label == value]

    def decide(self, changes: list[tuple[Item, Row]]) -> None:
        """Take one step, which may set fields of a finding and of its building."""
        changes = [(item, {k: v for k, v in values.items() if v != item.row[k]}) for item, values in changes]
        if changes := [(item, values) for item, values in changes if values]:
            self._history.append([(item, {name: item.row[name] for name in values}) for item, values in changes])
            self._apply(changes)

    def undo(self) -> Item | None:
        """Take back the last step, and return its item."""
        if not self._history:
            return None
        self._apply(step := self._history.pop())
        return step[0][0]

    def _apply(self, changes: list[tuple[Item, Row]]) -> None:
        for item, values in changes:
            item.row.update(values)
            if item.layer == BUILDINGS and values.get("class") not in (None, *self.classes(item)):
                self._styles.append(values["class"])
        self._unsaved.extend(changes)

    def save(self) -> bool:
        """Write the steps that are not yet in the file, and return whether there were any."""
        if not self._unsaved:
            return False
        while self._unsaved:
            item, values = self._unsaved[0]
            if layers.rows_of(self.sources[item.layer], [item.row["fid"]]):  # a rerun or a person may have removed it
                self._write(item, values)
            self._unsaved.popleft()
        return True

    def _write(self, item: Item, values: Row) -> None:
        """Go through the project's layer if there is one, so that the map and any open table follow."""
        shown = layers.loaded(self.path, item.layer)
        layer: Any = self.sources[item.layer] if shown is None or shown.readOnly() else shown
        was_editing = layer.isEditable()
        layer.startEditing()
        cells = {layer.fields().lookupField(name): NULL if value is None else value for name, value in values.items()}
        if not (layer.changeAttributeValues(item.row["fid"], cells) and layer.commitChanges(not was_editing)):
            cause = " ".join(layer.commitErrors())
            if not was_editing:
                layer.rollBack()
            raise QgsProcessingException(
                tr("The edits of {layer} could not be saved: {cause}", layer=layer.name(), cause=cause)
            )

    def follow(self) -> None:
        """Take over what the file now says, such as conditions that were derived again."""
        if self._unsaved:
            return
        for name, source in self.sources.items():
            source.reload()
            own = {item.row["fid"]: item for item in self.items if item.layer == name}
            for row in layers.rows_of(source, list(own)):
                own[row["fid"]].row = row
