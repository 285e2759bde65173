"""The main window: its menus, and opening and closing projects."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMenu, QMessageBox

from engine.core import DAMAGED, UserError
from engine.project import PROJECT_FILE, Project
from gui.common.messages import show_failure
from gui.common.small_screens import fit_to_screen
from gui.common.theme import WARNING, icon
from gui.common.widgets import button, opened
from gui.maintenance.faults import IntegrityWatch
from gui.welcome import DISCLAIMER, WelcomePage, remember_project

if TYPE_CHECKING:
    from gui.demo_guide import DemoGuide
    from gui.project_view import ProjectView

_STATUS_MS = 8000
_NEW_NAME = "My project"
_FURTHER_WINDOWS: list[QMainWindow] = []


class MainWindow(QMainWindow):
    demo_finished = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.view: ProjectView | None = None
        self.demo: DemoGuide | None = None
        self._project_actions: list[QAction] = []
        self._build_menus()
        self.statusBar().setSizeGripEnabled(False)
        self.integrity_notice = button("Damaged files were left out. Verify…", self.open_check)
        self.integrity_notice.setIcon(icon("alert-outline", WARNING))
        self.integrity_notice.setParent(self)
        IntegrityWatch(self).noticed.connect(self._show_integrity_notice)
        self.resize(1500, 940)
        self.fills_screen = fit_to_screen(self)
        self.close_project()

    def show_project(self, project: Project) -> "ProjectView":
        from gui.project_view import ProjectView

        self._leave_project()
        self.view = view = ProjectView(project)
        view.workspace.status_posted.connect(self._post_status)
        view.workspace.window_requested.connect(self.open_further_window)
        self.setCentralWidget(view)
        self.setWindowTitle(f"{project.root.name} – segladder")
        for action in self._project_actions:
            action.setEnabled(True)
        remember_project(project.root)
        return view

    def close_project(self) -> None:
        """Closes the open project, if any, and shows the welcome page."""
        self._leave_project()
        welcome = WelcomePage()
        queued = Qt.ConnectionType.QueuedConnection  # the page is deleted by what it asks for
        welcome.new_requested.connect(self._ask_new, queued)
        welcome.open_requested.connect(self._ask_open, queued)
        welcome.demo_requested.connect(self._ask_demo, queued)
        welcome.table_requested.connect(self._ask_table, queued)
        welcome.project_chosen.connect(self.open_folder, queued)
        welcome.files_dropped.connect(self.take_dropped, queued)
        self.setCentralWidget(welcome)
        self.setWindowTitle("segladder")
        for action in self._project_actions:
            action.setEnabled(False)

    def open_folder(self, folder: Path, create: bool = False) -> None:
        try:
            self.show_project(Project.open_or_create(folder) if create else Project.open(folder))
        except UserError as error:
            box = show_failure(self, error)
            if error.notice.code == DAMAGED:
                verify = box.addButton("Verify the files…", QMessageBox.ButtonRole.AcceptRole)
                verify.clicked.connect(lambda: self.open_check(Project.locate(folder)))

    def take_dropped(self, paths: list[Path]) -> None:
        """Opens a project that was dropped on the welcome page. Anything else is imported into a new one."""
        if (paths[0] / PROJECT_FILE).exists():
            self.open_folder(paths[0])
        elif folder := self._ask_new_folder(
            "Name a new project's folder, for a copy of these scans", _NEW_NAME
        ):
            self.open_folder(folder, create=True)
            if self.view:
                self.view.open_import(paths)

    def open_further_window(self, folder: Path) -> None:
        """Opens another project, such as the second reader's, in a window that covers this one."""
        window = MainWindow()
        # It has no parent, so that closing this window does not close it unsaved.
        _FURTHER_WINDOWS.append(window)
        window.destroyed.connect(lambda: _FURTHER_WINDOWS.remove(window))
        window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        if self.view:
            window.destroyed.connect(self.view.workspace.studies_changed)
        window.open_folder(folder)
        window.showMaximized()

    def start_demo(self, folder: Path, cohort: str = "organ") -> None:
        from engine.demo import open_demo_project
        from gui.demo_guide import DemoGuide

        try:
            project = open_demo_project(folder, cohort)
        except UserError as error:
            show_failure(self, error)
            return
        view = self.show_project(project)
        self.demo = DemoGuide(view.workspace, cohort)
        self.demo.finished.connect(self.demo_finished)
        view.add_above(self.demo)

    def save_edits(self) -> None:
        if self.view:
            self.view.workspace.save_requested.emit()

    def open_check(self, project: Project | None = None) -> None:
        """Opens the integrity check of a project: by default, of the open one."""
        from gui.maintenance.check_dialog import CheckDialog

        if project := project or (self.view.workspace.project if self.view else None):
            self.save_edits()
            dialog = CheckDialog(project, self)
            dialog.restored.connect(lambda: self.open_folder(project.root))
            opened(dialog)

    def open_space(self, view: "ProjectView") -> None:
        """Opens the dialog that frees disk space."""
        from gui.maintenance.space_dialog import SpaceDialog

        opened(SpaceDialog(view.workspace.project, self))

    def open_doctor(self) -> None:
        """Opens the dialog that examines this installation."""
        from gui.maintenance.doctor_dialog import DoctorDialog

        opened(DoctorDialog(self))

    def open_weights(self) -> None:
        """Opens the list of pretrained models."""
        from gui.maintenance.weights_dialog import WeightsDialog

        opened(WeightsDialog(self))

    def closeEvent(self, event: QCloseEvent) -> None:
        self._leave_project()
        super().closeEvent(event)

    def _leave_project(self) -> None:
        if self.demo:
            self.demo.cancel()
        if self.view:
            self.view.shut_down()
        self.view = self.demo = None
        self.statusBar().removeWidget(self.integrity_notice)
        self.integrity_notice.hide()

    def _show_integrity_notice(self) -> None:
        """Adds the button only now, since even hidden it would make the status bar taller."""
        if self.integrity_notice.isHidden():
            self.statusBar().addPermanentWidget(self.integrity_notice)
            self.integrity_notice.show()

    def _post_status(self, text: str) -> None:
        self.statusBar().showMessage(text, _STATUS_MS)

    def _build_menus(self) -> None:
        project = self.menuBar().addMenu("&Project")
        _add(project, "&New…", self._ask_new, "Ctrl+N")
        _add(project, "&Open…", self._ask_open, "Ctrl+O")
        self._project_actions.append(_add(project, "&Close", self.close_project))
        project.addSeparator()
        self._add_for_project(project, "&Import scans and masks…", lambda view: view.open_import(), "Ctrl+I")
        self._add_for_project(project, "Chec&k the cohort…", lambda view: view.open_cohort_check())
        self._add_for_project(project, "&Export masks…", lambda view: view.open_export(), "Ctrl+E")
        project.addSeparator()
        self._add_for_project(project, "&Verify the files…", lambda _: self.open_check())
        self._add_for_project(project, "&Free disk space…", self.open_space)
        project.addSeparator()
        _add(project, "&Quit", self.close, "Ctrl+Q")

        study = self.menuBar().addMenu("&Study")
        self._add_for_project(study, "&New study…", lambda view: view.open_wizard(), "Ctrl+T")
        _add(study, "&Fit a table of scores…", self._ask_table)

        help_menu = self.menuBar().addMenu("&Help")
        _add(help_menu, "&Keys and gestures", self._show_keys)
        _add(help_menu, "Try the &demo…", self._ask_demo)
        _add(help_menu, "Pretrained &weights…", self.open_weights)
        _add(help_menu, "&Examine this installation…", self.open_doctor)
        _add(help_menu, "&About", self._show_about)

    def _add_for_project(
        self, menu: QMenu, text: str, act: Callable[["ProjectView"], object], key: str = ""
    ) -> None:
        self._project_actions.append(_add(menu, text, lambda: self.view and act(self.view), key))

    def _ask_new(self) -> None:
        if folder := self._ask_new_folder("Name the new project's folder", _NEW_NAME):
            self.open_folder(folder, create=True)

    def _ask_demo(self) -> None:
        if folder := self._ask_new_folder("Name a folder for the demo", "segladder-demo"):
            self.start_demo(folder)

    def _ask_new_folder(self, title: str, suggestion: str) -> Path | None:
        options = QFileDialog.Option.DontConfirmOverwrite
        chosen, _ = QFileDialog.getSaveFileName(self, title, str(Path.home() / suggestion), options=options)
        return Path(chosen) if chosen else None

    def _ask_open(self) -> None:
        if chosen := QFileDialog.getExistingDirectory(self, "Open a project's folder"):
            self.open_folder(Path(chosen))

    def _ask_table(self) -> None:
        kinds = "Tables (*.csv *.tsv *.txt *.xlsx);;All files (*)"
        chosen, _ = QFileDialog.getOpenFileName(self, "Open a table of sizes and scores", filter=kinds)
        if chosen:
            self.open_table(Path(chosen))

    def open_table(self, path: Path) -> None:
        """Fits a table of sizes and scores, in a window of its own."""
        from gui.curve.table_window import TableWindow

        window = TableWindow(path)
        window.setParent(self, Qt.WindowType.Window)
        window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        window.show()

    def _show_keys(self) -> None:
        from gui.viewer.dialogs import show_shortcut_sheet

        show_shortcut_sheet(self)

    def _show_about(self) -> None:
        text = f"segladder {version('segladder')}, under the MIT licence.\n\n{DISCLAIMER}"
        QMessageBox.about(self, "About segladder", text)


def _add(menu: QMenu, text: str, act: Callable[[], object], key: str = "") -> QAction:
    action = menu.addAction(text)
    action.setShortcut(key)
    action.triggered.connect(lambda: act())
    return action
