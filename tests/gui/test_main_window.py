"""The main job through the real window."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QLabel, QMessageBox

from engine.demo.running import COHORTS
from engine.inference.model import Model
from engine.project.project import Project
from engine.runner.launch import pause_study
from engine.studies.study import Study
from gui.importing.dialog import ImportDialog
from gui.main_window import MainWindow
from tests.cohorts import add_blob, blob_project
from tests.gui.importing.dropping import drop
from tests.releases.stored import unpack

PATIENCE_MS = 240_000


@pytest.fixture
def window(qtbot):
    window = MainWindow()
    qtbot.addWidget(window)
    window.show()
    yield window
    for study in Study.all(window.view.workspace.project) if window.view else []:
        pause_study(study)


def answer_text(window):
    return window.view.curve.findChild(QLabel, "answer").text()


def click_when_enabled(qtbot, button):
    qtbot.waitUntil(button.isEnabled, timeout=PATIENCE_MS)
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)


@pytest.mark.slow
def test_the_demo_goes_from_phantoms_to_an_answer_a_draft_and_a_prompt(
    qtbot, window, tmp_path, monkeypatch, cli
):
    organ = COHORTS["organ"]
    shortened = organ.study.model_copy(update={"sizes": (2, 4, 8), "steps": 40, "target": 0.1})
    monkeypatch.setitem(
        COHORTS, "organ", replace(organ, case_count=14, study=shortened, first_pilot_steps=None)
    )
    with qtbot.waitSignal(window.demo_finished, timeout=PATIENCE_MS):
        window.start_demo(tmp_path)
    view = window.view
    assert view.curve.isVisible()
    qtbot.waitUntil(lambda: "The target is reached" in answer_text(window), timeout=30_000)
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert "Organ" in (tmp_path / "report.html").read_text()
    assert Model.open(tmp_path / "model.onnx").card.training_case_count == 8
    assert [case.mask is not None for case in view.cases.model.rows] == [True] * 14 + [False] * 6

    window.demo.draft_button.click()
    viewer = view.viewer
    qtbot.waitUntil(lambda: viewer.assistant.draft_is_the_mask, timeout=PATIENCE_MS)
    assert viewer.isVisible()

    window.demo.box_button.click()
    qtbot.waitUntil(viewer.bound["box"].isChecked, timeout=PATIENCE_MS)
    assert (viewer.editing.session.case.id, viewer.assistant.prediction) == ("phantom_015", None)

    printed = cli("demo", tmp_path, "--headless").out
    assert "Every run starts from scratch" in printed
    assert "The model's draft outlined phantom_0" in printed
    assert "A box prompt, without any model, outlined phantom_015 with Dice 0." in printed


@pytest.mark.slow
def test_the_wizard_starts_a_study_that_can_then_be_extended(qtbot, window, tmp_path):
    project = blob_project(tmp_path)
    wizard = window.show_project(project).open_wizard()
    click_when_enabled(qtbot, wizard.next_button)
    wizard.goal.target.setValue(0.6)
    click_when_enabled(qtbot, wizard.next_button)

    wizard.advanced.sizes.setText("2, 99")
    qtbot.waitUntil(lambda: "Size 99 is larger" in wizard.review.problem.text(), timeout=PATIENCE_MS)
    assert not wizard.next_button.isEnabled()

    wizard.advanced.sizes.setText("2, 4")
    wizard.advanced.steps.setValue(10)
    wizard.advanced.repeats.setValue(1)
    wizard.advanced.test_percent.setValue(20)
    with qtbot.waitSignal(wizard.accepted, timeout=PATIENCE_MS):
        click_when_enabled(qtbot, wizard.next_button)
    assert window.view.curve.isVisible()
    qtbot.waitUntil(lambda: Study.open(project).progress().state == "finished", timeout=PATIENCE_MS)
    study = Study.open(project)
    assert (study.record.target, [run.size for run, _ in study.results()]) == (0.6, [2, 4])

    add_blob(project, 77)
    extension = window.view.open_extension(study.name)
    qtbot.waitUntil(extension.longer_box.isChecked)  # as the notes on ten steps advise
    extension.longer_box.click()
    extension.sizes.clear()
    with qtbot.waitSignal(extension.accepted, timeout=PATIENCE_MS):
        click_when_enabled(qtbot, extension.start_button)
    qtbot.waitUntil(lambda: len(Study.open(project).results()) == 3, timeout=PATIENCE_MS)
    assert Study.open(project).results()[:2] == study.results()


@pytest.mark.slow
def test_a_study_of_older_training_code_is_extended_only_once_the_user_agrees(qtbot, window, tmp_path):
    extension = window.show_project(Project.open(unpack(tmp_path))).open_extension("First")
    extension.sizes.setText("3")
    qtbot.waitUntil(lambda: "trained again" in extension.review.problem.text(), timeout=PATIENCE_MS)
    assert not extension.start_button.isEnabled()
    extension.retrain_box.click()
    qtbot.waitUntil(extension.start_button.isEnabled, timeout=PATIENCE_MS)
    assert not any(run.result_path.exists() for run in extension.review.study.runs)
    extension.reject()


def test_the_wizard_says_when_there_is_nothing_to_learn_from(qtbot, window, tmp_path):
    add_blob(project := Project.open_or_create(tmp_path), 0, labelled=False)
    wizard = window.show_project(project).open_wizard()
    qtbot.waitUntil(
        lambda: any("No case has a mask" in label.text() for label in wizard.findChildren(QLabel))
    )
    assert not wizard.next_button.isEnabled()


def test_a_folder_that_is_no_project_gets_a_dialog(window, tmp_path):
    window.open_folder(tmp_path)
    assert "is not a segladder project" in window.findChild(QMessageBox).text()
    assert window.view is None


def test_scans_dropped_on_the_welcome_page_go_to_a_new_project(qtbot, window, tmp_path, monkeypatch):
    (scans := tmp_path / "scans").mkdir()
    voxels = np.random.default_rng(0).normal(100, 20, (8, 8, 8)).astype(np.float32)
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), scans / "a.nii.gz")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(tmp_path / "new"), ""))
    drop(window.centralWidget(), scans)
    qtbot.waitUntil(lambda: window.findChild(ImportDialog) is not None)
    dialog = window.findChild(ImportDialog)
    qtbot.waitUntil(dialog.pairing_page.isVisible, timeout=PATIENCE_MS)
    assert dialog.pairing_page.summary.text().startswith("1 new case")
    dialog.reject()

    window.close_project()
    drop(window.centralWidget(), tmp_path / "new")
    qtbot.waitUntil(lambda: window.view is not None)
    assert window.windowTitle().startswith("new")
