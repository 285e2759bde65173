"""An open project: its screens, the rail that switches between them, and the dialogs that they ask for."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QDialog, QHBoxLayout, QStackedWidget, QToolBar, QVBoxLayout, QWidget

from engine.project import Project
from gui.cases.screen import CasesScreen
from gui.common.small_screens import scrolling_if_need_be
from gui.common.theme import icon
from gui.common.widgets import opened
from gui.common.workspace import CaseRequest, Workspace

if TYPE_CHECKING:
    from gui.curve.screen import CurveScreen
    from gui.segment.screen import SegmentScreen
    from gui.viewer.screen import ViewerScreen

_SCREEN_ICONS = {
    "Cases": "format-list-checks",
    "Viewer": "brush",
    "Curve": "chart-bell-curve-cumulative",
    "Segment": "auto-fix",
}


class ProjectView(QWidget):
    """The screens of one project. Each is built on first use, so that the window appears quickly."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self.workspace = workspace = Workspace(project, self)
        self._screens: dict[str, Any] = {}
        self._stack = QStackedWidget()
        self.screen_actions: dict[str, QAction] = {}
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self._build_rail())
        self._column = QVBoxLayout()
        self._column.addWidget(self._stack, 1)
        layout.addLayout(self._column)

        workspace.case_requested.connect(self._show_case)
        workspace.study_requested.connect(self._show_study)
        workspace.import_requested.connect(self.open_import)
        workspace.new_study_requested.connect(self.open_wizard)
        workspace.extend_study_requested.connect(self.open_extension)
        self.show_screen("Cases")

    @property
    def cases(self) -> CasesScreen:
        return self._screen("Cases")

    @property
    def viewer(self) -> "ViewerScreen":
        return self._screen("Viewer")

    @property
    def curve(self) -> "CurveScreen":
        return self._screen("Curve")

    @property
    def segment(self) -> "SegmentScreen":
        return self._screen("Segment")

    def add_above(self, widget: QWidget) -> None:
        """Shows the widget above whichever screen is open."""
        self._column.insertWidget(0, widget)

    def show_screen(self, name: str) -> None:
        self._screen(name)
        self._stack.setCurrentIndex(list(self._screens).index(name))
        self.screen_actions[name].setChecked(True)

    def shut_down(self) -> None:
        for screen in self._screens.values():
            if hasattr(screen, "shut_down"):
                screen.shut_down()

    def open_import(self, paths: list[Path] | None = None) -> QDialog:
        from gui.importing.dialog import ImportDialog

        return opened(ImportDialog(self.workspace, paths or [], self))

    def open_cohort_check(self) -> QDialog:
        from gui.importing.dialog import CohortCheckDialog

        return opened(CohortCheckDialog(self.workspace, self))

    def open_export(self) -> QDialog:
        from gui.cases.exporting import ExportDialog

        self.workspace.save_requested.emit()
        return opened(ExportDialog(self.workspace, self))

    def open_wizard(self) -> QDialog:
        from gui.wizard.wizard import StudyWizard

        self.workspace.save_requested.emit()
        return opened(StudyWizard(self.workspace, self.cases.selected_case_ids(), self))

    def open_extension(self, study_name: str) -> QDialog:
        from gui.wizard.extension import ExtensionDialog

        self.workspace.save_requested.emit()
        return opened(ExtensionDialog(self.workspace, study_name, self))

    def _show_case(self, request: CaseRequest) -> None:
        self.viewer.show_case(request)
        self.show_screen("Viewer")

    def _show_study(self, name: str) -> None:
        self.curve.show_study(name)
        self.show_screen("Curve")

    def _build_rail(self) -> QToolBar:
        rail = QToolBar(orientation=Qt.Orientation.Vertical, iconSize=QSize(24, 24))
        rail.setObjectName("navigation")
        rail.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        group = QActionGroup(self)
        for number, (name, icon_name) in enumerate(_SCREEN_ICONS.items(), start=1):
            action = QAction(icon(icon_name), name, group, checkable=True)
            action.setShortcut(QKeySequence(f"Ctrl+{number}"))
            action.setToolTip(
                f"{name}  ({action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})"
            )
            action.triggered.connect(partial(lambda name, _=False: self.show_screen(name), name))
            rail.addAction(action)
            self.screen_actions[name] = action
        return rail

    def _screen(self, name: str) -> Any:
        if name not in self._screens:
            self._screens[name] = _screen_type(name)(self.workspace)
            self._stack.addWidget(scrolling_if_need_be(self._screens[name]))
        return self._screens[name]


def _screen_type(name: str) -> Any:
    if name == "Viewer":
        from gui.viewer.screen import ViewerScreen

        return ViewerScreen
    if name == "Curve":
        from gui.curve.screen import CurveScreen

        return CurveScreen
    if name == "Segment":
        from gui.segment.screen import SegmentScreen

        return SegmentScreen
    return CasesScreen
