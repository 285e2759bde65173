"""The dialogs that import a cohort and check it."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QStackedLayout,
    QVBoxLayout,
    QWidget,
)

from engine.core import Notice, Progress
from engine.importing import ImportProposal, ImportResult, check_cohort, import_cohort, propose
from gui.common.busy_page import BusyPage
from gui.common.file_choosers import DropTarget, ask_files, ask_folder
from gui.common.notice_list import NoticeList, findings_hint
from gui.common.small_screens import scrolling_body
from gui.common.widgets import button, card, empty_state, text_label
from gui.common.workspace import Workspace
from gui.importing.pairing_page import PairingPage


class ImportDialog(QDialog):
    """Leads from choosing files, through checking how they pair up, to the import's result."""

    def __init__(self, workspace: Workspace, paths: list[Path], parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Import scans and masks")
        self.resize(1140, 700)
        self._workspace = workspace
        self._paths: list[Path] = []
        self._is_closing = False
        self.start_page = empty_state(
            "folder-download-outline",
            "Drop scans and masks here",
            "Folders as they are: DICOM, NIfTI, NRRD, pictures, BIDS, nnU-Net, a zip archive or a manifest.\n"
            "You see how the files pair up before anything is copied.",
            button(
                "Choose a folder…", lambda: ask_folder(self, "Import", self.add_paths), "folder-outline", True
            ),
            button("Choose files…", lambda: ask_files(self, "Import", self.add_paths), "file-outline"),
        )
        self.busy_page = BusyPage()
        self.pairing_page = PairingPage(workspace.project)
        self.pairing_page.confirmed.connect(self._import)
        self.pairing_page.abandoned.connect(self.reject)
        self.result_page = ResultPage(workspace)
        self.result_page.closed.connect(self.accept)
        self.result_page.priority_chosen.connect(self._import)
        self.pages = QStackedLayout(scrolling_body(self))
        for page in (self.start_page, self.busy_page, self.pairing_page, self.result_page):
            self.pages.addWidget(page)
        DropTarget(self, self.add_paths)
        if paths:
            self.add_paths(paths)

    def add_paths(self, paths: list[Path]) -> None:
        """Proposes a pairing for these together with any chosen before."""
        project, chosen, before = self._workspace.project, [*self._paths, *paths], self.pages.currentWidget()
        if before is None or before is self.busy_page:
            return

        def work(progress: Progress) -> tuple[ImportProposal, set[str]]:
            return propose(chosen, project, progress=progress), {case.id for case in project.cases()}

        def show(found: tuple[ImportProposal, set[str]]) -> None:
            if found[0].entries:
                self._paths = chosen
                self.pairing_page.show_proposal(*found)
                self._turn_to(self.pairing_page)
            else:
                self._show_result((ImportResult(problems=found[0].cases()[1]), []))

        self._turn_to(self.busy_page)
        self.busy_page.run("Looking for scans and masks", work, show, lambda: self._turn_to(before))

    def reject(self) -> None:
        """Closes once running work has stopped, so that the cases it has copied are announced."""
        if self.busy_page.is_running:
            self._is_closing = True
            self.busy_page.cancel()
        else:
            super().reject()

    def _import(self, priority: Sequence[str] = ()) -> None:
        project, page = self._workspace.project, self.pairing_page

        def work(progress: Progress) -> tuple[ImportResult, list[Notice]]:
            result = import_cohort(project, page.proposal, None, priority, progress)
            return result, check_cohort(project, progress)

        def stopped() -> None:
            self._workspace.cases_changed.emit()
            page.error.setText("The import stopped early. What came in is kept; Import adds the rest.")
            self._turn_to(page)

        self._workspace.save_requested.emit()
        self._turn_to(self.busy_page)
        self.busy_page.run("Importing", work, self._show_result, stopped)

    def _show_result(self, outcome: tuple[ImportResult, list[Notice]]) -> None:
        self._workspace.cases_changed.emit()
        self._workspace.status_posted.emit(outcome[0].summary)
        self.result_page.show_result(*outcome)
        self._turn_to(self.result_page)

    def _turn_to(self, page: QWidget) -> None:
        self.pages.setCurrentWidget(page)
        if self._is_closing:
            super().reject()


class CohortCheckDialog(QDialog):
    """Checks the whole cohort, and lists the findings."""

    def __init__(self, workspace: Workspace, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check the cohort")
        self.resize(860, 480)
        self.hint = text_label(role="heading")
        self.findings = NoticeList(workspace)
        busy, done = BusyPage(), QWidget()
        layout = QVBoxLayout(done)
        layout.addWidget(self.hint)
        layout.addWidget(self.findings)
        layout.addWidget(button("Close", self.accept), alignment=Qt.AlignmentFlag.AlignRight)
        pages = QStackedLayout(self)
        pages.addWidget(busy)
        pages.addWidget(done)

        def show(problems: list[Notice]) -> None:
            self.hint.setText(findings_hint(len(problems)))
            self.findings.show_problems(problems)
            pages.setCurrentWidget(done)

        self.finished.connect(busy.cancel)
        workspace.save_requested.emit()
        busy.run("Checking", lambda progress: check_cohort(workspace.project, progress), show, self.close)


class ResultPage(QWidget):
    """What an import did and found, with the order of priority of structures that overlap."""

    closed = Signal()
    priority_chosen = Signal(list)  # of structures' names, the winner first

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.summary = text_label(role="answer", wrap=True)
        self.notes = text_label(wrap=True)
        self._hint = text_label(role="muted")
        self.findings = NoticeList(workspace)
        self.structures = QListWidget()
        self.structures.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.apply_button = button("Apply this order", self._apply)

        self._overlaps = card()
        self._overlaps.setFixedWidth(250)
        side = QVBoxLayout(self._overlaps)
        side.addWidget(text_label("Overlapping structures", "heading"))
        explanation = (
            "A voxel holds one label. Order these so that the higher one wins. Edited masks are kept."
        )
        side.addWidget(text_label(explanation, "muted", wrap=True))
        side.addWidget(self.structures)
        side.addWidget(button("Move up", self.move_up, "arrow-up"))
        side.addWidget(self.apply_button)
        middle = QHBoxLayout()
        middle.addWidget(self.findings, 1)
        middle.addWidget(self._overlaps)
        layout = QVBoxLayout(self)
        layout.setSpacing(10)
        layout.addWidget(self.summary)
        layout.addWidget(self.notes)
        layout.addWidget(self._hint)
        layout.addLayout(middle, 1)
        layout.addWidget(
            button("Done", self.closed.emit, primary=True), alignment=Qt.AlignmentFlag.AlignRight
        )

    def show_result(self, result: ImportResult, findings: Sequence[Notice]) -> None:
        problems = [*result.problems, *findings]
        self.summary.setText(result.summary)
        self.notes.setText("\n".join(map(str, result.notes)))
        self.notes.setVisible(bool(result.notes))
        self._hint.setText(findings_hint(len(problems)))
        self.findings.show_problems(problems)
        if not self.structures.count():
            for name in result.overlapping_structures:
                QListWidgetItem(name, self.structures).setData(Qt.ItemDataRole.UserRole, name)
        self._overlaps.setVisible(bool(self.structures.count()))

    def move_up(self) -> None:
        """Raises the selected structure's priority by one place."""
        if (row := self.structures.currentRow()) > 0:
            self.structures.insertItem(row - 1, self.structures.takeItem(row))
            self.structures.setCurrentRow(row - 1)

    def _apply(self) -> None:
        items = map(self.structures.item, range(self.structures.count()))
        self.priority_chosen.emit([item.data(Qt.ItemDataRole.UserRole) for item in items])
