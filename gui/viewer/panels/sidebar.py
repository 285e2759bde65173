"""The panel beside the views: the case and its review, the labels, and the mask's versions."""

from collections.abc import Mapping

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QSizePolicy,
    QToolButton,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from engine.project import Case, MaskVersion, is_unapproved_draft
from gui.cases.columns import HELP_TEXTS, STATE_ICONS
from gui.common.theme import icon
from gui.common.widgets import SideList, action_button, button, plain_tooltip, text_label
from gui.viewer.editing import Editing
from gui.viewer.panels.label_panel import LabelPanel

_WIDTH_PX = 272


class Sidebar(QFrame):
    state_chosen = Signal(str)
    note_written = Signal(str)
    comparison_requested = Signal(int)
    restore_requested = Signal(int)

    def __init__(self, actions: Mapping[str, QAction], editing: Editing) -> None:
        super().__init__()
        self._case: Case | None = None
        self.setProperty("role", "sidebar")
        self.setFixedWidth(_WIDTH_PX)
        self._title = text_label(role="answer")
        self._details = text_label(role="muted")
        for label in (self._title, self._details):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.review_state = QComboBox()
        for state, (icon_name, colour) in STATE_ICONS.items():
            self.review_state.addItem(icon(icon_name, colour), state.capitalize(), state)
        self.review_state.activated.connect(lambda: self.state_chosen.emit(self.review_state.currentData()))
        self._reviewer = text_label(role="muted")
        self.note = QLineEdit(placeholderText="Note")
        self.note.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.note.editingFinished.connect(self.commit_note)
        self.labels = LabelPanel(editing)
        self.versions = SideList(columns=3)
        self.versions.setColumnWidth(0, 28)
        self.versions.setColumnWidth(1, 112)
        self.versions.itemDoubleClicked.connect(lambda: self._request(compare=True))
        self.compare_button = button("Compare", lambda: self._request(compare=True), "compare")
        self.restore_button = button("Restore", lambda: self._request(compare=False), "history")
        self.compare_button.setToolTip("Show where the selected version differs from the mask")
        self.restore_button.setToolTip("Save a copy of the selected version as the newest")
        approve = button("Approve and next", actions["approve"].trigger, "check", primary=True)
        approve.setToolTip(actions["approve"].toolTip())
        for each in (approve, self.review_state, self.compare_button, self.restore_button):
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        add_label = QAction(icon("plus"), "Add a label", self)
        add_label.triggered.connect(self.labels.add_label)
        self._label_menu_button = action_button(QAction(icon("dots-horizontal"), "More for this label", self))
        self._label_menu_button.setProperty("role", "menu")
        self._label_menu_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(11, 6, 10, 10)
        layout.addLayout(
            _row(self._title, action_button(actions["previous_case"]), action_button(actions["next_case"]))
        )
        layout.addWidget(self._details)
        layout.addLayout(_row(self.review_state, self._reviewer))
        layout.addWidget(self.note)
        layout.addLayout(
            _row(text_label("Labels", "heading"), action_button(add_label), self._label_menu_button)
        )
        layout.addWidget(self.labels, 2)
        layout.addLayout(_row(text_label("Versions", "heading"), action_button(actions["name_version"])))
        layout.addWidget(self.versions, 1)
        layout.addLayout(_row(self.compare_button, self.restore_button))
        layout.addWidget(approve)

    def offer_label_menu(self, menu: QMenu) -> None:
        """Opens this menu from the button above the labels, and on a right-click on one."""
        self._label_menu_button.setMenu(menu)
        self.labels.menu_requested.connect(menu.popup)

    def show_case(self, case: Case, place: str) -> None:
        shown, self._case = self._case, case
        another = shown is None or shown.id != case.id
        self._title.setText(case.id)
        self._title.setToolTip(plain_tooltip(case.id))
        grid = case.grid
        self._details.setText(place + (grid.spacing_text if grid.calibrated else grid.shape_text))
        self.review_state.setCurrentIndex(self.review_state.findData(case.state))
        self._reviewer.setText("Awaits approval" if is_unapproved_draft(case) else case.reviewer[:16])
        if another or (shown and shown.note != case.note and not self.note.isModified()):
            self.note.setText(case.note)
            self.note.setCursorPosition(0)
        if another or (shown and shown.versions != case.versions):
            self.versions.clear()
            items = [_version_item(each) for each in reversed(case.versions)]
            self.versions.addTopLevelItems(items)
            if items:  # the one before the newest is what one compares with
                self.versions.setCurrentItem(items[:2][-1])
        for each in (self.compare_button, self.restore_button):
            each.setEnabled(bool(case.versions))

    def commit_note(self) -> None:
        """Has the note stored if it was changed, and leaves its field."""
        if self.note.isModified():
            self.note.setModified(False)
            self.note_written.emit(self.note.text())
        self.note.clearFocus()

    def _request(self, compare: bool) -> None:
        if item := self.versions.currentItem():
            number = item.data(0, Qt.ItemDataRole.UserRole)
            (self.comparison_requested if compare else self.restore_requested).emit(number)


def _version_item(version: MaskVersion) -> QTreeWidgetItem:
    time = version.time.astimezone()
    remark = HELP_TEXTS[version.model_help]
    title = remark or version.origin.capitalize()
    item = QTreeWidgetItem([str(version.number), version.name or title, f"{time:%d %b %H:%M}"])
    item.setData(0, Qt.ItemDataRole.UserRole, version.number)
    details = (
        f"{version.name}\n{version.origin.capitalize()}, {version.author}, {time:%Y-%m-%d %H:%M}\n{remark}"
    )
    for column in range(3):
        item.setToolTip(column, plain_tooltip(details.strip()))
    return item


def _row(first: QWidget, *others: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in (first, *others):
        row.addWidget(widget, int(not isinstance(widget, QToolButton)))
    return row
