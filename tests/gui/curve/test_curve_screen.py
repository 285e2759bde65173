import re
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
from tests.engine.report.made_studies import (
    CONVERGED,
    made_folded_study,
    made_project,
    made_study,
    write_result,
)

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


def test_it_opens_on_the_hardest_structure_and_lists_the_others(open_screen):
    screen = open_screen()
    assert screen.view.answers.subject.text() == "Core, the hardest structure"
    assert screen.view.series.currentText() == "Core"
    # Core follows 0.93 - 0.4 / sqrt(n), which is 0.83 at 16 cases; 80% odds on two patients take more.
    assert 16 < int(re.search(r"(\d+) cases give 80% odds of a Dice of 0.83", screen.answer.text())[1]) < 32
    listed = screen.view.answers.others.text()
    assert "&lt;b&gt;Gland" in listed and listed.count("The target is reached") == 2
    assert screen.worst.cases.topLevelItem(0).text(1) == f"{0.879 - 0.02 - 0.018 + 0.002:.3f}"

    screen.view.series.setCurrentIndex(0)
    screen.until(lambda: screen.view.answers.subject.text() == "Mean of the structures")


def test_a_structure_gets_a_target_of_its_own_and_the_metric_can_change(open_screen, project):
    screen = open_screen()
    screen.view.series.setCurrentIndex(1)
    screen.until(lambda: screen.view.fit.focus == 1)
    screen.view.own_target.click()
    screen.view.target.setValue(0.91)
    screen.until(lambda: screen.view.answers.subject.text() == "<b>Gland</b>, the hardest structure")
    record = Study.open(project).record
    assert (record.target, record.label_targets) == (0.83, {1: 0.91})

    screen.metrics.activated.emit(screen.metrics.findData("volume-error"))
    screen.until(lambda: "set a target" in screen.answer.text())
    screen.view.target.setValue(5)
    screen.until(lambda: "a volume error of at most 5%" in screen.answer.text())
    assert Study.open(project).record.target == 5


def test_typed_minutes_give_the_bill_and_what_hours_buy(open_screen, project):
    screen = open_screen()
    planner = screen.view.summary.planner
    screen.view.target.setValue(0.87)
    planner.minutes.setValue(30)
    screen.until(lambda: "At 30 minutes a case (your figure)" in planner.bill.sentence.text())
    planner.unit.setCurrentIndex(1)
    planner.amount.setValue(20)
    assert planner.outlook.sentence.text().startswith("With 72 cases to train on")
    assert Study.open(project).record.minutes_per_case == 30


def test_a_folded_study_shows_its_sites_and_offers_the_advised_extension(qtbot, open_screen, project):
    made_folded_study(project)
    screen = open_screen()
    assert screen.worst.cases.topLevelItemCount() == 36
    screen.view.draw_sites.click()
    screen.until(lambda: [trace.name for trace in screen.view.fit.traces] == ["Mean", "A", "B"])
    assert "Left out of training: -0.100" in screen.view.answers.others.text()
    assert screen.view.summary.extend.isVisible()
    with qtbot.waitSignal(screen.workspace.extend_study_requested):
        screen.view.summary.extend.click()


def test_dragging_the_target_changes_the_answer_and_is_stored(qtbot, open_screen, project):
    screen = open_screen()
    screen.view.series.setCurrentIndex(0)
    screen.until(lambda: not screen.view.fit.focus)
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
    qtbot.mouseClick(plot.viewport(), LEFT, pos=pixel(plot, 4, 0.73))
    assert screen.worst.isVisible() and screen.worst.runs.currentText().startswith("4 cases")
    with qtbot.waitSignal(screen.workspace.case_requested) as asked:
        screen.worst.open.click()
    request = asked.args[0]
    assert (request.case_id, request.worklist) == ("case33", ("case33", "case35", "case32", "case34"))
    assert request.comparison_name == "the prediction from 4 cases"


def test_a_papers_fit_predicts_the_later_sizes_from_the_first(open_screen):
    screen = open_screen()
    methods = screen.view.methods
    screen.view.series.setCurrentIndex(0)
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
    screen.until(lambda: [trace.name for trace in screen.view.fit.traces] == ["Core", "First"])
    assert "First against Other: Dice" in screen.view.answers.others.text()
    assert "'First' has other test cases" in screen.view.summary.notes.sentence.text()


def test_a_study_that_is_drawn_over_it_is_named_if_it_leaks(open_screen, project):
    made_study(project, name="Other", test_cases=("case00", "case01"))
    for case in ("case02", "case35"):  # on both sides in First alone
        project.update_case(case, lambda each: each.model_copy(update={"patient": "one"}))
    screen = open_screen()
    screen.compare_menu.actions()[0].trigger()
    screen.until(lambda: "'First' has patients on both sides" in screen.view.summary.notes.sentence.text())


def test_the_report_button_writes_the_report(open_screen, tmp_path):
    screen = open_screen()
    screen.study_actions.report.click()
    dialog = screen.findChild(QFileDialog)
    dialog.fileSelected.emit(str(tmp_path / "report.html"))
    dialog.close()
    screen.until(lambda: screen.findChild(QMessageBox))
    assert screen.answer.text()[1:] in (tmp_path / "report.html").read_text(encoding="utf-8")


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
