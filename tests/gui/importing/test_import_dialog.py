import shutil

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLineEdit, QRadioButton

from engine.project.project import Project
from gui.cases.exporting import ExportDialog
from gui.common.workspace import Workspace
from gui.importing import pairing
from gui.importing.dialog import CohortCheckDialog, ImportDialog
from tests.cohorts import is_ground_truth
from tests.engine.imaging.made_files import SERIES_AFFINE
from tests.engine.importing.cohorts import imported, mask_voxels, save, scan_voxels, write_cohort, write_dicom
from tests.gui.importing.dropping import drop


@pytest.fixture
def workspace(tmp_path):
    return Workspace(Project.open_or_create(tmp_path / "project"))


def opened(qtbot, dialog):
    qtbot.addWidget(dialog)
    dialog.open()
    return dialog


def click_until(qtbot, button, dialog, page):
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
    wait_for_page(qtbot, dialog, page)


def wait_for_page(qtbot, dialog, page):
    qtbot.waitUntil(lambda: dialog.pages.currentWidget() is page, timeout=20_000)


def column(model, number):
    return [model.index(row, number).data() for row in range(model.rowCount())]


def test_a_dropped_folder_is_corrected_then_imported_and_its_findings_open_cases(qtbot, tmp_path, workspace):
    source = write_cohort(tmp_path / "cohort", 3)
    shutil.move(source / "labels/case1.nii.gz", source / "labels/misnamed.nii.gz")
    save(source / "labels/case2.nii.gz", mask_voxels(0))
    (tmp_path / "patients.csv").write_text("case,patient\ncase0,s1\ncase1,s1\ncase2,s2\n")
    dialog = opened(qtbot, ImportDialog(workspace, []))
    drop(dialog, source)
    page = dialog.pairing_page
    wait_for_page(qtbot, dialog, page)
    assert "2 with a mask, 1 without" in page.summary.text()
    assert workspace.project.cases() == []

    model = page.table.model()
    model.setData(model.index(column(model, pairing.CASE).index("misnamed"), pairing.CASE), "case1")
    assert "3 with a mask, 0 without" in page.summary.text()
    page.use_patient_table(tmp_path / "patients.csv")
    qtbot.waitUntil(lambda: page.patient_status.text() == "3 cases of 2 patients. Table used: patients.csv.")
    qtbot.keyClicks(page.label_names, "Block")
    qtbot.mouseClick(page.import_button, Qt.MouseButton.LeftButton)
    assert "1=Anterior" in page.error.text()
    page.label_names.setText("1=Block")
    with qtbot.waitSignal(workspace.cases_changed):
        click_until(qtbot, page.import_button, dialog, dialog.result_page)

    cases = workspace.project.cases()
    assert [(case.patient, is_ground_truth(case)) for case in cases] == [
        ("s1", True),
        ("s1", True),
        ("s2", True),
    ]
    assert workspace.project.info.labels[0].name == "Block"
    findings = dialog.result_page.findings
    findings.setCurrentCell(0, 0)
    with qtbot.waitSignal(workspace.case_requested) as request:
        qtbot.keyClick(findings, Qt.Key.Key_Enter)
    assert request.args[0].case_id == "case2"
    assert dialog.isVisible()
    assert not dialog.isModal()


def test_a_channel_typed_once_goes_to_every_selected_row(qtbot, tmp_path, workspace):
    dialog = opened(qtbot, ImportDialog(workspace, [write_cohort(tmp_path / "cohort", 3, masks=False)]))
    wait_for_page(qtbot, dialog, dialog.pairing_page)
    table = dialog.pairing_page.table
    table.setCurrentIndex(table.model().index(0, pairing.NAME))
    table.selectAll()
    qtbot.keyClick(table, Qt.Key.Key_F2)
    editor = table.findChild(QLineEdit)
    qtbot.keyClicks(editor, "T2")
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: column(table.model(), pairing.NAME) == ["T2"] * 3)
    assert dialog.pages.currentWidget() is dialog.pairing_page


def test_a_role_chosen_once_goes_to_every_selected_row(qtbot, tmp_path, workspace):
    dialog = opened(qtbot, ImportDialog(workspace, [write_cohort(tmp_path / "cohort", 2)]))
    wait_for_page(qtbot, dialog, dialog.pairing_page)
    table = dialog.pairing_page.table
    model = table.model()
    table.setCurrentIndex(model.index(column(model, pairing.ROLE).index("Mask"), pairing.ROLE))
    table.selectAll()
    qtbot.keyClick(table, Qt.Key.Key_F2)
    editor = table.findChild(QComboBox)
    assert editor.currentText() == "Mask"
    qtbot.keyClick(editor, Qt.Key.Key_Down)
    assert column(model, pairing.ROLE) == ["Skip"] * 4
    assert [entry.role for entry in dialog.pairing_page.proposal.entries] == ["ignore"] * 4


def test_a_question_holds_the_import_until_it_is_answered(qtbot, tmp_path, workspace):
    source = write_cohort(tmp_path / "cohort", 2)
    for number in range(2):
        save(source / f"cyst/case{number}.nii.gz", mask_voxels(block=np.s_[8:10, :2, :2]))
    dialog = opened(qtbot, ImportDialog(workspace, [source]))
    page = dialog.pairing_page
    wait_for_page(qtbot, dialog, page)
    model = page.table.model()
    assert column(model, pairing.NOTE).count("In question") == 2
    assert not page.import_button.isEnabled()
    (answer,) = (each for each in page.findChildren(QRadioButton) if "structure 'cyst'" in each.text())
    answer.click()
    assert column(model, pairing.ROLE) == ["Scan", "Mask", "Mask"] * 2
    click_until(qtbot, page.import_button, dialog, dialog.result_page)
    values = {label.name: label.value for label in workspace.project.info.labels}
    assert workspace.project.case("case1").mask.voxels_by_label[values["cyst"]] == 8


def test_patients_sites_and_the_choices_about_masks_reach_the_project(qtbot, tmp_path, workspace):
    for number in range(2):
        save(tmp_path / f"in/x{number}.nii.gz", scan_voxels(number))
        save(tmp_path / f"in/x{number}_rater1.nii.gz", mask_voxels())
        save(tmp_path / f"in/x{number}_rater2.nii.gz", mask_voxels(block=np.s_[2:6, 3:7, 2:4]))
    dialog = opened(qtbot, ImportDialog(workspace, [tmp_path / "in"]))
    page = dialog.pairing_page
    wait_for_page(qtbot, dialog, page)
    model = page.table.model()
    assert not page.table.isColumnHidden(pairing.READER)
    model.set_all([1, 3], pairing.PATIENT, "P7")
    model.set_all([0], pairing.SITE, "North")
    page.reading.setCurrentText("Use rater2")
    page.not_drawn.empty_slices.click()
    click_until(qtbot, page.import_button, dialog, dialog.result_page)
    cases = workspace.project.cases()
    assert [(case.patient, case.site) for case in cases] == [("P7", "North"), ("P7", "")]
    assert (cases[0].mask.voxels_by_label, cases[0].mask.unknown_voxels) == ({1: 32}, 12 * 10 * 6)


def test_the_pairing_shows_no_patients_name(qtbot, tmp_path, workspace):
    write_dicom(tmp_path / "pacs/Müller_Erika")
    dialog = opened(qtbot, ImportDialog(workspace, [tmp_path / "pacs"]))
    wait_for_page(qtbot, dialog, dialog.pairing_page)
    model = dialog.pairing_page.table.model()
    shown = " ".join(column(model, number)[0] for number in range(model.columnCount()))
    assert "CT · 8 files" in shown
    assert not any(secret in shown for secret in ("Müller", "Erika", "P-4711"))


def test_an_overlap_is_resolved_again_in_the_order_chosen(qtbot, tmp_path, workspace):
    save(tmp_path / "p1/ct.nii.gz", scan_voxels(0))
    save(tmp_path / "p1/masks/liver.nii.gz", mask_voxels())
    save(tmp_path / "p1/masks/tumour.nii.gz", mask_voxels(block=np.s_[5:7, 3:5, 2:4]))
    dialog = opened(qtbot, ImportDialog(workspace, [tmp_path / "p1"]))
    wait_for_page(qtbot, dialog, dialog.pairing_page)
    page = dialog.result_page
    click_until(qtbot, dialog.pairing_page.import_button, dialog, page)
    assert workspace.project.case("p1").mask.voxels_by_label == {1: 44, 2: 8}
    page.structures.setCurrentRow(1)
    page.move_up()
    click_until(qtbot, page.apply_button, dialog, page)
    assert workspace.project.case("p1").mask.voxels_by_label == {1: 48, 2: 4}


def test_closing_stops_the_import_and_announces_what_came_in(qtbot, tmp_path, workspace):
    dialog = opened(qtbot, ImportDialog(workspace, [write_cohort(tmp_path / "cohort", 40)]))
    wait_for_page(qtbot, dialog, dialog.pairing_page)
    with qtbot.waitSignals([workspace.cases_changed, dialog.finished], timeout=20_000):
        dialog.pairing_page.import_button.click()
        dialog.reject()
    assert len(workspace.project.cases()) < 40


def test_the_check_can_be_run_later(qtbot, tmp_path, workspace):
    source = write_cohort(tmp_path / "cohort", 2)
    save(source / "images/case1.nii.gz", scan_voxels(0))
    imported(workspace.project.root, source)
    dialog = opened(qtbot, CohortCheckDialog(workspace))
    qtbot.waitUntil(lambda: dialog.findings.rowCount() == 1)
    assert "same image as case0" in dialog.findings.item(0, 1).text()


def test_export_asks_for_a_series_that_has_moved(qtbot, tmp_path, workspace):
    write_dicom(tmp_path / "c7/dicom")
    save(tmp_path / "c7/seg.nii.gz", mask_voxels(), SERIES_AFFINE)
    imported(workspace.project.root, tmp_path / "c7")
    shutil.move(tmp_path / "c7", tmp_path / "moved")
    dialog = opened(qtbot, ExportDialog(workspace))
    assert not dialog.export_button.isEnabled()
    dialog.kind.setCurrentText("Masks as DICOM SEG")
    dialog.folder.setText(str(tmp_path / "out"))
    qtbot.mouseClick(dialog.export_button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: "has moved" in dialog.moved.text() and dialog.export_button.isVisible())
    dialog.export([tmp_path / "moved"])
    qtbot.waitUntil(lambda: "1 case written" in dialog.summary.text(), timeout=20_000)
    assert [path.name for path in (tmp_path / "out").glob("*.dcm")] == ["c7.seg.dcm"]


@pytest.mark.parametrize("is_ticked", [False, True])
def test_a_changed_mask_updates_its_case_only_if_that_is_ticked(qtbot, tmp_path, workspace, is_ticked):
    source = write_cohort(tmp_path / "cohort", 2)
    imported(workspace.project.root, source)
    save(source / "labels/case1.nii.gz", mask_voxels())
    dialog = opened(qtbot, ImportDialog(workspace, [source]))
    page = dialog.pairing_page
    wait_for_page(qtbot, dialog, page)
    assert page.update_masks.isVisible()
    page.update_masks.setChecked(is_ticked)
    click_until(qtbot, page.import_button, dialog, dialog.result_page)
    assert [len(case.versions) for case in workspace.project.cases()] == [1, 2 if is_ticked else 1]
