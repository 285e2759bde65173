"""Study, review, correct, draft, approve, extend and a new answer, in the real window with real training."""

import numpy as np
import pytest

from engine.assist import out_of_fold
from engine.assist.leakage_guard import reserved_for_testing
from engine.runner.launch import pause_study
from engine.studies.study import Study
from gui.main_window import MainWindow
from gui.viewer.views.geometry import AXIAL
from gui.wizard.extension import ExtensionDialog
from tests.cohorts import add_blob, blob_project, is_ground_truth
from tests.engine.assist.modelled import dice, put_mask, stored, truth
from tests.gui.viewer.driver import drag_voxels, keys

pytestmark = pytest.mark.slow

PATIENCE_MS = 180_000
STEPS = 40


@pytest.fixture
def project(tmp_path):
    project = blob_project(tmp_path, 12)
    for number in range(40, 46):
        add_blob(project, number, labelled=False)
    yield project
    for study in Study.all(project):
        pause_study(study)


def test_the_whole_loop(qtbot, project, monkeypatch):
    def until(condition):
        qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def press(button):
        until(lambda: button.isEnabled() and button.isVisible())
        button.click()

    def drawn_sizes():
        fit = view.curve.view.fit
        return sorted(size for size, _ in fit.traces[0].runs) if fit else []

    def open_first_case():
        first = cases.model.rows[0].id
        cases.table.doubleClicked.emit(cases.model.index(0, 0))
        until(lambda: view.viewer.worklist.case_id == first and view.viewer.assistant.draft_shown)
        window.activateWindow()
        until(window.isActiveWindow)
        view.viewer.setFocus()
        return first

    monkeypatch.setattr(out_of_fold, "FOLD_COUNT", 2)
    monkeypatch.setattr(out_of_fold, "MIN_FOLD_STEPS", STEPS)
    reserved = reserved_for_testing(project, project.snapshot())
    spoiled = next(case.id for case in project.cases() if case.id not in reserved)
    put_mask(project, spoiled, truth(spoiled) * (np.arange(12) != 6).astype(np.uint8))
    window = MainWindow()
    qtbot.addWidget(window)
    window.show()
    view = window.show_project(project)
    cases = view.cases

    wizard = view.open_wizard()
    press(wizard.next_button)
    wizard.advanced.sizes.setText("2, 4, 10")
    wizard.advanced.steps.setValue(STEPS)
    wizard.advanced.repeats.setValue(1)
    wizard.advanced.test_percent.setValue(20)
    press(wizard.next_button)
    press(wizard.next_button)
    until(lambda: view.curve.isVisible() and drawn_sizes() == [2, 4, 10])
    until(lambda: Study.open(project).progress().state == "finished")

    view.show_screen("Cases")
    press(cases.labelling.review_button)
    until(lambda: cases.model.columns[cases.model.sort_column].title == "Suspicion")
    assert open_first_case() == spoiled
    viewer = view.viewer
    assert "skips axial slice 7" in viewer.assistant_bar.label.text()
    assert viewer.state.cursor[2] == 6

    keys(viewer, "K", "0")
    viewer.labels.toggle_locked(5)  # the scribble crosses it
    axial = next(each for each in viewer.views.slice_views if each.plane == AXIAL)
    missing = np.argwhere(truth(spoiled)[:, :, 6])
    drag_voxels(axial, (*missing.min(axis=0).tolist(), 6), (*missing.max(axis=0).tolist(), 6))
    keys(viewer, "Return", "Ctrl+Shift+A")
    until(lambda: project.case(spoiled).state == "approved")
    viewer.labels.toggle_locked(5)
    assert dice(stored(project, spoiled)[:, :, 6] > 0, truth(spoiled)[:, :, 6] > 0) > 0.8

    view.show_screen("Cases")
    cases.labelling.next_button.menu().actions()[0].trigger()
    until(lambda: cases.model.columns[cases.model.sort_column].title == "Next")
    drafted = open_first_case()
    keys(viewer, "Ctrl+Return", "Ctrl+Shift+A")
    until(lambda: is_ground_truth(project.case(drafted)))
    assert project.case(drafted).mask.model_help == "draft"
    assert dice(stored(project, drafted) > 0, truth(drafted) > 0) > 0.8

    view.show_screen("Cases")
    until(lambda: "1 new and 1 changed" in cases.labelling.label.text())
    press(cases.labelling.extend_button)
    extension = window.findChild(ExtensionDialog)
    until(extension.longer_box.isChecked)  # as the answer's notes advise
    extension.longer_box.setChecked(False)
    extension.sizes.clear()
    press(extension.start_button)
    until(lambda: view.curve.isVisible() and drawn_sizes() == [2, 4, 10, 11])
    study = Study.open(project)
    assert drafted in study.record.split.pool
    assert study.record.cases[spoiled].mask_digest == project.case(spoiled).mask.digest
    assert not study.validity(project.snapshot()).outdated_cases
    assert view.curve.view.answers.answer.text() == view.curve.view.fit.traces[0].answer.sentence
