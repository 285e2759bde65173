import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QMessageBox

from engine.project.project import Project
from engine.project.review_state import set_state
from engine.studies.study import Study
from gui.common.workspace import Workspace
from gui.importing.pairing import CASE, NAME, PairingTable
from gui.segment.screen import SegmentScreen
from tests.cohorts import is_ground_truth
from tests.engine.importing.cohorts import (
    mask_voxels,
    save,
    scan_voxels,
    write_cohort,
    write_dicom,
    write_model,
)
from tests.gui.importing.dropping import drop
from tests.releases.stored import unpack


@pytest.fixture
def workspace(tmp_path):
    return Workspace(Project.open_or_create(tmp_path / "project"))


@pytest.fixture
def screen(qtbot, workspace):
    screen = SegmentScreen(workspace)
    qtbot.addWidget(screen)
    screen.show()
    return screen


def click(qtbot, screen, button):
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: not screen.is_busy, timeout=20_000)


def wait_for_rows(qtbot, screen, count):
    qtbot.waitUntil(
        lambda: screen.panel.queue.topLevelItemCount() == count and not screen.is_busy, timeout=20_000
    )


def test_dropped_scans_are_segmented_shown_and_added_for_approval(qtbot, tmp_path, workspace, screen):
    drop(screen, write_cohort(tmp_path / "new", 3))
    assert "Choose a model" in screen.panel.status.text()
    drop(screen, write_model(tmp_path / "model.onnx"))
    wait_for_rows(qtbot, screen, 3)
    assert "Dice 0.875" in screen.picker.accuracy.text()

    click(qtbot, screen, screen.panel.start)
    assert len(list(workspace.project.root.glob("segmented/*/case?.nii.gz"))) == 3
    assert screen.result.title.text() == "case0  ·  Block: 0.10 ml"
    qtbot.waitUntil(lambda: bool(screen.result.preview.state.channels))

    with qtbot.waitSignal(workspace.cases_changed):
        click(qtbot, screen, screen.panel.add_to_project)
    project = workspace.project
    assert [(case.mask.origin, is_ground_truth(case)) for case in project.cases()] == [("model", False)] * 3
    assert np.array_equal(project.load_mask(project.case("case1")).voxels, mask_voxels(3))
    assert [(label.value, label.name) for label in project.info.labels] == [(3, "Block")]


def test_a_missing_channel_is_named_before_starting_and_can_be_assigned(qtbot, tmp_path, screen):
    save(tmp_path / "new/a1_T1.nii.gz", scan_voxels(0))
    save(tmp_path / "new/a1_T2.nii.gz", scan_voxels(1))
    drop(screen, tmp_path / "new", write_model(tmp_path / "model.onnx", ("T1", "FLAIR")))
    wait_for_rows(qtbot, screen, 1)
    assert "lacks FLAIR" in screen.result.flags.text()
    assert not screen.panel.start.isEnabled()

    screen.panel.pairing.click()
    model = screen.findChild(PairingTable).model()
    assert model.index(1, CASE).data() == "a1"
    model.setData(model.index(1, NAME), "flair")
    screen.findChild(QDialog).accept()
    qtbot.waitUntil(screen.panel.start.isEnabled)
    click(qtbot, screen, screen.panel.start)
    assert [result.voxels_by_label for result in screen.panel.queue.results] == [{3: 48}]


def test_a_stopped_queue_goes_on_where_it_was(qtbot, tmp_path, screen):
    drop(screen, write_cohort(tmp_path / "new", 40, masks=False), write_model(tmp_path / "model.onnx"))
    wait_for_rows(qtbot, screen, 40)
    screen.panel.start.click()
    click(qtbot, screen, screen.panel.stop)
    assert len(screen.panel.queue.results) < 40
    click(qtbot, screen, screen.panel.start)
    assert len(screen.panel.queue.results) == 40


def test_an_unlike_scan_is_flagged_and_dicom_results_stay_out_of_the_project(qtbot, tmp_path, screen):
    drop(screen, write_dicom(tmp_path / "ct7"), write_model(tmp_path / "model.onnx"))
    wait_for_rows(qtbot, screen, 1)
    screen.panel.format.setCurrentText("DICOM RTSTRUCT")
    screen.panel.start.click()
    assert "not kept in the project" in screen.findChild(QMessageBox).text()
    screen.findChild(QMessageBox).accept()
    screen.panel.folder.setText(str(tmp_path / "out"))
    click(qtbot, screen, screen.panel.start)
    assert (tmp_path / "out/ct7.rtstruct.dcm").exists()
    assert "It is CT" in screen.result.flags.text()


def test_the_model_of_an_outdated_study_says_so(qtbot, tmp_path):
    project = Project.open(unpack(tmp_path))
    set_state(project, Study.open(project).record.split.pool[0], "excluded")
    qtbot.addWidget(screen := SegmentScreen(Workspace(project)))
    screen.show()
    qtbot.waitUntil(screen.picker.outdated.isVisible, timeout=20_000)
    assert "excluded" in screen.picker.outdated.text()


def test_someone_elses_file_is_replaced_only_after_a_yes(qtbot, tmp_path, screen):
    theirs = save(tmp_path / "out/case0.nii.gz", mask_voxels(7))
    before = theirs.read_bytes()
    drop(screen, write_cohort(tmp_path / "new", 1, masks=False), write_model(tmp_path / "model.onnx"))
    wait_for_rows(qtbot, screen, 1)
    screen.panel.folder.setText(str(theirs.parent))
    click(qtbot, screen, screen.panel.start)
    assert theirs.read_bytes() == before
    (replace,) = (each for each in screen.findChild(QMessageBox).buttons() if each.text() == "Replace")
    click(qtbot, screen, replace)
    assert [result.voxels_by_label for result in screen.panel.queue.results] == [{3: 48}]


def test_no_model_can_be_opened_under_a_running_queue_and_flags_can_be_singled_out(qtbot, tmp_path, screen):
    save(tmp_path / "new/images/case9.nii.gz", scan_voxels(9).clip(max=200))
    drop(screen, write_cohort(tmp_path / "new", 2, masks=False), write_model(tmp_path / "model.onnx"))
    wait_for_rows(qtbot, screen, 3)
    screen.panel.start.click()
    assert not screen.picker.open_file.isEnabled()
    qtbot.waitUntil(screen.picker.open_file.isEnabled, timeout=20_000)
    screen.panel.only_doubtful.click()
    assert [screen.panel.queue.topLevelItem(row).isHidden() for row in range(3)] == [True, True, False]
