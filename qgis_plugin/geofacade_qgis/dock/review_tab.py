"""The tab on which an officer steps through the priority list, with one key for each decision."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingException
from qgis.PyQt.QtCore import QEvent, Qt, QTimer
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QLineEdit, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from ..words import term, tr
from .picture import PictureView
from .review import ANOMALIES, BUILDINGS, Item, Review
from .scenes import Scenes
from .spotlight import Spotlight
from .widgets import button, label, row

if TYPE_CHECKING:
    from .dock import Dock

_PAUSE_MS = 1200
_GRADES = (None, "CC0", "CC1", "CC2", "CC3")
_MARKS = {"accepted": "✓", "rejected": "✗"}


class ReviewTab(QWidget):
    """Each decision is saved at once, and `refresh` follows at the first pause."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock, self._spotlight = dock, Spotlight(dock.iface.mapCanvas())
        self.review: Review | None = None
        self._scenes: Scenes | None = None
        self._shown: Item | None = None
        self._suggested: list[str] = []
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS, timeout=self._refresh)
        self.scope, self.grade, self.kind = QComboBox(), QComboBox(), QComboBox()
        self.scope.addItems([tr("Buildings with findings"), tr("All buildings"), tr("Those that would teach most")])
        self.grade.addItems([tr("Not stated"), *map(term, _GRADES[1:])])
        self.list, self.picture, self.note, self.keys = QTreeWidget(), PictureView(), QLineEdit(), label()
        self.left = label()
        self.left.setWordWrap(False)
        self.list.setHeaderLabels(["✓", tr("Finding"), tr("Class"), tr("Condition")])
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.installEventFilter(self)
        self.kind.setEditable(True)
        self.kind.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.learn_button = button(tr("Learn from my reviews"), self._learn)
        self._lay_out()
        self.scope.activated.connect(lambda: self.begin())
        self.list.currentItemChanged.connect(lambda: self._show())
        self.grade.activated.connect(lambda: self._decide())
        self.kind.activated.connect(lambda index: self._decide(**{"class": self.kind.itemData(index)}))
        self.kind.lineEdit().returnPressed.connect(self._name_class)
        for box in (self.scope, self.grade, self.kind):  # or the next key would choose in the box
            box.activated.connect(lambda: self.list.setFocus())
        self.note.editingFinished.connect(self._keep_typed)
        self.note.returnPressed.connect(self.list.setFocus)
        dock.runner.idle.connect(self.save)

    def _lay_out(self) -> None:
        layout, form = QVBoxLayout(self), QFormLayout()
        form.addRow(tr("Class"), self.kind)
        form.addRow(tr("Your grade"), self.grade)
        form.addRow(tr("Note"), self.note)
        accept, reject = (lambda: self._judge("accepted")), (lambda: self._judge("rejected"))
        layout.addWidget(row(self.scope, self.left))
        layout.addWidget(self.list, 1)
        layout.addWidget(self.picture, 1)
        layout.addWidget(
            row(button(tr("Accept (A)"), accept), button(tr("Reject (R)"), reject), button(tr("Undo (Z)"), self.undo))
        )
        layout.addWidget(self.keys)
        layout.addLayout(form)
        layout.addWidget(self.learn_button)

    def begin(self) -> None:
        """List the survey's findings as they are now, and go to the first that is open."""
        self.end()
        if self._dock.path:
            scope = self.scope.currentIndex()
            self.review = Review(self._dock.path, everything=scope == 1, only=self._suggested if scope == 2 else None)
            self._scenes = Scenes(self._dock.path)
            self.list.addTopLevelItems([QTreeWidgetItem() for _ in self.review.items])
            self._describe()
            for column in range(4):
                self.list.resizeColumnToContents(column)
            self._go_on(-1)

    def end(self) -> None:
        """Save, and put the list away."""
        self._keep_typed()
        self.save(force=True)
        if self._pause.isActive():
            self._refresh()
        self.review = self._scenes = self._shown = None
        self.list.clear()
        self.left.clear()
        self._show()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        """Take the keys before QGIS's own shortcuts, and the list's search by letter, can."""
        if event.type() not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress) or not (item := self._shown):
            return False
        assert self.review
        actions = {"A": lambda: self._judge("accepted"), "R": lambda: self._judge("rejected"), "Z": self.undo}
        actions |= {"N": self.note.setFocus, "G": self.grade.showPopup}
        for number, name in enumerate(self.review.classes(item)[:9], 1):
            actions[str(number)] = partial(self._judge, "accepted", **{"class": name})
        key = chr(event.key()) if 0 < event.key() < 128 else ""
        is_plain = not event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier)
        if key not in actions or not (is_plain or key == "Z"):
            return False
        event.accept()
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            actions[key]()
        return True

    def _judge(self, review: str, **values: Any) -> None:
        if self._shown:
            self._decide(review=review, **values)
            self._go_on(self.list.currentIndex().row())

    def _name_class(self) -> None:
        if (text := self.kind.currentText().strip()) and self.kind.findText(text) < 0:
            self._decide(**{"class": text})

    def _keep_typed(self) -> None:
        if self.note.isModified():
            self._decide()

    def _decide(self, **values: Any) -> None:
        if not (self.review and (item := self._shown)):
            return
        if self.note.isModified():
            values["note"] = self.note.text().strip() or None
            self.note.setModified(False)
        changes, building = [(item, values)], item if item.layer == BUILDINGS else item.building
        if building and self.grade.currentIndex() != _grade_index(building):
            changes.append((building, {"assessed_condition": _GRADES[self.grade.currentIndex()]}))
        self.review.decide(changes)
        self._describe(item)
        self.save()

    def undo(self) -> None:
        """Take back the last step, and show where it was."""
        self._keep_typed()
        if self.review and (item := self.review.undo()):
            self._describe(item)
            self.list.setCurrentItem(self.list.topLevelItem(self.review.items.index(item)))
            self._show()
            self.save()

    def save(self, *, force: bool = False) -> None:
        """Write the decisions. While `refresh` has the file locked, they wait, so that the window does not."""
        if self.review and (force or self._dock.runner.current != "refresh"):
            try:
                if self.review.save():
                    self._pause.start()
            except QgsProcessingException as error:
                self._dock.runner.say(str(error), is_error=True)

    def _refresh(self) -> None:
        self._pause.stop()
        if self.review:
            self._dock.runner.start("refresh", {"INPUT": self.review.path, "LOAD": False}, self._follow)

    def _follow(self, result: dict[str, Any]) -> None:
        self._dock.show_totals(result)
        if self.review:
            self.review.follow()
            self._describe()

    def _learn(self) -> None:
        def apply(learned: dict[str, Any]) -> None:
            def tell(result: dict[str, Any]) -> None:
                self._follow(result)
                message = "Learned from {count} buildings, with {share:.0%} right in a cross-check. The unreviewed buildings are updated."
                self._dock.runner.say(tr(message, count=sum(learned["examples"].values()), share=learned["accuracy"]))

            self._suggested = learned["review_next"]
            self._dock.runner.start("refresh", {"INPUT": path, "STYLE_MODEL": learned["model"], "LOAD": False}, tell)

        if path := self._dock.path:
            self._keep_typed()
            model = Path(path).with_name(f"{Path(path).stem}-style.onnx")
            self._dock.runner.start("learn", {"INPUT": path, "OUTPUT": str(model)}, apply)

    def _go_on(self, after: int) -> None:
        items = self.review.items if self.review else []
        order = (*range(after + 1, len(items)), *range(after + 1))
        if (index := next((index for index in order if items[index].is_open), None)) is None:
            self._dock.runner.say(tr("Everything in this list is reviewed."))
        if items:
            self.list.setCurrentItem(self.list.topLevelItem(max(after, 0) if index is None else index))
        self.list.setFocus()

    def _describe(self, only: Item | None = None) -> None:
        for index, item in enumerate(self.review.items if self.review else ()):
            if only in (None, item):
                values, is_building = item.row, item.layer == BUILDINGS
                area = f"{values['area_m2']:.1f} m²" if values["area_m2"] else ""
                rank = f"{values['priority']}. " if values.get("priority") else ""
                name = f"{rank}{values['building_id']}" if is_building else f"      {term(item.layer)}"
                cells = (
                    _MARKS.get(item.state),
                    name,
                    term(values["class"]),
                    values["condition"] if is_building else area,
                )
                for column, text in enumerate(cells):
                    self.list.topLevelItem(index).setText(column, text or "")
        left = sum(item.is_open for item in self.review.items) if self.review else 0
        self.left.setText(tr("{count:,} to review", count=left) if self.review else "")

    def _show(self) -> None:
        self._keep_typed()
        index = self.list.indexOfTopLevelItem(self.list.currentItem())
        item = self._shown = self.review.items[index] if self.review and index >= 0 else None
        self.kind.clear()
        if not (item and self.review and self._scenes):
            self.picture.show_scene(None)
            self._spotlight.clear()
            return
        classes, building = self.review.classes(item), item if item.layer == BUILDINGS else item.building
        for name in classes:
            self.kind.addItem(term(name), name)
        self.kind.setCurrentIndex(self.kind.findData(item.row["class"]))
        self.kind.setEditText(term(item.row["class"]))
        numbered = "  ".join(f"{number}\N{NO-BREAK SPACE}{term(name)}" for number, name in enumerate(classes[:9], 1))
        self.keys.setText(tr("Correct: {classes}  ·  N note  G grade  ↑↓ move", classes=numbered))
        self.note.setText(str(item.row["note"] or ""))
        self.grade.setEnabled(building is not None)
        self.grade.setCurrentIndex(_grade_index(building) if building else 0)
        is_anomaly = item.layer == ANOMALIES
        self.picture.show_scene(
            self._scenes.wall(item.row.get("view_id"), item.row["anomaly_id"])
            if is_anomaly
            else self._scenes.roof(item.row)
        )
        self._spotlight.show(
            item.row["geometry"], (building or item).row["geometry"], self.review.sources[item.layer].crs()
        )


def _grade_index(building: Item) -> int:
    grade = str(building.row["assessed_condition"] or "").strip().upper()
    return _GRADES.index(grade) if grade in _GRADES else 0
