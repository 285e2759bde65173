import shutil

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QFileDialog, QLabel, QMessageBox

from engine.core.errors import UserError
from engine.project.project import Project
from engine.project.review_state import set_state
from engine.storage.events import append_event
from engine.storage.locks import locked
from engine.studies.records import StudyProgress
from engine.studies.study import Study, delete_study
from gui.common.workspace import Workspace
from gui.curve.screen import CurveScreen
from tests.engine.report.made_studies import CONVERGED, made_project, made_study, write_result

LEFT = Qt.MouseButton.LeftButton
WAIT_MS = 30_000


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return made_study(made_project(tmp_path_factory.mktemp("made") / "project", ("<b>Gland</b>", "Core")))


@pytest.fixture
def project(original, tmp_path):
    return Project.open(shutil.copytree(original.project.root, tmp_path / "project"))


@pytest.fixture
def open_screen(qtbot, project):
    screens = []

    def opened():
        workspace = Workspace(project)
        screen = CurveScreen(workspace)
        screens.append(screen)
        screen.workspace, screen.answer = workspace, screen.findChild(QLabel, "answer")
        screen.until = lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=WAIT_MS)
        qtbot.addWidget(screen)
        screen.resize(1296, 715)
        screen.show()
        screen.until(screen.answer.text)
        qtbot.wait(20)
        return screen

    yield opened
    for screen in screens:
        screen.shut_down()


def pixel(plot, size, score):
    return plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(float(plot.x_of(size)), score)))


def test_it_opens_on_the_answer_for_the_mean_and_each_structure(open_screen):
    screen = open_screen()
    # 0.95 - 0.4 / sqrt(n) is 0.83 at 11.1 cases.
    assert any(f"0.83 took about {size} cases" in screen.answer.text() for size in (11, 12))
    listed = screen.view.answers.others.text()
    assert "&lt;b&gt;Gland" in listed and listed.count("The target is reached") == 2

    screen.view.series.setCurrentIndex(2)
    screen.until(lambda: screen.view.fit.traces[0].name == "Core")
    assert screen.worst.cases.topLevelItem(0).text(1) == f"{0.879 - 0.02 - 0.018 + 0.002:.3f}"


def test_dragging_the_target_changes_the_answer_and_is_stored(qtbot, open_screen, project):
    screen = open_screen()
    screen.resize(1150, 715)  # some answers now take two lines
    qtbot.wait(20)
    plot = screen.view.plot
    qtbot.mouseMove(plot.viewport(), pixel(plot, 60, 0.83))
    qtbot.mousePress(plot.viewport(), LEFT, pos=pixel(plot, 60, 0.83))
    place = plot.geometry(), plot.parent().geometry()
    for score in (0.85, 0.93, 0.9):
        qtbot.wait(30)
        qtbot.mouseMove(plot.viewport(), pixel(plot, 60, score))
        screen.until(lambda: not screen.view.is_fitting)
        qtbot.wait(10)
        assert (plot.geometry(), plot.parent().geometry()) == place
    qtbot.mouseRelease(plot.viewport(), LEFT, pos=pixel(plot, 60, 0.9))
    screen.until(lambda: "Plan on" in screen.answer.text() and "0.90" in screen.answer.text())
    assert Study.open(project).record.target == screen.view.target.value() == 0.9


@pytest.mark.parametrize("logarithmic", [True, False])
def test_a_point_opens_its_worst_case_in_the_viewer(qtbot, open_screen, logarithmic):
    screen = open_screen()
    plot = screen.view.plot
    screen.view.logarithmic.setChecked(logarithmic)
    qtbot.wait(20)
    qtbot.mouseClick(plot.viewport(), LEFT, pos=pixel(plot, 4, 0.75))
    assert screen.worst.isVisible() and screen.worst.runs.currentText().startswith("4 cases")
    with qtbot.waitSignal(screen.workspace.case_requested) as asked:
        screen.worst.open.click()
    request = asked.args[0]
    assert (request.case_id, request.worklist) == ("case33", ("case33", "case35", "case32", "case34"))
    assert request.comparison_name == "the prediction from 4 cases"


def test_a_papers_fit_predicts_the_later_sizes_from_the_first(open_screen):
    screen = open_screen()
    methods = screen.view.methods
    methods.method.setCurrentIndex(methods.method.findData("power"))
    methods.first_sizes.setCurrentIndex(methods.first_sizes.findData(4))
    screen.until(lambda: screen.view.fit.holdout)
    assert "b2\N{NBSP}=\N{NBSP}-0.5" in methods.parameters.text() and "RMSE" in methods.parameters.text()
    row = methods.comparisons.topLevelItem(0)
    assert [row.text(column).split()[0] for column in range(3)] == ["32", "0.879", "0.879"]

    screen.view.summary.gain.setValue(0.05)
    screen.until(lambda: "less than 0.05" in screen.view.summary.plateau.sentence.text())


def test_it_finds_a_running_study_and_follows_it_from_the_pilot_to_the_end(open_screen, project):
    study = made_study(project, training_length=None, finished=False, name="Live")
    made_study(project, finished=False, name="Later")
    with locked(study.lock_path, ""):
        event = StudyProgress(state="running", activity="Probing", seconds_left=600, devices="2 on CPU")
        append_event(study.progress_path, event)
        screen = open_screen()
        status, actions = screen.status, screen.study_actions
        assert screen.study.name == "Live" and "how long training must be" in status.waiting.text()
        assert status.details.text() == "about 10 minutes left · 2 on CPU"
        assert actions.pause.isVisible() and not actions.delete.isEnabled()
        with pytest.raises(UserError, match="is running"):
            delete_study(study)

        study = study.update(training_length=CONVERGED)
        write_result(study.runs[0], failure="it diverged.")
        screen.until(lambda: "Size 2, repeat 1 failed: it diverged." in status.failure.label.text())
    screen.until(actions.resume.isVisible)
    for run in study.runs[1:]:
        write_result(run)
    screen.until(lambda: "The target is reached" in screen.answer.text())
    assert not actions.resume.isVisible() and not status.bar.isVisible()
    assert screen.view.fit.traces[0].unscored_sizes == [2]


def test_a_corrected_mask_marks_the_study_outdated(qtbot, open_screen, project):
    screen = open_screen()
    assert not screen.status.outdated.isVisible()
    project.save_mask("case03", np.ones((16, 16, 12), np.uint8), "edited", parent=1)
    screen.workspace.case_changed.emit("case03")
    screen.until(screen.status.outdated.isVisible)
    assert "case03" in screen.status.outdated.label.text()
    with qtbot.waitSignal(screen.workspace.extend_study_requested) as asked:
        screen.study_actions.extend.click()
    assert asked.args == ["First"]


def test_a_leak_is_shown_and_an_excluded_case_is_not(open_screen, project):
    project.update_case(
        "case32", lambda case: case.model_copy(update={"patient": project.case("case00").patient})
    )
    set_state(project, "case35", "excluded")
    screen = open_screen()
    assert (
        "both sides" in screen.status.outdated.label.text()
        and "case35" in screen.status.outdated.label.text()
    )
    listed = screen.worst.cases
    assert {listed.topLevelItem(row).text(0) for row in range(listed.topLevelItemCount())} == {
        "case32",
        "case33",
        "case34",
    }


def test_another_study_is_drawn_over_it_with_a_word_on_its_test_set(open_screen, project):
    made_study(project, name="Other", test_cases=("case00", "case01"))
    screen = open_screen()
    screen.compare_menu.actions()[0].trigger()
    screen.until(lambda: [trace.name for trace in screen.view.fit.traces] == ["Mean", "First"])
    assert "First has other test cases" in screen.view.summary.notes.sentence.text()


def test_the_report_button_writes_the_report(open_screen, tmp_path):
    screen = open_screen()
    screen.study_actions.report.click()
    dialog = screen.findChild(QFileDialog)
    dialog.fileSelected.emit(str(tmp_path / "report.html"))
    dialog.close()
    screen.until(lambda: screen.findChild(QMessageBox))
    assert screen.answer.text() in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_deleting_asks_first_and_keeps_the_cases(open_screen, project):
    screen = open_screen()
    for choice, left in (("Cancel", 1), ("Delete study", 0)):
        screen.study_actions.delete.click()
        box = next(box for box in screen.findChildren(QMessageBox) if box.isVisible())
        next(button for button in box.buttons() if button.text() == choice).click()
        screen.until(lambda left=left: len(Study.all(project)) == left)
    screen.until(lambda: screen.study is None and not list(project.root.glob("studies/*")))
    assert len(project.cases()) == 36 and not screen.view.isVisible()


def test_a_damaged_result_is_named_and_the_study_can_still_be_deleted(open_screen, project):
    path = Study.open(project).runs[0].result_path
    path.write_text("{")
    screen = open_screen()
    assert path.name in screen.trouble.label.text() and screen.study_actions.delete.isEnabled()
