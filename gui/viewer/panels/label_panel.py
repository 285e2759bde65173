"""The list of labels: visibility, lock, colour, name and live volume."""

from functools import cache

from PySide6.QtCore import QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QContextMenuEvent, QIcon
from PySide6.QtWidgets import QColorDialog, QHeaderView, QTreeWidgetItem

from engine.imaging import Grid
from engine.project import region_text
from gui.common import theme
from gui.common.widgets import SideList, plain_tooltip
from gui.viewer.editing import Editing

VISIBLE, LOCK, COLOUR, NAME, VOLUME = range(5)
_TIPS = {
    VISIBLE: "Show or hide. A hidden label is not painted over",
    LOCK: "Lock against every tool",
    COLOUR: "Change the colour",
    NAME: "Click to draw with it; double-click to rename; right-click for more",
}


class LabelPanel(SideList):
    menu_requested = Signal(QPoint)  # for the selected label, at this place on the screen

    def __init__(self, editing: Editing) -> None:
        super().__init__(columns=5)
        self._editing = editing
        self._labels = editing.labels
        self._items: dict[int, QTreeWidgetItem] = {}
        self._icon = cache(theme.icon)
        header = self.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for column, width_px in ((VISIBLE, 23), (LOCK, 23), (COLOUR, 23), (VOLUME, 92)):
            header.resizeSection(column, width_px)
        self.itemClicked.connect(self._click)
        self.itemDoubleClicked.connect(self._double_click)
        self.itemChanged.connect(self._rename)
        self._labels.changed.connect(self._show_labels)
        editing.counts_changed.connect(self._show_volumes)

    def add_label(self) -> None:
        self._labels.add()
        self.rename_active()

    def rename_active(self) -> None:
        self.editItem(self._items[self._labels.active], NAME)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if item := self.itemAt(event.pos()):
            self._labels.select(item.data(NAME, Qt.ItemDataRole.UserRole))
            self.menu_requested.emit(event.globalPos())

    def _show_labels(self) -> None:
        labels = self._labels
        with QSignalBlocker(self):
            if list(self._items) != list(labels.by_value):
                self.clear()
                self._items = {value: self._new_item(value) for value in labels.by_value}
            for value, item in self._items.items():
                hidden, locked = value in labels.hidden, value in labels.locked
                eye = ("eye-off-outline", theme.DISABLED) if hidden else ("eye-outline", theme.TEXT)
                lock = ("lock", theme.WARNING) if locked else ("lock-open-variant-outline", theme.MUTED)
                label = labels.by_value[value]
                # A union has no voxels of its own to hide or to lock.
                item.setIcon(VISIBLE, QIcon() if label.is_union else self._icon(*eye))
                item.setIcon(LOCK, QIcon() if label.is_union else self._icon(*lock))
                swatch = (
                    "square-rounded"
                    if not label.includes
                    else "layers-outline"
                    if label.is_union
                    else "layers"
                )
                item.setIcon(COLOUR, self._icon(swatch, label.colour))
                item.setText(NAME, label.name)
                parts = region_text(label, labels.by_value.values()) if label.includes else ""
                item.setToolTip(VOLUME, plain_tooltip(parts))
            self.setCurrentItem(self._items[labels.active])
        self._show_volumes()

    def _new_item(self, value: int) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self)
        item.setData(NAME, Qt.ItemDataRole.UserRole, value)
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        item.setTextAlignment(VOLUME, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        for column, tip in _TIPS.items():
            item.setToolTip(column, tip)
        return item

    def _show_volumes(self) -> None:
        editing = self._editing
        counts = editing.session.editor.voxels_by_label if editing.session else {}
        at_least = "≥ " if editing.session and editing.session.editor.unknown_voxels else ""
        with QSignalBlocker(self):
            for value, item in self._items.items():
                label = self._labels.by_value[value]
                count = sum(counts.get(each, 0) for each in label.values)
                text = _size_text(count, editing.state.grid)
                item.setText(VOLUME, "not drawn" if editing.is_undrawn(label) else at_least + text)

    def _click(self, item: QTreeWidgetItem, column: int) -> None:
        value = item.data(NAME, Qt.ItemDataRole.UserRole)
        if column == VISIBLE:
            self._labels.toggle_hidden(value)
        elif column == LOCK:
            self._labels.toggle_locked(value)
        else:
            self._labels.select(value)
        if column == COLOUR:
            label = self._labels.by_value[value]
            dialog = QColorDialog(QColor(label.colour), self)
            dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            dialog.colorSelected.connect(
                lambda colour: self._labels.put(label.model_copy(update={"colour": colour.name()}))
            )
            dialog.open()

    def _double_click(self, item: QTreeWidgetItem, column: int) -> None:
        if column == NAME:
            self.editItem(item, NAME)

    def _rename(self, item: QTreeWidgetItem, column: int) -> None:
        if column == NAME:
            label = self._labels.by_value[item.data(NAME, Qt.ItemDataRole.UserRole)]
            self._labels.put(label.model_copy(update={"name": item.text(NAME).strip() or label.name}))


def _size_text(count: int, grid: Grid) -> str:
    if not grid.calibrated:
        return f"{count:,} {'px' if grid.is_picture else 'vox'}"
    size = grid.size_of(count)
    return f"{size:.{0 if size >= 100 or not count else 2 if size >= 0.1 else 3}f} {grid.size_unit}"
