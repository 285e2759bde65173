import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QInputDialog, QLabel, QMessageBox, QPushButton

from engine.core.notices import Notice
from engine.project.project import Project
from engine.project.review_state import set_note, set_state
from engine.project.stored_edits import clean_case
from gui.cases.screen import CasesScreen
from gui.common.statistics_dialog import StatisticsDialog
from gui.common.workspace import CaseRequest, Workspace
from gui.project_view import ProjectView
from tests.engine.editing.projects import small_project
from tests.engine.editing.random_edits import GRID
from tests.gui.importing.dropping import drop


@pytest.fixture
def workspace(tmp_path):
    return Workspace(small_project(tmp_path / "project", ("case10", "case2", "case1")))


@pytest.fixture
def screen(qtbot, workspace):
    screen = CasesScreen(workspace)
    qtbot.addWidget(screen)
    screen.show()
    qtbot.waitUntil(lambda: len(screen.model.rows) == 3)
    return screen


def shown(screen):
    return [case.id for case in screen.model.rows]


def column(screen, title):
    return [each.title for each in screen.model.columns].index(title)


def change(qtbot, screen, workspace, case):
    with qtbot.waitSignal(screen.model.modelReset):
        workspace.case_changed.emit(case.id)


def test_sorting_keeps_the_selection_and_sets_the_worklist(qtbot, screen, workspace):
    assert shown(screen) == ["case1", "case2", "case10"]
    screen.table.selectRow(0)
    change(qtbot, screen, workspace, clean_case(workspace.project, "case2", "grow"))
    screen.table.sortByColumn(column(screen, "Label 1 (ml)"), Qt.SortOrder.DescendingOrder)
    assert screen.selected_case_ids() == ["case1"]
    with qtbot.waitSignal(workspace.case_requested) as opened:
        index = screen.model.index(1, 0)
        screen.table.doubleClicked.emit(index)
    assert (opened.args[0].case_id, opened.args[0].worklist) == ("case1", ("case2", "case1", "case10"))


def test_filtering_by_words_and_state(qtbot, screen, workspace):
    change(qtbot, screen, workspace, set_note(workspace.project, "case2", "Motion artefact"))
    change(qtbot, screen, workspace, set_state(workspace.project, "case10", "flagged"))
    screen.filters.search.setText("ARTEFACT motion")
    assert shown(screen) == ["case2"]
    assert screen.summary.text().startswith("1 of 3 cases")
    screen.filters.search.clear()
    screen.filters.state.setCurrentText("Flagged")
    assert shown(screen) == ["case10"]


def test_the_selection_follows_the_viewer(screen, workspace):
    workspace.case_shown.emit("case10")
    assert screen.selected_case_ids() == ["case10"]


def test_marking_several_cases(qtbot, screen):
    screen.table.selectAll()
    screen.marking.mark_selected("excluded")
    qtbot.waitUntil(lambda: [case.state for case in screen.model.rows] == ["excluded"] * 3)
    assert len(screen.selected_case_ids()) == 3


def test_import_warnings_are_shown_as_plain_text(qtbot, screen, workspace):
    warning = "<b>2 slices</b> are missing"
    case = workspace.project.update_case(
        "case1", lambda case: case.model_copy(update={"warnings": (Notice("overlap", warning),)})
    )
    change(qtbot, screen, workspace, case)
    screen.table.selectRow(0)
    assert any(warning in label.text() for label in screen.findChildren(QLabel) if label.isVisible())
    tooltip = QTextDocument()
    tooltip.setHtml(screen.model.index(0, column(screen, "Warnings")).data(Qt.ItemDataRole.ToolTipRole))
    assert tooltip.toPlainText() == warning


def test_an_empty_project_offers_to_import_and_takes_dropped_folders(qtbot, tmp_path):
    workspace = Workspace(Project.open_or_create(tmp_path / "empty"))
    screen = CasesScreen(workspace)
    qtbot.addWidget(screen)
    screen.show()
    qtbot.waitUntil(lambda: any(button.isVisible() for button in screen.findChildren(QPushButton)))
    requests = []
    workspace.import_requested.connect(requests.append)
    next(button for button in screen.findChildren(QPushButton) if button.isVisible()).click()
    drop(screen, tmp_path)
    assert requests == [[], [tmp_path]]


def test_a_mask_that_skips_slices_is_shown_filtered_and_declared(qtbot, screen, workspace):
    mask = np.zeros(GRID.shape_ijk, np.uint8)
    mask[2:11, 2:11, 1::3] = 1
    workspace.project.save_mask("case2", mask, "edited", 1)
    workspace.case_changed.emit("case2")
    screen.filters.flag.setCurrentIndex(screen.filters.flag.findData("unfinished"))
    qtbot.waitUntil(lambda: "case2" in shown(screen))
    screen.filters.search.setText("case2")
    screen.table.selectRow(0)
    undrawn = screen.model.columns[column(screen, "Not drawn")]
    assert undrawn.text(screen.model.rows[0]) == "Slices?"
    next(each for each in screen.marking.actions() if each.text().startswith("Empty slices")).trigger()
    qtbot.waitUntil(lambda: shown(screen) == [])
    assert undrawn.text(screen.model.cases["case2"]) == "67% of the scan"
    assert "1 partly drawn" in screen.summary.text()


def test_filters_combine_and_survive_a_reload(qtbot, screen, workspace):
    project = workspace.project
    for case_id in ("case1", "case2"):
        project.update_case(case_id, lambda case: case.model_copy(update={"site": "Oslo"}))
    project.save_mask("case2", np.zeros(GRID.shape_ijk, np.uint8), "edited", 1)
    workspace.cases_changed.emit()
    qtbot.waitUntil(screen.filters.site.isVisible)
    screen.filters.site.setCurrentText("Oslo")
    assert shown(screen) == ["case1", "case2"]
    screen.filters.missing.setCurrentText("Without Label 1")
    with qtbot.waitSignal(screen.model.modelReset):
        workspace.cases_changed.emit()
    assert shown(screen) == ["case2"]


def test_removing_asks_first_and_closes_the_case_in_the_viewer(qtbot, workspace):
    view = ProjectView(workspace.project)
    qtbot.addWidget(view)
    view.show()
    view.workspace.case_requested.emit(CaseRequest("case1", ("case1", "case2", "case10")))
    qtbot.waitUntil(lambda: view.viewer.editing.session is not None and len(view.cases.model.rows) == 3)
    view.cases.table.selectRow(0)
    view.cases.marking.ask_removal()
    qtbot.waitUntil(lambda: view.findChild(QMessageBox) is not None)
    question = view.findChild(QMessageBox)
    assert "loses 1 scan and 1 mask version" in question.text()
    assert workspace.project.has_case("case1")
    next(button for button in question.buttons() if button.text() == "Remove").click()
    qtbot.waitUntil(lambda: shown(view.cases) == ["case2", "case10"])
    assert (view.viewer.editing.session, view.viewer.worklist.order) == (None, ("case2", "case10"))
    view.shut_down()


def test_selected_cases_are_cleaned_and_measured_together(qtbot, screen, workspace):
    screen.filters.search.setText("case1")
    screen.table.selectAll()
    screen.marking.ask_clean_up("grow")
    screen.findChild(QInputDialog).accept()
    qtbot.waitUntil(lambda: [len(case.versions) for case in screen.model.cases.values()] == [2, 1, 2])
    screen.marking.measure()
    qtbot.waitUntil(lambda: screen.findChild(StatisticsDialog) is not None)
    table = screen.findChild(StatisticsDialog).table
    assert {table.item(row, 0).text() for row in range(table.rowCount())} == {"case1", "case10"}


def test_an_empty_column_appears_once_a_case_fills_it(qtbot, screen, workspace):
    assert screen.table.isColumnHidden(column(screen, "Editing"))
    timed = workspace.project.update_case(
        "case2", lambda case: case.model_copy(update={"editing_seconds": 75})
    )
    change(qtbot, screen, workspace, timed)
    assert screen.table.columnWidth(column(screen, "Editing")) > 0
    assert screen.table.isColumnHidden(column(screen, "Reviewer"))
