import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMessageBox

from engine.maintenance.findings import Finding
from engine.project.project import Project
from engine.runner.local_workers import Hardware
from gui.common.workspace import CaseRequest
from gui.main_window import MainWindow
from gui.maintenance.check_dialog import CheckDialog
from gui.maintenance.doctor_dialog import DoctorDialog
from gui.maintenance.faults import FaultHandler
from gui.maintenance.space_dialog import SpaceDialog
from gui.viewer.views.geometry import AXIAL
from gui.wizard.advanced import AdvancedPanel
from tests.gui.viewer.driver import drag_voxels
from tests.releases.stored import one, unpack

PATIENCE_MS = 60_000


@pytest.fixture
def root(tmp_path):
    return unpack(tmp_path)


@pytest.fixture
def window(qtbot):
    window = MainWindow()
    qtbot.addWidget(window)
    window.show()
    return window


def settled(qtbot, dialog):
    qtbot.waitUntil(lambda: not dialog.busy.is_running, timeout=PATIENCE_MS)
    return dialog


def press(box, text):
    next(button for button in box.buttons() if button.text().startswith(text)).click()


def test_a_damaged_case_is_announced_and_restored(qtbot, window, root):
    one(root, "cases/case02*/case.json").write_text("{")
    window.open_folder(root)
    qtbot.waitUntil(lambda: len(window.view.cases.model.rows) == 10 and window.integrity_notice.isVisible())
    window.integrity_notice.click()
    dialog = settled(qtbot, window.findChild(CheckDialog))
    assert dialog.table.item(0, 0).text() == "Can be restored"
    dialog.restore_button.click()
    assert "is sound" in settled(qtbot, dialog).heading.text()
    qtbot.waitUntil(lambda: len(window.view.cases.model.rows) == 11)
    assert not window.integrity_notice.isVisible()


def test_a_project_that_does_not_open_can_be_restored_from_the_window(qtbot, window, root):
    (root / "project.json").write_bytes(b"")
    window.open_folder(root)
    press(window.findChild(QMessageBox), "Verify")
    settled(qtbot, window.findChild(CheckDialog)).restore_button.click()
    qtbot.waitUntil(lambda: window.view is not None, timeout=PATIENCE_MS)
    assert [label.name for label in Project.open(root).info.labels] == ["Outer", "Inner"]


def test_only_what_is_ticked_is_cleared(qtbot, window, root):
    window.open_space(window.show_project(Project.open(root)))
    dialog = settled(qtbot, window.findChild(SpaceDialog))
    assert (dialog.table.item(0, 2).text(), dialog.clear_button.isEnabled()) == ("1 MB", False)
    dialog.table.item(0, 2).setCheckState(Qt.CheckState.Checked)
    dialog.clear_button.click()
    assert settled(qtbot, dialog).heading.text().startswith("Freed 1 MB")
    assert not list(root.glob("studies/*/prepared/*"))
    assert len(list(root.glob("studies/*/runs/*/weights.safetensors"))) == 3


def test_the_doctors_findings_can_be_copied(qtbot, window, monkeypatch):
    finding = Finding("Training", "On the CPU", "advice", "python -m pip install torch")
    monkeypatch.setattr("gui.maintenance.doctor_dialog.examine", lambda: [finding])
    window.open_doctor()
    (dialog := settled(qtbot, window.findChild(DoctorDialog))).copy_button.click()
    assert finding.text in QGuiApplication.clipboard().text()
    dialog.commands_button.click()
    assert QGuiApplication.clipboard().text() == finding.remedy


def test_an_unexpected_error_saves_the_edit_and_offers_one_report_without_names(qtbot, window, root):
    view = window.show_project(project := Project.open(root))
    view.workspace.case_requested.emit(CaseRequest("case03"))
    qtbot.waitUntil(lambda: view.viewer.editing.session is not None, timeout=PATIENCE_MS)
    view.viewer.commands.choose_tool("brush")
    view.viewer.state.go_to_slice(AXIAL, 0)
    drag_voxels(view.viewer.views.planes[AXIAL], (14, 14, 0))
    handler = FaultHandler(window, window.save_edits)
    for _ in range(3):
        handler.handle(KeyError, KeyError("Erika Müller"), None)
    qtbot.waitUntil(lambda: bool(window.findChildren(QMessageBox)))
    (box,) = window.findChildren(QMessageBox)
    assert project.load_mask(project.case("case03")).voxels[14, 14, 0] == 1
    press(box, "Copy")
    report = QGuiApplication.clipboard().text()
    assert "KeyError" in report and "Müller" not in report


def test_the_wizard_takes_a_cluster(qtbot, tmp_path):
    qtbot.addWidget(panel := AdvancedPanel())
    panel.scheduler.setText(" tls://127.0.0.1:8786 ")
    panel.tls.setText(str(tmp_path))
    assert panel.hardware == Hardware(scheduler="tls://127.0.0.1:8786", tls=tmp_path)
