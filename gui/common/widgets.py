"""Small widgets that every screen uses. The stylesheet styles them by their `role`."""

import html
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QAbstractItemView,
    QDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QTableView,
    QToolButton,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from gui.common.small_screens import fit_to_screen
from gui.common.theme import MUTED, icon

ModelIndex = QModelIndex | QPersistentModelIndex


def text_label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A label that never reads its text as HTML. Roles: title, heading, answer, muted, warning, error."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setWordWrap(wrap)
    label.setProperty("role", role)
    return label


def plain_tooltip(text: str) -> str:
    """A tooltip that shows `text` as it is. Without this, Qt guesses whether it is HTML."""
    return f"<qt style='white-space: pre-wrap'>{html.escape(text)}</qt>" if text else ""


def menu_text(text: str) -> str:
    """The text for a menu or a button, in which an ampersand would mark a key."""
    return text.replace("&", "&&")


def button(
    text: str, on_click: Callable[[], object], icon_name: str = "", primary: bool = False
) -> QPushButton:
    widget = QPushButton(text)
    if icon_name:
        widget.setIcon(icon(icon_name))
    widget.setAutoDefault(primary)  # Enter in a dialog goes ahead; it never cancels
    widget.setProperty("role", "primary" if primary else "")
    widget.clicked.connect(lambda: on_click())
    return widget


def opened(dialog: QDialog) -> QDialog:
    """Opens the dialog without blocking, and returns it. It is deleted when closed."""
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    fit_to_screen(dialog)
    dialog.open()
    return dialog


def card() -> QFrame:
    """A frame that the stylesheet sets off from the background."""
    frame = QFrame()
    frame.setProperty("role", "card")
    return frame


def empty_state(icon_name: str, title: str, explanation: str, *buttons: QPushButton) -> QWidget:
    """What a screen shows before it has anything: what goes here, and how to get it."""
    page = QWidget()
    layout = QVBoxLayout(page)
    layout.setSpacing(12)
    layout.addStretch()
    picture = QLabel()
    picture.setPixmap(icon(icon_name, MUTED).pixmap(64, 64))
    for label in (picture, text_label(title, "title"), text_label(explanation, "muted", wrap=True)):
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout.addWidget(label)
    row = QHBoxLayout()
    row.addStretch()
    for widget in buttons:
        row.addWidget(widget)
    row.addStretch()
    layout.addLayout(row)
    layout.addStretch()
    return page


def action_button(action: QAction, parent: QWidget | None = None) -> QToolButton:
    """A tool button for the action, which never takes the keyboard focus."""
    widget = QToolButton(parent)
    widget.setDefaultAction(action)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


def menu_button(text: str, fill: Callable[[QMenu], None]) -> QToolButton:
    """A button with a menu that is filled each time it opens."""
    opener = QToolButton()
    menu = QMenu(opener)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(partial(fill, menu))
    opener.setText(f"{text} ▾")
    opener.setProperty("role", "menu")
    opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    opener.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    opener.setMenu(menu)
    return opener


def framed_button(action: QAction, text: str = "") -> QToolButton:
    """A tool button that shows the action's text, or this shorter one, in a frame."""
    action.setIconText(text or action.text())
    widget = action_button(action)
    widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
    widget.setProperty("role", "framed")
    return widget


class SideList(QTreeWidget):
    """A flat list without a header, for a sidebar. It never takes the keyboard focus."""

    def __init__(self, columns: int) -> None:
        super().__init__(columnCount=columns)
        self.setProperty("role", "sidebar")
        self.setRootIsDecorated(False)
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setMinimumSectionSize(20)
        self.setMinimumHeight(30)


def arrange_rows(table: QTableView) -> None:
    """Makes a table look like a list: whole rows are selected, with no grid and no row numbers."""
    table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    table.setShowGrid(False)
    table.verticalHeader().hide()
    table.verticalHeader().setMinimumSectionSize(26)
    table.verticalHeader().setDefaultSectionSize(26)
    table.horizontalHeader().setStretchLastSection(True)
    table.horizontalHeader().setHighlightSections(False)
    table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)


def selected_rows(table: QTableView) -> list[int]:
    """The selected rows in order. Qt's own list asks the model about every cell, which is slow."""
    selection = table.selectionModel().selection()
    spans = map(selection.at, range(selection.count()))
    return sorted({row for span in spans for row in range(span.top(), span.bottom() + 1)})


class Banner(QFrame):
    """A line that calls for attention, and is hidden while it has nothing to say."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "banner")
        self.label = text_label(wrap=True)
        self.row = QHBoxLayout(self)
        self.row.setContentsMargins(10, 5, 6, 5)
        self.row.addWidget(self.label, 1)
        self.hide()

    def say(self, text: str) -> None:
        """Shows `text`, or hides the banner if it is empty."""
        self.label.setText(text)
        self.setVisible(bool(text))
