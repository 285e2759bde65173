"""What the window shows until a project is open, with the projects that were opened last."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from platformdirs import user_config_path
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QGridLayout, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from engine.core import UserError
from engine.storage import Record
from gui.common.file_choosers import DropTarget
from gui.common.widgets import button, plain_tooltip, text_label

_KEPT = 6
_ENTRY_PX = 280
DISCLAIMER = "segladder is a research tool, not a medical device. Do not use it to diagnose or treat."


class _Recent(Record):
    """The stored list of project folders, the last opened first."""

    folders: tuple[Path, ...] = ()


def recent_projects() -> list[Path]:
    with suppress(UserError):
        return [folder for folder in _Recent.read(_path()).folders if folder.is_dir()]
    return []


def remember_project(folder: Path) -> None:
    """Puts the folder first among the recent projects."""
    with suppress(UserError):  # a home folder that cannot be written to costs only this list
        _Recent(folders=tuple(dict.fromkeys([folder, *recent_projects()]))[:_KEPT]).write(_path())


def _path() -> Path:
    return user_config_path("segladder") / "recent.json"


class WelcomePage(QWidget):
    """Offers a new, an existing or a recent project, the demo, and fitting a table."""

    new_requested = Signal()
    open_requested = Signal()
    demo_requested = Signal()
    table_requested = Signal()
    project_chosen = Signal(Path)
    files_dropped = Signal(list)  # of Path

    def __init__(self) -> None:
        super().__init__()
        DropTarget(self, self.files_dropped.emit)
        centre = Qt.AlignmentFlag.AlignHCenter
        logo = QLabel()
        logo.setPixmap(QApplication.windowIcon().pixmap(96, 96))
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addStretch(2)
        for label in (
            logo,
            text_label("How many labelled cases do you need?", "title"),
            text_label("Import scans and masks, correct them, and run a size study to find out.", "muted"),
        ):
            layout.addWidget(label, alignment=centre)
        layout.addSpacing(14)

        actions = QHBoxLayout()
        actions.addStretch()
        actions.addWidget(
            button("New project…", self.new_requested.emit, "folder-plus-outline", primary=True)
        )
        actions.addWidget(button("Open project…", self.open_requested.emit, "folder-open-outline"))
        actions.addWidget(button("Try the demo…", self.demo_requested.emit, "play-outline"))
        actions.addWidget(button("Fit a table of scores…", self.table_requested.emit, "table"))
        actions.addStretch()
        layout.addLayout(actions)
        layout.addWidget(text_label("Or drop a folder of scans and masks here.", "muted"), alignment=centre)

        if recent := recent_projects():
            layout.addSpacing(18)
            layout.addWidget(text_label("Recent projects", "muted"), alignment=centre)
        entries = QGridLayout()
        entries.setAlignment(centre)
        for index, folder in enumerate(recent):
            name = self.fontMetrics().elidedText(folder.name, Qt.TextElideMode.ElideMiddle, _ENTRY_PX - 40)
            entry = button(name.replace("&", "&&"), partial(self.project_chosen.emit, folder))
            entry.setToolTip(plain_tooltip(str(folder)))
            entry.setFixedWidth(_ENTRY_PX)
            entries.addWidget(entry, *divmod(index, 2))
        layout.addLayout(entries)
        layout.addStretch(3)
        layout.addWidget(text_label(DISCLAIMER, "muted"), alignment=centre)
